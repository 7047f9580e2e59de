#include "collector/tasks/targets.h"

#include "base/proc.h"

void target_list_deinit(struct target_list *list)
{
	vec_for_each(target, &list->all)
		free(target->name);
	vec_free(&list->all);
}

static int fail_to_find(int pid, struct bd_error *error)
{
	return fail(error, -ESRCH, "no process has the pid %d: find it with `ps` or `pgrep`", pid);
}

int target_find_pid(int id, int *pid, struct bd_error *error)
{
	AUTO_FREE char *text = NULL;
	int status = id > 0 ? proc_read(id, "status", MIB, &text) : -ESRCH;

	if (status)
		return status == -ENOMEM ? fail_no_memory(error) : fail_to_find(id, error);

	const char *field = strstr(text, "\nTgid:");

	*pid = field ? (int)strtol(field + strlen("\nTgid:"), NULL, 10) : id;
	return 0;
}

static int find_process(const struct bd_target *given, struct target *target,
			struct bd_error *error)
{
	struct proc_stat stat;
	int pid = 0, status = target_find_pid(given->pid, &pid, error);

	if (status)
		return status;
	if (!proc_stat_of(pid, &stat))
		return fail_to_find(given->pid, error);
	target->start_time = stat.start_ticks;
	target->given_pid = given->pid;
	target->process = (struct process_target){
		.pid = pid,
		.with_children = !given->no_children,
		.from_exec = given->from_exec,
	};
	return 0;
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

static bool is_alive(const struct target *target)
{
	struct proc_stat stat;

	return proc_stat_of(target->process.pid, &stat) && stat.start_ticks == target->start_time;
}

int target_list_for_capture(const struct target_list *list, bool only_living,
			    struct capture_targets *targets)
{
	int status = 0;

	targets->machine = targets->by_name = false;
	vec_for_each(target, &list->all) {
		targets->machine |= target->kind == BD_TARGET_MACHINE;
		targets->by_name |= is_by_name(target);
		if (target->kind == BD_TARGET_PROCESS && (!only_living || is_alive(target)))
			status = status ?: vec_push(&targets->processes, target->process);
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
