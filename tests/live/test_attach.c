/* bd_collector_attach(), after which a program may drop privileges; the library drops none. */
#include "support/test.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>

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

static void count_warnings(void *count, enum bd_log_level level, const char *message)
{
	if (level == BD_LOG_WARNING && strstr(message, "interpreter's frames"))
		++*(int *)count;
}

/* The command names Python, so a walk that attaching has not loaded is loaded at the start. */
static int walks_missed_without_bpf_caps(bool promises_to_keep_them)
{
	const struct bd_target ourselves = {
		.size = sizeof(ourselves), .kind = BD_TARGET_PROCESS, .pid = getpid()};
	const char *const command[] = {"python3", NULL};
	int warnings = 0;
	const struct bd_options options = {.size = sizeof(options),
					   .command = command,
					   .on_log = count_warnings,
					   .context = &warnings,
					   .keeps_bpf_caps = promises_to_keep_them};
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[2], fewer[2];
	struct bd_collector *collector = NULL;

	assert_int_equal(syscall(SYS_capget, &header, held), 0);
	memcpy(fewer, held, sizeof(fewer));
	fewer[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
	fewer[CAP_TO_INDEX(CAP_PERFMON)].effective &= ~CAP_TO_MASK(CAP_PERFMON);

	assert_int_equal(bd_collector_create(&options, &collector, NULL), 0);
	assert_int_equal(bd_collector_add_target(collector, &ourselves, NULL), 0);
	assert_int_equal(bd_collector_attach(collector, NULL), 0);
	assert_int_equal(syscall(SYS_capset, &header, fewer), 0);
	assert_int_equal(bd_collector_start(collector, NULL), 0);
	bd_collector_destroy(collector);
	assert_int_equal(syscall(SYS_capset, &header, held), 0);
	return warnings;
}

TEST(attaching_loads_the_walks_that_dropped_privileges_would_cost)
{
	assert_int_equal(walks_missed_without_bpf_caps(false), 0);
	assert_true(walks_missed_without_bpf_caps(true) > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(attaching_starts_no_thread_and_starting_drops_nothing),
		cmocka_unit_test(a_collector_that_is_only_attached_can_be_destroyed),
		cmocka_unit_test(attaching_loads_the_walks_that_dropped_privileges_would_cost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
