#include "command/session/targets.h"

#include <stdio.h>

#include "base/proc.h"

#define MOST_PIDS_DESCRIBED 3

void targets_deinit(struct targets *targets)
{
	option_list_free(targets->pids);
	option_list_free(targets->cgroups);
	option_list_free(targets->containers);
	option_list_free(targets->pods);
}

static bool has_groups(const struct targets *targets)
{
	return targets->machine || targets->cgroups || targets->containers || targets->pods;
}

bool targets_are_given(const struct targets *targets)
{
	return has_groups(targets) || targets->pids;
}

bool targets_are_processes(const struct targets *targets)
{
	return !has_groups(targets) && targets->pids;
}

bool targets_get(const struct targets *targets, size_t index, struct bd_target *target)
{
	const char *const *const names[] = {[BD_TARGET_CGROUP] = targets->cgroups,
					    [BD_TARGET_CONTAINER] = targets->containers,
					    [BD_TARGET_POD] = targets->pods};

	*target = (struct bd_target){.size = sizeof(*target), .kind = BD_TARGET_MACHINE};
	if (targets->machine)
		return index == 0;
	if (index < option_list_count(targets->pids)) {
		target->kind = BD_TARGET_PROCESS;
		target->pid = targets->pids[index];
		target->no_children = targets->no_children;
		return true;
	}
	index -= option_list_count(targets->pids);
	for (target->kind = BD_TARGET_CGROUP; target->kind <= BD_TARGET_POD; target->kind++) {
		if (index < option_list_count(names[target->kind])) {
			target->name = names[target->kind][index];
			return true;
		}
		index -= option_list_count(names[target->kind]);
	}
	return false;
}

static const char *separator(const struct writer *out)
{
	return out->buffer.count ? ", " : "";
}

static void describe_process(int pid, struct writer *out)
{
	AUTO_FREE char *name = NULL;

	writer_printf(out, "%sprocess %d", separator(out), pid);
	if (proc_read(pid, "comm", 256, &name) == 0)
		writer_printf(out, " (%.*s)", (int)strcspn(name, "\n"), name);
}

static void describe_named(const char *kind, const char *const *names, struct writer *out)
{
	option_list_for_each(name, names)
		writer_printf(out, "%s%s %s", separator(out), kind, *name);
}

void targets_describe(const struct targets *targets, struct writer *out)
{
	if (targets->machine)
		writer_text(out, "the whole machine");
	if (option_list_count(targets->pids) > MOST_PIDS_DESCRIBED)
		writer_printf(out, "%zu processes", option_list_count(targets->pids));
	else
		option_list_for_each(pid, targets->pids)
			describe_process(*pid, out);
	describe_named("cgroup", targets->cgroups, out);
	describe_named("container", targets->containers, out);
	describe_named("pod", targets->pods, out);
}
