/* The unwinder on made-up stacks, on the dynamic loader's tables, and on damaged copies of them. */
#include <dwarf.h>
#include <fcntl.h>

#include "support/test.h"

#include "base/file.h"
#include "base/util.h"
#include "unwind/code.h"
#include "unwind/rule.h"
#include "unwind/table.h"

#define STACK_AT 0x7000000
#define CODE_AT 0x400000
#define WORDS 64

struct scene {
	uint64_t words[WORDS];
	struct stack_segment segments[2];
	struct stack_copy stack;
	struct unwind_walk walk;
};

/* Every word is a code address. sp is at the first word and fp at the fifth. */
static void set_scene(struct scene *scene)
{
	struct user_registers registers = {0};

	for (size_t i = 0; i < WORDS; i++)
		scene->words[i] = CODE_AT + i;
	scene->segments[0] =
		(struct stack_segment){STACK_AT, sizeof(scene->words), (uint8_t *)scene->words};
	scene->stack = (struct stack_copy){.segments = scene->segments, .count = 1};
	registers.value[REGISTER_PC] = CODE_AT;
	registers.value[REGISTER_SP] = STACK_AT;
	registers.value[REGISTER_FP] = STACK_AT + 32;
	unwind_begin(&scene->walk, &registers);
}

static bool step_by(struct scene *scene, const struct unwind_row *row)
{
	AUTO_FREE struct unwind_rule *rule = rule_from_row(row);

	return unwind_step(&scene->walk, rule, &scene->stack);
}

static enum bd_cut cut_by_frame(struct scene *scene, int64_t size)
{
	struct unwind_row row = code_bare_row(false);

	row.cfa.offset = size;
	assert_false(step_by(scene, &row));
	return scene->walk.cut;
}

TEST(a_missing_return_address_is_cut_with_its_cause)
{
	struct scene scene;

	set_scene(&scene);
	assert_int_equal(cut_by_frame(&scene, 4096), BD_CUT_BAD_UNWIND_INFO);
	scene.stack.limited = true;
	assert_int_equal(cut_by_frame(&scene, 4096), BD_CUT_STACK_LIMIT);
	scene.segments[scene.stack.count++] =
		(struct stack_segment){STACK_AT + 8192, 8, (uint8_t *)scene.words};
	assert_int_equal(cut_by_frame(&scene, 4096), BD_CUT_UNREADABLE);
	scene.stack = (struct stack_copy){0};
	assert_int_equal(cut_by_frame(&scene, 8), BD_CUT_UNREADABLE);
}

TEST(a_zero_return_address_is_whole_only_where_the_program_began)
{
	struct scene scene;

	set_scene(&scene);
	scene.words[0] = 0;
	assert_int_equal(cut_by_frame(&scene, 8), BD_CUT_BAD_UNWIND_INFO);
	scene.stack.initial_sp = STACK_AT;
	assert_int_equal(cut_by_frame(&scene, 8), BD_CUT_NONE);
}

TEST(a_chain_of_frame_pointers_is_unconfirmed_and_never_whole)
{
	struct scene scene;

	set_scene(&scene);
	scene.words[4] = 0;
	assert_true(unwind_step(&scene.walk, &frame_pointer_rule, &scene.stack));
	assert_int_equal(scene.walk.pc, CODE_AT + 5);
	assert_int_equal(scene.walk.sp, STACK_AT + 48);
	assert_true(scene.walk.unconfirmed);
	assert_false(unwind_step(&scene.walk, &frame_pointer_rule, &scene.stack));
	assert_int_equal(scene.walk.cut, BD_CUT_NO_UNWIND_INFO);
}

TEST(a_rule_that_does_not_climb_soon_ends_the_walk)
{
	struct unwind_row row = code_bare_row(false);
	struct scene scene;
	int steps = 0;

	set_scene(&scene);
	row.cfa.offset = 0;
	row.columns[REGISTER_PC].offset = 0;
	while (step_by(&scene, &row))
		assert_in_range(++steps, 1, 32);
	assert_int_equal(scene.walk.cut, BD_CUT_BAD_UNWIND_INFO);
}

#define REFUSED 0xbad
#define EVALUATE(...) evaluate((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static int64_t evaluate(const uint8_t *code, size_t size)
{
	struct unwind_column column = {.code = code, .code_size = size};
	struct scene scene;
	uint64_t result;

	set_scene(&scene);
	if (!expression_evaluate(&column, NULL, &scene.walk, &scene.stack, &result))
		return REFUSED;
	return (int64_t)result;
}

TEST(expressions_compute_what_dwarf_says)
{
	assert_int_equal(EVALUATE(DW_OP_breg7, 16, DW_OP_deref, DW_OP_plus_uconst, 8),
			 CODE_AT + 10);
	assert_int_equal(EVALUATE(DW_OP_breg6, 0x78, DW_OP_deref_size, 1), 3);
	assert_int_equal(EVALUATE(DW_OP_const1s, 0xf8, DW_OP_lit2, DW_OP_div), -4);
	assert_int_equal(EVALUATE(DW_OP_const2u, 0xf8, 0xff, DW_OP_lit4, DW_OP_shr), 0xfff);
	assert_int_equal(EVALUATE(DW_OP_lit1, DW_OP_neg, DW_OP_lit0, DW_OP_lt), 1);
	assert_int_equal(EVALUATE(DW_OP_lit1, DW_OP_lit5, DW_OP_swap, DW_OP_minus), 4);
	assert_int_equal(EVALUATE(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_pick, 2), 3);
	assert_int_equal(EVALUATE(DW_OP_lit7, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit9), 7);
	assert_int_equal(EVALUATE(DW_OP_lit1, DW_OP_lit0, DW_OP_mod), REFUSED);
	assert_int_equal(EVALUATE(DW_OP_plus), REFUSED);
	assert_int_equal(EVALUATE(DW_OP_skip, 0xfd, 0xff), REFUSED);
}

