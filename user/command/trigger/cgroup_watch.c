#include "command/trigger/cgroup_watch.h"

#include <limits.h>
#include <stdio.h>
#include <sys/inotify.h>

#include "container/host.h"

/* Whoever is given a cgroup can make others in it without end. */
#define NODES_MAX 65536
#define PATH_LENGTH_MAX 1024
#define POLLS_BETWEEN_WALKS 10
#define LAST_RETRY 64

struct node {
	const struct cgroup_mount *mount;
	int watch;
	uint64_t found_at, last_walk;
	char path[];
};

static uint64_t key_of(const struct cgroup_mount *mount, const char *path)
{
	return hash_pair(mount->hierarchy, hash_bytes(path, strlen(path)));
}

static struct node *add_node(struct cgroup_tree *tree, const struct cgroup_mount *mount,
			     const char *path, int directory)
{
	size_t size = strlen(path) + 1;
	struct node *node = tree->nodes.count < NODES_MAX ? malloc(sizeof(*node) + size) : NULL;
	char link[32];

	if (!node || map_put(&tree->nodes, key_of(mount, path), node)) {
		free(node);
		return NULL;
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", directory);
	node->mount = mount;
	node->found_at = tree->polls;
	node->watch = inotify_add_watch(tree->inotify, link, IN_CREATE | IN_DELETE | IN_ONLYDIR);
	memcpy(node->path, path, size);
	if (node->watch < 0 || map_put(&tree->watches, node->watch, node))
		tree->misses_changes = true;
	if (!tree->on_present(tree->context, path))
		vec_push(&tree->unsettled, key_of(mount, path));
	return node;
}

static void drop_node(struct cgroup_tree *tree, struct node *node)
{
	if (node->watch >= 0) {
		inotify_rm_watch(tree->inotify, node->watch);
		map_remove(&tree->watches, node->watch);
	}
	tree->on_removed(tree->context, node->path);
	free(node);
}

/* The watch is set before the directory is read, so no child slips between the two. */
static void walk(struct cgroup_tree *tree, const struct cgroup_mount *mount, const char *path)
{
	int fd = cgroup_open(mount, path);
	CLEANUP(close_directory) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	char child[PATH_LENGTH_MAX];
	struct node *node;

	if (!directory) {
		close_fd(&fd);
		return;
	}
	node = map_get(&tree->nodes, key_of(mount, path)) ?: add_node(tree, mount, path, fd);
	if (!node)
		return;
	node->last_walk = tree->walks;
	while ((entry = readdir(directory))) {
		const char *name = entry->d_name;

		if (entry->d_type == DT_DIR && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
		    (size_t)snprintf(child, sizeof(child), "%s/%s", path, name) < sizeof(child))
			walk(tree, mount, child);
	}
}

static bool drop_if_unseen(void *value, void *context)
{
	struct cgroup_tree *tree = context;
	struct node *node = value;

	if (node->last_walk == tree->walks)
		return false;
	drop_node(tree, node);
	return true;
}

static void walk_all(struct cgroup_tree *tree)
{
	uint32_t v1 = cgroup_label_hierarchy();

	tree->walks++;
	vec_for_each(mount, &tree->mounts->all)
		if (mount->hierarchy == 0 || mount->hierarchy == v1)
			walk(tree, mount, mount->root);
	map_remove_if(&tree->nodes, drop_if_unseen, tree);
}

static void apply(struct cgroup_tree *tree, const struct inotify_event *event)
{
	const struct node *parent = map_get(&tree->watches, event->wd);
	char path[PATH_LENGTH_MAX];
	struct node *removed;

	if (event->mask & IN_Q_OVERFLOW)
		walk_all(tree);
	if (!parent || !(event->mask & IN_ISDIR) || !event->len ||
	    (size_t)snprintf(path, sizeof(path), "%s/%s", parent->path, event->name) >=
		    sizeof(path))
		return;
	if (event->mask & IN_CREATE) {
		walk(tree, parent->mount, path);
		return;
	}
	removed = map_remove(&tree->nodes, key_of(parent->mount, path));
	if (removed)
		drop_node(tree, removed);
}

static void apply_changes(struct cgroup_tree *tree)
{
	_Alignas(struct inotify_event) char buffer[16 * KIB];
	ssize_t got;

	/* The bound keeps a storm of changes from holding the caller up. */
	for (int i = 0; i < 64 && (got = read(tree->inotify, buffer, sizeof(buffer))) > 0; i++) {
		for (const char *at = buffer; at < buffer + got;) {
			const struct inotify_event *event = (const void *)at;

			apply(tree, event);
			at += sizeof(*event) + event->len;
		}
	}
}

/* After 1, 2, 4... polls. */
static void retry_unsettled(struct cgroup_tree *tree)
{
	size_t kept = 0;

	vec_for_each(key, &tree->unsettled) {
		const struct node *node = map_get(&tree->nodes, *key);
		uint64_t age = node ? tree->polls - node->found_at : UINT64_MAX;

		if (age <= LAST_RETRY &&
		    ((age & (age - 1)) || !tree->on_present(tree->context, node->path)))
			tree->unsettled.items[kept++] = *key;
	}
	tree->unsettled.count = kept;
}

void cgroup_tree_init(struct cgroup_tree *tree, const struct cgroup_mounts *mounts,
		      cgroup_present_fn *on_present, cgroup_removed_fn *on_removed, void *context)
{
	*tree = (struct cgroup_tree){mounts, on_present, on_removed, context, .polls = 1};
	tree->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	walk_all(tree);
}

void cgroup_tree_poll(struct cgroup_tree *tree)
{
	tree->polls++;
	retry_unsettled(tree);
	apply_changes(tree);
	if (tree->misses_changes && tree->polls % POLLS_BETWEEN_WALKS == 0)
		walk_all(tree);
}

void cgroup_tree_deinit(struct cgroup_tree *tree)
{
	if (tree->polls)
		close_fd(&tree->inotify);
	map_for_each(entry, &tree->nodes)
		free(entry->value);
	map_deinit(&tree->nodes);
	map_deinit(&tree->watches);
	vec_free(&tree->unsettled);
}
