/* Looking paths up through a thread, as old kernels need: a hung file system holds nothing up. */
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "binary/cached_lookup.h"
#include "support/test.h"

static atomic_int hangs_to_come;
static sem_t release;

/* Stands in for the C library's, as a file system that can hang. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int statx(int directory, const char *path, int flags, unsigned int mask, struct statx *status)
{
	if (hangs_to_come > 0) {
		hangs_to_come--;
		sem_wait(&release);
	}
	return (int)syscall(SYS_statx, directory, path, flags, mask, status);
}

static void expect_true_answers(struct cached_lookup *lookup)
{
	AUTO_CLOSE int root = open("/usr", O_PATH | O_CLOEXEC);
	struct statx found;
	struct stat truth;

	assert_int_equal(stat("/usr/bin", &truth), 0);
	assert_true(cached_lookup_status(lookup, AT_FDCWD, "/usr/bin", &found));
	assert_int_equal(found.stx_ino, truth.st_ino);
	found.stx_ino = 0;
	assert_true(cached_lookup_status(lookup, root, "/bin", &found));
	assert_int_equal(found.stx_ino, truth.st_ino);
	assert_false(cached_lookup_status(lookup, root, "/usr/bin", &found));
	assert_false(cached_lookup_status(lookup, AT_FDCWD, "/proc/self/exe", &found));
}

static void a_thread_finds_a_path_within_its_root_and_follows_no_link(void **state)
{
	CLEANUP(cached_lookup_deinit) struct cached_lookup lookup = {0};

	(void)state;
	expect_true_answers(&lookup);
	assert_non_null(lookup.pool);
}

static void a_lookup_that_hangs_is_left_behind(void **state)
{
	CLEANUP(cached_lookup_deinit) struct cached_lookup lookup = {0};
	struct statx found;

	(void)state;
	hangs_to_come = 1;
	assert_false(cached_lookup_status(&lookup, AT_FDCWD, "/usr", &found));
	/* On a busy machine the thread may have begun late, and not count as stuck yet. */
	while (!cached_lookup_status(&lookup, AT_FDCWD, "/usr", &found))
		usleep(1000);
	sem_post(&release);
	expect_true_answers(&lookup);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_finds_a_path_within_its_root_and_follows_no_link),
		cmocka_unit_test(a_lookup_that_hangs_is_left_behind),
	};

	sem_init(&release, 0, 0);
	setenv("BACKDRAFT_LOOKUP", "thread", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
