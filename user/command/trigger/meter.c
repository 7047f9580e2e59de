#include "command/trigger/meter.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/proc.h"
#include "command/common/proc_status.h"

#define SHORT_TEXT 512

const struct cgroup_mount *meter_mount(const struct cgroup_mounts *mounts, enum meter_file file)
{
	static const char *const controllers[METER_FILES] = {
		[METER_CPU] = "cpuacct", [METER_THROTTLING] = "cpu", [METER_OOM] = "memory"};
	const struct cgroup_mount *v1 =
		controllers[file] ? cgroup_mount_with(mounts, controllers[file]) : NULL;

	return v1 ?: cgroup_mount_numbered(mounts, 0);
}

int meter_init(struct meter *meter, const struct cgroup_mounts *mounts, unsigned int wanted,
	       const char *cgroup_path)
{
	int err = 0;

	*meter = (struct meter){
		.mounts = mounts, .wanted = wanted, .is_machine = !cgroup_path, .limit = NAN};
	for (int file = 0; file < METER_FILES; file++) {
		meter->fds[file] = -1;
		if (cgroup_path && !(meter->paths[file] = strdup(cgroup_path)))
			err = -ENOMEM;
	}
	return err;
}

void meter_deinit(struct meter *meter)
{
	for (int file = 0; file < METER_FILES; file++) {
		close_fd(&meter->fds[file]);
		free(TAKE(meter->paths[file]));
	}
}

bool meter_follow(struct meter *meter, int pid)
{
	AUTO_FREE char *text = NULL;
	bool moved = false;

	meter->is_machine = false;
	/* On v1, a process that is exiting shows as being in the top cgroup. It has no memory. */
	if (proc_read(pid, "cgroup", MIB, &text) || !proc_status_number(pid, "VmSize"))
		return false;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		unsigned long hierarchy = strtoul(strsep(&line, ":"), NULL, 10);

		strsep(&line, ":");
		for (int file = 0; line && file < METER_FILES; file++) {
			const struct cgroup_mount *mount = meter_mount(meter->mounts, file);
			char **path = &meter->paths[file];

			if (!mount || mount->hierarchy != hierarchy ||
			    (*path && strcmp(*path, line) == 0))
				continue;
			free(*path);
			*path = strdup(line);
			moved = true;
		}
	}
	return moved;
}

static int open_in(const struct cgroup_mount *mount, const char *cgroup_path, const char *name)
{
	AUTO_CLOSE int directory = cgroup_path ? cgroup_open(mount, cgroup_path) : -1;

	return directory < 0 ? -1 : openat(directory, name, O_RDONLY | O_CLOEXEC);
}

static bool wants(const struct meter *meter, enum meter_file file)
{
	return meter->wanted & (1U << file);
}

static void open_cpu(struct meter *meter)
{
	const char *path = meter->paths[METER_CPU];
	int fd = open_in(cgroup_mount_with(meter->mounts, "cpuacct"), path, "cpuacct.usage");

	meter->cpu_is_v1 = fd >= 0;
	meter->fds[METER_CPU] =
		fd >= 0 ? fd : open_in(cgroup_mount_numbered(meter->mounts, 0), path, "cpu.stat");
}

static void read_limit(struct meter *meter)
{
	const char *path = meter->paths[METER_THROTTLING];
	char limiter[PATH_MAX];

	if (!path)
		return;

	struct cgroup_usage usage = cgroup_usage_read(meter->mounts, path);

	meter->limit = usage.limit;
	if (isnan(usage.limit) || !wants(meter, METER_THROTTLING))
		return;
	snprintf(limiter, MIN(sizeof(limiter), usage.limiter_length + 1), "%s/container", path);
	meter->fds[METER_THROTTLING] =
		open_in(meter_mount(meter->mounts, METER_THROTTLING), limiter, "cpu.stat");
}

void meter_refresh(struct meter *meter)
{
	static const char *const machine_files[METER_FILES] = {
		[METER_CPU] = "/proc/stat",
		[METER_PRESSURE] = "/proc/pressure/cpu",
	};

	for (int file = 0; file < METER_FILES; file++) {
		close_fd(&meter->fds[file]);
		if (meter->is_machine && machine_files[file] && wants(meter, file))
			meter->fds[file] = open(machine_files[file], O_RDONLY | O_CLOEXEC);
	}
	if (meter->is_machine) {
		meter->limit = (double)sysconf(_SC_NPROCESSORS_ONLN);
		return;
	}
	if (wants(meter, METER_CPU))
		open_cpu(meter);
	if (wants(meter, METER_PRESSURE))
		meter->fds[METER_PRESSURE] = open_in(meter_mount(meter->mounts, METER_PRESSURE),
						     meter->paths[METER_PRESSURE], "cpu.pressure");
	if (wants(meter, METER_CPU) || wants(meter, METER_THROTTLING))
		read_limit(meter);
}

static const char *read_start(int fd, char text[SHORT_TEXT])
{
	ssize_t got = fd < 0 ? 0 : pread(fd, text, SHORT_TEXT - 1, 0);

	text[MAX(got, 0)] = '\0';
	return text;
}

static double number_after(const char *text, const char *key)
{
	const char *start = *text ? strstr(text, key) : NULL;

	return start ? (double)strtoull(start + strlen(key), NULL, 10) : NAN;
}

/* The first line of /proc/stat has user, nice, system, idle, iowait, irq and softirq. */
static double machine_cpu_seconds(const char *text)
{
	char *at = strchr(text, ' ');
	double ticks = 0;

	for (int column = 0; at && column < 7; column++) {
		double value = (double)strtoull(at, &at, 10);

		ticks += column == 3 || column == 4 ? 0 : value;
	}
	return at ? ticks / (double)sysconf(_SC_CLK_TCK) : NAN;
}

struct cgroup_usage meter_read(const struct meter *meter)
{
	struct cgroup_usage usage = {.read_at = now_ns(), .limit = meter->limit};
	char text[SHORT_TEXT];

	read_start(meter->fds[METER_CPU], text);
	usage.cpu_seconds = meter->is_machine  ? machine_cpu_seconds(text)
			    : meter->cpu_is_v1 ? number_after(text, "") / 1e9
					       : number_after(text, "usage_usec ") / 1e6;
	usage.waiting_seconds =
		number_after(read_start(meter->fds[METER_PRESSURE], text), "total=") / 1e6;
	usage.periods = number_after(read_start(meter->fds[METER_THROTTLING], text), "nr_periods ");
	usage.throttled_periods = number_after(text, "nr_throttled ");
	return usage;
}

/* Seldom read, so the file is not kept open. */
double meter_oom_kills(const struct meter *meter)
{
	const struct cgroup_mount *mount = meter_mount(meter->mounts, METER_OOM);
	const char *name = mount && mount->hierarchy ? "memory.oom_control" : "memory.events";
	AUTO_CLOSE int fd = meter->is_machine ? open("/proc/vmstat", O_RDONLY | O_CLOEXEC)
					      : open_in(mount, meter->paths[METER_OOM], name);
	AUTO_FREE char *text = NULL;

	return fd < 0 || read_to_end(fd, MIB, &text, NULL) ? NAN
							   : number_after(text, "\noom_kill ");
}
