/* The cursor, the writer, and structs that begin with their size. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/sized.h"
#include "base/writer.h"
#include "support/test.h"

TEST(a_cursor_reads_little_endian_numbers_and_strings)
{
	struct cursor cursor = cursor_over("\1\2\3\4\5\6\7\1\0\0\0\0\0\0\x80hi", 18);

	assert_int_equal(cursor_u8(&cursor), 1);
	assert_int_equal(cursor_u16(&cursor), 0x0302);
	assert_int_equal(cursor_u32(&cursor), 0x07060504);
	assert_int_equal(cursor_u64(&cursor), 0x8000000000000001);
	assert_string_equal(cursor_string(&cursor), "hi");
	assert_true(!cursor.failed && cursor_left(&cursor) == 0);
}

TEST(a_failed_cursor_stays_failed)
{
	struct cursor cursor = cursor_over("abc", 3);

	assert_string_equal(cursor_string(&cursor), "");
	assert_true(cursor.failed);
	cursor_seek(&cursor, 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor_slice(&cursor, 0).failed);
}

TEST(a_slice_cannot_read_its_parents_bytes)
{
	struct cursor parent = cursor_over("\1\2\3\4", 4), slice = cursor_slice(&parent, 2);

	assert_int_equal(cursor_u32(&slice), 0);
	assert_true(slice.failed);
	assert_int_equal(cursor_u16(&parent), 0x0403);
	assert_false(parent.failed);
}

TEST(signed_and_overlong_leb128)
{
	struct cursor cursor = cursor_over("\x7f\x3f\x80\x7f\xc0\x00"
					   "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f"
					   "\x81\x80\x80\x80\x80\x80\x80\x80\x80\x80\x00",
					   27);

	assert_int_equal(cursor_sleb(&cursor), -1);
	assert_int_equal(cursor_sleb(&cursor), 63);
	assert_int_equal(cursor_sleb(&cursor), -128);
	assert_int_equal(cursor_sleb(&cursor), 64);
	assert_int_equal(cursor_sleb(&cursor), INT64_MIN);
	assert_int_equal(cursor_uleb(&cursor), 0);
	assert_true(cursor.failed);
}

static void read_at_random(struct cursor *cursor, uint64_t *seed)
{
	uint64_t size = random_below(seed, 8) ? random_below(seed, 9) : -random_below(seed, 9);

	switch (random_below(seed, 5)) {
	case 0:
		cursor_seek(cursor, size);
		break;
	case 1:
		*cursor = cursor_slice(cursor, size);
		break;
	case 2:
		cursor_uint(cursor, size % 9);
		break;
	case 3:
		cursor_sleb(cursor);
		break;
	default:
		assert_true(strlen(cursor_string(cursor)) < 32);
	}
}

TEST(no_run_of_reads_leaves_the_data)
{
	size_t page = sysconf(_SC_PAGESIZE);
	uint8_t *memory =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t seed = 1;

	/* The data ends where the readable memory does. */
	assert_int_equal(mprotect(memory + page, page, PROT_NONE), 0);
	for (int round = 0; round < 20000; round++) {
		size_t size = random_below(&seed, 32);
		struct cursor cursor = cursor_over(memory + page - size, size);

		for (size_t i = page - size; i < page; i++)
			memory[i] = random_below(&seed, 4) * 0x55;
		for (int step = 0; step < 8; step++) {
			read_at_random(&cursor, &seed);
			assert_true(cursor.at <= cursor.size);
		}
	}
	munmap(memory, 2 * page);
}

TEST(numbers_of_every_width_survive_the_writer_and_the_cursor)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();
	uint64_t numbers[1000], seed = 2;
	struct cursor cursor;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		numbers[i] = random_below(&seed, UINT64_MAX) >> i % 64;
		writer_uleb(&out, numbers[i]);
	}
	assert_int_equal(writer_flush(&out), 0);
	cursor = cursor_over(out.buffer.items, out.buffer.count);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		assert_int_equal(cursor_uleb(&cursor), numbers[i]);
	assert_true(!cursor.failed && cursor_left(&cursor) == 0);
}

