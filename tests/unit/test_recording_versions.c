/*
 * A file of each version of the format must open for ever. Those in tests/data/ are never
 * rewritten. To make one for a new version, name it in BACKDRAFT_TEST_WRITE and run this program.
 */
#include <fcntl.h>

#include "support/test.h"

#include "base/file.h"
#include "recording/encoder.h"
#include "support/recordings.h"

#define START 5000000000ULL

static string_id text(struct bd_profile *profile, const char *string)
{
	return strings_intern(&profile->strings, string);
}

static void describe(struct bd_profile *p)
{
	const struct profile_event events[] = {
		{.name = text(p, "cpu-clock"),
		 .unit = UNIT_SAMPLES,
		 .period_is_time = true,
		 .period = 1003009,
		 .ledger = {310, 300, 7, 3, 2, 5, 4000000}},
		{.name = text(p, "off-cpu"),
		 .unit = UNIT_MICROSECONDS,
		 .ledger = {100, 100, 0, 0, 0, 0, 0}},
	};
	const struct profile_loss losses[] = {
		{START + 1000, START + 9000, 7, 0, LOSS_OVERWRITTEN},
		{START + 500, START + 500, 3, 0, LOSS_DROPPED},
		{START + 20000, START + 4020000, 0, 0, LOSS_THROTTLED},
		{START, START + 77, 11, 0, LOSS_METADATA},
	};

	p->info = (struct profile_info){
		.start = START,
		.end = START + NS_PER_S,
		.wall_start = 1700000000123456789,
		.host = text(p, "example"),
		.kernel_release = text(p, "6.1.0"),
		.architecture = text(p, "x86_64"),
		.cpu_count = 2,
		.metadata_delivered = 40,
		.metadata_dropped = 11,
		.metadata_resyncs = 1,
	};
	assert_int_equal(vec_append(&p->events, events, ARRAY_SIZE(events)), 0);
	assert_int_equal(vec_append(&p->losses, losses, ARRAY_SIZE(losses)), 0);
}

static void add_tables(struct bd_profile *p)
{
	const struct profile_module modules[] = {
		{0xfedcba9876543210, 0x401000, 0x1000, 0x8000, text(p, "/srv/app"),
		 text(p, "0123abcd")},
		{0, 0, 0, 0, text(p, "[kernel]"), 0},
	};
	const struct profile_frame frames[] = {
		{0x401024, 0x401000, 1, 0, 0, FRAME_NATIVE},
		{0x402345, 0x402300, 1, 0, 0, FRAME_NATIVE},
		{0x403010, 0x403000, 1, 0, 0, FRAME_NATIVE},
		{0xffffffff81000123, 0xffffffff81000123, 2, 0, 0, FRAME_KERNEL},
		{0x7e0000001000, 0x7e0000001000, 0, 0, 0, FRAME_JIT},
	};
	const struct profile_task tasks[] = {
		{100, 100, text(p, "app"), text(p, "app"), text(p, "/"), .labels = 0},
		{200, 7, text(p, "worker \xc3\xa9"), text(p, "app"), text(p, "/pods/a"),
		 text(p, "c0ffee"), text(p, "web"), text(p, "shop-1"), text(p, "prod"),
		 .labels = 0},
	};

	for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
		profile_intern_module(p, &modules[i]);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		profile_intern_frame(p, &frames[i]);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		profile_intern_task(p, &tasks[i]);
	profile_intern_stack(p, (uint32_t[]){2, 1}, 2, BD_CUT_NONE);
	profile_intern_stack(p, (uint32_t[]){4, 3, 2, 1}, 4, BD_CUT_NONE);
	profile_intern_stack(p, (uint32_t[]){5, 0}, 2, BD_CUT_NO_MAPPING);
	profile_intern_stack(p, (uint32_t[]){0}, 0, BD_CUT_FOREIGN_ABI);
	profile_name_frame(p, 1, &(struct source_line){"first_name", NULL, NULL, 0}, 1);
}

static void add_samples(struct bd_profile *p, uint32_t from, uint32_t to)
{
	for (uint32_t i = from; i < to; i++) {
		bool waited = i % 4 == 3;
		struct profile_sample sample = {
			.time = START + i * 1003009ULL + i % 7,
			.weight = waited ? 250 + i : 1,
			.stack = i % 5 % 4,
			.task = i % 3 % 2,
			.event = waited,
			.cpu = i % 2,
		};

		assert_int_equal(vec_push(&p->samples, sample), 0);
	}
}

/* In two steps, as a recorder would write it. `encoder` may be NULL. */
static struct bd_profile *first_profile(struct recording_encoder *encoder)
{
	const struct source_line inlined[] = {{"ns::add", "_ZN2ns3addEii", "src/add.h", 3},
					      {"work", "work", "src/app.cc", 40}};
	struct bd_profile *p = profile_create();

	describe(p);
	add_tables(p);
	add_samples(p, 0, 150);
	if (encoder)
		recording_encoder_take(encoder, p);
	profile_name_frame(p, 1, &(struct source_line){"main", "main", "src/app.cc", 12}, 1);
	profile_name_frame(p, 2, inlined, 2);
	profile_name_frame(p, 4, &(struct source_line){"schedule", NULL, NULL, 0}, 1);
	add_samples(p, 150, 400);
	if (encoder)
		recording_encoder_take(encoder, p);
	return p;
}

TEST(version_1_still_opens)
{
	struct bd_profile *expected = first_profile(NULL);
	AUTO_FREE char *bytes = NULL;
	struct read_result result;
	size_t size;

	assert_int_equal(read_file_at(AT_FDCWD, "tests/data/version-1.bdr", MIB, &bytes, &size), 0);
	result = read_bytes(bytes, size);
	assert_string_equal(result.message, "");
	assert_same_profile(result.profile, expected);
	bd_profile_destroy(result.profile);
	bd_profile_destroy(expected);
}

static int write_file(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	struct recording_encoder *encoder = recording_encoder_create(fd);
	int err;

	bd_profile_destroy(first_profile(encoder));
	err = recording_encoder_finish(encoder);
	recording_encoder_destroy(encoder);
	return fd < 0 || err;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_still_opens),
	};
	const char *path = getenv("BACKDRAFT_TEST_WRITE");

	return path ? write_file(path) : cmocka_run_group_tests(tests, NULL, NULL);
}
