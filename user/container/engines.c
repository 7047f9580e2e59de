#include "container/engines.h"

#include <limits.h>
#include <stdio.h>

#include "container/path.h"

/* What the kubelet calls the container that only holds a pod's namespaces. */
#define SANDBOX_NAME "POD"

bool labels_are_complete(const struct container_labels *labels)
{
	return (!labels->id[0] || labels->name[0]) && (!labels->pod_uid[0] || labels->pod[0]);
}

static bool says_sandbox(const json_t *notes, const char *key)
{
	const char *type = json_text(notes, key);

	return type && strcmp(type, "sandbox") == 0;
}

/* `notes` are a bundle's annotations, or Docker's labels. */
static void read_notes(const json_t *notes, struct container_labels *labels)
{
	label_fill(labels->name, json_text(notes, "io.kubernetes.cri.container-name"));
	label_fill(labels->pod, json_text(notes, "io.kubernetes.cri.sandbox-name"));
	label_fill(labels->pod_namespace, json_text(notes, "io.kubernetes.cri.sandbox-namespace"));
	label_fill(labels->pod_uid, json_text(notes, "io.kubernetes.cri.sandbox-uid"));

	label_fill(labels->name, json_text(notes, "io.kubernetes.container.name"));
	label_fill(labels->pod, json_text(notes, "io.kubernetes.pod.name"));
	label_fill(labels->pod_namespace, json_text(notes, "io.kubernetes.pod.namespace"));
	label_fill(labels->pod_uid, json_text(notes, "io.kubernetes.pod.uid"));

	label_fill(labels->image, json_text(notes, "io.kubernetes.cri.image-name"));
	label_fill(labels->image, json_text(notes, "io.kubernetes.cri-o.ImageName"));

	label_fill(labels->name, json_text(notes, "nerdctl/name"));
	if (says_sandbox(notes, "io.kubernetes.cri.container-type") ||
	    says_sandbox(notes, "io.kubernetes.cri-o.ContainerType"))
		label_fill(labels->name, SANDBOX_NAME);
}

bool engines_read_bundle(const struct host *host, const char *path, uid_t user,
			 struct container_labels *labels)
{
	json_auto_t *config = host_read_json(host, path, user);

	read_notes(json_object_get(config, "annotations"), labels);
	return json_is_object(config);
}

/* One search. Each source below looks in one place. */
struct name_search {
	struct host *host;
	uid_t user;
	struct container_labels *labels;
};

static void from_containerd(const struct name_search *search, const char *tasks)
{
	CLEANUP(close_directory) DIR *spaces = host_open_directory(search->host, tasks);
	char path[PATH_MAX];

	for (const char *space; (space = directory_next(spaces));) {
		snprintf(path, sizeof(path), "%s/%s/%s/config.json", tasks, space,
			 search->labels->id);
		if (engines_read_bundle(search->host, path, search->user, search->labels))
			return;
	}
}

static void from_crio(const struct name_search *search, const char *storage)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/overlay-containers/%s/userdata/config.json", storage,
		 search->labels->id);
	engines_read_bundle(search->host, path, search->user, search->labels);
}

static void from_docker(const struct name_search *search, const char *data)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/containers/%s/config.v2.json", data, search->labels->id);

	json_auto_t *config = host_read_json(search->host, path, search->user);
	const char *name = json_text(config, "Name");

	read_notes(json_object_get(json_object_get(config, "Config"), "Labels"), search->labels);
	label_fill(search->labels->image, json_text(json_object_get(config, "Config"), "Image"));
	if (name)
		label_fill(search->labels->name, name + (*name == '/'));
}

/* Docker's data is often moved to a larger disk. */
static void from_moved_docker(const struct name_search *search, const char *settings_path)
{
	json_auto_t *settings = host_read_json(search->host, settings_path, search->user);
	const char *data = json_text(settings, "data-root");

	if (data && *data == '/')
		from_docker(search, data);
}

/* A container's image is listed under this much of its id, and its name under all of it. */
#define PODMAN_IMAGE_KEY (CONTAINER_ID_DIGITS - 1)

static void catalog_podman(const struct host *host, struct catalog *catalog)
{
	json_auto_t *containers = host_read_json(host, catalog->path, catalog->owner);

	for (size_t i = 0; i < json_array_size(containers); i++) {
		const json_t *container = json_array_get(containers, i);
		const json_t *name = json_array_get(json_object_get(container, "names"), 0);
		const char *id = json_text(container, "id");

		if (!id || !is_generated_id(id) || !json_is_string(name))
			continue;
		catalog_add(catalog, id, CONTAINER_ID_DIGITS, json_string_value(name));

		json_auto_t *metadata = json_loads(json_text(container, "metadata") ?: "", 0, NULL);
		const char *image = json_text(metadata, "image-name");

		if (image)
			catalog_add(catalog, id, PODMAN_IMAGE_KEY, image);
	}
}

