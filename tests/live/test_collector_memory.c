/*
 * A collector's whole life, once for each place that allocates, which then fails. Each life is a
 * process of its own, and must end without a crash, a hang, a leak or a word on standard error.
 *
 * Threads make the order vary, so an allocation is known by its callers, and the first from each
 * such place is failed. $BACKDRAFT_CALLERS is how many callers tell two places apart. Without it,
 * one place in SHARE is tried, and the rest are only counted.
 */
#include "support/test.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/util.h"
#include "support/allocator.h"
#include "support/collectors.h"
#include "workloads/spin.h"

#define CALLERS_MAX 32
#define DEFAULT_CALLERS 2
#define SHARE 8
#define PLACES_MAX (1 << 16)
/* The frames of this file, of allocator.h, and of a sanitizer's own backtrace(). */
#define OWN_FRAMES (COUNTS_BLOCKS ? 2 : 3)
#define LIFE_SECONDS 60

enum outcome {
	OUTCOME_ERROR = 10, /* a call has failed */
	OUTCOME_ABSORBED,   /* all have succeeded, and the profile has samples */
	OUTCOME_SILENT_LOSS,
	OUTCOME_LEAK,
};

static struct trials {
	_Atomic uint64_t tried[PLACES_MAX];
	atomic_bool failed; /* in this life */
	atomic_size_t places, allocations;
	void *frames[CALLERS_MAX + OWN_FRAMES];
	int depth, share;
} * trials;

static bool is_new(uint64_t place)
{
	for (size_t at = place;; at++) {
		uint64_t found = 0;

		if (atomic_compare_exchange_strong(&trials->tried[at % PLACES_MAX], &found, place))
			return true;
		if (found == place)
			return false;
	}
}

/* A sanitizer allocates through libc as each thread starts, and dies if that fails. */
static bool is_in_libc(void *address)
{
	Dl_info info;

	return dladdr(address, &info) && strstr(info.dli_fname, "/libc.so");
}

static bool is_first_from_its_place(void)
{
	static __thread bool inside;
	void *frames[CALLERS_MAX + OWN_FRAMES] = {0};

	trials->allocations++;
	if (inside || trials->failed)
		return false;
	inside = true;
	backtrace(frames, trials->depth + OWN_FRAMES);
	inside = false;
	if (!COUNTS_BLOCKS &&
	    (is_in_libc(frames[OWN_FRAMES]) || is_in_libc(frames[OWN_FRAMES + 1])))
		return false;
	if (!is_new(hash_bytes(frames, sizeof(frames)) | 1) || trials->places++ % trials->share ||
	    atomic_exchange(&trials->failed, true))
		return false;
	memcpy(trials->frames, frames, sizeof(frames));
	return true;
}

static void ignore(void *context, const struct bd_occurrence *occurrence)
{
	(void)context;
	(void)occurrence;
}

static enum bd_resolution name_it(void *context, const char *cgroup, struct bd_container *container)
{
	(void)context;
	(void)cgroup;
	strcpy(container->name, "named");
	return BD_RESOLVED;
}

FRAME static int work(void)
{
	SPIN_MS(15);
	return 0;
}

static int change(struct bd_collector *collector, struct bd_error *error)
{
	const struct bd_target pod = {
		.size = sizeof(pod), .kind = BD_TARGET_POD, .name = "no/such"};

	return bd_collector_add_target(collector, &pod, error)
		       ?: bd_collector_remove_target(collector, &pod, error)
		       ?: bd_collector_set_frequency(collector, 0, 1499, error);
}

/* With BPF it changes its mind, and with perf it streams a recording. */
static enum outcome live(enum bd_backend backend)
{
	const bool is_bpf = backend == BD_BACKEND_BPF;
	const struct bd_options options = {.size = sizeof(options),
					   .frequency = 1999,
					   .backend = backend,
					   .no_dwarf = true,
					   .changing_targets = is_bpf,
					   .resolve = name_it,
					   .on_occurrence = ignore,
					   .live_processes = true};
	const struct bd_event clock = {.size = sizeof(clock), .name = "cpu-clock:u", .live = true};
	AUTO_CLOSE int sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct bd_quality quality = {.size = sizeof(quality)};
	struct bd_collector *collector = NULL;
	struct bd_profile *profile = NULL;
	struct bd_error error = {0};
	int status = bd_collector_create(&options, &collector, &error)
			     ?: bd_collector_add_target(collector, ourselves(), &error)
			     ?: bd_collector_add_event(collector, &clock, &error)
			     ?: bd_collector_set_labels(collector, ourselves(), "a=b", &error)
			     ?: (is_bpf ? 0 : bd_collector_record(collector, sink, &error))
			     ?: bd_collector_start(collector, &error)
			     ?: work()
			     ?: (is_bpf ? change(collector, &error) : 0)
			     ?: bd_collector_stop(collector, &error)
			     ?: bd_collector_snapshot(collector, &profile, &error)
			     ?: (is_bpf ? 0 : bd_collector_finish_recording(collector, profile, &error))
			     ?: bd_collector_step(collector, &error);

