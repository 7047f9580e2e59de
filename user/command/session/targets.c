#include "command/session/targets.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

#define MOST_PIDS_DESCRIBED 3

const struct cli_option target_options[] = {
	{"all", 'a', NULL, "the whole machine; the default without a command",
	 OPTION(flag, struct targets, machine)},
	{"pid", 'p', "PID[,PID]",
	 "these processes and their descendants, until they have all exited",
	 OPTION(pids, struct targets, processes)},
	{"no-children", 0, NULL, "leave out the descendants of -p, or of the command",
	 OPTION(flag, struct targets, no_children)},
	{"cgroup", 0, "PATH", "a control group and those below it",
	 OPTION(text_list, struct targets, cgroups)},
	{"container", 0, "ID|NAME", "containers, by the start of an id or a glob over names",
	 OPTION(text_list, struct targets, containers)},
	{"pod", 0, "[NAMESPACE/]NAME", "Kubernetes pods, by a glob",
	 OPTION(text_list, struct targets, pods)},
	{"host-root", 0, "DIR",
	 "where the host's / is mounted, for naming containers from inside one",
	 OPTION(directory, struct targets, host_root)},
	{0},
};

void targets_deinit(struct targets *targets)
{
	vec_free(&targets->processes.pids);
	vec_free(&targets->cgroups.texts);
	vec_free(&targets->containers.texts);
	vec_free(&targets->pods.texts);
}

static bool has_groups(const struct targets *targets)
{
	return targets->machine || targets->cgroups.texts.count ||
	       targets->containers.texts.count || targets->pods.texts.count;
}

bool targets_are_given(const struct targets *targets)
{
	return has_groups(targets) || targets->processes.pids.count;
}

bool targets_are_processes(const struct targets *targets)
{
	return !has_groups(targets) && targets->processes.pids.count;
}

static int add_named(const struct text_list *names, enum bd_target_kind kind,
		     struct bd_collector *collector, struct bd_error *error)
{
	int err = 0;

	for (size_t i = 0; i < names->texts.count && !err; i++) {
		struct bd_target target = {
			.size = sizeof(target), .kind = kind, .name = names->texts.items[i]};

		err = bd_collector_add_target(collector, &target, error);
	}
	return err;
}

int targets_add_to(const struct targets *targets, struct bd_collector *collector,
		   struct bd_error *error)
{
	struct bd_target target = {.size = sizeof(target), .kind = BD_TARGET_MACHINE};
	int err = targets->machine ? bd_collector_add_target(collector, &target, error) : 0;

	target.kind = BD_TARGET_PROCESS;
	target.no_children = targets->no_children;
	for (size_t i = 0; i < targets->processes.pids.count && !err; i++) {
		target.pid = targets->processes.pids.items[i];
		err = bd_collector_add_target(collector, &target, error);
	}
	if (!err)
		err = add_named(&targets->cgroups, BD_TARGET_CGROUP, collector, error);
	if (!err)
		err = add_named(&targets->containers, BD_TARGET_CONTAINER, collector, error);
	if (!err)
		err = add_named(&targets->pods, BD_TARGET_POD, collector, error);
	return err;
}

static const char *separator(const struct writer *out)
{
	return out->buffer.count ? ", " : "";
}

static void describe_process(int pid, struct writer *out)
{
	AUTO_FREE char *name = NULL;
	char path[32];

	writer_printf(out, "%sprocess %d", separator(out), pid);
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	if (read_file_at(AT_FDCWD, path, 256, &name, NULL) == 0)
		writer_printf(out, " (%.*s)", (int)strcspn(name, "\n"), name);
}

static void describe_named(const char *kind, const struct text_list *names, struct writer *out)
{
	vec_for_each(name, &names->texts)
		writer_printf(out, "%s%s %s", separator(out), kind, *name);
}

void targets_describe(const struct targets *targets, struct writer *out)
{
	if (targets->machine)
		writer_text(out, "the whole machine");
	if (targets->processes.pids.count > MOST_PIDS_DESCRIBED)
		writer_printf(out, "%zu processes", targets->processes.pids.count);
	else
		vec_for_each(pid, &targets->processes.pids)
			describe_process(*pid, out);
	describe_named("cgroup", &targets->cgroups, out);
	describe_named("container", &targets->containers, out);
	describe_named("pod", &targets->pods, out);
}
