/* A profile's interned tables, selections from it, and what the public API tells of it. */
#include <stdio.h>

#include "base/writer.h"
#include "profile/profile.h"
#include "support/test.h"

static uint32_t added(int index)
{
	assert_true(index >= 0);
	return index;
}

static uint32_t add_frame(struct bd_profile *profile, enum frame_kind kind, uint32_t module,
			  uint64_t address)
{
	const struct profile_frame frame = {.kind = kind, .module = module, .address = address};

	return added(profile_intern_frame(profile, &frame));
}

static void add_sample(struct bd_profile *profile, struct profile_sample sample)
{
	assert_int_equal(vec_push(&profile->samples, sample), 0);
}

static string_id random_string(struct bd_profile *profile, const char *stem, uint64_t *seed)
{
	char text[32];

	snprintf(text, sizeof(text), "%s%d", stem, (int)random_below(seed, 3));
	return added(strings_intern(&profile->strings, text));
}

static uint32_t random_frame(struct bd_profile *profile, uint64_t *seed)
{
	static const struct source_line lines[] = {{"inner", "_Z5inner", "a.h", 1},
						   {"middle", NULL, NULL, 0},
						   {"outer", "o", "b.c", 3}};
	struct profile_module module = {.path = random_string(profile, "/lib", seed)};
	uint64_t address = random_below(seed, 20);
	size_t skipped = random_below(seed, 4);
	uint32_t frame;

	if (!address)
		return 0;
	module.build_id = random_string(profile, "abc", seed);
	frame = add_frame(profile, FRAME_NATIVE, added(profile_intern_module(profile, &module)),
			  address);
	added(profile_name_frame(profile, frame, lines + skipped, 3 - skipped));
	return frame;
}

static uint32_t random_task(struct bd_profile *profile, uint64_t *seed)
{
	struct profile_task task = {.pid = random_below(seed, 3), .tid = random_below(seed, 3)};
	string_id *labels[] = {&task.comm,	    &task.process_name, &task.cgroup,
			       &task.container_id,  &task.pod,		&task.pod_namespace,
			       &task.container_name};

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		*labels[i] = random_string(profile, i % 2 ? "odd" : "even", seed);
	return added(profile_intern_task(profile, &task));
}

/* Its samples are out of order, and each one's weight is its index. */
static struct bd_profile *random_profile(uint64_t seed, size_t samples)
{
	struct bd_profile *profile = profile_create();

	for (size_t i = 0; i < samples; i++) {
		struct profile_sample sample = {.time = random_below(&seed, 100), .weight = i};
		size_t depth = random_below(&seed, 5);
		uint32_t frames[4];

		for (size_t level = 0; level < depth; level++)
			frames[level] = random_frame(profile, &seed);
		sample.stack = added(profile_intern_stack(profile, frames, depth, i % 3));
		sample.task = random_task(profile, &seed);
		add_sample(profile, sample);
	}
	return profile;
}

static void spell_frame(struct writer *out, const struct bd_profile *profile, uint32_t index)
{
	const struct profile_frame *frame = &profile->frames.items[index];
	const struct profile_module *module = &profile->modules.items[frame->module];

	writer_printf(out, ";%d %s %s %d", frame->kind, profile_string(profile, module->path),
		      profile_string(profile, module->build_id), (int)frame->address);
	for (size_t i = 0; i < frame->line_count; i++) {
		const struct profile_line *line = &profile->lines.items[frame->first_line + i];

		writer_printf(out, " %s %s %s:%u", profile_string(profile, line->name),
			      profile_string(profile, line->system_name),
			      profile_string(profile, line->file), line->line);
	}
}

/* All that a sample says, with no index in it. The caller frees it. */
static char *spell(const struct bd_profile *profile, const struct profile_sample *sample)
{
	const struct profile_stack *stack = &profile->stacks.items[sample->stack];
	const struct profile_task *task = &profile->tasks.items[sample->task];
	const string_id labels[] = {task->comm,		task->process_name,   task->cgroup,
				    task->container_id, task->container_name, task->pod,
				    task->pod_namespace};
	struct writer out = writer_to_memory();

	writer_printf(&out, "%d %u %u %d", (int)sample->time, task->pid, task->tid, stack->cut);
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		writer_printf(&out, " %s", profile_string(profile, labels[i]));
	for (size_t i = 0; i < stack->depth; i++)
		spell_frame(&out, profile, profile_stack_frames(profile, stack)[i]);
	writer_char(&out, '\0');
	return out.buffer.items;
}

