/* What a walk takes over from earlier ones must be what it would have found itself. */
#include <fcntl.h>

#include "support/test.h"

#include "collector/modules/sites.h"
#include "collector/stacks/outer_frames.h"

#define LOADER "/lib64/ld-linux-x86-64.so.2"
#define STACK_AT 0x7000000
#define CODE_AT 0x400000
#define WORD sizeof(uint64_t)
#define FRAME_WORDS 4
#define FRAMES 6

static void assert_same_site(const struct module_site *site, const struct unwind_site *truth)
{
	const struct unwind_rule *rule = site->rule, *other = truth->rule;

	assert_int_equal(site->address, truth->address);
	assert_int_equal(site->address - site->function_offset, truth->function_start);
	assert_true(rule->kind == RULE_GENERAL ? rule->column_count == other->column_count
					       : rules_agree(rule, other));
	for (size_t i = 0; i < rule->column_count; i++) {
		const struct unwind_column *a = &rule->columns[i], *b = &other->columns[i];

		assert_true(a->recovery == b->recovery && a->base == b->base &&
			    a->number == b->number && a->offset == b->offset &&
			    a->code_size == b->code_size &&
			    !memcmp(a->code, b->code, a->code_size));
	}
}

TEST(a_site_in_a_known_row_gets_the_rule_that_the_table_has_for_it)
{
	CLEANUP(sites_deinit) struct sites sites = {0};
	struct unwind_table *table;
	struct elf_section text;
	struct elf_file *file;
	uint64_t seed = 1, inferred = 0, kept = 0;
	int fd = open(LOADER, O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		print_message("needs the loader of x86-64\n");
		skip();
	}
	assert_int_equal(elf_file_open(fd, &file, NULL), 0);
	assert_true(elf_file_section(file, ".text", &text));
	assert_int_equal(unwind_table_create(file, NULL, &table), 0);
	for (int i = 0; i < 20000; i++) {
		uint64_t at = random_below(&seed, text.size);
		enum pc_kind kind = i % 8 ? PC_INTERRUPTED : PC_RETURN;
		struct module_site *site = sites_get(&sites, site_key(text.offset + at, kind));
		struct unwind_site truth;

		assert_int_equal(unwind_table_find(table, text.address + at, kind, &truth), 0);
		if (!site->rule) {
			sites_infer(&sites, site);
			inferred += site->rule != NULL;
		}
		if (site->rule)
			assert_same_site(site, &truth);
		else
			assert_int_equal(sites_learn(&sites, site, &truth), 0);
		free(truth.rule);
		kept += i % 2 && !site->frame;
		site->frame |= i % 2;
		if (i == 15000) {
			assert_int_equal(sites_forget_frames(&sites), 0);
			assert_int_equal(sites.count, kept);
		}
	}
	assert_in_range(inferred, 10000, 20000);
	assert_in_range(sites.rules.count, 20, 1000);
	unwind_table_destroy(table);
	elf_file_close(file);
}

/* Each frame ends in a frame record. Those with odd numbers are found by the frame pointer. */
struct scene {
	uint64_t words[FRAMES * FRAME_WORDS];
	struct stack_segment segment;
	struct stack_copy stack;
	struct outer_frames outer;
};

static uint64_t sp_of(size_t frame)
{
	return STACK_AT + frame * FRAME_WORDS * WORD;
}

static uint64_t *saved_fp_of(struct scene *scene, size_t frame)
{
	return &scene->words[(frame + 1) * FRAME_WORDS - 2];
}

static struct unwind_walk walk_at(size_t frame)
{
	struct user_registers registers = {0};
	struct unwind_walk walk;

	registers.value[REGISTER_PC] = CODE_AT + frame;
	registers.value[REGISTER_SP] = sp_of(frame);
	registers.value[REGISTER_FP] = sp_of(frame + 1) - 2 * WORD;
	unwind_begin(&walk, &registers);
	walk.pc_kind = PC_RETURN;
	return walk;
}

static void set_scene(struct scene *scene)
{
	AUTO_VEC outer_frame_list trail = {0};

	*scene = (struct scene){
		.segment = {STACK_AT, sizeof(scene->words), (const uint8_t *)scene->words},
		.stack = {&scene->segment, .count = 1},
	};
	for (size_t frame = 0; frame < FRAMES; frame++) {
		saved_fp_of(scene, frame)[0] = sp_of(frame + 2) - 2 * WORD;
		saved_fp_of(scene, frame)[1] = CODE_AT + frame + 1;
	}

	struct unwind_walk walk = walk_at(0);

	for (uint32_t frame = 0; frame < FRAMES; frame++) {
		const struct outer_frame from = {walk.pc, walk.sp, .frame = frame};
		struct unwind_rule rule = frame_pointer_rule;

		rule.flags = 0;
		rule.from_fp = frame % 2;
		rule.cfa_offset = (rule.from_fp ? 2 : FRAME_WORDS) * WORD;
		if (frame == FRAMES - 1)
			rule = (struct unwind_rule){.kind = RULE_END};
		assert_int_equal(outer_frames_note(&trail, from, &rule,
						   !unwind_step(&walk, &rule, &scene->stack)),
				 0);
	}
	outer_frames_update(&scene->outer, 0, &trail);
	assert_int_equal(scene->outer.all.count, FRAMES);
}

/* How many frames a walk from the innermost one takes over. */
static size_t count_reused(const struct scene *scene)
{
	size_t count = scene->outer.all.count;

	for (size_t frame = 0; frame < FRAMES; frame++) {
		struct unwind_walk walk = walk_at(frame);

		if (outer_frames_are_reached(&scene->outer, &count, &walk, &scene->stack))
			return count;
	}
	return 0;
}

TEST(outer_frames_are_reused_only_beyond_the_last_word_that_changed_and_was_read)
{
	struct scene scene;

	set_scene(&scene);
	assert_int_equal(count_reused(&scene), FRAMES);
	for (size_t word = 0; word < (FRAMES - 1) * (size_t)FRAME_WORDS; word++) {
		size_t frame = word / FRAME_WORDS, expected = FRAMES;

		/* A return address, or a frame pointer by which the caller is found. */
		if (word % FRAME_WORDS == FRAME_WORDS - 1)
			expected = FRAMES - 1 - frame;
		else if (word % FRAME_WORDS == FRAME_WORDS - 2 && frame % 2 == 0 &&
			 frame < FRAMES - 2)
			expected = FRAMES - 2 - frame;
		scene.words[word] += 16;
		assert_int_equal(count_reused(&scene), expected);
		scene.words[word] -= 16;
	}
	scene.segment.size = (FRAMES - 1) * (size_t)FRAME_WORDS * WORD - WORD;
	assert_int_equal(count_reused(&scene), 1);
	outer_frames_choose(&scene.outer, &(struct outer_frames_key){0}, 1);
	assert_int_equal(count_reused(&scene), 1);
	outer_frames_choose(&scene.outer, &(struct outer_frames_key){.version = 1}, 1);
	assert_int_equal(count_reused(&scene), 0);
	vec_free(&scene.outer.all);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_site_in_a_known_row_gets_the_rule_that_the_table_has_for_it),
		cmocka_unit_test(
			outer_frames_are_reused_only_beyond_the_last_word_that_changed_and_was_read),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
