/* bd_collector_attach(), after which a program may drop privileges; the library drops none. */
#include "support/test.h"

#include <errno.h>
#include <fcntl.h>

#include "backdraft.h"
#include "base/file.h"
#include "base/util.h"

/* A number in the calling thread's status. */
static uint64_t own(const char *key, int base)
{
	AUTO_FREE char *status = NULL;

	assert_int_equal(read_file_at(AT_FDCWD, "/proc/thread-self/status", MIB, &status, NULL), 0);

	const char *line = strstr(status, key);

	assert_non_null(line);
	return line ? strtoull(line + strlen(key), NULL, base) : 0;
}

TEST(attaching_starts_no_thread_and_starting_drops_nothing)
{
	const struct bd_target ourselves = {
		.size = sizeof(ourselves), .kind = BD_TARGET_PROCESS, .pid = getpid()};
	uint64_t threads = own("Threads:", 10), permitted = own("CapPrm:", 16);
	uint64_t no_new_privs = own("NoNewPrivs:", 10);
	struct bd_collector *collector = NULL;

	assert_int_equal(bd_collector_create(NULL, &collector, NULL), 0);
	assert_int_equal(bd_collector_add_target(collector, &ourselves, NULL), 0);
	assert_int_equal(bd_collector_attach(collector, NULL), 0);
	assert_int_equal(own("Threads:", 10), threads);
	assert_int_equal(bd_collector_add_target(collector, &ourselves, NULL), -EBUSY);
	assert_int_equal(bd_collector_attach(collector, NULL), -EBUSY);

	assert_int_equal(bd_collector_start(collector, NULL), 0);
	assert_true(own("Threads:", 10) > threads);
	assert_int_equal(own("CapPrm:", 16), permitted);
	assert_int_equal(own("NoNewPrivs:", 10), no_new_privs);
	bd_collector_destroy(collector);
}

TEST(a_collector_that_is_only_attached_can_be_destroyed)
{
	const struct bd_target ourselves = {
		.size = sizeof(ourselves), .kind = BD_TARGET_PROCESS, .pid = getpid()};
	struct bd_collector *collector = NULL;
	struct bd_profile *profile = NULL;

	assert_int_equal(bd_collector_create(NULL, &collector, NULL), 0);
	assert_int_equal(bd_collector_add_target(collector, &ourselves, NULL), 0);
	assert_int_equal(bd_collector_attach(collector, NULL), 0);
	assert_int_equal(bd_collector_snapshot(collector, &profile, NULL), -EINVAL);
	bd_collector_destroy(collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(attaching_starts_no_thread_and_starting_drops_nothing),
		cmocka_unit_test(a_collector_that_is_only_attached_can_be_destroyed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
