/* Recognizes the containers that were started directly with crun, runc or ctr. */
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "container/engines.h"
#include "container/path.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"
/* A directory that has had no state for this long was left by a runtime that failed. */
#define CREATION_NS (30 * NS_PER_S)
/* What is read of the states that a user has written. Each entry counts for some bytes. */
#define USER_BYTES_MAX (16 * MIB)
#define ENTRY_BYTES KIB

static void add_cgroup(struct catalog *catalog, const char *cgroup_path, const char *id)
{
	if (cgroup_path && (cgroup_path += strspn(cgroup_path, "/"), *cgroup_path))
		catalog_add(catalog, cgroup_path, strlen(cgroup_path), id);
}

/* runc lists directories, by controller. Only on cgroup v2 is there a single one. */
static void add_runc_cgroups(struct catalog *catalog, json_t *directories, const char *id)
{
	for (void *item = json_object_iter(directories); item;
	     item = json_object_iter_next(directories, item)) {
		const char *path = json_string_value(json_object_iter_value(item));
		bool is_v2 = json_object_size(directories) == 1 && !*json_object_iter_key(item);

		if (!path || !text_starts_with(path, CGROUP_MOUNT "/"))
			continue;
		path += strlen(CGROUP_MOUNT "/");
		add_cgroup(catalog, is_v2 ? path : strchr(path, '/'), id);
	}
}

static void catalog_states(const struct host *host, struct catalog *catalog)
{
	CLEANUP(close_directory) DIR *directory = host_open_directory(host, catalog->path);
	const char *file = text_ends_with(catalog->path, "crun") ? "status" : "state.json";
	char path[PATH_MAX];
	struct stat status;
	uint64_t bytes = 0;

	for (const char *id; (id = directory_next(directory)); bytes += ENTRY_BYTES) {
		if (catalog->owner && bytes > USER_BYTES_MAX) {
			catalog->unfinished = false;
			return;
		}
		/* An engine's containers, which may be thousands, have their id in their path. */
		if (is_generated_id(id))
			continue;
		snprintf(path, sizeof(path), "%s/%s/%s", catalog->path, id, file);

		json_auto_t *state = host_read_json_counted(host, path, catalog->owner, &bytes);

		add_cgroup(catalog, json_text(state, "cgroup-path"), id);
		add_runc_cgroups(catalog, json_object_get(state, "cgroup_paths"), id);
		snprintf(path, sizeof(path), "%s/%s", catalog->path, id);
		if (!state && host_stat(host, path, &status))
			catalog->unfinished |= ns_since_change(&status) < CREATION_NS;
	}
}

/* The container that owns the cgroup or its nearest ancestor. */
static const char *find_owner(const struct catalog *catalog, const char *path)
{
	for (const char *end = path + strlen(path); end; end = memrchr(path, '/', end - path)) {
		const char *id = catalog_get(catalog, path, end - path);

		if (id)
			return id;
	}
	return NULL;
}

static enum plain_result found(const char *id, struct container_labels *labels)
{
	label_fill(labels->id, id);
	label_fill(labels->name, id);
	return PLAIN_FOUND;
}

static enum plain_result find_in_states(struct host *host, uid_t user, const char *runtime,
					const char *path, struct container_labels *labels)
{
	char states[64], config[PATH_MAX];
	const struct catalog *catalog;
	const char *id;

	if (user)
		snprintf(states, sizeof(states), "/run/user/%u/%s", user, runtime);
	else
		snprintf(states, sizeof(states), "/run/%s", runtime);
	catalog = host_catalog(host, states, user, catalog_states);
	id = find_owner(catalog, path);
	if (!id)
		return catalog && catalog->unfinished ? PLAIN_NOT_YET : PLAIN_NONE;
	snprintf(config, sizeof(config), "%s/%s/config.json", states, id);
	engines_read_bundle(host, config, user, labels);
	return found(id, labels);
}

/* containerd's default is /NAMESPACE/ID, which is also where it keeps the bundle. */
static enum plain_result find_in_containerd(const struct host *host, const char *path,
					    struct container_labels *labels)
{
	char space[NAME_MAX + 1], id[NAME_MAX + 1], config[PATH_MAX];

	if (sscanf(path, "%255[^/]/%255[^/]", space, id) != 2 || *space == '.' || *id == '.')
		return PLAIN_NONE;
	snprintf(config, sizeof(config), CONTAINERD_TASKS "/%s/%s/config.json", space, id);
	return engines_read_bundle(host, config, 0, labels) ? found(id, labels) : PLAIN_NONE;
}

enum plain_result plain_find(struct host *host, uid_t user, const char *cgroup_path,
			     struct container_labels *labels)
{
	static const char *const runtimes[] = {"crun", "runc"};
	const char *path = cgroup_path + strspn(cgroup_path, "/");
	enum plain_result best;

	if (!*path)
		return PLAIN_NONE;
	best = user ? PLAIN_NONE : find_in_containerd(host, path, labels);
	for (size_t i = 0; i < ARRAY_SIZE(runtimes) && best != PLAIN_FOUND; i++) {
		enum plain_result result = find_in_states(host, user, runtimes[i], path, labels);

		best = MAX(best, result);
	}
	return best;
}
