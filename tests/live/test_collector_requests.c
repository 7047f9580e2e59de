/* Snapshots and changes of target that meet a collector while it is busy with something else. */
#include "support/test.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "backdraft.h"
#include "base/util.h"
#include "support/collectors.h"
#include "workloads/spin.h"

enum {
	ON_CPU,
	OFF_CPU
};

static struct bd_target process(pid_t pid)
{
	return (struct bd_target){
		.size = sizeof(struct bd_target), .kind = BD_TARGET_PROCESS, .pid = pid};
}

/* A child that stops itself, and does `work` each time that it is continued. */
static pid_t fork_worker(void (*work)(void))
{
	pid_t child = fork();

	assert_true(child >= 0);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (!raise(SIGSTOP))
			work();
		_exit(1);
	}
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	return child;
}

static void have_it_work(pid_t worker)
{
	kill(worker, SIGCONT);
	assert_int_equal(waitpid(worker, NULL, WUNTRACED), worker);
}

static void end_worker(pid_t worker)
{
	kill(worker, SIGKILL);
	waitpid(worker, NULL, 0);
}

static void spin(void)
{
	SPIN_MS(50);
}

/* Its samples keep landing in code whose rules are not known yet, and so they wait. */
static void run_new_code(void)
{
	execl("/usr/bin/python3", "python3", "-Ic",
	      "import asyncio, decimal, email.parser, json, sqlite3, ssl, unittest, "
	      "xml.dom.minidom",
	      NULL);
	_exit(1);
}

static struct bd_collector *watch_on_and_off_cpu(pid_t pid)
{
	const struct bd_options options = {.size = sizeof(options), .no_dwarf = true};
	const struct bd_event on = {.size = sizeof(on), .name = "cpu-clock", .frequency = 4999};
	const struct bd_event off = {.size = sizeof(off), .name = "off-cpu"};
	const struct bd_target target = process(pid);
	struct bd_collector *collector = NULL;

	check(bd_collector_create(&options, &collector, &error));
	check(bd_collector_add_target(collector, &target, &error));
	check(bd_collector_add_event(collector, &on, &error));
	check(bd_collector_add_event(collector, &off, &error));
	check(bd_collector_start(collector, &error));
	return collector;
}

static uint64_t weight_of(const struct bd_profile *profile, unsigned int event)
{
	struct bd_function hottest;
	uint64_t weight = 0;

	assert_true(bd_profile_hottest(profile, event, &hottest, 1, &weight) >= 0);
	return weight;
}

/* Of the samples from `*from` on. That moves on to where the next piece begins. */
static uint64_t weigh_piece(struct bd_collector *collector, unsigned int event, uint64_t *from)
{
	struct bd_profile_info info = {.size = sizeof(info)};
	struct bd_profile *profile = NULL;

	check(bd_collector_snapshot_from(collector, *from, &profile, &error));
	assert_int_equal(bd_profile_info(profile, &info), 0);
	*from = info.end + 1;

	uint64_t weight = weight_of(profile, event);

	bd_profile_destroy(profile);
	return weight;
}

TEST(a_snapshot_that_a_stop_overtakes_counts_no_wait_past_the_stop)
{
	pid_t sleeper = fork_worker(spin);
	uint64_t began = now_ns(), from = 0;
	struct bd_collector *collector = watch_on_and_off_cpu(sleeper);
	struct bd_profile *begun = NULL;

	while (!weigh_piece(collector, OFF_CPU, &from))
		continue;
	check(bd_collector_begin_snapshot(collector, 0, &error));
	check(bd_collector_stop(collector, &error));

	uint64_t longest = (now_ns() - began) / NS_PER_US;

	check(bd_collector_take_snapshot(collector, &begun, &error));
	assert_in_range(weight_of(begun, OFF_CPU), 1, longest);
	from = 0;
	assert_in_range(weigh_piece(collector, OFF_CPU, &from), weight_of(begun, OFF_CPU), longest);
	/* The last slice lies at the very end, and is in no later piece. */
	assert_int_equal(weigh_piece(collector, OFF_CPU, &from), 0);
	bd_profile_destroy(begun);
	bd_collector_destroy(collector);
	end_worker(sleeper);
}

TEST(snapshots_end_to_end_hold_each_sample_once_while_waits_are_timed)
{
	pid_t worker = fork_worker(run_new_code);
	struct bd_collector *collector = watch_on_and_off_cpu(worker);
	uint64_t from = 0, pieces = 0;

	kill(worker, SIGCONT);
	while (!waitpid(worker, NULL, WNOHANG))
		pieces += weigh_piece(collector, ON_CPU, &from);
	check(bd_collector_stop(collector, &error));
	pieces += weigh_piece(collector, ON_CPU, &from);
	from = 0;

	uint64_t whole = weigh_piece(collector, ON_CPU, &from);

	assert_true(whole > 50);
	assert_in_range(whole, pieces, pieces + stats_of(collector).samples.late);
	bd_collector_destroy(collector);
}

