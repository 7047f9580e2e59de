#include "container/hierarchy.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/mount_table.h"
#include "base/text.h"

#define MEMBERSHIPS "/proc/self/cgroup"
#define PROC_FILE_LIMIT (64 * MIB)

/* Whether a list separated by commas holds the first `length` bytes of `word`. */
static bool list_has(const char *list, const char *word, size_t length)
{
	while (*list) {
		size_t item = strcspn(list, ",");

		if (item == length && strncmp(list, word, length) == 0)
			return true;
		list += item + (list[item] == ',');
	}
	return false;
}

/* The number of the v1 hierarchy that has any controller in the list `wanted`, or 0. */
static uint32_t find_hierarchy(const char *memberships, const char *wanted, char controllers[128])
{
	for (const char *line = memberships; *line; line += *line == '\n') {
		char *colon;
		unsigned long number = strtoul(line, &colon, 10);

		if (*colon == ':' && sscanf(colon + 1, "%127[^:\n]", controllers) == 1 &&
		    list_has(wanted, controllers, strcspn(controllers, ",")))
			return number;
		line = strchrnul(line, '\n');
	}
	return 0;
}

/* A line is NUMBER:CONTROLLERS:PATH. */
char *cgroup_membership(char *text, uint32_t hierarchy)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *number = strsep(&line, ":");

		if (strsep(&line, ":") && line && strtoul(number, NULL, 10) == hierarchy)
			return line;
	}
	return NULL;
}

uint32_t cgroup_label_hierarchy(void)
{
	/* Runtimes join them all. systemd gives every service a group in the first two. */
	static const char *const best[] = {"pids", "name=systemd", "memory", "cpu,cpuacct"};
	char memberships[32 * KIB], controllers[128];
	uint32_t number = 0;

	if (read_file_start(AT_FDCWD, MEMBERSHIPS, memberships, sizeof(memberships)))
		return 0;
	for (size_t i = 0; !number && i < ARRAY_SIZE(best); i++)
		number = find_hierarchy(memberships, best[i], controllers);
	return number;
}

static int height_of(const char *root)
{
	int height = 0;

	for (const char *slash = root; (slash = strchr(slash, '/')) && slash[1]; slash++)
		height += text_starts_with(slash, "/..") ? 1 : -1;
	return height;
}

/* False for another kind of file system, or a covered mount. `mount` borrows the entry's paths. */
static bool describe_mount(const struct mount_entry *entry, const char *memberships,
			   struct cgroup_mount *mount)
{
	struct stat status;

	*mount = (struct cgroup_mount){
		.device = entry->device, .point = entry->point, .root = entry->root};
	if (strcmp(entry->type, "cgroup") == 0)
		mount->hierarchy = find_hierarchy(memberships, entry->options, mount->controllers);
	if (!mount->hierarchy && strcmp(entry->type, "cgroup2") != 0)
		return false;
	mount->height = height_of(mount->root);
	if (!mount->root[1] || text_starts_with(mount->root, "/.."))
		mount->root[0] = '\0';
	return stat(mount->point, &status) == 0 && status.st_dev == mount->device;
}

static void mount_deinit(struct cgroup_mount *mount)
{
	free(mount->point);
	free(mount->root);
}

static int keep_mount(struct cgroup_mounts *mounts, struct cgroup_mount mount)
{
	struct cgroup_mount *slot = (void *)cgroup_mount_numbered(mounts, mount.hierarchy);

	if (slot && slot->height >= mount.height)
		return 0;
	if (slot)
		mount_deinit(slot);
	else if (vec_reserve(&mounts->all, 1) == 0)
		slot = &mounts->all.items[mounts->all.count++];
	else
		return -ENOMEM;
	*slot = mount;
	slot->point = strdup(mount.point);
	slot->root = strdup(mount.root);
	return slot->point && slot->root ? 0 : -ENOMEM;
}

static int compare_mounts(const void *left, const void *right)
{
	const struct cgroup_mount *a = left, *b = right;

	return COMPARE(a->hierarchy, b->hierarchy);
}

