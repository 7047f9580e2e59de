/* Profiles in every format, and the outputs that are made of whatever could be read. */
#include <zlib.h>

#include "base/writer.h"
#include "fuzz/fuzz.h"
#include "profile/merger.h"
#include "recording/block.h"
#include "support/recordings.h"

/* Writing takes far longer than reading, and the more so the larger the profile. */
#define WRITTEN_BYTES_MAX (64 * KIB)
#define WRITTEN_ONE_IN 4

static void write_some_format(const struct bd_profile *profile, uint64_t choice)
{
	struct bd_write_options options = {
		.size = sizeof(options), .group = choice & 15, .no_inline = choice & 16};
	AUTO_CLOSE int fd = fuzz_file("", 0);
	struct bd_profile *again = NULL;
	struct bd_error error;
	size_t formats = 1;

	while (bd_format_name(formats))
		formats++;
	options.format = bd_format_name((choice >> 8) % formats);
	if (bd_profile_write(profile, fd, &options, &error)) {
		fuzz_check_clean(error.message);
		MUST(error.code != -ENOMEM);
	} else if (strcmp(options.format, "bdr") == 0) {
		MUST(lseek(fd, 0, SEEK_SET) == 0);
		if (!bd_profile_read(
			    fd, &(struct bd_read_options){.size = sizeof(struct bd_read_options)},
			    &again, NULL))
			MUST(again->samples.count == profile->samples.count);
		else
			MUST(!profile->samples.count);
		bd_profile_destroy(again);
	}
}

static void merge_with_itself(const struct bd_profile *profile, uint64_t choice)
{
	CLEANUP(merger_deinit) struct profile_merger merger;
	CLEANUP(spikes_deinit) struct spikes spikes = {0};

	MUST(merger_init(&merger, choice & 1 ? NS_PER_S : 0, choice & 2 ? 64 : 0) == 0);
	merger.spikes = &spikes;
	for (int i = 0; i < 2; i++) {
		if (merger_add(&merger, profile, NULL))
			return;
	}

	struct bd_profile *merged = merger_finish(&merger);

	assert_sound_profile(merged);
	bd_profile_destroy(merged);
}

static size_t read_profile(const void *bytes, size_t size)
{
	struct bd_read_options options = {.size = sizeof(options), .on_log = fuzz_log.write};
	struct bd_quality quality = {.size = sizeof(quality)};
	uint64_t choice = hash_u64(crc32(0, bytes, size)), weight;
	AUTO_CLOSE int fd = fuzz_file(bytes, size);
	struct bd_function hottest[2];
	struct bd_profile *profile;
	struct bd_error error;
	size_t samples;

	if (bd_profile_read(fd, &options, &profile, &error)) {
		fuzz_check_clean(error.message);
		MUST(!profile && error.code != -ENOMEM);
		return 0;
	}
	assert_sound_profile(profile);
	vec_for_each(text, &profile->strings.texts)
		fuzz_check_clean(*text);
	MUST(bd_profile_quality(profile, &quality) == 0);
	bd_profile_hottest(profile, 0, hottest, ARRAY_SIZE(hottest), &weight);
	if (choice % WRITTEN_ONE_IN == 0 && profile_bytes(profile) < WRITTEN_BYTES_MAX) {
		merge_with_itself(profile, choice >> 32);
		write_some_format(profile, choice / WRITTEN_ONE_IN);
	}
	samples = profile->samples.count;
	bd_profile_destroy(profile);
	return samples;
}

static void write_checksummed(struct writer *out, const void *header, size_t size)
{
	uint32_t checksum = crc32(0, header, size);

	writer_bytes(out, header, size);
	writer_bytes(out, &checksum, sizeof(checksum));
}

/* A kind, flags, the table's first row and its count of rows, and then columns. */
static void write_block(struct writer *out, struct cursor in, uint32_t number)
{
	CLEANUP(writer_deinit) struct writer payload = writer_to_memory();
	uint32_t header[4] = {0xb1bd | (uint32_t)cursor_u16(&in) << 16, number};

	writer_uleb(&payload, cursor_uleb(&in));
	writer_uleb(&payload, cursor_uleb(&in));
	while (cursor_left(&in)) {
		struct cursor column = fuzz_part(&in, "\xfe|");

		writer_uleb(&payload, column.size);
		writer_bytes(&payload, column.data, column.size);
	}
	header[2] = payload.buffer.count;
	header[3] = crc32(0, (void *)payload.buffer.items, payload.buffer.count);
	write_checksummed(out, header, sizeof(header));
	writer_bytes(out, payload.buffer.items, payload.buffer.count);
}

/*
 * No mutation would get past the checksums and lengths of a real recording. So an input that begins
 * with 'B' has separators in their place, and they are filled in here.
 */
FUZZ_TARGET(recording)
{
	CLEANUP(writer_deinit) struct writer file = writer_to_memory();
	struct cursor in = cursor_over(data, size);

	if (cursor_u8(&in) != 'B')
		return read_profile(data, size);
	write_checksummed(&file, "\211BDR\r\n\032\n\1\0\0", FILE_HEADER_SIZE - 4);
	for (uint32_t number = 0; cursor_left(&in); number++)
		write_block(&file, fuzz_part(&in, "\xfe\n"), number);
	return read_profile(file.buffer.items, file.buffer.count);
}

FUZZ_TARGET(folded)
{
	return read_profile(data, size);
}

FUZZ_TARGET(pprof)
{
	return read_profile(data, size);
}

FUZZ_TARGET(perf_script)
{
	return read_profile(data, size);
}