static void from_podman(const struct name_search *search, const char *storage)
{
	static const char *const lists[] = {"containers.json", "volatile-containers.json"};
	struct container_labels *labels = search->labels;
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(lists) && !labels->name[0]; i++) {
		const struct catalog *catalog;

		snprintf(path, sizeof(path), "%s/overlay-containers/%s", storage, lists[i]);
		catalog = host_catalog(search->host, path, search->user, catalog_podman);
		label_fill(labels->name, catalog_get(catalog, labels->id, CONTAINER_ID_DIGITS));
		label_fill(labels->image, catalog_get(catalog, labels->id, PODMAN_IMAGE_KEY));
	}
}

/* Splits FIRST_SECOND_THIRD in place. Kubernetes allows no underscore in a name. */
static bool split_in_three(char *text, char *parts[3])
{
	for (int i = 0; i < 3; i++)
		parts[i] = strsep(&text, "_");
	return parts[2] && !text;
}

/* POD_NAMESPACE_CONTAINER-ID.log, with the id shortened where a file's name cannot hold it. */
static void catalog_container_logs(const struct host *host, struct catalog *catalog)
{
	CLEANUP(close_directory) DIR *directory = host_open_directory(host, catalog->path);

	for (const char *name; (name = directory_next(directory));) {
		const char *dash = strrchr(name, '-');
		size_t digits = dash ? leading_hex_digits(dash + 1) : 0;

		if (digits >= CONTAINER_SHORT_ID_DIGITS && strcmp(dash + 1 + digits, ".log") == 0 &&
		    (digits == CONTAINER_ID_DIGITS || strlen(name) == NAME_MAX))
			catalog_add(catalog, dash + 1, digits, name);
	}
}

static void from_container_logs(const struct name_search *search, const char *logs)
{
	const struct catalog *catalog = host_catalog(search->host, logs, 0, catalog_container_logs);
	struct container_labels *labels = search->labels;
	char name[NAME_MAX + 1], *parts[3];
	const char *found = NULL;

	for (size_t digits = CONTAINER_ID_DIGITS; !found && digits >= CONTAINER_SHORT_ID_DIGITS;
	     digits--)
		found = catalog_get(catalog, labels->id, digits);
	if (!found)
		return;
	/* Each entry has a dash before its id. */
	snprintf(name, sizeof(name), "%.*s", (int)(strrchr(found, '-') - found), found);
	if (!split_in_three(name, parts))
		return;
	label_fill(labels->pod, parts[0]);
	label_fill(labels->pod_namespace, parts[1]);
	label_fill(labels->name, parts[2]);
}

/* NAMESPACE_POD_UID */
static void catalog_pod_logs(const struct host *host, struct catalog *catalog)
{
	CLEANUP(close_directory) DIR *directory = host_open_directory(host, catalog->path);

	for (const char *name; (name = directory_next(directory));) {
		const char *last = strrchr(name, '_');

		if (last)
			catalog_add(catalog, last + 1, strlen(last + 1), name);
	}
}

static void find_pod_name(struct host *host, struct container_labels *labels)
{
	const struct catalog *catalog = host_catalog(host, "/var/log/pods", 0, catalog_pod_logs);
	const char *found = catalog_get(catalog, labels->pod_uid, strlen(labels->pod_uid));
	char name[NAME_MAX + 1], *parts[3];

	snprintf(name, sizeof(name), "%s", found ? found : "");
	if (!split_in_three(name, parts))
		return;
	label_fill(labels->pod_namespace, parts[0]);
	label_fill(labels->pod, parts[1]);
}

struct name_source {
	void (*look)(const struct name_search *search, const char *place);
	const char *place;
};

/* Sources with a file for each container come before those that list all containers. */
static const struct name_source system_sources[] = {
	{from_docker, "/var/lib/docker"},
	{from_containerd, CONTAINERD_TASKS},
	{from_containerd, "/run/k3s/containerd/io.containerd.runtime.v2.task"},
	{from_crio, "/run/containers/storage"},
	{from_crio, "/var/lib/containers/storage"},
	{from_docker, "/var/snap/docker/common/var-lib-docker"},
	{from_moved_docker, "/etc/docker/daemon.json"},
	{from_container_logs, "/var/log/containers"},
	{from_podman, "/var/lib/containers/storage"},
	{from_podman, "/run/containers/storage"},
	{0},
};

/* Under the user's home. */
static const struct name_source rootless_sources[] = {
	{from_docker, "/.local/share/docker"},
	{from_moved_docker, "/.config/docker/daemon.json"},
	{from_podman, "/.local/share/containers/storage"},
	{0},
};

void engines_find_names(struct host *host, uid_t user, struct container_labels *labels)
{
	const struct name_search search = {host, user, labels};
	const struct name_source *source = user ? rootless_sources : system_sources;
	char home[1024] = "", place[sizeof(home) + 64];

	if (user && !host_find_home(host, user, home, sizeof(home)))
		return;
	for (; is_generated_id(labels->id) && source->look && !labels->name[0]; source++) {
		snprintf(place, sizeof(place), "%s%s", home, source->place);
		source->look(&search, place);
	}
	if (!user && labels->pod_uid[0] && !labels->pod[0])
		find_pod_name(host, labels);
}
