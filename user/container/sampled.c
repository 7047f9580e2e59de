/* Converts a cgroup as the user names it to the path that samples have for it. */
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "container/hierarchy.h"

int cgroup_check_sampled(uint32_t hierarchy, const char *name, struct bd_error *error)
{
	uint32_t wanted = hierarchy ? cgroup_label_hierarchy() : 0;

	if (hierarchy == wanted)
		return 0;
	return fail(error, -ENOTSUP,
		    "%s is in a hierarchy that is not followed: name it in cgroup v2, or in number "
		    "%u of /proc/PID/cgroup",
		    name, wanted);
}

static const struct cgroup_mount *mount_over(const struct cgroup_mounts *mounts, const char *path)
{
	const struct cgroup_mount *best = NULL;

	vec_for_each(mount, &mounts->all) {
		if (text_starts_with(path, mount->point) &&
		    strchr("/", path[strlen(mount->point)]) &&
		    (!best || strlen(mount->point) > strlen(best->point)))
			best = mount;
	}
	return best;
}

/* It begins with a slash. */
static void drop_spare_slashes(char *path)
{
	char *end = path + 1;

	for (const char *at = end; *at; at++) {
		if (*at != '/' || end[-1] != '/')
			*end++ = *at;
	}
	end -= end > path + 1 && end[-1] == '/';
	*end = '\0';
}

int cgroup_sampled_path(const char *name, char **path, struct bd_error *error)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts = {0};
	char real[PATH_MAX];
	const char *directory = realpath(name, real) ?: name;
	int status = cgroup_mounts_init(&mounts, error);
	const struct cgroup_mount *mount = status ? NULL : mount_over(&mounts, directory);
	/* A line of /proc/PID/cgroup has two fields before the path. */
	const char *below = mount ? directory + strlen(mount->point) : strchr(name, '/');

	if (status == -ENOMEM)
		return status;
	if (!mount && (!below || (below != name && below[-1] != ':')))
		return fail(error, -EINVAL,
			    "'%s' is not a cgroup: name its directory, or a path as "
			    "/proc/PID/cgroup shows it",
			    name);
	status = cgroup_check_sampled(mount ? mount->hierarchy : strtoul(name, NULL, 10), name,
				      error);
	if (status)
		return status;
	if (asprintf(path, "/%s/%s", mount ? mount->root : "", below) < 0) {
		*path = NULL;
		return fail_no_memory(error);
	}
	drop_spare_slashes(*path);
	return 0;
}
