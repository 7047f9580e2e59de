/* Recordings come back as they were written, and say what happened when they cannot. */
#include <sys/mman.h>

#include "support/test.h"

#include "base/file.h"
#include "profile/merger.h"
#include "recording/block.h"
#include "recording/encoder.h"
#include "recording/table.h"
#include "support/profiles.h"
#include "support/recordings.h"

struct bytes {
	char *data;
	size_t size;
};

static struct bytes whole(const struct bd_profile *profile)
{
	struct bytes file;

	file.data =
		written_profile(profile, (struct bd_write_options){.format = "bdr"}, &file.size);
	return file;
}

static struct bytes contents(int fd)
{
	struct bytes file;

	lseek(fd, 0, SEEK_SET);
	assert_int_equal(read_to_end(fd, SIZE_MAX, &file.data, &file.size), 0);
	return file;
}

/* Written as the collector does it, `step` samples at a time. */
static struct bytes streamed(struct bd_profile *profile, size_t step)
{
	AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
	struct recording_encoder *encoder = recording_encoder_create(fd);
	size_t count = profile->samples.count;

	for (size_t done = 0; done < count; done += step) {
		profile->samples.count = MIN(done + step, count);
		assert_int_equal(recording_encoder_take(encoder, profile), 0);
		assert_int_equal(recording_encoder_flush(encoder), 0);
	}
	assert_int_equal(recording_encoder_finish(encoder), 0);
	recording_encoder_destroy(encoder);
	return contents(fd);
}

static void assert_reads_as(struct bytes file, const struct bd_profile *expected)
{
	struct read_result result = read_bytes(file.data, file.size);

	assert_string_equal(result.message, "");
	assert_same_profile(result.profile, expected);
	bd_profile_destroy(result.profile);
	free(file.data);
}

static void assert_says(const struct read_result *result, const char *words)
{
	if (!strstr(result->message, words))
		fail_msg("'%s' does not say '%s'", result->message, words);
}

static struct bd_profile *small_profile(uint64_t seed)
{
	return build_random_profile(seed, &(struct random_shape){60, 12, 3, false});
}

TEST(random_profiles_round_trip)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		struct random_shape shape = {seed * 97, seed * 13, 1 + seed % 3, seed % 2};
		struct bd_profile *profile = build_random_profile(seed, &shape);

		assert_reads_as(whole(profile), profile);
		assert_reads_as(streamed(profile, seed * 7), profile);
		bd_profile_destroy(profile);
	}
}

TEST(a_profile_without_samples_round_trips)
{
	struct bd_profile *profile = build_profile();

	assert_reads_as(whole(profile), profile);
	bd_profile_destroy(profile);
}

TEST(late_samples_and_late_names_come_out_right)
{
	AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
	struct recording_encoder *encoder = recording_encoder_create(fd);
	const struct source_line lines[] = {{"inner", "_Z5innerv", "a.c", 7}, {"outer", 0, 0, 9}};
	struct bd_profile *profile = build_profile(), *sorted;
	const uint32_t *frames;

	build_samples(profile, "old_name;dropped_name;libm.so!0x1a40", .count = 5);
	recording_encoder_take(encoder, profile);
	frames = profile_stack_frames(profile, &profile->stacks.items[0]);
	profile_name_frame(profile, frames[0], lines, 2);
	profile_name_frame(profile, frames[1], NULL, 0);
	profile_name_frame(profile, frames[2], lines + 1, 1);
	build_samples(profile, "main;straggler");
	profile->samples.items[5].time = profile->samples.items[1].time + 1;
	build_event(profile, "off-cpu", UNIT_MICROSECONDS);
	recording_encoder_take(encoder, profile);
	assert_int_equal(recording_encoder_finish(encoder), 0);

	sorted = profile_select(profile, NULL, NULL);
	assert_reads_as(contents(fd), sorted);
	recording_encoder_destroy(encoder);
	bd_profile_destroy(sorted);
	bd_profile_destroy(profile);
}

