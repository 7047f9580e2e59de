#include "capture/hotplug.h"

#include <fcntl.h>
#include <linux/magic.h>

#include "base/file.h"
#include "base/hash.h"
#include "capture/backend.h"
#include "capture/ring/decode.h"

#define POSSIBLE_CPUS "/sys/devices/system/cpu/possible"
/* A CPU is listed as online a while before perf accepts it. */
#define SETTLING_NS NS_PER_S
#define RETRY_NS NS_PER_S
/* This is longer than a timer tick, since the scheduler's clock may advance only at ticks. */
#define TICK_US 12000
/* A smaller jump between the boot and monotonic clocks may be only the delay between two reads. */
#define SUSPEND_NS (100 * NS_PER_MS)

struct followed_cpu {
	int sentinel; /* an event whose time stops when the CPU goes offline; or negative */
	uint64_t time;
	bool stalled;
	bool missed; /* it is online, and could not be joined */
	bool just_joined;
};

/* libbpf has a function for this, but it prints when it fails. */
int count_possible_cpus(struct bd_error *error)
{
	char list[4096];
	int status = read_file_start(AT_FDCWD, POSSIBLE_CPUS, list, sizeof(list));
	const char *last = list;

	if (status)
		return fail(error, status, "cannot count the CPUs: " POSSIBLE_CPUS ": %s%s",
			    errno_text(status), status == -ENOENT ? "; mount sysfs on /sys" : "");
	for (const char *at = list; (at = strpbrk(at, ",-"));)
		last = ++at;
	return (int)MIN(strtoul(last, NULL, 10), UINT16_MAX) + 1;
}

/* A container may have a FUSE file in its place, which could block. */
static int open_indicator(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return file_system_of(fd) == SYSFS_MAGIC ? take_fd(&fd) : -1;
}

static bool indicator_has_changed(int fd, uint64_t *known)
{
	char text[4096];
	ssize_t size = fd < 0 ? 0 : pread(fd, text, sizeof(text), 0);
	uint64_t before = *known;

	*known = size > 0 ? hash_bytes(text, size) : 0;
	return *known != before;
}

/* Suspending takes all CPUs but one offline, with no uevent. */
static bool has_slept(struct hotplug *hotplug)
{
	uint64_t boot = clock_ns(CLOCK_BOOTTIME), slept = boot - now_ns();

	if (hotplug->checked && (int64_t)(slept - hotplug->slept_ns) < (int64_t)SUSPEND_NS)
		return false;
	hotplug->slept_ns = slept;
	return true;
}

static int open_sentinel(size_t cpu)
{
	struct perf_event_attr attr = {DUMMY_EVENT, .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED};

	return perf_event_open(&attr, -1, (int)cpu);
}

int hotplug_init(struct hotplug *hotplug, size_t cpu_count, size_t event_count)
{
	struct followed_cpu *cpus = calloc(cpu_count, sizeof(*cpus));

	if (!cpus)
		return -ENOMEM;
	*hotplug = (struct hotplug){
		.cpus = cpus,
		.cpu_count = cpu_count,
		.event_count = event_count,
		.list_fd = open_indicator("/sys/devices/system/cpu/online"),
		.uevents_fd = open_indicator("/sys/kernel/uevent_seqnum"),
	};
	indicator_has_changed(hotplug->list_fd, &hotplug->list);
	indicator_has_changed(hotplug->uevents_fd, &hotplug->uevents);
	has_slept(hotplug);
	hotplug->checked = now_ns();
	for (size_t cpu = 0; cpu < cpu_count; cpu++)
		cpus[cpu].sentinel = open_sentinel(cpu);
	return 0;
}

void hotplug_deinit(struct hotplug *hotplug)
{
	if (!hotplug->cpus)
		return;
	for (size_t cpu = 0; cpu < hotplug->cpu_count; cpu++)
		close_fd(&hotplug->cpus[cpu].sentinel);
	close_fd(&hotplug->list_fd);
	close_fd(&hotplug->uevents_fd);
	free(hotplug->cpus);
	*hotplug = (struct hotplug){0};
}

static bool time_stands_still(struct followed_cpu *cpu)
{
	struct {
		uint64_t count, time;
	} reading = {0};
	uint64_t before = cpu->time;

	if (read(cpu->sentinel, &reading, sizeof(reading)) == sizeof(reading))
		cpu->time = reading.time;
	return cpu->time == before;
}

static bool find_stalled(struct hotplug *hotplug)
{
	bool any = false;

	for (size_t i = 0; i < hotplug->cpu_count; i++) {
		struct followed_cpu *cpu = &hotplug->cpus[i];

		if (cpu->sentinel >= 0)
			time_stands_still(cpu);
		cpu->stalled = cpu->sentinel >= 0 && time_stands_still(cpu);
		any |= cpu->stalled;
	}
	return any;
}

