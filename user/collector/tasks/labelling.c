#include "collector/tasks/labelling.h"

#include <stdio.h>

#include "base/text.h"
#include "base/thread.h"
#include "container/hierarchy.h"
#include "profile/host_labels.h"

#define KEY_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define KEY_REST KEY_START "0123456789.-/"
/* A process is still sampled while its memory and files are torn down. */
#define TEARDOWN_NS NS_PER_S

/* One subject's labels from some time on. The map holds each subject's newest version. */
struct label_version {
	struct label_version *older;
	uint64_t since;
	char labels[];
};

/* A process's key is its pid, and a cgroup's has the top bit. The machine has the empty path. */
static uint64_t key_of_path(const char *path, size_t length)
{
	return hash_bytes(path, length) | 1ULL << 63;
}

static void free_versions(struct label_version *version)
{
	for (struct label_version *older; version; version = older) {
		older = version->older;
		free(version);
	}
}

void labelling_init(struct labelling *labelling)
{
	*labelling = (struct labelling){.lock = PTHREAD_MUTEX_INITIALIZER};
}

void labelling_deinit(struct labelling *labelling)
{
	map_for_each(entry, &labelling->by_subject)
		free_versions(entry->value);
	map_deinit(&labelling->by_subject);
	pthread_mutex_destroy(&labelling->lock);
}

static void mark_change(struct labelling *labelling, uint64_t time)
{
	labelling->changed = MAX(labelling->changed + 1, time);
}

static int add_version(struct labelling *labelling, uint64_t key, uint64_t since,
		       const char *labels)
{
	size_t size = strlen(labels) + 1;
	struct label_version *version = malloc(sizeof(*version) + size);

	if (!version)
		return -ENOMEM;
	version->older = map_get(&labelling->by_subject, key);
	version->since = since;
	memcpy(version->labels, labels, size);
	if (!map_put(&labelling->by_subject, key, version))
		return 0;
	free(version);
	return -ENOMEM;
}

static int check_labels(const char *labels, struct bd_error *error)
{
	if (strlen(labels) > LABELS_BYTES_MAX)
		return fail(error, -E2BIG, "labels may take at most %d bytes", LABELS_BYTES_MAX);
	if (!host_labels_are_pairs(labels))
		return fail(error, -EINVAL,
			    "'%.100s' is no list of labels: write key=value,key=value", labels);
	for_each_host_label(label, labels) {
		if (!strchr(KEY_START, *label.key) || label.key[strspn(label.key, KEY_REST)])
			return fail(
				error, -EINVAL,
				"'%.100s' cannot be a label's key: begin with a letter or _, and "
				"go on with those, digits and . - /",
				label.key);
		if (host_labels_have(RESERVED_LABELS, label.key))
			return fail(error, -EINVAL,
				    "the label '%s' is set by backdraft: choose another key",
				    label.key);
		if (host_labels_have(label.rest, label.key))
			return fail(error, -EINVAL, "the label '%.100s' is given twice", label.key);
	}
	return 0;
}

static int find_key(const struct bd_target *subject, uint64_t *key, struct bd_error *error)
{
	AUTO_FREE char *path = NULL;
	int status = 0;

	if (subject->kind == BD_TARGET_MACHINE) {
		*key = key_of_path("", 0);
	} else if (subject->kind == BD_TARGET_PROCESS && subject->pid > 0) {
		*key = subject->pid;
	} else if (subject->kind == BD_TARGET_CGROUP && subject->name) {
		status = cgroup_sampled_path(subject->name, &path, error);
		*key = status ? 0 : key_of_path(path, strlen(path));
	} else {
		return fail(error, -EINVAL,
			    "labels need the machine, a process's pid or a cgroup's path");
	}
	return status;
}

int labelling_set(struct labelling *labelling, const struct bd_target *subject, const char *labels,
		  struct bd_error *error)
{
	char clean[STRING_MAX];
	uint64_t key = 0;

	labels = labels ?: "";
	text_clean(clean, sizeof(clean), labels, strlen(labels));

	int status = check_labels(clean, error) ?: find_key(subject, &key, error);

	if (status)
		return status;
	AUTO_LOCK(&labelling->lock);

	uint64_t now = now_ns();

	status = add_version(labelling, key, now, clean);
	mark_change(labelling, now);
	return status ? fail_no_memory(error) : 0;
}

int labelling_note(struct labelling *labelling, const struct record *record)
{
	if (!labelling->changed)
		return 0;
	AUTO_LOCK(&labelling->lock);

	struct label_version *newest = map_get(&labelling->by_subject, record->pid);
	uint64_t end = record->time + (record->kind == RECORD_EXIT ? TEARDOWN_NS : 0);

	if (!newest)
		return 0;
	/* Only a fork outdates the cached tasks, since it may reuse a labelled process's pid. */
	if (record->kind == RECORD_FORK)
		mark_change(labelling, record->time);
	if (!*newest->labels) {
		newest->since = MIN(newest->since, end);
		return 0;
	}
	/* Labels that are younger than a fork are meant for the new process. */
	if (record->kind == RECORD_FORK && newest->since > record->time)
		return 0;
	return add_version(labelling, record->pid, end, "");
}

static struct label_version *version_at(struct label_version *version, uint64_t time)
{
	while (version && version->since > time)
		version = version->older;
	return version;
}

static bool prune_history(void *newest, void *time)
{
	struct label_version *current = version_at(newest, *(const uint64_t *)time);

	if (!current)
		return false;
	free_versions(TAKE(current->older));
	if (current != newest || *current->labels)
		return false;
	free(current);
	return true;
}

void labelling_prune(struct labelling *labelling, uint64_t time)
{
	AUTO_LOCK(&labelling->lock);

	size_t count = labelling->by_subject.count;

	map_remove_if(&labelling->by_subject, prune_history, &time);
	if (labelling->by_subject.count < count)
		mark_change(labelling, 0);
}

/* Appends a subject's labels. A key that a more specific subject has set already is skipped. */
static void gather(const struct labelling *labelling, uint64_t key, uint64_t time,
		   char labels[STRING_MAX])
{
	const struct label_version *version =
		version_at(map_get(&labelling->by_subject, key), time);

	for_each_host_label(label, version ? version->labels : "") {
		size_t used = strlen(labels), room = STRING_MAX - used;

		if (!host_labels_have(labels, label.key) &&
		    (size_t)snprintf(labels + used, room, "%s%s=%s", used ? "," : "", label.key,
				     label.value) >= room)
			labels[used] = '\0';
	}
}

void labelling_find(struct labelling *labelling, const struct record *sample,
		    const char *const *paths, size_t path_count, char labels[STRING_MAX])
{
	*labels = '\0';
	if (!labelling->changed)
		return;
	AUTO_LOCK(&labelling->lock);
	gather(labelling, sample->pid, sample->time, labels);
	for (size_t i = 0; i < path_count; i++) {
		const char *path = paths[i], *end = path + strlen(path);

		for (; end && end > path + 1; end = memrchr(path, '/', end - path))
			gather(labelling, key_of_path(path, end - path), sample->time, labels);
	}
	gather(labelling, key_of_path("/", 1), sample->time, labels);
	gather(labelling, key_of_path("", 0), sample->time, labels);
}
