/*
 * Plays a busy host through the real collector, and prints what that cost as JSON.
 *
 *   replay CPUS RATE SAMPLES_PER_CPU STACKS PROCESSES THREADS MAPPINGS BUFFER_SIZE SAMPLE_LIMIT
 *          RECORDING
 */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "backdraft.h"
#include "base/file.h"
#include "base/util.h"
#include "host.h"
#include "profile/profile.h"

#define POLL_US 50000

static struct bd_error error;

static void check(int status)
{
	if (status) {
		fprintf(stderr, "replay: %s\n", *error.message ? error.message : strerror(-status));
		exit(1);
	}
}

static void print(const char *name, uint64_t value)
{
	printf("\"%s\": %" PRIu64 ", ", name, value);
}

static uint64_t status_bytes(const char *name)
{
	AUTO_FREE char *text = NULL;

	check(read_file_at(AT_FDCWD, "/proc/self/status", MIB, &text, NULL));
	return strtoull(strstr(text, name) + strlen(name), NULL, 10) * KIB;
}

/* Of all the collector's threads. */
static uint64_t collector_cpu_ns(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID) -
	       host.writing_ns;
}

static uint64_t threads_named(const char *line)
{
	uint64_t count = 0;
	glob_t found = {0};

	glob("/proc/self/task/*/comm", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_FREE char *name = NULL;

		count += !read_file_at(AT_FDCWD, found.gl_pathv[i], KIB, &name, NULL) &&
			 strcmp(name, line) == 0;
	}
	globfree(&found);
	return count;
}

static struct bd_stats stats_of(struct bd_collector *collector)
{
	struct bd_stats stats = {.size = sizeof(stats)};

	check(bd_collector_step(collector, &error) ?: bd_collector_stats(collector, &stats));
	return stats;
}

/* A snapshot waits until all that has been written is unwound and named. */
static void warm_up(struct bd_collector *collector)
{
	struct bd_profile *nothing;

	while (host.written < host.stacks.samples.count)
		usleep(POLL_US);
	check(bd_collector_snapshot_from(collector, UINT64_MAX, &nothing, &error));
	bd_profile_destroy(nothing);
}

static void measure(struct bd_collector *collector)
{
	uint64_t samples = host.samples_per_cpu * host.cpus, total = host.written + samples;
	uint64_t before = collector_cpu_ns(), bytes = host.bytes, reading = host.reading_ns;

	host.start = now_ns();
	while (host.written < total)
		usleep(POLL_US);
	check(bd_collector_stop(collector, &error));

	struct bd_stats stats = stats_of(collector);

	print("cpu_ns", collector_cpu_ns() - before);
	print("reading_ns", host.reading_ns - reading);
	print("samples", samples);
	print("sample_bytes", (host.bytes - bytes) / samples);
	print("taken", stats.samples.taken);
	print("delivered", stats.samples.delivered);
	print("overwritten", stats.samples.overwritten);
	print("late", stats.samples.late);
	print("whole", stats.stacks[BD_CUT_NONE]);
	print("helpers", threads_named("bd-unwind\n"));
	print("ring_bytes", host.ring_bytes);
	print("metadata_bytes", host.metadata_bytes);
}

/* Writes the snapshot by thread to RECORDING.FORMAT, if a test has made that file. */
static void write_if_asked(const struct bd_profile *profile, const char *recording,
			   const char *format)
{
	const struct bd_write_options options = {
		.size = sizeof(options), .format = format, .group = BD_GROUP_THREAD};
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.%s", recording, format);

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd >= 0)
		check(bd_profile_write(profile, fd, &options, &error));
}

/* As `record` ends. */
static void finish(struct bd_collector *collector, uint64_t baseline, const char *recording)
{
	uint64_t before = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct bd_profile *profile;

	print("memory", status_bytes("VmHWM:") - baseline - host.ring_bytes * host.cpus);
	check(bd_collector_snapshot(collector, &profile, &error));
	check(bd_collector_finish_recording(collector, profile, &error));
	print("final_memory", status_bytes("VmHWM:") - baseline - host.ring_bytes * host.cpus);
	print("final_cpu_ns", clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before);
	print("rows", profile->samples.count);
	write_if_asked(profile, recording, "folded");
	write_if_asked(profile, recording, "html");
	bd_profile_destroy(profile);
}

int main(int argc, char **argv)
{
	uint64_t numbers[9];
	struct bd_collector *collector;

	if (argc != ARRAY_SIZE(numbers) + 2)
		check(-EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		numbers[i] = strtoull(argv[i + 1], NULL, 10);
	host.cpus = numbers[0];
	host.rate = numbers[1];
	host.samples_per_cpu = numbers[2];
	host.processes = numbers[4];
	host.threads = numbers[5];
	check(host_read_mappings(numbers[6]));
	check(stacks_make(&host.stacks, numbers[3], &host.layout));

	const struct bd_options options = {.size = sizeof(options),
					   .frequency = host.rate,
					   .buffer_size = numbers[7],
					   .sample_limit = numbers[8]};
	/* The made-up backend looks at no target. */
	const struct bd_target target = {
		.size = sizeof(target), .kind = BD_TARGET_PROCESS, .pid = getpid()};
	AUTO_CLOSE int fd = open(argv[argc - 1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	uint64_t baseline = status_bytes("VmRSS:");

	check(bd_collector_create(&options, &collector, &error));
	check(bd_collector_add_target(collector, &target, &error));
	check(bd_collector_record(collector, fd, &error));
	check(bd_collector_start(collector, &error));
	warm_up(collector);
	printf("{");
	print("warming_cpu_ns", collector_cpu_ns());
	measure(collector);
	finish(collector, baseline, argv[argc - 1]);
	printf("\"depth\": %d}\n", STACK_DEPTH);
	bd_collector_destroy(collector);
	stacks_free(&host.stacks);
	record_list_clear(&host.own_mappings);
	return 0;
}