static bool weight_is_multiple(const struct bd_profile *profile __attribute__((unused)),
			       const struct profile_sample *sample, void *divisor)
{
	return sample->weight % *(uint64_t *)divisor == 0;
}

TEST(a_frame_is_known_by_kind_module_and_address)
{
	struct bd_profile *profile = profile_create();

	assert_int_equal(add_frame(profile, FRAME_UNKNOWN, 0, 0), 0);
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t i = 0; i < 3000; i++)
			assert_int_equal(add_frame(profile, 1 + i % 3, i / 3 % 10, i / 30), i + 1);
	}
	bd_profile_destroy(profile);
}

TEST(a_stack_is_known_by_its_frames_and_its_cut)
{
	struct bd_profile *profile = profile_create();
	const uint32_t frames[] = {1, 2, 1};

	for (int pass = 0; pass < 2; pass++) {
		assert_int_equal(profile_intern_stack(profile, frames, 2, BD_CUT_NONE), 0);
		assert_int_equal(profile_intern_stack(profile, frames, 2, BD_CUT_NO_FILE), 1);
		assert_int_equal(profile_intern_stack(profile, frames + 1, 2, BD_CUT_NONE), 2);
		assert_int_equal(profile_intern_stack(profile, frames, 1, BD_CUT_NONE), 3);
		assert_int_equal(profile_intern_stack(profile, frames, 0, BD_CUT_NONE), 4);
	}
	assert_int_equal(profile_intern_stack(profile, frames + 2, 1, BD_CUT_NONE), 3);
	bd_profile_destroy(profile);
}

TEST(files_that_share_a_path_stay_apart)
{
	struct bd_profile *profile = profile_create();
	struct profile_module module = {.path = added(strings_intern(&profile->strings, "/app"))};

	assert_int_equal(profile_intern_module(profile, &module), 1);
	assert_int_equal(profile_intern_module(profile, &module), 1);
	module.identity++;
	assert_int_equal(profile_intern_module(profile, &module), 2);
	bd_profile_destroy(profile);
}

TEST(a_new_name_replaces_the_old_and_survives_interning)
{
	struct bd_profile *profile = profile_create();
	const struct source_line lines[] = {{.name = "old"}, {.name = "new\n"}};
	const struct profile_frame claimed = {.kind = FRAME_JIT, .first_line = 9, .line_count = 9};
	uint32_t index = added(profile_intern_frame(profile, &claimed));
	const struct profile_frame *frame = &profile->frames.items[index];

	assert_int_equal(frame->line_count, 0);
	added(profile_name_frame(profile, index, lines, 2));
	added(profile_name_frame(profile, index, lines + 1, 1));
	assert_int_equal(profile_intern_frame(profile, &claimed), index);
	assert_int_equal(frame->line_count, 1);
	assert_string_equal(profile_string(profile, profile->lines.items[frame->first_line].name),
			    "new\\x0a");
	bd_profile_destroy(profile);
}

TEST(a_selection_holds_the_chosen_samples_unchanged_and_in_order)
{
	for (uint64_t divisor = 1; divisor <= 20; divisor++) {
		struct bd_profile *all = random_profile(divisor << 32, 200);
		struct bd_profile *some = profile_select(all, weight_is_multiple, &divisor);
		bool seen[200] = {0};
		uint64_t time = 0;

		assert_int_equal(some->samples.count, (199 / divisor) + 1);
		vec_for_each(sample, &some->samples) {
			AUTO_FREE char *copy = spell(some, sample);
			AUTO_FREE char *original = spell(all, &all->samples.items[sample->weight]);

			assert_string_equal(copy, original);
			assert_true(sample->weight % divisor == 0 && !seen[sample->weight]);
			assert_true(sample->time >= time);
			seen[sample->weight] = true;
			time = sample->time;
		}
		bd_profile_destroy(all);
		bd_profile_destroy(some);
	}
}

TEST(a_selection_keeps_nothing_of_the_other_samples)
{
	struct bd_profile *all = random_profile(1, 200);
	struct bd_profile *first = profile_select(all, weight_is_multiple, &(uint64_t){1000});
	AUTO_FREE char *text = spell(first, &first->samples.items[0]);

	assert_true(first->stacks.count == 1 && first->tasks.count == 1);
	assert_in_range(first->frames.count, 1, 1 + first->stacks.items[0].depth);
	for (string_id id = 0; id < strings_count(&first->strings); id++)
		assert_non_null(strstr(text, profile_string(first, id)));
	bd_profile_destroy(all);
	bd_profile_destroy(first);
}

