/* Checks of perf events, made by opening events that are never enabled. */
#include <sched.h>
#include <sys/mman.h>

#include "base/error.h"
#include "capture/ring/perf_ring.h"
#include "command/doctor/checks.h"

#define USUAL_FREQUENCY 997
#define KERNEL_DEFAULT_RATE 100000
/* Debian's and Ubuntu's kernels have levels at which CAP_PERFMON is not enough. */
#define PARANOID_ADMIN_ONLY 3

/* A descriptor, or a negative errno. */
static int open_event(struct perf_event_attr attributes, pid_t pid, int cpu)
{
	attributes.disabled = 1;
	attributes.sample_period = NS_PER_MS;
	return perf_event_open(&attributes, pid, cpu);
}

static int try_backward_ring(void)
{
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .write_backward = 1};
	AUTO_CLOSE int event = open_event(attributes, -1, MAX(sched_getcpu(), 0));
	size_t size = 2 * (size_t)getpagesize();
	void *ring;

	if (event < 0)
		return event;
	ring = mmap(NULL, size, PROT_READ, MAP_SHARED, event, 0);
	return ring == MAP_FAILED ? last_errno() : munmap(ring, size);
}

bool may_sample_self(void)
{
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK, .exclude_kernel = 1};
	AUTO_CLOSE int event = open_event(attributes, 0, -1);

	return event >= 0;
}

static bool is_refusal(int err)
{
	return err == -EACCES || err == -EPERM;
}

void check_perf_events(struct check_state *facts, struct finding *finding)
{
	long paranoid = read_sysctl("kernel/perf_event_paranoid", 0);
	int err = try_backward_ring();

	if (!err) {
		conclude(finding, FINDING_OK, "cpu-clock, with backward rings");
		return;
	}
	if (is_refusal(err) && !facts->may_trace && may_sample_self()) {
		conclude(finding, FINDING_LIMITED,
			 "only on this user's processes (perf_event_paranoid is %ld)", paranoid);
		set_cure(finding, "record with sudo, for the whole machine and the kernel");
		return;
	}
	if (is_refusal(err) && !facts->may_trace) {
		conclude(finding, FINDING_UNTESTED,
			 "cannot be tried without privileges (perf_event_paranoid is %ld)",
			 paranoid);
		return;
	}
	conclude(finding, FINDING_BLOCKING, "cpu-clock: %s", errno_text(err));
	if (!is_refusal(err))
		set_cure(finding, "use a kernel built with CONFIG_PERF_EVENTS; gVisor has none");
	else if (paranoid >= PARANOID_ADMIN_ONLY)
		set_cure(finding,
			 "add CAP_SYS_ADMIN, or run `sudo sysctl kernel.perf_event_paranoid=2`");
	else
		set_cure(finding,
			 "allow perf_event_open() in the seccomp, SELinux or AppArmor policy");
}

void check_sample_rate(struct check_state *facts __attribute__((unused)), struct finding *finding)
{
	long rate = read_sysctl("kernel/perf_event_max_sample_rate", 0);

	if (!rate) {
		conclude(finding, FINDING_UNTESTED, "the kernel does not show its limit");
	} else if (rate >= USUAL_FREQUENCY) {
		conclude(finding, FINDING_OK, "up to %ld Hz", rate);
	} else {
		conclude(finding, FINDING_LIMITED, "only up to %ld Hz", rate);
		set_cure(finding,
			 "lower -F, or run `sudo sysctl kernel.perf_event_max_sample_rate=%d`",
			 KERNEL_DEFAULT_RATE);
	}
}

void check_hardware_counters(struct check_state *facts, struct finding *finding)
{
	const struct perf_event_attr cycles = {.type = PERF_TYPE_HARDWARE,
					       .config = PERF_COUNT_HW_CPU_CYCLES,
					       .exclude_kernel = 1,
					       .exclude_hv = 1};
	AUTO_CLOSE int event = open_event(cycles, 0, -1);

	if (event >= 0) {
		conclude(finding, FINDING_OK, "cycles can be sampled");
	} else if (is_refusal(event) && !facts->may_trace) {
		conclude_unprivileged(finding);
	} else {
		conclude(finding, FINDING_ABSENT, "none; sampling CPU time does not need them");
		set_cure(finding, "in a virtual machine, have the hypervisor pass its PMU through");
	}
}
