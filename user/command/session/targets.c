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

int targets_visit(const struct targets *targets, target_fn *visit, void *context)
{
	const char *const *const names[] = {[BD_TARGET_CGROUP] = targets->cgroups,
					    [BD_TARGET_CONTAINER] = targets->containers,
					    [BD_TARGET_POD] = targets->pods};
	struct bd_target target = {.size = sizeof(target), .kind = BD_TARGET_MACHINE};
	int err = targets->machine ? visit(context, &target) : 0;

	target.kind = BD_TARGET_PROCESS;
	target.no_children = targets->no_children;
	option_list_for_each(pid, targets->pids) {
		target.pid = *pid;
		err = err ?: visit(context, &target);
	}
	for (enum bd_target_kind kind = BD_TARGET_CGROUP; kind <= BD_TARGET_POD; kind++) {
		option_list_for_each(name, names[kind]) {
			target = (struct bd_target){
				.size = sizeof(target), .kind = kind, .name = *name};
			err = err ?: visit(context, &target);
		}
	}
	return err;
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
