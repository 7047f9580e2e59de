/*
 * The options that record, top, trace and the agent share, and their defaults. They are parsed
 * straight into the library's structs, so a new field of `struct bd_options` needs only a row in
 * `sampling_options` to become a flag of all four, and a line of the agent's settings file.
 */
#include <fcntl.h>

#include "base/file.h"
#include "command/common/message.h"
#include "command/session/session.h"

/* Primes, so that sampling does not fall into step with a program's own timers. */
#define PROGRAM_FREQUENCY 997
#define MACHINE_FREQUENCY 97

#define SETTING(kind, member) OPTION(kind, struct session_settings, member)

static int option_backend(const char *text, void *field, struct bd_error *error)
{
	static const char *const names[] = {[BD_BACKEND_AUTO] = "auto",
					    [BD_BACKEND_BPF] = "bpf",
					    [BD_BACKEND_PERF] = "perf",
					    NULL};

	return option_choose(text, field, names, "auto, bpf or perf", error);
}

static int option_cpu_idle(const char *text, void *field, struct bd_error *error)
{
	static const char *const names[] = {[BD_IDLE_INTERRUPTS] = "interrupts",
					    [BD_IDLE_NONE] = "none",
					    [BD_IDLE_ALL] = "all",
					    NULL};

	return option_choose(text, field, names, "none, interrupts or all", error);
}

static int option_period(const char *text, void *field, struct bd_error *error)
{
	return parse_number(text, 1, INT64_MAX, field, error);
}

const struct cli_option target_options[] = {
	{"all", 'a', NULL, "the whole machine; the default without a command",
	 SETTING(flag, targets.machine)},
	{"pid", 'p', "PID[,PID]",
	 "these processes and their descendants, until they have all exited",
	 SETTING(pids, targets.pids)},
	{"no-children", 0, NULL, "leave out the descendants of -p, or of the command",
	 SETTING(flag, targets.no_children)},
	{"cgroup", 0, "PATH", "a control group and those below it",
	 SETTING(text_list, targets.cgroups)},
	{"container", 0, "ID|NAME", "containers, by the start of an id or a glob over names",
	 SETTING(text_list, targets.containers)},
	{"pod", 0, "[NAMESPACE/]NAME", "Kubernetes pods, by a glob",
	 SETTING(text_list, targets.pods)},
	{"host-root", 0, "DIR",
	 "where the host's / is mounted, for naming containers from inside one",
	 SETTING(directory, collector.host_root)},
	{0},
};

const struct cli_option sampling_options[] = {
	{"event", 'e', "EVENT",
	 "what to sample, such as wall, heap, page-faults, sched:sched_switch or "
	 "uprobe:PATH:SYMBOL; may "
	 "be repeated (see `backdraft list events`)",
	 SETTING(events, events)},
	{"frequency", 'F', "HZ",
	 "samples a second of CPU time (default 997 for a command or -p, otherwise 97)",
	 SETTING(count, events.common.frequency)},
	{"count", 'c', "PERIOD",
	 "take a sample every PERIOD events (nanoseconds for a clock, bytes for alloc and heap)",
	 SETTING(period, events.common.period)},
	{"wakers", 0, NULL, "with off-cpu or wall, follow each wait into the stack that ended it",
	 SETTING(flag, collector.wakers)},
	{"cpu-idle", 0, "MODE",
	 "what to keep of an idle CPU with -a: none, interrupts (the default) or all",
	 SETTING(cpu_idle, collector.cpu_idle)},
	{"stack-limit", 0, "SIZE", "the most stack copied for one sample (default 256K)",
	 SETTING(size, collector.stack_limit)},
	{"buffer-size", 0, "SIZE", "the size of each sample ring (by default it follows the rate)",
	 SETTING(size, collector.buffer_size)},
	{"metadata-size", 0, "SIZE", "the size of the buffer for fork, exec and mmap records",
	 SETTING(size, collector.metadata_size)},
	{"aux-size", 0, "SIZE", "the size of each CPU's buffer for hardware trace (default 4M)",
	 SETTING(size, collector.aux_size)},
	{"aux-limit", 0, "SIZE", "the most hardware trace to keep (default 1G)",
	 SETTING(size, collector.aux_limit)},
	{"backend", 0, "NAME",
	 "bpf, perf (which may need no root), or auto: perf where BPF cannot be loaded",
	 SETTING(backend, collector.backend)},
	{"jvm-attach", 0, NULL, "ask JVMs that cannot be read for their perf maps",
	 SETTING(flag, collector.jvm_attach)},
	{"keep-interpreter", 0, NULL, "show the native frames of interpreters too",
	 SETTING(flag, collector.keep_interpreter)},
	{0},
};

const struct cli_option run_options[] = {
	{"duration", 'd', "DURATION", "stop after this long (30, 500ms, 5m), and end the command",
	 SETTING(duration, duration_ns)},
	{"user", 0, "USER", "run the command as USER (default: whoever called sudo)",
	 SETTING(text, user)},
	{0},
};

/* The kernel lowers its limit by itself when interrupts are slow, and a default must still work. */
static uint32_t within_kernel_limit(uint32_t frequency)
{
	uint32_t limit = read_number_at(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", 0);

	if (!limit || limit >= frequency)
		return frequency;
	print_notice("the kernel allows %u Hz at most (kernel.perf_event_max_sample_rate)", limit);
	return limit;
}

int session_settle(struct session_settings *settings, const char *command)
{
	struct targets *targets = &settings->targets;
	bool has_targets = targets_are_given(targets), of_programs;

	if (targets->machine) {
		targets->machine = false;
		if (targets_are_given(targets))
			return usage_error(command,
					   "-a takes in every other target: leave one out");
	}
	targets->machine = !targets_are_given(targets) && (has_targets || !settings->command);
	of_programs = !targets_are_given(targets) || targets_are_processes(targets);
	if (targets->no_children && !of_programs && !targets->pids)
		return usage_error(command, "--no-children applies to -p, or to a command that is "
					    "the target");
	if (settings->user && !settings->command)
		return usage_error(command, "--user says who runs the command, and none is given");
	if (settings->events.common.period && settings->events.common.frequency)
		return usage_error(command, "-F and -c both set the rate: leave one out");

	settings->collector.frequency =
		settings->events.common.frequency
			?: within_kernel_limit(of_programs ? PROGRAM_FREQUENCY : MACHINE_FREQUENCY);
	settings->collector.size = sizeof(settings->collector);
	settings->collector.raise_memlock = true;
	settings->collector.keeps_bpf_caps = 1;
	settings->collector.on_log = print_log;
	return STATUS_OK;
}

int session_configure(const struct session_settings *settings, pid_t command,
		      struct bd_collector *collector, struct bd_error *error)
{
	struct bd_target target = {
		.size = sizeof(target),
		.kind = BD_TARGET_PROCESS,
		.pid = command,
		.no_children = settings->targets.no_children,
		.from_exec = true,
	};
	int err = 0;

	if (!targets_are_given(&settings->targets))
		err = bd_collector_add_target(collector, &target, error);
	for (size_t i = 0; !err && targets_get(&settings->targets, i, &target); i++)
		err = bd_collector_add_target(collector, &target, error);
	return err ?: chosen_events_add_to(&settings->events, collector, error);
}

int session_status(const struct session_settings *settings, int status)
{
	return status == STATUS_FAILED && settings->command ? STATUS_PROFILING_FAILED : status;
}