TEST(a_failed_write_sticks)
{
	struct bd_profile *profile = small_profile(1);
	struct recording_encoder *encoder;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	encoder = recording_encoder_create(ends[0]);
	assert_int_equal(recording_encoder_take(encoder, profile), 0);
	assert_int_equal(recording_encoder_flush(encoder), -EBADF);
	dup2(ends[1], ends[0]);
	assert_int_equal(recording_encoder_take(encoder, profile), -EBADF);
	assert_int_equal(recording_encoder_finish(encoder), -EBADF);
	recording_encoder_destroy(encoder);
	bd_profile_destroy(profile);
	close(ends[0]);
	close(ends[1]);
}

TEST(a_long_run_takes_few_bytes_a_sample)
{
	struct bd_profile *profile =
		build_random_profile(3, &(struct random_shape){60000, 5000, 1, 0});
	uint64_t seed = 1;
	struct bytes file;

	vec_for_each(sample, &profile->samples)
		sample->time += random_below(&seed, 20000);
	file = streamed(profile, 97);
	assert_in_range(file.size / profile->samples.count, 1, 14);
	free(file.data);
	bd_profile_destroy(profile);
}

TEST(very_regular_profiles_are_not_taken_for_bombs)
{
	struct bd_profile *profile = build_profile();
	uint32_t frames[8000];

	build_samples(profile, "main;recurse");
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = 1;
	for (size_t depth = 6000; depth < 7000; depth++) {
		struct profile_sample sample = profile->samples.items[0];

		sample.stack = profile_intern_stack(profile, frames, depth, BD_CUT_NONE);
		assert_int_equal(vec_push(&profile->samples, sample), 0);
	}
	assert_reads_as(whole(profile), profile);
	bd_profile_destroy(profile);
}

TEST(cut_at_any_byte_it_opens_up_to_its_last_block)
{
	struct bd_profile *profile = small_profile(2);
	struct bytes file = streamed(profile, 10);
	size_t samples = 0;

	for (size_t size = 1; size < file.size; size++) {
		struct read_result result = read_bytes(file.data, size);
		struct bd_profile *read = result.profile;

		assert_says(&result, "is incomplete");
		assert_true(strstr(result.message, "cut short") ||
			    strstr(result.message, "finished"));
		if (!read) {
			assert_int_equal(samples, 0);
			continue;
		}
		assert_true(read->info.incomplete);
		assert_true(read->samples.count == samples || read->samples.count == samples + 10);
		samples = read->samples.count;
		for (size_t i = 0; i < samples; i++)
			assert_int_equal(read->samples.items[i].time,
					 profile->samples.items[i].time);
		bd_profile_destroy(read);
	}
	assert_int_equal(samples, profile->samples.count);
	free(file.data);
	bd_profile_destroy(profile);
}

static const char *name_of(const struct bd_profile *profile, const struct profile_sample *sample,
			   size_t depth)
{
	const struct profile_stack *stack = &profile->stacks.items[sample->stack];
	const struct profile_frame *frame;

	assert_true(depth < stack->depth);
	frame = &profile->frames.items[profile_stack_frames(profile, stack)[depth]];
	return frame->line_count
		       ? profile_string(profile, profile->lines.items[frame->first_line].name)
		       : NULL;
}

static void assert_nothing_misnamed(const struct bd_profile *read, const struct bd_profile *truth)
{
	const struct profile_sample *original = truth->samples.items;

	vec_for_each(sample, &read->samples) {
		while (original->time != sample->time)
			assert_true(++original < truth->samples.items + truth->samples.count);
		for (size_t i = 0; i < read->stacks.items[sample->stack].depth; i++) {
			if (name_of(read, sample, i))
				assert_string_equal(name_of(read, sample, i),
						    name_of(truth, original, i));
		}
	}
}

