/* What an embedding program does with a profile, also when memory runs out. */
#include "support/test.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/util.h"
#include "support/allocator.h"
#include "support/profiles.h"
#include "support/recordings.h"

static struct bd_profile *labelled_profile(void)
{
	static const char *const labels[] = {"team=db,tier=1", "team=web,note=<a b=\"c\">", ""};
	struct bd_profile *profile = build_profile();

	for (uint32_t i = 0; i < ARRAY_SIZE(labels); i++) {
		build_samples(profile, "main;work", .pid = 100 + i, .count = 1 + i,
			      .container = "c");
		profile->tasks.items[i].labels = strings_intern(&profile->strings, labels[i]);
	}
	return profile;
}

TEST(every_format_is_the_same_in_memory_as_in_a_file)
{
	struct bd_profile *profile =
		build_random_profile(1, &(struct random_shape){20000, 3000, 3, true});

	for (size_t i = 0; bd_format_name(i); i++) {
		struct bd_write_options options = {.size = sizeof(options),
						   .format = bd_format_name(i)};
		size_t size, file_size;
		AUTO_FREE char *file = written_profile(profile, options, &file_size);
		void *data;

		assert_int_equal(bd_profile_export(profile, &options, &data, &size, NULL), 0);
		assert_int_equal(size, file_size);
		assert_memory_equal(data, file, size + 1);
		bd_free(data);
	}
	bd_profile_destroy(profile);
}

static void expect_filtered(const struct bd_profile *profile, const char *labels,
			    const char *folded)
{
	const struct bd_filter filter = {.size = sizeof(filter), .labels = labels};
	struct bd_profile *filtered;

	assert_int_equal(bd_profile_filter(profile, &filter, &filtered, NULL),
			 folded ? 0 : -EINVAL);
	if (!folded)
		return;

	AUTO_FREE char *text = written_profile(
		filtered, (struct bd_write_options){.group = BD_GROUP_LABELS}, NULL);

	assert_string_equal(text, folded);
	bd_profile_destroy(filtered);
}

TEST(labels_survive_a_recording_and_select_samples)
{
	struct bd_profile *original = labelled_profile();
	size_t size;
	AUTO_FREE char *bytes =
		written_profile(original, (struct bd_write_options){.format = "bdr"}, &size);
	struct bd_profile *profile = read_bytes(bytes, size).profile;
	struct bd_task task = {.size = sizeof(task)};

	assert_same_profile(profile, original);
	assert_int_equal(bd_profile_task(profile, 0, &task), 0);
	assert_int_equal(task.pid, 100);
	assert_string_equal(task.container_name, "c");
	assert_string_equal(task.labels, "team=db,tier=1");
	assert_int_equal(bd_profile_task(profile, 3, &task), -ENOENT);
	expect_filtered(profile, "tier=*,team=d?", "team=db,tier=1;main;work 1\n");
	expect_filtered(profile, "tier=1,team=web", "");
	expect_filtered(profile, "tea=*", "");
	expect_filtered(profile, "team", NULL);
	expect_filtered(profile, "team=db,", ""); /* a value may hold a comma */
	expect_filtered(profile, "team=db,=1", NULL);
	bd_profile_destroy(profile);
	bd_profile_destroy(original);
}

TEST(a_closed_pipe_is_an_error_and_no_signal)
{
	struct bd_profile *profile = labelled_profile();
	sigset_t signals;
	int ends[2];

	signal(SIGPIPE, SIG_DFL);
	assert_int_equal(pipe(ends), 0);
	close(ends[0]);
	assert_int_equal(bd_profile_write(profile, ends[1], NULL, NULL), -EPIPE);
	sigprocmask(SIG_BLOCK, NULL, &signals);
	assert_false(sigismember(&signals, SIGPIPE));
	close(ends[1]);
	bd_profile_destroy(profile);
}

static long countdown;

static bool is_due(void)
{
	return --countdown == 0;
}

