#include "collector/tasks/tasks.h"

/* How much a cgroup tells of its container. On a hybrid host either hierarchy may tell more. */
static int detail_of(const struct cgroup *cgroup)
{
	if (!cgroup)
		return 0;
	return 1 + (strcmp(cgroup->path, "/") != 0) + 2 * !!*cgroup->labels.pod_uid +
	       4 * !!*cgroup->labels.id + 8 * !!*cgroup->labels.name;
}

static int intern_task(struct bd_profile *profile, const struct record *sample, const char *name,
		       const struct cgroup *cgroup, const char *host_labels)
{
	static const struct container_labels none;
	const struct container_labels *labels = cgroup ? &cgroup->labels : &none;
	struct profile_task task = {.pid = sample->pid, .tid = sample->tid};
	const struct {
		string_id *id;
		const char *text;
	} texts[] = {
		{&task.comm, name ?: sample->comm},
		{&task.process_name, sample->sample.process_name},
		{&task.cgroup, cgroup ? cgroup->path : ""},
		{&task.container_id, labels->id},
		{&task.container_name, labels->name},
		{&task.pod, *labels->pod ? labels->pod : labels->pod_uid},
		{&task.pod_namespace, labels->pod_namespace},
		{&task.labels, host_labels},
		{&task.image, labels->image},
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		int id = strings_intern(&profile->strings, texts[i].text);

		if (id < 0)
			return id;
		*texts[i].id = id;
	}
	return profile_intern_task(profile, &task);
}

static int describe(struct tasks *tasks, const struct record *sample, const char *name,
		    struct waiter *waiter)
{
	const struct cgroup_identity identities[] = {
		{0, sample->sample.cgroup},
		{tasks->label_hierarchy, sample->sample.label_cgroup},
	};
	const char *paths[ARRAY_SIZE(identities)];
	const struct cgroup *best = NULL;
	char host_labels[STRING_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(identities); i++) {
		struct cgroup *cgroup = cgroups_find_sampled(tasks->cgroups, identities[i]);

		paths[i] = cgroup ? cgroup->path : "";
		if (!cgroup)
			continue;
		if (cgroups_await(tasks->cgroups, cgroup, sample->space, waiter))
			return MUST_WAIT;
		if (detail_of(cgroup) > detail_of(best))
			best = cgroup;
	}
	labelling_find(tasks->labelling, sample, paths, ARRAY_SIZE(paths), host_labels);
	return intern_task(tasks->context->profile, sample, name, best, host_labels);
}

int tasks_find(struct tasks *tasks, const struct record *sample, const char *name,
	       struct waiter *waiter)
{
	struct task_slot *slot = &tasks->slots[task_slot_of(sample->tid)];
	uint64_t relabelled = tasks->labelling->changed;
	struct task_key key = {
		.pid = sample->pid,
		.tid = sample->tid,
		.cgroup = sample->sample.cgroup,
		.label_cgroup = sample->sample.label_cgroup,
		.generation = tasks->cgroups->generation + relabelled, /* both only rise */
		.name = name ? hash_bytes(name, strlen(name)) : 0,
	};

	/* The cache holds only for the newest labels. */
	if (sample->time < relabelled)
		return describe(tasks, sample, name, waiter);
	memcpy(key.comm, sample->comm, sizeof(key.comm));
	memcpy(key.process_name, sample->sample.process_name, sizeof(key.process_name));
	ASSERT(slot->task_plus_one <= tasks->context->profile->tasks.count);
	if (slot->task_plus_one && memcmp(&slot->key, &key, sizeof(key)) == 0)
		return (int)slot->task_plus_one - 1;

	int task = describe(tasks, sample, name, waiter);

	if (task >= 0)
		*slot = (struct task_slot){key, task + 1};
	return task;
}

int tasks_add_labels(struct tasks *tasks, uint32_t task, const struct record *sample,
		     struct label_set *set)
{
	struct bd_profile *profile = tasks->context->profile;
	struct profile_task labelled = profile->tasks.items[task];
	int text = label_budget_intern(&tasks->budget, tasks->context, sample, set);

	labelled.program_labels = text;
	return text < 0 ? text : profile_intern_task(profile, &labelled);
}

static void apply(void *self, const struct record *record)
{
	struct tasks *tasks = self;

	if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT)
		context_check(tasks->context, labelling_note(tasks->labelling, record));
}

static void prune(void *self, uint64_t time __attribute__((unused)))
{
	struct tasks *tasks = self;

	labelling_prune(tasks->labelling, tasks->context->prune_before);
}

static void remap(void *self, struct selection *selection __attribute__((unused)))
{
	struct tasks *tasks = self;

	memset(tasks->slots, 0, sizeof(tasks->slots));
}

static void deinit(void *self)
{
	label_census_deinit(&((struct tasks *)self)->budget.census);
}

PART tasks_init(struct tasks *tasks, struct context *context, struct cgroups *cgroups,
		struct labelling *labelling, uint32_t label_hierarchy)
{
	*tasks = (struct tasks){context, cgroups, labelling, .label_hierarchy = label_hierarchy};
	return (struct part){tasks, .apply = apply, .prune = prune, .remap = remap,
			     .deinit = deinit};
}