TEST(any_damaged_byte_is_noticed_and_costs_one_block)
{
	struct bd_profile *profile = small_profile(4);
	struct bytes file = streamed(profile, 10);
	uint64_t seed = 1;

	for (size_t at = 0; at < file.size; at++) {
		char flip = (char)(1 + random_below(&seed, 255));
		struct read_result result;

		file.data[at] ^= flip;
		result = read_bytes(file.data, file.size);
		file.data[at] ^= flip;
		assert_says(&result, "damaged at byte");
		assert_true(result.profile->info.incomplete);
		assert_true(result.profile->samples.count >= profile->samples.count - 10);
		assert_sound_profile(result.profile);
		assert_nothing_misnamed(result.profile, profile);
		bd_profile_destroy(result.profile);
	}
	free(file.data);
	bd_profile_destroy(profile);
}

TEST(a_lost_block_of_stacks_cuts_those_that_build_on_it)
{
	AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
	struct recording_encoder *encoder = recording_encoder_create(fd);
	const char *stacks[] = {"main;a", "main;a;b;c", "main;a;b;d"};
	struct bd_profile *profile = build_profile();
	struct read_result result;
	struct bytes file;
	char *folded;

	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		build_samples(profile, stacks[i]);
		recording_encoder_take(encoder, profile);
	}
	recording_encoder_finish(encoder);
	file = contents(fd);
	*(char *)memmem(file.data, file.size, (char[]){'\xbd', '\xb1', BLOCK_STACKS}, 3) = 0;
	result = read_bytes(file.data, file.size);
	folded = written_profile(result.profile, (struct bd_write_options){0}, NULL);
	assert_string_equal(folded, "app;[truncated];[unknown] 1\n"
				    "app;[truncated];b;c 1\n"
				    "app;[truncated];b;d 1\n");
	free(folded);
	free(file.data);
	bd_profile_destroy(result.profile);
	bd_profile_destroy(profile);
	recording_encoder_destroy(encoder);
}

TEST(a_second_recording_is_not_mixed_into_the_first)
{
	struct bd_profile *first = small_profile(5), *second = small_profile(6);
	struct bytes head = streamed(first, 10), tail = streamed(second, 2);
	char *both = malloc(head.size + tail.size);

	for (size_t cut = 0; cut < 600; cut += 50) {
		struct read_result result;

		memcpy(both, head.data, head.size - cut);
		memcpy(both + head.size - cut, tail.data, tail.size);
		result = read_bytes(both, head.size - cut + tail.size);
		assert_says(&result, cut ? "damaged" : "the rest was not read");
		assert_nothing_misnamed(result.profile, first);
		bd_profile_destroy(result.profile);
	}
	free(both);
	free(head.data);
	free(tail.data);
	bd_profile_destroy(first);
	bd_profile_destroy(second);
}

/* May change a block, and write others before it. */
typedef void edit_fn(struct block_writer *out, struct block *block, uint64_t *seed);

/* A recording of `profile` with edited blocks and correct checksums. */
static struct read_result read_edited(const struct bd_profile *profile, edit_fn *edit,
				      uint64_t seed)
{
	AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
	CLEANUP(writer_deinit) struct writer memory = writer_to_memory();
	CLEANUP(block_writer_deinit) struct block_writer out = {.out = &memory};
	CLEANUP(source_deinit) struct source source = {.fd = fd};
	CLEANUP(block_reader_deinit) struct block_reader in = {.source = &source};
	struct bd_write_options options = {sizeof(options), .format = "bdr"};
	struct block block;

	assert_int_equal(bd_profile_write(profile, fd, &options, NULL), 0);
	lseek(fd, 0, SEEK_SET);
	block_read_file_header(&in);
	while (block_read(&in, &block) > 0) {
		edit(&out, &block, &seed);
		block_write(&out, block.kind, 0, block.payload.data, block.payload.size, 0);
	}
	return read_bytes(memory.buffer.items, memory.buffer.count);
}

static void mutate(struct block_writer *out, struct block *block, uint64_t *seed)
{
	uint8_t *bytes = (uint8_t *)block->payload.data;

	if (random_below(seed, 40) == 0)
		block_write(out, random_below(seed, BLOCK_KINDS), 0, bytes, block->payload.size, 0);
	while (block->payload.size && random_below(seed, 4) == 0)
		bytes[random_below(seed, block->payload.size)] = random_below(seed, 256);
}

