/* When code that may be freed is trusted, and what crafted tables can make a reading cost. */
#include "support/test.h"

#include "runtime/dotnet/entry_points.h"
#include "support/dotnet_image.h"
#include "support/memory_image.h"

#define CODE 0x10000
#define READING_NS (100 * NS_PER_MS)

/* Reading `number` begins at that multiple of READING_NS, and lasts for a tenth of it. */
static const struct code_block *find(struct blocks *blocks, uint64_t number, uint64_t start,
				     const char *name)
{
	CLEANUP(blocks_deinit) struct blocks found = {0};
	struct code_block *block = block_of_stubs(start, start + 64, name);

	assert_non_null(block);
	block->may_be_freed = true;
	assert_true(blocks_append(&found, block));
	assert_int_equal(blocks_merge(blocks, &found, number * READING_NS,
				      number * READING_NS + READING_NS / 10),
			 0);
	return blocks_at(blocks, start);
}

static void code_is_trusted_only_between_two_readings_that_found_it(void **state)
{
	CLEANUP(blocks_deinit) struct blocks blocks = {0};
	const struct code_block *block = find(&blocks, 1, CODE, "first");

	(void)state;
	assert_false(block_held_at(block, READING_NS - 1));
	assert_false(block_held_at(block, READING_NS + READING_NS / 2));
	block = find(&blocks, 2, CODE, "first");
	assert_true(block_held_at(block, READING_NS + READING_NS / 2));
	assert_false(block_held_at(block, READING_NS + 1));
	assert_false(block_held_at(block, 2 * READING_NS + 1));
}

static void code_in_a_place_that_was_reused_must_be_found_more_often(void **state)
{
	CLEANUP(blocks_deinit) struct blocks blocks = {0};
	const uint64_t time = 3 * READING_NS - 1;

	(void)state;
	find(&blocks, 1, CODE, "first");
	for (uint64_t number = 2; number < 6; number++)
		assert_false(block_held_at(find(&blocks, number, CODE + 32, "second"), time));
	assert_true(block_held_at(find(&blocks, 6, CODE + 32, "second"), time));
	assert_null(blocks_at(&blocks, CODE));
}

static void a_map_of_sections_that_leads_back_to_itself_is_given_up(void **state)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	const uint64_t map = 0x200000, table = 0x100000;
	const struct dotnet_notes notes = {{.base = table, .version = 8}, {CODE}};

	(void)state;
	memory_image_set(&image, table, map, 8);
	for (uint64_t at = 0; at < 256 * 8; at += 8)
		memory_image_set(&image, map + at, map, 8);

	CLEANUP(runtime_reader_deinit) struct runtime_reader reader = memory_image_reader(&image);
	struct clr_reading *reading = dotnet_read(&reader, &notes, SURVEY_NEW);

	assert_int_equal(reading->progress.stage, LAYOUT_READ);
	assert_int_equal(reading->found.entries.count, 0);
	assert_true(reader.bytes_left > READING_BYTES_MAX - 4 * MIB);
	clr_free_reading(reading);
}

/* A table of one bucket, whose one item leads to `entry`: a signature, and then a function. */
static bool add_generic(uint32_t *methods, const char *entry, size_t size)
{
	uint8_t table[32] = {0, 2, 4, 0, 1 << 1};

	memcpy(table + 5, entry, size);
	return entry_points_add_generic(&(struct entry_points){methods, 2},
					cursor_over(table, 5 + size));
}

static void a_generic_method_of_another_assembly_gets_no_row_of_this_one(void **state)
{
	uint32_t methods[2] = {0};

	(void)state;
	assert_true(add_generic(methods, "\x40\x15\x12\x08\x01\x3e\x07\x00", 8));
	assert_true(add_generic(methods, "\x40\x3f\x02\x15\x12\x08\x01\x3e\x07\x04", 10));
	assert_int_equal(methods[0], 7);
	assert_int_equal(methods[1], METHOD_UNKNOWN);
	/* A function beyond the table, and a type that is not known. */
	assert_false(add_generic(methods, "\x00\x07\x08", 3));
	assert_false(add_generic(methods, "\x40\x7f\x07\x00", 4));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(code_is_trusted_only_between_two_readings_that_found_it),
		cmocka_unit_test(code_in_a_place_that_was_reused_must_be_found_more_often),
		cmocka_unit_test(a_map_of_sections_that_leads_back_to_itself_is_given_up),
		cmocka_unit_test(a_generic_method_of_another_assembly_gets_no_row_of_this_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
