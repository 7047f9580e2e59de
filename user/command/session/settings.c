/* A session's options and their defaults. */
#include <fcntl.h>

#include "base/error.h"
#include "base/file.h"
#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/session/session.h"

/* Primes, so that sampling does not fall into step with a program's own timers. */
#define PROGRAM_FREQUENCY 997
#define MACHINE_FREQUENCY 97

#define SETTING(kind, member) OPTION(kind, struct session_settings, member)

static int option_backend(const char *text, void *field, struct bd_error *error)
{
	enum bd_backend *backend = field;

	if (strcmp(text, "auto") == 0)
		*backend = BD_BACKEND_AUTO;
	else if (strcmp(text, "bpf") == 0)
		*backend = BD_BACKEND_BPF;
	else if (strcmp(text, "perf") == 0)
		*backend = BD_BACKEND_PERF;
	else
		return fail(error, -EINVAL, "'%s' is not auto, bpf or perf", text);
	return 0;
}

const struct cli_option sampling_options[] = {
	{"event", 'e', "EVENT",
	 "what to sample, such as wall, page-faults, sched:sched_switch or uprobe:PATH:SYMBOL; may "
	 "be repeated (see `backdraft list events`)",
	 SETTING(events, events)},
	{"frequency", 'F', "HZ",
	 "samples a second of CPU time (default 997 for a command or -p, otherwise 97)",
	 SETTING(count, collector.frequency)},
	{"count", 'c', "PERIOD", "take a sample every PERIOD events (nanoseconds, for a clock)",
	 SETTING(period, events.period)},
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
	{"jvm-attach", 0, NULL, "ask running JVMs for the names of their compiled methods",
	 SETTING(flag, collector.jvm_attach)},
	{"keep-interpreter", 0, NULL, "show the native frames of Python's interpreter too",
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
	AUTO_FREE char *text = NULL;

	if (read_file_at(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", KIB, &text, NULL))
		return frequency;

	uint32_t limit = strtoul(text, NULL, 10);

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
	if (targets->no_children && !of_programs && !targets->processes.pids.count)
		return usage_error(command, "--no-children applies to -p, or to a command that is "
					    "the target");
	if (settings->user && !settings->command)
		return usage_error(command, "--user says who runs the command, and none is given");
	if (settings->events.period && settings->collector.frequency)
		return usage_error(command, "-F and -c both set the rate: leave one out");

	settings->events.frequency = settings->collector.frequency;
	if (!settings->collector.frequency)
		settings->collector.frequency =
			within_kernel_limit(of_programs ? PROGRAM_FREQUENCY : MACHINE_FREQUENCY);
	settings->collector.size = sizeof(settings->collector);
	settings->collector.raise_memlock = true;
	settings->collector.host_root = targets->host_root;
	settings->collector.on_log = print_log;
	return STATUS_OK;
}

int session_status(const struct session_settings *settings, int status)
{
	return status == STATUS_FAILED && settings->command ? STATUS_PROFILING_FAILED : status;
}