TEST(a_selection_keeps_the_description_events_and_losses)
{
	struct bd_profile *all = random_profile(2, 10), *copy;
	struct profile_event event = {.unit = UNIT_MICROSECONDS, .period = 5, .ledger.taken = 11};
	struct bd_profile_info info = {.size = sizeof(info)};
	struct bd_event_info told = {.size = sizeof(told)};

	event.name = added(strings_intern(&all->strings, "off-cpu"));
	all->info = (struct profile_info){.start = 1, .end = 2, .incomplete = true};
	all->info.host = added(strings_intern(&all->strings, "host"));
	added(vec_push(&all->events, event));
	added(vec_push(&all->losses, (struct profile_loss){.count = 1}));
	copy = profile_select(all, NULL, NULL);
	bd_profile_destroy(all);

	assert_true(copy->samples.count == 10 && copy->losses.count == 1);
	assert_int_equal(bd_profile_info(copy, &info), 0);
	assert_true(info.start == 1 && info.end == 2 && info.incomplete);
	assert_string_equal(info.host, "host");
	assert_string_equal(info.architecture, "");
	assert_int_equal(bd_profile_event(copy, 0, &told), 0);
	assert_string_equal(told.name, "off-cpu");
	assert_true(told.in_microseconds && told.period == 5 && told.ledger.taken == 11);
	assert_int_equal(bd_profile_event(copy, 1, &told), -ENOENT);
	bd_profile_destroy(copy);
}

TEST(quality_counts_frames_once_for_each_sample)
{
	struct bd_profile *profile = profile_create();
	const uint32_t frames[] = {add_frame(profile, FRAME_NATIVE, 0, 1),
				   add_frame(profile, FRAME_NATIVE, 0, 2), 0};
	uint32_t whole = added(profile_intern_stack(profile, frames, 2, BD_CUT_NONE));
	uint32_t cut = added(profile_intern_stack(profile, frames + 1, 2, BD_CUT_NO_MAPPING));
	struct bd_quality quality = {.size = sizeof(quality)};

	added(profile_intern_stack(profile, frames, 3, BD_CUT_NO_FILE));
	added(profile_name_frame(profile, frames[0], &(struct source_line){.name = "f"}, 1));
	for (int i = 0; i < 5; i++)
		add_sample(profile, (struct profile_sample){.stack = i < 3 ? whole : cut});

	assert_int_equal(bd_profile_quality(profile, &quality), 0);
	assert_int_equal(quality.samples, 5);
	assert_int_equal(quality.stacks[BD_CUT_NONE], 3);
	assert_int_equal(quality.stacks[BD_CUT_NO_MAPPING], 2);
	assert_int_equal(quality.stacks[BD_CUT_NO_FILE], 0);
	assert_int_equal(quality.frames_named, 3);
	assert_int_equal(quality.frames_unnamed, 5);
	assert_int_equal(quality.frames_unmapped, 2);
	bd_profile_destroy(profile);
}

TEST(every_cut_has_a_name_of_its_own_and_a_description)
{
	int cut = 0;

	for (; bd_cut_name(cut); cut++) {
		assert_non_null(bd_cut_description(cut));
		for (int other = 0; other < cut; other++)
			assert_string_not_equal(bd_cut_name(cut), bd_cut_name(other));
	}
	assert_in_range(cut, BD_CUT_INTERPRETER + 1, BD_CUT_SLOTS);
	assert_null(bd_cut_description(cut));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_frame_is_known_by_kind_module_and_address),
		cmocka_unit_test(a_stack_is_known_by_its_frames_and_its_cut),
		cmocka_unit_test(files_that_share_a_path_stay_apart),
		cmocka_unit_test(a_new_name_replaces_the_old_and_survives_interning),
		cmocka_unit_test(a_selection_holds_the_chosen_samples_unchanged_and_in_order),
		cmocka_unit_test(a_selection_keeps_nothing_of_the_other_samples),
		cmocka_unit_test(a_selection_keeps_the_description_events_and_losses),
		cmocka_unit_test(quality_counts_frames_once_for_each_sample),
		cmocka_unit_test(every_cut_has_a_name_of_its_own_and_a_description),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
