#include "container/running.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/file.h"
#include "base/intern.h"

/* Whoever is given a cgroup can nest others in it without end. */
#define DEPTH_LIMIT 32

struct cgroup_walk {
	struct running_containers *running;
	struct container_names *names;
	struct hash_index by_id;
	bool is_v2;
	int error;
	char path[PATH_MAX];
};

static bool v2_is_empty(int directory)
{
	char text[128];

	read_file_start(directory, "cgroup.events", text, sizeof(text));
	return strstr(text, "populated 0");
}

/* `tasks` leaves out those of other pid namespaces, which pids.current counts. */
static bool v1_has_tasks(int directory)
{
	char text[16];

	read_file_start(directory, "pids.current", text, sizeof(text));
	if (*text)
		return *text != '0';
	return !read_file_start(directory, "tasks", text, sizeof(text)) && *text;
}

static int add_container(struct cgroup_walk *walk, const struct container_labels *labels)
{
	struct running_containers *running = walk->running;
	uint64_t hash = hash_bytes(labels->id, strlen(labels->id));

	if (vec_find(known, &running->all, &walk->by_id, hash,
		     strcmp(known->labels.id, labels->id) == 0) >= 0)
		return 0;

	struct running_container container = {*labels, strdup(walk->path)};

	if (container.cgroup && vec_push_indexed(&running->all, &walk->by_id, hash, container) >= 0)
		return 0;
	free(container.cgroup);
	return -ENOMEM;
}

/* Visits the cgroup at walk->path and closes `fd`. Returns whether any task is in or under it. */
static bool visit(struct cgroup_walk *walk, int fd, const char *outer_id, int depth)
{
	CLEANUP(close_directory) DIR *directory = directory_from(fd);
	size_t length = strlen(walk->path), room = sizeof(walk->path) - length;
	struct container_labels labels;
	const struct dirent *entry;
	bool populated;

	if (!directory || (walk->is_v2 && v2_is_empty(fd)))
		return false;
	container_names_find(walk->names, walk->path, &labels);
	populated = walk->is_v2 || (labels.id[0] && v1_has_tasks(fd));
	while (!walk->error && depth < DEPTH_LIMIT && (entry = readdir(directory))) {
		const char *name = entry->d_name;

		if (entry->d_type != DT_DIR || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		if ((size_t)snprintf(walk->path + length, room, "/%s", name) < room)
			populated |= visit(walk, openat(fd, name, O_RDONLY | O_CLOEXEC), labels.id,
					   depth + 1);
	}
	walk->path[length] = '\0';
	if (!walk->error && populated && labels.id[0] && strcmp(labels.id, outer_id) != 0)
		walk->error = add_container(walk, &labels);
	return populated;
}

static void walk_hierarchy(struct cgroup_walk *walk, const struct cgroup_mount *mount)
{
	if (!mount)
		return;
	walk->is_v2 = mount->hierarchy == 0;
	snprintf(walk->path, sizeof(walk->path), "%s", mount->root);
	visit(walk, cgroup_open(mount, mount->root), "", 0);
}

static int compare_containers(const void *left, const void *right)
{
	const struct container_labels *a = &((const struct running_container *)left)->labels;
	const struct container_labels *b = &((const struct running_container *)right)->labels;

	return strcmp(a->pod_namespace, b->pod_namespace)
		       ?: strcmp(a->pod, b->pod)
		       ?: strcmp(a->name, b->name)
				  ?: strcmp(a->id, b->id);
}

int running_containers_init(struct running_containers *running, const struct cgroup_mounts *mounts,
			    struct container_names *names, struct bd_error *error)
{
	struct cgroup_walk walk = {.running = running, .names = names};
	uint32_t v1 = cgroup_label_hierarchy();
	int err = container_names_check_root(names, error);

	*running = (struct running_containers){0};
	if (err)
		return err;
	/* v1 first: where it has the controllers, its paths are the ones to read usage from. */
	if (v1)
		walk_hierarchy(&walk, cgroup_mount_numbered(mounts, v1));
	walk_hierarchy(&walk, cgroup_mount_numbered(mounts, 0));
	index_deinit(&walk.by_id);
	if (walk.error) {
		running_containers_deinit(running);
		return fail_no_memory(error);
	}
	vec_sort(&running->all, compare_containers);
	return 0;
}

void running_containers_deinit(struct running_containers *running)
{
	vec_for_each(container, &running->all)
		free(container->cgroup);
	vec_free(&running->all);
}
