#include "support/recordings.h"

#include <stdio.h>
#include <sys/mman.h>

#include "support/test.h"

#include "base/file.h"
#include "base/util.h"

static void keep_message(void *context, enum bd_log_level level, const char *message)
{
	struct read_result *result = context;

	assert_int_equal(level, BD_LOG_WARNING);
	snprintf(result->message, sizeof(result->message), "%s", message);
}

struct read_result read_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	struct read_result result = {0};
	struct bd_read_options options = {sizeof(options), "input", keep_message, &result};
	struct bd_error error;

	assert_int_equal(write_all(fd, bytes, size), 0);
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	result.code = bd_profile_read(fd, &options, &result.profile, &error);
	if (result.code)
		snprintf(result.message, sizeof(result.message), "%s", error.message);
	assert_true(!result.code == !!result.profile);
	return result;
}

/* These expect profiles `a` and `b`, and an item `x` of the one and `y` of the other. */
#define SAME(field) assert_int_equal(x->field, y->field)
#define SAME_TEXT(field)                                                                           \
	assert_string_equal(profile_string(a, x->field), profile_string(b, y->field))

#define COMPARER(name, type)                                                                       \
	static void name(const struct bd_profile *a, const struct type *x,                         \
			 const struct bd_profile *b, const struct type *y)

COMPARER(same_module, profile_module)
{
	SAME(identity);
	SAME(text_address);
	SAME(text_offset);
	SAME(text_size);
	SAME_TEXT(path);
	SAME_TEXT(build_id);
}

COMPARER(same_line, profile_line)
{
	SAME_TEXT(name);
	SAME_TEXT(system_name);
	SAME_TEXT(file);
	SAME(line);
}

COMPARER(same_frame, profile_frame)
{
	SAME(kind);
	SAME(address);
	SAME(function_start);
	SAME(line_count);
	same_module(a, &a->modules.items[x->module], b, &b->modules.items[y->module]);
	for (size_t i = 0; i < x->line_count; i++)
		same_line(a, &a->lines.items[x->first_line + i], b,
			  &b->lines.items[y->first_line + i]);
}

COMPARER(same_stack, profile_stack)
{
	SAME(cut);
	SAME(depth);
	for (size_t i = 0; i < x->depth; i++)
		same_frame(a, &a->frames.items[profile_stack_frames(a, x)[i]], b,
			   &b->frames.items[profile_stack_frames(b, y)[i]]);
}

COMPARER(same_task, profile_task)
{
	SAME(pid);
	SAME(tid);
	SAME_TEXT(comm);
	SAME_TEXT(process_name);
	SAME_TEXT(cgroup);
	SAME_TEXT(container_id);
	SAME_TEXT(container_name);
	SAME_TEXT(pod);
	SAME_TEXT(pod_namespace);
	SAME_TEXT(labels);
}

COMPARER(same_sample, profile_sample)
{
	SAME(time);
	SAME(weight);
	SAME(event);
	SAME(cpu);
	same_stack(a, &a->stacks.items[x->stack], b, &b->stacks.items[y->stack]);
	same_task(a, &a->tasks.items[x->task], b, &b->tasks.items[y->task]);
}

COMPARER(same_event, profile_event)
{
	SAME_TEXT(name);
	SAME(unit);
	SAME(period);
	SAME(period_is_time);
	assert_memory_equal(&x->ledger, &y->ledger, sizeof(x->ledger));
}

COMPARER(same_info, profile_info)
{
	SAME(start);
	SAME(end);
	SAME(wall_start);
	SAME_TEXT(host);
	SAME_TEXT(kernel_release);
	SAME_TEXT(architecture);
	SAME(cpu_count);
	SAME(metadata_delivered);
	SAME(metadata_dropped);
	SAME(metadata_resyncs);
	SAME(incomplete);
}

void assert_same_profile(const struct bd_profile *actual, const struct bd_profile *expected)
{
	const struct bd_profile *a = actual, *b = expected;

	same_info(a, &a->info, b, &b->info);
	assert_int_equal(a->events.count, b->events.count);
	for (size_t i = 0; i < a->events.count; i++)
		same_event(a, &a->events.items[i], b, &b->events.items[i]);
	assert_int_equal(a->samples.count, b->samples.count);
	for (size_t i = 0; i < a->samples.count; i++)
		same_sample(a, &a->samples.items[i], b, &b->samples.items[i]);
	assert_int_equal(a->losses.count, b->losses.count);
	for (size_t i = 0; i < a->losses.count; i++) {
		const struct profile_loss *x = &a->losses.items[i], *y = &b->losses.items[i];

		SAME(start);
		SAME(end);
		SAME(count);
		SAME(event);
		SAME(kind);
	}
}

void assert_sound_profile(const struct bd_profile *profile)
{
	size_t strings = strings_count(&profile->strings);
	uint64_t time = profile->info.start;

	assert_int_equal(profile->frames.items[0].line_count, 0);
	vec_for_each(module, &profile->modules)
		assert_true(module->path < strings && module->build_id < strings);
	vec_for_each(line, &profile->lines)
		assert_true(line->name < strings && line->system_name < strings &&
			    line->file < strings);
	vec_for_each(frame, &profile->frames) {
		assert_true(frame->module < profile->modules.count);
		assert_true(frame->first_line + frame->line_count <= profile->lines.count);
	}
	vec_for_each(frame, &profile->stack_frames)
		assert_true(*frame < profile->frames.count);
	vec_for_each(stack, &profile->stacks)
		assert_non_null(bd_cut_name(stack->cut));
	vec_for_each(loss, &profile->losses) {
		assert_true(loss->start <= loss->end);
		assert_true(loss->kind == LOSS_METADATA || loss->event < profile->events.count);
	}
	vec_for_each(sample, &profile->samples) {
		assert_true(sample->stack < profile->stacks.count);
		assert_true(sample->task < profile->tasks.count);
		assert_true(sample->event < profile->events.count);
		assert_in_range(sample->time, time, profile->info.end);
		time = sample->time;
	}
}
