/* What happened just before a stop is delivered first, and the kernel is let go afterwards. */
#include "support/test.h"

#include <dirent.h>
#include <sys/wait.h>

#include "base/util.h"
#include "support/collectors.h"

struct last_exit {
	pid_t pid;
	size_t events_open; /* when it was delivered */
};

static size_t count_perf_events(void)
{
	DIR *listing = opendir("/proc/self/fd");
	const struct dirent *entry;
	size_t count = 0;

	while (listing && (entry = readdir(listing))) {
		char target[64] = "";

		if (readlinkat(dirfd(listing), entry->d_name, target, sizeof(target) - 1) > 0)
			count += strcmp(target, "anon_inode:[perf_event]") == 0;
	}
	if (listing)
		closedir(listing);
	return count;
}

static void on_occurrence(void *context, const struct bd_occurrence *occurrence)
{
	struct last_exit *last = context;

	if (occurrence->kind == BD_OCCURRENCE_EXIT && occurrence->pid == last->pid)
		last->events_open = count_perf_events();
}

TEST(the_last_occurrence_does_not_wait_for_the_teardown)
{
	struct last_exit last = {0};
	struct bd_collector *collector = watch_ourselves((struct bd_options){
		.on_occurrence = on_occurrence, .context = &last, .live_processes = true});

	last.pid = fork();
	if (!last.pid)
		_exit(0);
	assert_int_equal(waitpid(last.pid, NULL, 0), last.pid);
	check(bd_collector_stop(collector, &error));
	assert_true(last.events_open > 0);
	assert_int_equal(count_perf_events(), 0);
	bd_collector_destroy(collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_last_occurrence_does_not_wait_for_the_teardown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