static int leave_departed(struct capture *capture, bool *any, struct record_list *out)
{
	struct hotplug *hotplug = &capture->hotplug;
	int status = 0;

	if (!find_stalled(hotplug))
		return 0;
	usleep(TICK_US);
	for (size_t i = 0; !status && i < hotplug->cpu_count; i++) {
		struct followed_cpu *cpu = &hotplug->cpus[i];

		if (!cpu->stalled || !time_stands_still(cpu))
			continue;
		close_fd(&cpu->sentinel);
		*any = true;
		status = capture->backend->leave_cpu(capture, i, out);
		/* The kernel writes no UNTHROTTLE record for an event whose CPU has gone. */
		for (size_t event = 0; !status && event < hotplug->event_count; event++)
			status = append_throttling(out, RECORD_UNTHROTTLE, now_ns(), i, event);
	}
	return status;
}

/* -ENODEV if it is offline. */
static int join(struct capture *capture, size_t cpu, struct record_list *out,
		struct bd_error *error)
{
	AUTO_CLOSE int sentinel = open_sentinel(cpu);

	if (sentinel < 0)
		return fail(error, sentinel, "%s", errno_text(sentinel));

	/* The set-up may have found it online a moment after hotplug_init() had not. */
	int status = capture->backend->leave_cpu(capture, cpu, out)
			     ?: capture->backend->join_cpu(capture, cpu, error);

	if (status)
		capture->backend->leave_cpu(capture, cpu, out);
	else
		capture->hotplug.cpus[cpu] =
			(struct followed_cpu){.sentinel = take_fd(&sentinel), .just_joined = true};
	return status;
}

/* Nothing tells when a CPU came online, so all the time since the last check counts as missed. */
static int report_missed_cpus(struct hotplug *hotplug, uint64_t since, struct record_list *out)
{
	struct record missed = {.kind = RECORD_CPU_MISSED, .time = since, .loss.end = now_ns()};
	int status = 0;

	for (size_t i = 0; !status && i < hotplug->cpu_count; i++) {
		struct followed_cpu *cpu = &hotplug->cpus[i];

		missed.cpu = i;
		if (cpu->missed || cpu->just_joined)
			status = append_record(out, &missed);
		cpu->just_joined = false;
	}
	return status;
}

/* Returns whether any was joined. */
static bool join_arrived(struct capture *capture, const struct logger *log, struct record_list *out)
{
	struct hotplug *hotplug = &capture->hotplug;
	size_t joined = 0, last = 0;

	hotplug->retry_at = 0;
	for (size_t i = 0; i < hotplug->cpu_count; i++) {
		struct followed_cpu *cpu = &hotplug->cpus[i];
		struct bd_error error = {.message = "out of memory"};

		if (cpu->sentinel >= 0)
			continue;

		int status = join(capture, i, out, &error);
		bool missed = status && status != -ENODEV;

		if (missed && !cpu->missed)
			log_warning(log, "cannot sample CPU %zu, which may have come online: %s", i,
				    error.message);
		cpu->missed = missed;
		if (missed)
			hotplug->retry_at = now_ns() + RETRY_NS;
		joined += !status;
		last = status ? last : i;
	}
	if (joined == 1)
		log_notice(log, "CPU %zu has come online, and is sampled from now on", last);
	else if (joined)
		log_notice(log, "%zu CPUs have come online, and are sampled from now on", joined);
	return joined;
}

int hotplug_follow(struct capture *capture, const struct logger *log, struct record_list *out)
{
	struct hotplug *hotplug = &capture->hotplug;
	uint64_t since = hotplug->checked, now = now_ns();
	bool departed = false, arrived = false;
	int status = 0;

	if (!hotplug->cpus)
		return 0;
	hotplug->checked = now;
	if (indicator_has_changed(hotplug->list_fd, &hotplug->list) || has_slept(hotplug))
		hotplug->unsettled_until = now + SETTLING_NS;

	bool uevent = indicator_has_changed(hotplug->uevents_fd, &hotplug->uevents);
	bool unsettled = since < hotplug->unsettled_until || (uevent && hotplug->list_fd < 0);

	if (unsettled || uevent)
		status = leave_departed(capture, &departed, out);
	if (departed)
		hotplug->unsettled_until = now + SETTLING_NS;
	if (!status && (unsettled || departed || (hotplug->retry_at && now >= hotplug->retry_at)))
		arrived = join_arrived(capture, log, out);
	/* A CPU that went offline may have come back briefly between two checks. */
	if (!status && (departed || arrived || hotplug->retry_at))
		status = capture->backend->missed_cpu(capture, since, out)
				 ?: report_missed_cpus(hotplug, since, out);
	return status;
}

int hotplug_report_gap(uint64_t since, struct record_list *out)
{
	return append_record(out, &(struct record){.kind = RECORD_METADATA_LOST,
						   .time = since,
						   .version = since,
						   .loss = {.end = now_ns(), .untraceable = true}});
}

void hotplug_limit_rate(struct perf_event_attr *attr)
{
	const char *path = "/proc/sys/kernel/perf_event_max_sample_rate";
	uint64_t limit = attr->freq ? read_number_at(AT_FDCWD, path, 0) : 0;

	if (limit)
		attr->sample_freq = MIN(attr->sample_freq, limit);
}