static void merge_twice(const struct bd_profile *profile, uint64_t step, size_t row_limit)
{
	CLEANUP(merger_deinit) struct profile_merger merger;

	assert_int_equal(merger_init(&merger, step, row_limit), 0);
	for (int i = 0; i < 2; i++) {
		if (merger_add(&merger, profile, NULL))
			return;
	}

	struct bd_profile *merged = merger_finish(&merger);

	assert_sound_profile(merged);
	assert_int_equal(profile_count_samples(merged), 2 * profile_count_samples(profile));
	bd_profile_destroy(merged);
}

TEST(crafted_blocks_give_a_sound_profile_or_an_error)
{
	struct bd_profile *profile = small_profile(7);
	size_t opened = 0;

	for (uint64_t seed = 0; seed < 2000; seed++) {
		struct read_result result = read_edited(profile, mutate, seed << 20);

		if (!result.profile) {
			assert_says(&result, "no samples could be read");
			continue;
		}
		opened++;
		assert_sound_profile(result.profile);
		free(written_profile(result.profile, (struct bd_write_options){0}, NULL));
		merge_twice(result.profile, seed % 2 * NS_PER_S, seed % 3 * 32);
		bd_profile_destroy(result.profile);
	}
	assert_true(opened > 1000);
	bd_profile_destroy(profile);
}

static void add_future_block(struct block_writer *out, struct block *block, uint64_t *flags)
{
	if (block->kind == BLOCK_SAMPLES)
		block_write(out, 200, *flags, "from the future", 15, 0);
}

static void add_future_column(struct block_writer *out, struct block *block, uint64_t *unused)
{
	CLEANUP(writer_deinit) struct writer longer = writer_to_memory();
	struct table_reader table;

	(void)unused;
	if (block->kind != BLOCK_SAMPLES)
		return;
	writer_bytes(&longer, block->payload.data, block->payload.size);
	/* The last column that is known, which says that no sample is a sum. */
	table_open(&table, block->payload);
	writer_uleb(&longer, table.end - table.row);
	for (; table.row < table.end; table.row++)
		writer_uleb(&longer, SUMMED_NOT);
	writer_text(&longer, "\3new");
	block_write(out, block->kind, 0, longer.buffer.items, longer.buffer.count, 0);
	*block = (struct block){BLOCK_SAMPLES, 0, cursor_over("\0", 2)};
}

TEST(what_a_later_version_adds_is_skipped)
{
	struct bd_profile *profile = small_profile(8);
	struct read_result results[] = {
		read_edited(profile, add_future_block, BLOCK_OPTIONAL),
		read_edited(profile, add_future_column, 0),
	};
	struct read_result required = read_edited(profile, add_future_block, 0);

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		assert_string_equal(results[i].message, "");
		assert_same_profile(results[i].profile, profile);
		bd_profile_destroy(results[i].profile);
	}
	assert_says(&required, "newer backdraft");
	profile->info.incomplete = true;
	assert_same_profile(required.profile, profile);
	bd_profile_destroy(required.profile);
	bd_profile_destroy(profile);
}

TEST(a_newer_version_says_so_and_stays_incomplete_when_saved)
{
	struct bd_profile *profile = small_profile(9);
	struct bytes file = whole(profile), again;
	struct read_result result, saved;
	uint32_t checksum;

	file.data[8] = RECORDING_VERSION + 1;
	checksum = crc32(0, (uint8_t *)file.data, 12);
	memcpy(file.data + 12, &checksum, sizeof(checksum));
	result = read_bytes(file.data, file.size);
	assert_says(&result, "newer backdraft (format version 2");
	again = whole(result.profile);
	saved = read_bytes(again.data, again.size);
	assert_says(&saved, "saved from an incomplete recording");
	profile->info.incomplete = true;
	assert_same_profile(saved.profile, profile);
	free(file.data);
	free(again.data);
	bd_profile_destroy(saved.profile);
	bd_profile_destroy(result.profile);
	bd_profile_destroy(profile);
}