TEST(random_expressions_end)
{
	uint64_t seed = 1;
	int results = 0;

	for (int round = 0; round < 50000; round++) {
		uint8_t code[8] = {DW_OP_lit0 + random_below(&seed, 32), DW_OP_breg7};

		for (size_t i = 2; i < sizeof(code); i++)
			code[i] = random_below(&seed, random_below(&seed, 4) ? DW_OP_lit4 : 256);
		results += evaluate(code, sizeof(code)) != REFUSED;
	}
	assert_in_range(results, 100, 49000);
}

struct image {
	char *bytes;
	size_t size;
	struct elf_file *file;
	struct unwind_table *table;
};

static void image_open(struct image *image)
{
	assert_int_equal(elf_file_open_memory(image->bytes, image->size, &image->file, NULL), 0);
	assert_int_equal(unwind_table_create(image->file, NULL, &image->table), 0);
}

static void image_close(struct image *image)
{
	unwind_table_destroy(image->table);
	elf_file_close(image->file);
}

static struct image image_of(const char *path)
{
	struct image image;

	assert_int_equal(read_file_at(AT_FDCWD, path, GIB, &image.bytes, &image.size), 0);
	image_open(&image);
	return image;
}

static struct elf_section section_of(const struct image *image, const char *name)
{
	struct elf_section section;

	assert_true(elf_file_section(image->file, name, &section));
	return section;
}

static bool step_at(struct scene *scene, const struct image *image, uint64_t address,
		    enum pc_kind kind)
{
	struct unwind_site site;
	bool stepped;

	assert_int_equal(unwind_table_find(image->table, address, kind, &site), 0);
	assert_in_range(address - site.address, 0, 1);
	stepped = unwind_step(&scene->walk, site.rule, &scene->stack);
	free(site.rule);
	return stepped;
}

/* The dynamic loader is small, and has tables of most kinds. */
#define LOADER "/lib64/ld-linux-x86-64.so.2"

TEST(an_address_that_follows_no_call_is_not_a_caller)
{
	struct image image = image_of(LOADER);
	struct scene scene;

	set_scene(&scene);
	assert_false(step_at(&scene, &image, image.file->header.e_entry + 1, PC_RETURN));
	assert_true(scene.walk.unconfirmed);
	assert_int_not_equal(scene.walk.cut, BD_CUT_NONE);
	image_close(&image);
	free(image.bytes);
}

TEST(just_after_clone_the_child_is_whole_and_the_parent_returns)
{
	static const char code[] = "\x0f\x05\x48\x85\xc0\x7c\x13\x74\x01\xc3\x31\xed";
	struct image image = image_of(LOADER);
	struct elf_section text = section_of(&image, ".text");
	struct scene scene;

	image_close(&image);
	memcpy(image.bytes + text.offset, code, sizeof(code));
	image_open(&image);
	set_scene(&scene);
	assert_false(step_at(&scene, &image, text.address + 2, PC_INTERRUPTED));
	assert_int_equal(scene.walk.cut, BD_CUT_NONE);
	scene.walk.registers.value[RAX] = 1234;
	assert_true(step_at(&scene, &image, text.address + 2, PC_INTERRUPTED));
	assert_int_equal(scene.walk.sp, STACK_AT + 8);
	image_close(&image);
	free(image.bytes);
}

/* Gives the number of steps that succeeded. */
static int probe(const struct image *image, const struct elf_section *text, uint64_t *seed)
{
	int steps = 0;

	for (int i = 0; i < 40; i++) {
		uint64_t address = text->address + random_below(seed, text->size);
		struct scene scene;

		set_scene(&scene);
		steps += step_at(&scene, image, address, i % 4 ? PC_INTERRUPTED : PC_RETURN);
	}
	return steps;
}

TEST(damaged_tables_and_code_still_give_rules)
{
	struct image image = image_of(LOADER);
	const struct elf_section parts[] = {section_of(&image, ".text"),
					    section_of(&image, ".eh_frame"),
					    section_of(&image, ".eh_frame_hdr")};
	AUTO_FREE char *original = image.bytes, *copy = malloc(image.size);
	uint64_t seed = 1;
	int steps = 0;

	image_close(&image);
	image.bytes = copy;
	for (int round = 0; round < 150; round++) {
		const struct elf_section *part = &parts[round % ARRAY_SIZE(parts)];
		/* Half the time, the headers at the start. */
		uint64_t span = round % 2 ? part->size : 48;

		memcpy(copy, original, image.size);
		for (uint64_t left = 1 + random_below(&seed, span / 8); left; left--)
			copy[part->offset + random_below(&seed, span)] = random_below(&seed, 256);
		image_open(&image);
		steps += probe(&image, &parts[0], &seed);
		image_close(&image);
	}
	assert_in_range(steps, 1000, 150 * 40);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_missing_return_address_is_cut_with_its_cause),
		cmocka_unit_test(a_zero_return_address_is_whole_only_where_the_program_began),
		cmocka_unit_test(a_chain_of_frame_pointers_is_unconfirmed_and_never_whole),
		cmocka_unit_test(a_rule_that_does_not_climb_soon_ends_the_walk),
		cmocka_unit_test(expressions_compute_what_dwarf_says),
		cmocka_unit_test(random_expressions_end),
		cmocka_unit_test(an_address_that_follows_no_call_is_not_a_caller),
		cmocka_unit_test(just_after_clone_the_child_is_whole_and_the_parent_returns),
		cmocka_unit_test(damaged_tables_and_code_still_give_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