struct job {
	const struct bd_profile *profile;
	const char *format;
	int input; /* if there is no profile */
};

/* Reads or filters a profile, and exports it. */
static int run_job(const struct job *job, void **data, size_t *size, struct bd_error *error)
{
	const struct bd_write_options options = {.size = sizeof(options), .format = job->format};
	const struct bd_filter filter = {.size = sizeof(filter), .comm = "*"};
	struct bd_function hottest[3];
	struct bd_profile *made = NULL;
	uint64_t weight;

	lseek(job->input, 0, SEEK_SET);

	int status = job->profile ? bd_profile_filter(job->profile, &filter, &made, error)
				  : bd_profile_read(job->input, NULL, &made, error);

	if (!status &&
	    bd_profile_hottest(made, 0, hottest, ARRAY_SIZE(hottest), &weight) == -ENOMEM)
		status = error->code = -ENOMEM;
	status = status ?: bd_profile_export(made, &options, data, size, error);
	bd_profile_destroy(made);
	return status;
}

static bool is_same(const char *format, const void *data, size_t size, const void *expected,
		    size_t expected_size)
{
	if (size == expected_size && data && expected && memcmp(data, expected, size) == 0)
		return true;
	if (strcmp(format, "bdr") != 0)
		return false;

	/* A block that cannot be compressed is stored as it is. */
	struct bd_profile *ours = read_bytes(data, size).profile;
	struct bd_profile *theirs = read_bytes(expected, expected_size).profile;

	assert_same_profile(ours, theirs);
	bd_profile_destroy(ours);
	bd_profile_destroy(theirs);
	return true;
}

/* Either it says so, or the result is the same as ever. Returns how many there were. */
static long fail_each_allocation(const struct job *job)
{
	AUTO_FREE void *expected = NULL;
	struct bd_error error;
	size_t expected_size = 0;

	assert_int_equal(run_job(job, &expected, &expected_size, &error), 0);
	for (long turn = 1;; turn++) {
		long blocks = blocks_in_use;
		void *data = NULL;
		size_t size = 0;

		error = (struct bd_error){0};
		countdown = turn;
		allocation_fails = is_due;

		int status = run_job(job, &data, &size, &error);

		allocation_fails = NULL;
		if (status ? status != -ENOMEM || error.code != status
			   : !is_same(job->format, data, size, expected, expected_size))
			fail_msg("%s, allocation %ld: status %d, %zu of %zu bytes; %s", job->format,
				 turn, status, size, expected_size, error.message);
		bd_free(data);
		if (COUNTS_BLOCKS && blocks_in_use != blocks)
			fail_msg("%s, allocation %ld: a leak", job->format, turn);
		if (countdown > 0)
			return turn - 1;
	}
}

TEST(each_failed_allocation_gives_an_error_or_the_right_result)
{
	static const char *const inputs[] = {"bdr", "folded"};
	struct bd_profile *profile =
		build_random_profile(2, &(struct random_shape){60, 12, 3, false});
	long count = 0;

	profile->tasks.items[0].labels = strings_intern(&profile->strings, "team=db");
	for (size_t i = 0; bd_format_name(i); i++)
		count += fail_each_allocation(&(struct job){profile, bd_format_name(i), -1});
	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		const struct bd_write_options options = {.size = sizeof(options),
							 .format = inputs[i]};
		AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);

		assert_int_equal(bd_profile_write(profile, fd, &options, NULL), 0);
		count += fail_each_allocation(&(struct job){NULL, inputs[i], fd});
	}
	assert_true(count > 1000);
	print_message("%ld allocations were failed in turn\n", count);
	bd_profile_destroy(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_format_is_the_same_in_memory_as_in_a_file),
		cmocka_unit_test(labels_survive_a_recording_and_select_samples),
		cmocka_unit_test(a_closed_pipe_is_an_error_and_no_signal),
		cmocka_unit_test(each_failed_allocation_gives_an_error_or_the_right_result),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