	allocation_fails = status ? allocation_fails : NULL;
	if (!status)
		bd_profile_quality(profile, &quality);
	bd_profile_destroy(profile);
	bd_collector_destroy(collector);
	if (status)
		return error.code == status && *error.message ? OUTCOME_ERROR : OUTCOME_SILENT_LOSS;
	return quality.samples ? OUTCOME_ABSORBED : OUTCOME_SILENT_LOSS;
}

static void live_and_exit(enum bd_backend backend, int errors)
{
	static const int caught[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
	size_t descriptors = entries_in("/proc/self/fd");

	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		signal(caught[i], SIG_DFL);
	dup2(errors, STDERR_FILENO);
	alarm(LIFE_SECONDS);
	allocation_fails = is_first_from_its_place;

	enum outcome outcome = live(backend);

	allocation_fails = NULL;
	wait_until_alone();
	/* A sanitizer looks for leaked memory at the exit. */
	exit(entries_in("/proc/self/fd") == descriptors ? (int)outcome : OUTCOME_LEAK);
}

static void report(int status, int errors)
{
	char text[4096] = "";

	if (pread(errors, text, sizeof(text) - 1, 0) < 0)
		*text = '\0';
	print_error("wait status %#x, and on standard error: %s\nfor an allocation from\n", status,
		    text);
	for (int i = OWN_FRAMES; i < OWN_FRAMES + trials->depth; i++) {
		Dl_info info;

		if (dladdr(trials->frames[i], &info))
			print_error("  %s %#tx\n", info.dli_fname,
				    (char *)trials->frames[i] - (char *)info.dli_fbase - 1);
	}
}

__attribute__((weak)) void __lsan_disable(void);
__attribute__((weak)) void __lsan_enable(void);

/* Behind allocator.h, a sanitizer takes what the dynamic linker keeps for a leak. */
static void load_unwinder(void)
{
	void *frame;

	if (__lsan_disable)
		__lsan_disable();
	backtrace(&frame, 1);
	if (__lsan_enable)
		__lsan_enable();
}

static void fail_each_place(enum bd_backend backend)
{
	long callers = strtol(getenv("BACKDRAFT_CALLERS") ?: "0", NULL, 10);
	size_t errors = 0, absorbed = 0, wrong = 0;

	trials = mmap(NULL, sizeof(*trials), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_true(trials != MAP_FAILED);
	trials->depth = callers > 0 ? MIN(callers, CALLERS_MAX) : DEFAULT_CALLERS;
	trials->share = callers > 0 ? 1 : SHARE;
	load_unwinder();
	for (trials->failed = true; trials->failed;) {
		AUTO_CLOSE int output = memfd_create("errors", MFD_CLOEXEC);
		int status = 0;

		trials->failed = false;
		trials->allocations = 0;
		fflush(NULL);

		pid_t child = fork();

		if (!child)
			live_and_exit(backend, output);
		assert_int_equal(waitpid(child, &status, 0), child);

		int outcome =
			WIFEXITED(status) && !lseek(output, 0, SEEK_END) ? WEXITSTATUS(status) : 0;

		if (outcome == OUTCOME_ABSORBED) {
			absorbed += trials->failed;
		} else if (outcome == OUTCOME_ERROR && trials->failed) {
			errors++;
		} else {
			wrong++;
			report(status, output);
		}
	}
	print_message(
		"%zu allocations from %zu places: %zu failures gave an error, %zu were absorbed\n",
		trials->allocations, trials->places, errors, absorbed);
	assert_int_equal(wrong, 0);
	assert_true(errors > 5);
	munmap(trials, sizeof(*trials));
}

TEST(with_bpf_a_failed_allocation_is_survived)
{
	fail_each_place(BD_BACKEND_BPF);
}

TEST(with_perf_a_failed_allocation_is_survived)
{
	fail_each_place(BD_BACKEND_PERF);
}

static bool is_named(const char *wanted)
{
	char name[16] = "";

	return !prctl(PR_GET_NAME, name) && strcmp(name, wanted) == 0;
}

static bool is_the_pipeline(void)
{
	return is_named("bd-pipeline");
}

/* The reader must still be able to copy the ring, or its samples would only wait there. */
static bool is_some_of_the_reader_s(void)
{
	static __thread unsigned int count;

	return is_named("bd-capture") && ++count % 16 == 0;
}

static struct bd_event_info check_ledger(const struct bd_profile *profile)
{
	struct bd_quality quality = {.size = sizeof(quality)};
	struct bd_event_info event = {.size = sizeof(event)};
	const struct bd_ledger *ledger = &event.ledger;

	assert_int_equal(bd_profile_quality(profile, &quality), 0);
	assert_int_equal(bd_profile_event(profile, 0, &event), 0);
	assert_int_equal(ledger->delivered, quality.samples);
	assert_int_equal(ledger->taken, ledger->delivered + ledger->overwritten + ledger->dropped);
	assert_in_range(event.unkept, 1, ledger->dropped);
	return event;
}

TEST(samples_that_there_was_no_memory_for_count_as_lost)
{
	const struct bd_options options = {
		.size = sizeof(options), .frequency = 1999, .no_dwarf = true};
	const struct bd_write_options as_recording = {.size = sizeof(as_recording),
						      .format = "bdr"};
	AUTO_CLOSE int file = memfd_create("recording", MFD_CLOEXEC);
	struct bd_stats stats = {.size = sizeof(stats)};
	struct bd_profile *profile, *read;
	struct bd_collector *collector;

	assert_int_equal(bd_collector_create(&options, &collector, NULL), 0);
	assert_int_equal(bd_collector_add_target(collector, ourselves(), NULL), 0);
	assert_int_equal(bd_collector_start(collector, NULL), 0);
	work();
	assert_int_equal(bd_collector_snapshot(collector, &profile, NULL), 0);
	bd_profile_destroy(profile);
	allocation_fails = is_the_pipeline;
	SPIN_MS(500);
	allocation_fails = NULL;
	assert_int_equal(bd_collector_stop(collector, NULL), -ENOMEM);
	assert_int_equal(bd_collector_snapshot(collector, &profile, NULL), 0);
	assert_int_equal(bd_collector_stats(collector, &stats), 0);
	bd_collector_destroy(collector);

	struct bd_event_info event = check_ledger(profile);

	assert_memory_equal(&stats.samples, &event.ledger, sizeof(event.ledger));
	assert_int_equal(bd_profile_write(profile, file, &as_recording, NULL), 0);
	assert_int_equal(lseek(file, 0, SEEK_SET), 0);
	assert_int_equal(bd_profile_read(file, NULL, &read, NULL), 0);
	assert_int_equal(check_ledger(read).unkept, event.unkept);
	bd_profile_destroy(profile);
	bd_profile_destroy(read);
}

TEST(time_that_there_was_no_memory_for_counts_as_lost)
{
	const struct bd_options options = {.size = sizeof(options), .no_dwarf = true};
	const struct bd_event wall = {.size = sizeof(wall), .name = "wall"};
	struct bd_event_info event = {.size = sizeof(event)};
	struct bd_collector *collector;
	struct bd_profile *profile;

	assert_int_equal(bd_collector_create(&options, &collector, NULL), 0);
	assert_int_equal(bd_collector_add_target(collector, ourselves(), NULL), 0);
	assert_int_equal(bd_collector_add_event(collector, &wall, NULL), 0);
	assert_int_equal(bd_collector_start(collector, NULL), 0);
	work();
	assert_int_equal(bd_collector_snapshot(collector, &profile, NULL), 0);
	bd_profile_destroy(profile);
	allocation_fails = is_the_pipeline;
	SPIN_MS(500);
	allocation_fails = NULL;
	assert_int_equal(bd_collector_stop(collector, NULL), -ENOMEM);
	assert_int_equal(bd_collector_snapshot(collector, &profile, NULL), 0);
	bd_collector_destroy(collector);
	assert_int_equal(bd_profile_event(profile, 0, &event), 0);
	bd_profile_destroy(profile);
	assert_true(event.unkept > 0);
	assert_true(event.lost_ns >= 250 * NS_PER_MS);
}

TEST(samples_that_perf_s_reader_had_no_memory_for_count_as_lost)
{
	const struct bd_options options = {.size = sizeof(options),
					   .frequency = 499,
					   .backend = BD_BACKEND_PERF,
					   .no_dwarf = true};
	struct bd_stats stats = {.size = sizeof(stats)};
	const struct bd_ledger *ledger = &stats.samples;
	struct bd_collector *collector;

	assert_int_equal(bd_collector_create(&options, &collector, NULL), 0);
	assert_int_equal(bd_collector_add_target(collector, ourselves(), NULL), 0);
	assert_int_equal(bd_collector_start(collector, NULL), 0);
	allocation_fails = is_some_of_the_reader_s;
	SPIN_MS(500);
	allocation_fails = NULL;
	assert_int_equal(bd_collector_stop(collector, NULL), -ENOMEM);
	assert_int_equal(bd_collector_stats(collector, &stats), 0);
	bd_collector_destroy(collector);
	assert_true(ledger->dropped > 0);
	assert_int_equal(ledger->taken, ledger->delivered + ledger->overwritten + ledger->dropped);
	assert_true(ledger->taken >= 499 / 2 * 8 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_bpf_a_failed_allocation_is_survived),
		cmocka_unit_test(with_perf_a_failed_allocation_is_survived),
		cmocka_unit_test(samples_that_there_was_no_memory_for_count_as_lost),
		cmocka_unit_test(time_that_there_was_no_memory_for_counts_as_lost),
		cmocka_unit_test(samples_that_perf_s_reader_had_no_memory_for_count_as_lost),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
