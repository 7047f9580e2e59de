#include "container/names.h"

#include "base/error.h"
#include "container/engines.h"
#include "container/path.h"

#define REMEMBERED_LIMIT 4096
/* A container can be renamed. */
#define FRESH_NS (60 * NS_PER_S)

struct remembered {
	struct container_labels labels;
	uint64_t read_at;
	uint64_t last_use;
};

struct container_names {
	struct host host;
	int root_error; /* from opening `root_path` */
	/* A runtime's files go when their container does, maybe before its last samples arrive. */
	struct map remembered;
	uint64_t uses;
	char root_path[];
};

struct container_names *container_names_create(const char *host_root)
{
	const char *root_path = host_root ?: "/";
	struct container_names *names = calloc(1, sizeof(*names) + strlen(root_path) + 1);

	if (!names)
		return NULL;
	memcpy(names->root_path, root_path, strlen(root_path) + 1);
	names->root_error = host_init(&names->host, root_path);
	return names;
}

void container_names_destroy(struct container_names *names)
{
	if (!names)
		return;
	map_for_each(entry, &names->remembered)
		free(entry->value);
	map_deinit(&names->remembered);
	host_deinit(&names->host);
	free(names);
}

int container_names_check_root(const struct container_names *names, struct bd_error *error)
{
	if (!names->root_error)
		return 0;
	return fail(error, names->root_error,
		    "cannot open the host root %s: %s; name the directory where the host's / is "
		    "mounted",
		    names->root_path, errno_text(names->root_error));
}

static bool forget_if_unused(void *value, void *context)
{
	const struct container_names *names = context;
	struct remembered *known = value;

	if (names->uses - known->last_use < REMEMBERED_LIMIT / 2)
		return false;
	free(known);
	return true;
}

static void remember(struct container_names *names, uint64_t key,
		     const struct container_labels *labels)
{
	struct remembered *known = malloc(sizeof(*known));

	free(map_remove(&names->remembered, key));
	if (names->remembered.count >= REMEMBERED_LIMIT)
		map_remove_if(&names->remembered, forget_if_unused, names);
	if (!known)
		return;
	*known = (struct remembered){*labels, now_ns(), names->uses};
	if (map_put(&names->remembered, key, known))
		free(known);
}

static void find_names(struct container_names *names, uid_t user, struct container_labels *labels)
{
	uint64_t key = hash_pair(hash_bytes(labels->id, strlen(labels->id)) + user,
				 hash_bytes(labels->pod_uid, strlen(labels->pod_uid)));
	struct remembered *known = map_get(&names->remembered, key);

	names->uses++;
	if (known && strcmp(known->labels.id, labels->id) != 0)
		known = NULL;
	if (!known || now_ns() - known->read_at > FRESH_NS) {
		engines_find_names(&names->host, user, labels);
		if (labels_are_complete(labels)) {
			remember(names, key, labels);
			return;
		}
	}
	if (known) {
		known->last_use = names->uses;
		*labels = known->labels;
	}
}

bool container_names_find(struct container_names *names, const char *cgroup_path,
			  struct container_labels *labels)
{
	uid_t user = cgroup_path_delegate(cgroup_path);
	bool in_path = container_labels_from_path(cgroup_path, labels);

	if (names->root_error)
		return true;
	if (!in_path)
		return plain_find(&names->host, user, cgroup_path, labels) != PLAIN_NOT_YET;
	if (labels_are_complete(labels))
		return true;
	find_names(names, user, labels);
	/* Only a generated id has a name to wait for. */
	return labels_are_complete(labels) || (!is_generated_id(labels->id) && !labels->pod_uid[0]);
}
