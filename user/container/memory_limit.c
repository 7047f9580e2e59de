#include "container/memory_limit.h"

#include <fcntl.h>

#include "base/file.h"
#include "container/hierarchy.h"

/* BPF's maps, and the kernel's types and symbols. */
#define FIXED_BYTES (28 * MIB)
#define FIXED_BYTES_PER_CPU (256 * KIB)

static uint64_t own_limit(void)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts = {0};
	AUTO_FREE char *memberships = NULL;
	uint64_t tightest = UINT64_MAX;

	if (read_file_at(AT_FDCWD, "/proc/self/cgroup", MIB, &memberships, NULL) ||
	    cgroup_mounts_init(&mounts, NULL))
		return tightest;

	const struct cgroup_mount *mount =
		cgroup_mount_with(&mounts, "memory") ?: cgroup_mount_numbered(&mounts, 0);
	char *path = mount ? cgroup_membership(memberships, mount->hierarchy) : NULL;

	for (char *end = path ? path + strlen(path) : NULL; end; end = strrchr(path, '/')) {
		*end = '\0';

		const char *file = mount->hierarchy ? "memory.limit_in_bytes" : "memory.max";
		AUTO_CLOSE int directory = cgroup_open(mount, path);
		/* No limit is "max" on v2. */
		uint64_t limit = (uint64_t)read_number_at(directory, file, 0) ?: UINT64_MAX;

		tightest = MIN(tightest, limit);
	}
	return tightest;
}

struct memory_allowance own_memory_allowance(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	uint64_t limit = own_limit(), fixed = FIXED_BYTES + FIXED_BYTES_PER_CPU * MAX(cpus, 1);

	return (struct memory_allowance){limit, fixed, MAX((limit - MIN(limit, fixed)) / 4, MIB)};
}
