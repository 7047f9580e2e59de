#include "command/trigger/subjects.h"

#include <limits.h>

#include "command/common/message.h"
#include "command/common/proc_status.h"
#include "container/path.h"

struct cgroup_usage subject_read(struct subject *subject)
{
	struct cgroup_usage usage = meter_read(&subject->meter);

	if (subject->kind == SUBJECT_PROCESS)
		usage.cpu_seconds = process_tree_cpu_seconds(&subject->process_tree);
	return usage;
}

void subject_refresh(struct subject *subject)
{
	double process_tree_seconds = subject->last.cpu_seconds;
	bool is_process = subject->kind == SUBJECT_PROCESS;

	if (is_process && meter_follow(&subject->meter, subject->process_tree.root))
		subject->oom_kills = meter_oom_kills(&subject->meter);
	meter_refresh(&subject->meter);
	subject->last = meter_read(&subject->meter);
	if (is_process)
		subject->last.cpu_seconds = process_tree_seconds;
}

static void subject_deinit(struct subject *subject)
{
	meter_deinit(&subject->meter);
	process_tree_deinit(&subject->process_tree);
}

PRINTF_LIKE(4)
static struct subject *add(struct subjects *subjects, enum subject_kind kind, const char *path,
			   const char *name_format, ...)
{
	struct subject subject = {.kind = kind};

	FORMAT_ARGUMENTS(subject.name, name_format);
	if (meter_init(&subject.meter, &subjects->mounts, subjects->wanted, path) ||
	    vec_push(&subjects->all, subject)) {
		subject_deinit(&subject);
		return NULL;
	}
	return &subjects->all.items[subjects->all.count - 1];
}

static void begin(struct subject *subject)
{
	subject_refresh(subject);
	subject->last = subject_read(subject);
	subject->oom_kills = meter_oom_kills(&subject->meter);
}

static bool is_within(const char *path, const char *ancestor)
{
	size_t length = strlen(ancestor);

	return text_starts_with(path, ancestor) && (!path[length] || path[length] == '/');
}

static const char *path_of(const struct subject *subject)
{
	return subject->kind >= SUBJECT_CGROUP && !subject->is_gone
		       ? subject->meter.paths[METER_CPU]
		       : NULL;
}

static bool is_among_targets(const struct subjects *subjects, const char *path,
			     const struct container_labels *labels)
{
	bool found = subjects->targets->machine;

	option_list_for_each(pattern, subjects->targets->containers)
		found |= container_target_selects(BD_TARGET_CONTAINER, *pattern, labels);
	option_list_for_each(pattern, subjects->targets->pods)
		found |= pod_matches(*pattern, labels->pod_namespace, labels->pod);
	vec_for_each(subject, &subjects->all)
		found |= subject->kind == SUBJECT_CGROUP && path_of(subject) &&
			 is_within(path, path_of(subject));
	return found;
}

static void name_after_container(struct subject *subject, const struct container_labels *labels)
{
	snprintf(subject->name, sizeof(subject->name), "container %.*s%s%.100s",
		 !*labels->name && is_generated_id(labels->id) ? CONTAINER_SHORT_ID_DIGITS : 150,
		 *labels->name ? labels->name : labels->id, *labels->pod ? " of pod " : "",
		 labels->pod);
}

/* A container is measured at its topmost cgroup. */
static bool is_topmost(struct subjects *subjects, const char *path, const char *id)
{
	struct container_labels above;
	char parent[PATH_MAX];

	if (!*path)
		return true;
	snprintf(parent, sizeof(parent), "%.*s", (int)(path_base(path) - path - 1), path);
	container_names_find(subjects->names, parent, &above);
	return strcmp(above.id, id) != 0;
}

static bool on_present(void *context, const char *path)
{
	struct subjects *subjects = context;
	struct container_labels labels;
	bool settled = container_names_find(subjects->names, path, &labels);
	struct subject *added;

	if (!*labels.id || !is_among_targets(subjects, path, &labels))
		return settled;
	vec_for_each(subject, &subjects->all) {
		if (path_of(subject) && strcmp(path_of(subject), path) == 0) {
			name_after_container(subject, &labels);
			return settled;
		}
	}
	if (!is_topmost(subjects, path, labels.id))
		return true;
	added = add(subjects, SUBJECT_CONTAINER, path, "a container");
	if (!added)
		return false;
	name_after_container(added, &labels);
	begin(added);
	/* If the container appeared after the watch began, all of its kills are new. */
	if (subjects->tree.polls > 1)
		added->oom_kills = 0;
	return settled;
}