int cgroup_mounts_init(struct cgroup_mounts *mounts, struct bd_error *error)
{
	CLEANUP(mount_table_deinit) struct mount_table table = {0};
	AUTO_FREE char *memberships = NULL;
	int err = read_file_at(AT_FDCWD, MEMBERSHIPS, PROC_FILE_LIMIT, &memberships, NULL);

	*mounts = (struct cgroup_mounts){0};
	err = err ?: mount_table_init(&table);
	if (err)
		return fail(error, err,
			    "cannot read " MEMBERSHIPS " and " MOUNT_TABLE_PATH
			    ": %s; check that /proc is mounted",
			    errno_text(err));
	for (struct mount_entry entry; mount_table_next(&table, &entry);) {
		struct cgroup_mount mount;

		if (describe_mount(&entry, memberships, &mount) && keep_mount(mounts, mount)) {
			cgroup_mounts_deinit(mounts);
			return fail_no_memory(error);
		}
	}
	if (!mounts->all.count)
		return fail(error, -ENODEV,
			    "no cgroup file system is mounted; in a container, mount the host's "
			    "/sys/fs/cgroup");
	vec_sort(&mounts->all, compare_mounts);
	return 0;
}

void cgroup_mounts_deinit(struct cgroup_mounts *mounts)
{
	vec_for_each(mount, &mounts->all)
		mount_deinit(mount);
	vec_free(&mounts->all);
}

const struct cgroup_mount *cgroup_mount_numbered(const struct cgroup_mounts *mounts,
						 uint32_t hierarchy)
{
	vec_for_each(mount, &mounts->all) {
		if (mount->hierarchy == hierarchy)
			return mount;
	}
	return NULL;
}

const struct cgroup_mount *cgroup_mount_with(const struct cgroup_mounts *mounts,
					     const char *controller)
{
	vec_for_each(mount, &mounts->all) {
		if (list_has(mount->controllers, controller, strlen(controller)))
			return mount;
	}
	return NULL;
}

int cgroup_open(const struct cgroup_mount *mount, const char *cgroup_path)
{
	char directory[PATH_MAX];
	const char *below;
	struct stat status;

	if (!mount || !text_starts_with(cgroup_path, mount->root))
		return -ENOENT;
	below = cgroup_path + strlen(mount->root);
	if (*mount->root && *below && *below != '/')
		return -ENOENT;
	if (snprintf(directory, sizeof(directory), "%s/%s", mount->point, below) >= PATH_MAX)
		return -ENAMETOOLONG;

	AUTO_CLOSE int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status))
		return last_errno();
	return status.st_dev == mount->device ? take_fd(&fd) : -ENOENT;
}

uint64_t cgroup_id_of(const struct cgroup_mount *mount, const char *cgroup_path)
{
	AUTO_CLOSE int fd = cgroup_open(mount, cgroup_path);
	struct stat status;

	return fd < 0 || fstat(fd, &status) ? 0 : status.st_ino;
}

/* A whole line of /proc/PID/cgroup names its hierarchy. A bare path is tried in each. */
static struct cgroup_identity identify_listed(const struct cgroup_mounts *mounts, const char *path)
{
	char *colon;
	uint32_t number = strtoul(path, &colon, 10);
	const char *second_colon = colon != path && *colon == ':' ? strchr(colon + 1, ':') : NULL;
	/* On a hybrid host every runtime joins the v1 hierarchies, but not every one joins v2. */
	struct cgroup_identity found = {.hierarchy =
						second_colon ? number : cgroup_label_hierarchy()};

	found.id = cgroup_id_of(cgroup_mount_numbered(mounts, found.hierarchy),
				second_colon ? second_colon + 1 : path);
	vec_for_each(mount, &mounts->all) {
		if (!found.id && !second_colon)
			found = (struct cgroup_identity){mount->hierarchy,
							 cgroup_id_of(mount, path)};
	}
	return found;
}

int cgroup_identify(const char *path, struct cgroup_identity *identity, struct bd_error *error)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts;
	int err = cgroup_mounts_init(&mounts, error);
	struct stat status;
	bool exists = stat(path, &status) == 0;

	if (err)
		return err;
	vec_for_each(mount, &mounts.all) {
		if (!exists || status.st_dev != mount->device)
			continue;
		if (!S_ISDIR(status.st_mode))
			return fail(error, -ENOTDIR, "%s is a file of a cgroup; name its directory",
				    path);
		*identity = (struct cgroup_identity){mount->hierarchy, status.st_ino};
		return 0;
	}
	*identity = identify_listed(&mounts, path);
	if (*path && identity->id)
		return 0;
	return fail(error, -ENOENT,
		    "'%s' is not a cgroup; name a directory under %s, or a path as "
		    "/proc/PID/cgroup shows it",
		    path, mounts.all.items[0].point);
}