TEST(a_file_gets_every_byte_through_a_bounded_buffer)
{
	AUTO_CLOSE int fd = memfd_create("output", 0);
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(fd);
	AUTO_FREE char *text = NULL;
	char *at;

	for (int width = 1; width < 1000; width++) {
		writer_printf(&out, "%0*d", width, 7);
		writer_char(&out, '\n');
		assert_true(out.buffer.count < 128 * KIB);
	}
	assert_int_equal(writer_flush(&out), 0);
	lseek(fd, 0, SEEK_SET);
	assert_int_equal(read_to_end(fd, MIB, &text, NULL), 0);
	at = text;
	for (int width = 1; width < 1000; width++, at += width) {
		assert_int_equal(strspn(at, "0"), width - 1);
		assert_memory_equal(at + width - 1, "7\n", 2);
	}
	assert_string_equal(at, "");
}

TEST(a_writers_first_failure_sticks)
{
	AUTO_CLOSE int full = open("/dev/full", O_WRONLY), sink = open("/dev/null", O_WRONLY);
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(full);

	writer_text(&out, "lost");
	assert_int_equal(writer_flush(&out), -ENOSPC);
	out.fd = sink;
	writer_text(&out, "more");
	assert_int_equal(writer_flush(&out), -ENOSPC);
}

struct versioned {
	size_t size;
	uint64_t old_field, new_field;
};

#define OLD_SIZE offsetof(struct versioned, new_field)

TEST(an_older_callers_struct_is_read_and_written_only_as_far_as_it_goes)
{
	struct versioned theirs = {OLD_SIZE, 1, 99}, ours = {9, 9, 9};

	assert_int_equal(sized_read(&ours, sizeof(ours), &theirs, NULL), 0);
	assert_true(ours.old_field == 1 && ours.new_field == 0);
	ours = (struct versioned){0, 2, 3};
	assert_int_equal(sized_write(&theirs, &ours, sizeof(ours)), 0);
	assert_true(theirs.size == OLD_SIZE && theirs.old_field == 2 && theirs.new_field == 99);
}

TEST(a_newer_caller_is_refused_only_if_it_sets_an_unknown_field)
{
	struct versioned theirs = {sizeof(theirs), 1, 0}, ours;

	assert_int_equal(sized_read(&ours, OLD_SIZE, &theirs, NULL), 0);
	theirs.new_field = 1;
	assert_int_equal(sized_read(&ours, OLD_SIZE, &theirs, NULL), -E2BIG);
	assert_int_equal(sized_write(&theirs, &ours, OLD_SIZE), 0);
	assert_int_equal(theirs.new_field, 0);
}

TEST(a_struct_without_a_size_is_refused)
{
	struct versioned theirs = {0}, ours = {9, 9, 9};

	assert_int_equal(sized_read(&ours, sizeof(ours), NULL, NULL), 0);
	assert_int_equal(ours.old_field, 0);
	assert_int_equal(sized_read(&ours, sizeof(ours), &theirs, NULL), -EINVAL);
	assert_int_equal(sized_write(&theirs, &ours, sizeof(ours)), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cursor_reads_little_endian_numbers_and_strings),
		cmocka_unit_test(a_failed_cursor_stays_failed),
		cmocka_unit_test(a_slice_cannot_read_its_parents_bytes),
		cmocka_unit_test(signed_and_overlong_leb128),
		cmocka_unit_test(no_run_of_reads_leaves_the_data),
		cmocka_unit_test(numbers_of_every_width_survive_the_writer_and_the_cursor),
		cmocka_unit_test(a_file_gets_every_byte_through_a_bounded_buffer),
		cmocka_unit_test(a_writers_first_failure_sticks),
		cmocka_unit_test(
			an_older_callers_struct_is_read_and_written_only_as_far_as_it_goes),
		cmocka_unit_test(a_newer_caller_is_refused_only_if_it_sets_an_unknown_field),
		cmocka_unit_test(a_struct_without_a_size_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