TEST(a_window_is_trimmed_between_snapshots_that_follow_without_a_pause)
{
	const uint64_t limit = 64 * KIB;
	struct bd_collector *collector = watch_ourselves((struct bd_options){
		.frequency = 9973, .window_ns = 600 * NS_PER_S, .window_bytes = limit});
	pid_t spinner = fork_worker(spin);
	struct bd_profile *profile = NULL;

	for (int times_over = 0; times_over < 5;) {
		struct bd_stats before = stats_of(collector);

		kill(spinner, SIGCONT);
		/* The first gives it the occasion, and the second brings the count up to date. */
		for (int i = 0; i < 2; i++) {
			check(bd_collector_snapshot(collector, &profile, &error));
			bd_profile_destroy(profile);
		}
		if (before.profile_bytes > limit) {
			assert_true(stats_of(collector).window_evicted > before.window_evicted);
			times_over++;
		}
	}
	bd_collector_destroy(collector);
	end_worker(spinner);
}

static atomic_bool proc_hangs, scan_is_stuck;

/* Takes libc's place, to hold a process scan up as a process with a stuck file system can. */
int open(const char *file, int oflag, ...)
{
	while (proc_hangs && strstr(file, "/map_files/")) {
		scan_is_stuck = true;
		usleep(1000);
	}
	return openat(AT_FDCWD, file, oflag, S_IRUSR | S_IWUSR);
}

static uint64_t taken_while_it_works(struct bd_collector *collector, pid_t worker)
{
	uint64_t before;

	/* Any request brings the counts up to date, and this one waits for no sample. */
	check(bd_collector_set_frequency(collector, 0, 997, &error));
	before = stats_of(collector).samples.taken;
	have_it_work(worker);
	check(bd_collector_set_frequency(collector, 0, 997, &error));
	return stats_of(collector).samples.taken - before;
}

TEST(targets_change_while_a_scan_is_stuck)
{
	const struct bd_options options = {
		.size = sizeof(options), .frequency = 997, .changing_targets = true};
	const struct bd_target first = process(fork_worker(spin));
	const struct bd_target second = process(fork_worker(spin));
	struct bd_collector *collector = NULL;

	check(bd_collector_create(&options, &collector, &error));
	check(bd_collector_start(collector, &error));
	proc_hangs = true;
	check(bd_collector_add_target(collector, &first, &error));
	while (!scan_is_stuck)
		usleep(1000);
	check(bd_collector_add_target(collector, &second, &error));
	assert_true(taken_while_it_works(collector, second.pid) > 0);
	check(bd_collector_remove_target(collector, &second, &error));
	assert_int_equal(taken_while_it_works(collector, second.pid), 0);
	assert_true(taken_while_it_works(collector, first.pid) > 0);
	proc_hangs = false;
	bd_collector_destroy(collector);
	wait_until_alone();
	end_worker(first.pid);
	end_worker(second.pid);
}

static atomic_int hanging_pid;

/* Takes libc's place, to hold a sweep up as memory on a stuck file system can. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *lvec, unsigned long liovcnt,
			 const struct iovec *rvec, unsigned long riovcnt, unsigned long flags)
{
	while (pid == hanging_pid)
		usleep(1000);
	return syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
}

TEST(a_process_whose_memory_hangs_hides_no_wait)
{
	const struct bd_options options = {.size = sizeof(options), .no_dwarf = true};
	const struct bd_event off = {.size = sizeof(off), .name = "off-cpu"};
	const struct bd_target stuck = process(fork_worker(spin));
	const struct bd_target sound = process(fork_worker(spin));
	struct bd_event_info event = {.size = sizeof(event)};
	struct bd_quality quality = {.size = sizeof(quality)};
	struct bd_collector *collector = NULL;
	struct bd_profile *profile = NULL;

	hanging_pid = stuck.pid;
	check(bd_collector_create(&options, &collector, &error));
	check(bd_collector_add_target(collector, &stuck, &error));
	check(bd_collector_add_target(collector, &sound, &error));
	check(bd_collector_add_event(collector, &off, &error));
	check(bd_collector_start(collector, &error));
	check(bd_collector_stop(collector, &error));
	check(bd_collector_snapshot(collector, &profile, &error));
	hanging_pid = 0;
	assert_int_equal(bd_profile_event(profile, 0, &event), 0);
	assert_int_equal(event.lost_ns, 0);
	assert_int_equal(bd_profile_quality(profile, &quality), 0);
	assert_int_equal(quality.samples, 2);
	assert_int_equal(quality.stacks[BD_CUT_NONE], 1);
	bd_profile_destroy(profile);
	bd_collector_destroy(collector);
	wait_until_alone();
	end_worker(stuck.pid);
	end_worker(sound.pid);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_snapshot_that_a_stop_overtakes_counts_no_wait_past_the_stop),
		cmocka_unit_test(snapshots_end_to_end_hold_each_sample_once_while_waits_are_timed),
		cmocka_unit_test(a_window_is_trimmed_between_snapshots_that_follow_without_a_pause),
		cmocka_unit_test(targets_change_while_a_scan_is_stuck),
		cmocka_unit_test(a_process_whose_memory_hangs_hides_no_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
