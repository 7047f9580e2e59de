#include "collector/tasks/targets.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

/* In /proc/PID/stat, counted from the one after the name. */
#define START_TIME_FIELD 20

void target_list_deinit(struct target_list *list)
{
	vec_for_each(target, &list->all)
		free(target->name);
	vec_free(&list->all);
}

static int read_about(uint32_t pid, const char *file, char **text)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, file);
	return read_file_at(AT_FDCWD, path, MIB, text, NULL);
}

static int read_start_time(uint32_t pid, uint64_t *time)
{
	AUTO_FREE char *text = NULL;
	int status = read_about(pid, "stat", &text);
	const char *at = status ? NULL : strrchr(text, ')');

	for (int field = 0; at && field < START_TIME_FIELD; field++)
		at = strchr(at + 1, ' ');
	*time = at ? strtoull(at, NULL, 10) : 0;
	return status;
}

static int fail_to_find(int pid, int status, struct bd_error *error)
{
	if (status == -ENOMEM)
		return fail_no_memory(error);
	return fail(error, -ESRCH, "no process has the pid %d: find it with `ps` or `pgrep`", pid);
}

int target_find_pid(int id, int *pid, struct bd_error *error)
{
	AUTO_FREE char *text = NULL;
	int status = id > 0 ? read_about(id, "status", &text) : -ESRCH;

	if (status)
		return fail_to_find(id, status, error);

	const char *field = strstr(text, "\nTgid:");

	*pid = field ? (int)strtol(field + strlen("\nTgid:"), NULL, 10) : id;
	return 0;
}

static int find_process(const struct bd_target *given, struct target *target,
			struct bd_error *error)
{
	int pid = 0, status = target_find_pid(given->pid, &pid, error);

	if (status)
		return status;
	target->given_pid = given->pid;
	target->process = (struct process_target){
		.pid = pid,
		.with_children = !given->no_children,
		.from_exec = given->from_exec,
	};
	status = read_start_time(pid, &target->start_time);
	return status ? fail_to_find(given->pid, status, error) : 0;
}

int target_find(const struct bd_target *given, struct target *target, struct bd_error *error)
{
	*target = (struct target){.kind = given->kind};
	if (given->kind == BD_TARGET_MACHINE)
		return 0;
	if (given->kind == BD_TARGET_PROCESS)
		return find_process(given, target, error);
	if (given->kind > BD_TARGET_POD)
		return fail(error, -EINVAL, "unknown kind of target: %d", given->kind);
	if (!given->name || !*given->name)
		return fail(error, -EINVAL, "a cgroup, container or pod target needs a name");

	int status = given->kind == BD_TARGET_CGROUP
			     ? cgroup_identify(given->name, &target->cgroup, error)
			     : 0;

	if (status)
		return status;
	target->name = strdup(given->name);
	return target->name ? 0 : fail_no_memory(error);
}

bool target_is(const struct target *target, const struct bd_target *given)
{
	if (target->kind != given->kind)
		return false;
	if (target->kind == BD_TARGET_PROCESS)
		return target->given_pid == given->pid || (int)target->process.pid == given->pid;
	return !target->name || (given->name && strcmp(target->name, given->name) == 0);
}

bool target_list_remove(struct target_list *list, const struct bd_target *given)
{
	size_t count = list->all.count, kept = 0;

	vec_for_each(target, &list->all) {
		if (target_is(target, given))
			free(target->name);
		else
			list->all.items[kept++] = *target;
	}
	list->all.count = kept;
	return kept < count;
}

static bool is_by_name(const struct target *target)
{
	return target->kind == BD_TARGET_CONTAINER || target->kind == BD_TARGET_POD;
}

bool target_list_has_names(const struct target_list *list)
{
	vec_for_each(target, &list->all) {
		if (is_by_name(target))
			return true;
	}
	return false;
}

bool target_list_has_cgroup(const struct target_list *list, struct cgroup_identity cgroup)
{
	vec_for_each(target, &list->all) {
		if (target->kind == BD_TARGET_CGROUP && target->cgroup.id == cgroup.id &&
		    target->cgroup.hierarchy == cgroup.hierarchy)
			return true;
	}
	return false;
}

bool target_list_matches(const struct target_list *list, const struct container_labels *labels)
{
	vec_for_each(target, &list->all) {
		if (is_by_name(target) &&
		    container_target_selects(target->kind, target->name, labels))
			return true;
	}
	return false;
}

static int add_process(const struct target *target, bool only_living,
		       struct capture_targets *targets)
{
	uint64_t start_time = target->start_time;
	int status = only_living ? read_start_time(target->process.pid, &start_time) : 0;

	if (status || start_time != target->start_time)
		return status == -ENOMEM ? status : 0;
	return vec_push(&targets->processes, target->process);
}

int target_list_for_capture(const struct target_list *list, bool only_living,
			    struct capture_targets *targets)
{
	int status = 0;

	targets->machine = targets->by_name = false;
	vec_for_each(target, &list->all) {
		targets->machine |= target->kind == BD_TARGET_MACHINE;
		targets->by_name |= is_by_name(target);
		if (target->kind == BD_TARGET_PROCESS)
			status = status ?: add_process(target, only_living, targets);
		if (target->kind == BD_TARGET_CGROUP)
			status = status ?: vec_push(&targets->cgroups, target->cgroup);
	}
	return status;
}

void capture_targets_deinit(struct capture_targets *targets)
{
	vec_free(&targets->processes);
	vec_free(&targets->cgroups);
}
