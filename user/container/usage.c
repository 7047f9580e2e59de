#include "container/usage.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "base/util.h"

#define FILE_LIMIT (64 * KIB)

/* The number that follows the first `key` in a file. */
static double read_number(int directory, const char *file, const char *key)
{
	AUTO_FREE char *text = NULL;
	const char *start;
	uint64_t number;
	char *end;

	if (directory < 0 || read_file_at(directory, file, FILE_LIMIT, &text, NULL))
		return NAN;
	start = strstr(text, key);
	if (!start)
		return NAN;
	start += strlen(key);
	number = strtoull(start, &end, 10);
	/* No limit is "max" on v2, and -1 on v1. */
	return end == start || *start == '-' ? NAN : (double)number;
}

static double read_limit(int directory, bool is_v1)
{
	if (is_v1)
		return read_number(directory, "cpu.cfs_quota_us", "") /
		       read_number(directory, "cpu.cfs_period_us", "");
	return read_number(directory, "cpu.max", "") / read_number(directory, "cpu.max", " ");
}

static void read_throttling(int directory, bool is_v1, struct cgroup_usage *usage)
{
	usage->periods = read_number(directory, "cpu.stat", "nr_periods ");
	usage->throttled_periods = read_number(directory, "cpu.stat", "nr_throttled ");
	usage->throttled_seconds =
		is_v1 ? read_number(directory, "cpu.stat", "throttled_time ") / 1e9
		      : read_number(directory, "cpu.stat", "throttled_usec ") / 1e6;
}

/* A pod's limit binds its containers. Under systemd, crun sets the limit on a child group. */
static void read_tightest_limit(const struct cgroup_mount *mount, const char *cgroup_path,
				struct cgroup_usage *usage)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/container", cgroup_path);
	for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
		*end = '\0';

		AUTO_CLOSE int directory = cgroup_open(mount, path);
		double limit = read_limit(directory, mount->hierarchy);

		if (!isnan(limit) && (isnan(usage->limit) || limit < usage->limit)) {
			usage->limit = limit;
			usage->limiter_length = end - path;
			read_throttling(directory, mount->hierarchy, usage);
		}
	}
}

struct cgroup_usage cgroup_usage_read(const struct cgroup_mounts *mounts, const char *cgroup_path)
{
	const struct cgroup_mount *unified = cgroup_mount_numbered(mounts, 0);
	const struct cgroup_mount *limiter = cgroup_mount_with(mounts, "cpu") ?: unified;
	AUTO_CLOSE int v1 = cgroup_open(cgroup_mount_with(mounts, "cpuacct"), cgroup_path);
	AUTO_CLOSE int v2 = cgroup_open(unified, cgroup_path);
	struct cgroup_usage usage = {
		.read_at = now_ns(),
		.cpu_seconds = v1 >= 0 ? read_number(v1, "cpuacct.usage", "") / 1e9
				       : read_number(v2, "cpu.stat", "usage_usec ") / 1e6,
		.waiting_seconds = read_number(v2, "cpu.pressure", "total=") / 1e6,
		.limit = NAN,
		.periods = NAN,
		.throttled_periods = NAN,
		.throttled_seconds = NAN,
	};

	if (limiter)
		read_tightest_limit(limiter, cgroup_path, &usage);
	return usage;
}

static double growth(double before, double after)
{
	return after >= before ? after - before : NAN;
}

/* Counters are read one after another, so a part can come out a little over its whole. */
static double share(double part, double whole)
{
	if (isnan(part) || isnan(whole))
		return NAN;
	return whole > 0 ? MIN(part / whole, 1) : 0;
}

struct cgroup_load cgroup_load_between(const struct cgroup_usage *before,
				       const struct cgroup_usage *after)
{
	double seconds = (double)(after->read_at - before->read_at) / 1e9;
	double used = growth(before->cpu_seconds, after->cpu_seconds);

	return (struct cgroup_load){
		.cpus = seconds > 0 ? used / seconds : NAN,
		.pressure = share(growth(before->waiting_seconds, after->waiting_seconds), seconds),
		.throttled = share(growth(before->throttled_periods, after->throttled_periods),
				   growth(before->periods, after->periods)),
	};
}