static void on_removed(void *context, const char *path)
{
	struct subjects *subjects = context;

	vec_for_each(subject, &subjects->all)
		if (path_of(subject) && strcmp(path_of(subject), path) == 0)
			subject->is_gone = true;
}

/* From any spelling that --cgroup takes, to the path within its hierarchy. */
static void resolve_cgroup(const struct cgroup_mounts *mounts, const char *given, char *path,
			   size_t capacity)
{
	AUTO_FREE char *directory = realpath(given, NULL);
	const char *colon = given + strspn(given, "0123456789");
	const char *second = colon != given && *colon == ':' ? strchr(colon + 1, ':') : NULL;
	const char *listed = second ? second + 1 : given;
	size_t length;

	snprintf(path, capacity, "/%s", listed + strspn(listed, "/"));
	/* Backwards, since v2 comes first and v1 hierarchies may be mounted below it. */
	for (size_t i = mounts->all.count; directory && i--;) {
		const struct cgroup_mount *mount = &mounts->all.items[i];

		if (is_within(directory, mount->point)) {
			snprintf(path, capacity, "%s%s", mount->root,
				 directory + strlen(mount->point));
			break;
		}
	}
	for (length = strlen(path); length && path[length - 1] == '/';)
		path[--length] = '\0';
}

static int add_cgroup(struct subjects *subjects, const char *given)
{
	char path[PATH_MAX];

	resolve_cgroup(&subjects->mounts, given, path, sizeof(path));
	return add(subjects, SUBJECT_CGROUP, path, "cgroup %s", *path ? path : "/") ? 0 : -ENOMEM;
}

static int add_process(struct subjects *subjects, int pid, bool is_command)
{
	struct subject *subject = add(subjects, SUBJECT_PROCESS, NULL,
				      is_command ? "the command" : "process %d", pid);

	if (!subject)
		return -ENOMEM;
	process_tree_init(&subject->process_tree, process_of_thread(pid),
			  subjects->targets->no_children);
	return 0;
}

static int add_targets(struct subjects *subjects, pid_t command)
{
	const struct targets *targets = subjects->targets;
	int err = targets_are_given(targets) ? 0 : add_process(subjects, command, true);

	if (targets->machine && !add(subjects, SUBJECT_MACHINE, NULL, "the machine"))
		return -ENOMEM;
	option_list_for_each(pid, targets->pids)
		err = err ?: add_process(subjects, *pid, false);
	option_list_for_each(path, targets->cgroups)
		err = err ?: add_cgroup(subjects, *path);
	return err;
}

int subjects_init(struct subjects *subjects, const struct session_settings *settings, pid_t command,
		  unsigned int wanted, struct bd_error *error)
{
	const struct targets *targets = &settings->targets;
	bool has_containers = targets_are_given(targets) && !targets_are_processes(targets);

	*subjects = (struct subjects){.targets = targets, .wanted = wanted};
	/* The machine and processes can be measured without cgroups. */
	if (cgroup_mounts_init(&subjects->mounts, NULL) == -ENOMEM ||
	    add_targets(subjects, command))
		return fail_no_memory(error);
	vec_for_each(subject, &subjects->all)
		begin(subject);
	if (!has_containers)
		return 0;
	subjects->names = container_names_create(settings->collector.host_root);
	if (!subjects->names)
		return fail_no_memory(error);
	cgroup_tree_init(&subjects->tree, &subjects->mounts, on_present, on_removed, subjects);
	return 0;
}

void subjects_update(struct subjects *subjects)
{
	for (size_t i = subjects->all.count; i--;) {
		if (subjects->all.items[i].is_gone) {
			subject_deinit(&subjects->all.items[i]);
			subjects->all.items[i] = subjects->all.items[--subjects->all.count];
		}
	}
	if (subjects->names)
		cgroup_tree_poll(&subjects->tree);
}

void subjects_deinit(struct subjects *subjects)
{
	cgroup_tree_deinit(&subjects->tree);
	vec_for_each(subject, &subjects->all)
		subject_deinit(subject);
	vec_free(&subjects->all);
	container_names_destroy(subjects->names);
	cgroup_mounts_deinit(&subjects->mounts);
}