static void add_compression_bomb(struct block_writer *out, struct block *block, uint64_t *size)
{
	AUTO_FREE void *zeros = NULL;

	if (block->kind != BLOCK_END)
		return;
	zeros = calloc(1, *size);
	for (int i = 0; i < 8; i++) {
		out->written = GIB; /* so that it sees no need to pad */
		block_write(out, BLOCK_SAMPLES, 0, zeros, *size, 0);
	}
}

static void add_sharing_bomb(struct block_writer *out, struct block *block, uint64_t *first)
{
	CLEANUP(writer_deinit) struct writer payload = writer_to_memory();
	CLEANUP(table_writer_deinit) struct table_writer table;
	const size_t rows = 20000;

	table_writer_init(&table);
	for (size_t i = 0; i < rows && block->kind == BLOCK_END; i++) {
		table_put(&table, STACKS_CUT, 0);
		table_put(&table, STACKS_SHARED, i);
		if (i)
			table_put(&table, STACKS_BASE, *first + i - 1);
		table_put(&table, STACKS_OWN, 1);
		table_put_index(&table, STACKS_FRAME, 1);
	}
	table_finish(&table, *first, rows, &payload);
	if (block->kind == BLOCK_END)
		block_write(out, BLOCK_STACKS, 0, payload.buffer.items, payload.buffer.count, 0);
}

TEST(bombs_are_refused_and_what_came_before_is_kept)
{
	struct bd_profile *profile = small_profile(10);
	struct read_result results[] = {
		read_edited(profile, add_compression_bomb, MIB),
		read_edited(profile, add_compression_bomb, BLOCK_MAX),
		read_edited(profile, add_sharing_bomb, profile->stacks.count),
	};

	profile->info.incomplete = true;
	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		assert_says(&results[i], "expands to more than");
		assert_same_profile(results[i].profile, profile);
		bd_profile_destroy(results[i].profile);
	}
	bd_profile_destroy(profile);
}

TEST(small_tables_that_multiply_into_a_bomb_are_refused)
{
	AUTO_FREE struct source_line *lines = calloc(UINT16_MAX, sizeof(*lines));
	AUTO_FREE uint32_t *frames = calloc(100000, sizeof(*frames));
	struct bd_profile *profile = build_profile();
	struct read_result result;
	struct bytes file;

	build_samples(profile, "main");
	profile_name_frame(profile, 1, lines, UINT16_MAX);
	for (size_t i = 0; i < 100000; i++)
		frames[i] = 1;
	profile->samples.items[0].stack =
		profile_intern_stack(profile, frames, 100000, BD_CUT_NONE);
	file = whole(profile);
	result = read_bytes(file.data, file.size);
	assert_int_equal(result.code, -E2BIG);
	assert_says(&result, "stacks expand");
	free(file.data);
	bd_profile_destroy(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_profiles_round_trip),
		cmocka_unit_test(a_profile_without_samples_round_trips),
		cmocka_unit_test(late_samples_and_late_names_come_out_right),
		cmocka_unit_test(a_failed_write_sticks),
		cmocka_unit_test(a_long_run_takes_few_bytes_a_sample),
		cmocka_unit_test(very_regular_profiles_are_not_taken_for_bombs),
		cmocka_unit_test(cut_at_any_byte_it_opens_up_to_its_last_block),
		cmocka_unit_test(any_damaged_byte_is_noticed_and_costs_one_block),
		cmocka_unit_test(a_lost_block_of_stacks_cuts_those_that_build_on_it),
		cmocka_unit_test(a_second_recording_is_not_mixed_into_the_first),
		cmocka_unit_test(crafted_blocks_give_a_sound_profile_or_an_error),
		cmocka_unit_test(what_a_later_version_adds_is_skipped),
		cmocka_unit_test(a_newer_version_says_so_and_stays_incomplete_when_saved),
		cmocka_unit_test(bombs_are_refused_and_what_came_before_is_kept),
		cmocka_unit_test(small_tables_that_multiply_into_a_bomb_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
