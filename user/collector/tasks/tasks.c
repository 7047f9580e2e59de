#include "collector/tasks/tasks.h"

/* On a hybrid host either hierarchy may say nothing. */
static int eloquence(const struct cgroup *cgroup)
{
	if (!cgroup)
		return 0;
	return 1 + (strcmp(cgroup->path, "/") != 0) + 2 * !!*cgroup->labels.pod_uid +
	       4 * !!*cgroup->labels.id + 8 * !!*cgroup->labels.name;
}

static int intern_task(struct bd_profile *profile, const struct record *sample,
		       const struct cgroup *cgroup, const char *host_labels)
{
	static const struct container_labels none;
	const struct container_labels *labels = cgroup ? &cgroup->labels : &none;
	struct profile_task task = {.pid = sample->pid, .tid = sample->tid};
	const struct {
		string_id *id;
		const char *text;
	} texts[] = {
		{&task.comm, sample->comm},
		{&task.process_name, sample->sample.process_name},
		{&task.cgroup, cgroup ? cgroup->path : ""},
		{&task.container_id, labels->id},
		{&task.container_name, labels->name},
		{&task.pod, *labels->pod ? labels->pod : labels->pod_uid},
		{&task.pod_namespace, labels->pod_namespace},
		{&task.labels, host_labels},
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		int id = strings_intern(&profile->strings, texts[i].text);

		if (id < 0)
			return id;
		*texts[i].id = id;
	}
	return profile_intern_task(profile, &task);
}

static int label(struct tasks *tasks, const struct record *sample, struct waiter *waiter)
{
	const struct cgroup_identity identities[] = {
		{0, sample->sample.cgroup},
		{tasks->label_hierarchy, sample->sample.label_cgroup},
	};
	const char *paths[ARRAY_SIZE(identities)];
	const struct cgroup *best = NULL;
	char host_labels[STRING_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(identities); i++) {
		struct cgroup *cgroup = cgroups_find(tasks->cgroups, identities[i]);

		tasks->missed_cgroup |= identities[i].id && !cgroup;
		paths[i] = cgroup ? cgroup->path : "";
		if (!cgroup)
			continue;
		if (cgroups_await(tasks->cgroups, cgroup, sample->space, waiter))
			return MUST_WAIT;
		cgroup->last_seen = tasks->cgroups->context->now;
		if (eloquence(cgroup) > eloquence(best))
			best = cgroup;
	}
	labelling_find(tasks->labelling, sample, paths, ARRAY_SIZE(paths), host_labels);
	return intern_task(tasks->cgroups->context->profile, sample, best, host_labels);
}

int tasks_find(struct tasks *tasks, const struct record *sample, struct waiter *waiter)
{
	struct task_slot *slot = &tasks->slots[task_slot_of(sample->tid)];
	uint64_t relabelled = tasks->labelling->changed;
	struct task_key key = {
		.pid = sample->pid,
		.tid = sample->tid,
		.cgroup = sample->sample.cgroup,
		.label_cgroup = sample->sample.label_cgroup,
		.generation = tasks->cgroups->generation + relabelled, /* both only rise */
	};

	/* The cache is for the newest labels alone. */
	if (sample->time < relabelled)
		return label(tasks, sample, waiter);
	memcpy(key.comm, sample->comm, sizeof(key.comm));
	memcpy(key.process_name, sample->sample.process_name, sizeof(key.process_name));
	if (slot->task_plus_one && memcmp(&slot->key, &key, sizeof(key)) == 0)
		return (int)slot->task_plus_one - 1;

	int task = label(tasks, sample, waiter);

	if (task >= 0)
		*slot = (struct task_slot){key, task + 1};
	return task;
}

void tasks_forget(struct tasks *tasks)
{
	memset(tasks->slots, 0, sizeof(tasks->slots));
}
