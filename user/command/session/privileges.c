#include "command/session/privileges.h"

#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "capture/events/kinds.h"
#include "capture/ring/perf_ring.h"
#include "command/common/caller.h"
#include "command/common/message.h"

#define CAP(name) (1ULL << CAP_##name)

/* For BPF's maps, for the events and rings of a CPU that comes online, and for a reload. */
#define TO_SAMPLE (CAP(BPF) | CAP(PERFMON) | CAP(IPC_LOCK) | CAP(SYS_NICE))
#define TO_NAME (CAP(SYS_PTRACE) | CAP(DAC_READ_SEARCH) | CAP(CHECKPOINT_RESTORE) | CAP(SYSLOG))
/* A FUSE mount, such as an AppImage's, lets only its own user in. */
#define TO_ENTER_FUSE (CAP(SETUID) | CAP(SETGID))
#define TO_WRITE (CAP(DAC_OVERRIDE) | CAP(FOWNER))
#define TO_ASK_JVMS (CAP(SETUID) | CAP(SETGID) | CAP(KILL))
/* CAP_SYS_ADMIN serves for each of these, and an old container runtime can grant no other. */
#define PARTS_OF_ADMIN (CAP(BPF) | CAP(PERFMON) | CAP(CHECKPOINT_RESTORE))

struct capabilities {
	uint64_t effective, permitted, inheritable;
};

/* What privileges_drop() has done to this process. */
static bool has_dropped;
static uint64_t given_up;

static struct capabilities get_capabilities(void)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

	syscall(SYS_capget, &header, data);
	return (struct capabilities){
		(uint64_t)data[1].effective << 32 | data[0].effective,
		(uint64_t)data[1].permitted << 32 | data[0].permitted,
		(uint64_t)data[1].inheritable << 32 | data[0].inheritable,
	};
}

static int set_capabilities(struct capabilities sets)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {
		{sets.effective, sets.permitted, sets.inheritable},
		{sets.effective >> 32, sets.permitted >> 32, sets.inheritable >> 32},
	};

	return syscall(SYS_capset, &header, data) != 0 ? last_errno() : 0;
}

int privileges_drop_all(void)
{
	return get_capabilities().permitted ? set_capabilities((struct capabilities){0}) : 0;
}

uint64_t privileges_effective(void)
{
	return get_capabilities().effective;
}

static bool is_refused(struct perf_event_attr attr)
{
	attr.disabled = 1;

	AUTO_CLOSE int fd = perf_event_open(&attr, 0, -1);

	return fd == -EACCES || fd == -EPERM;
}

/* Whether opening the event needs CAP_SYS_ADMIN. Kernels differ, so we try it. */
static bool takes_admin(struct perf_event_attr attr)
{
	struct capabilities held = get_capabilities(), without = held;

	without.effective &= ~CAP(SYS_ADMIN);
	if (without.effective == held.effective)
		return is_refused(attr);
	if (set_capabilities(without))
		return false;

	bool refused = is_refused(attr);

	set_capabilities(held);
	return refused;
}

/* Debian's kernels, at a kernel.perf_event_paranoid of 3. */
static bool events_take_admin(void)
{
	return takes_admin((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
						    .config = PERF_COUNT_SW_DUMMY});
}

/* The kernel checks the privilege before it finds that the probe has no place. */
static bool uprobes_take_admin(void)
{
	struct perf_event_attr attr = {0};

	return pmu_type("uprobe", &attr.type) == 0 && takes_admin(attr);
}

static bool has_uprobe(const struct chosen_events *events)
{
	for (size_t i = 0; i < events->count; i++)
		if (event_name_has_path(events->items[i].name))
			return true;
	return chosen_events_have_memory(events);
}

/* Otherwise each look-up of a tracepoint makes a mount of its own. */
static bool tracefs_is_mounted(void)
{
	struct statfs system;

	return statfs("/sys/kernel/tracing", &system) == 0 && system.f_type == TRACEFS_MAGIC;
}

static bool needs_admin(const struct session_settings *settings, bool reloads)
{
	/* The memory events set probes whenever a new process needs them. */
	bool reopens_probes = reloads || settings->collector.backend == BD_BACKEND_PERF ||
			      chosen_events_have_memory(&settings->events);

	return events_take_admin() || (reloads && !tracefs_is_mounted()) ||
	       (reopens_probes && has_uprobe(&settings->events) && uprobes_take_admin());
}

static uint64_t needed_for(const struct session_settings *settings, unsigned int duties)
{
	bool reloads = duties & DUTY_RELOAD;
	uint64_t needed = TO_SAMPLE | TO_NAME | (geteuid() == 0 ? TO_ENTER_FUSE : 0);

	if (duties & DUTY_WRITE)
		needed |= TO_WRITE | (caller_identify().through_sudo ? CAP(CHOWN) : 0);
	if (duties & DUTY_SHARE)
		needed |= CAP(CHOWN);
	if (settings->command)
		needed |= CAP(KILL);
	if (settings->collector.jvm_attach)
		needed |= TO_ASK_JVMS;
	if (reloads)
		needed |= CAP(NET_BIND_SERVICE);
	return needed | (needs_admin(settings, reloads) ? CAP(SYS_ADMIN) : 0);
}

static uint64_t with_substitutes(uint64_t needed, uint64_t held)
{
	/* Without this, a process can be read only by one that has all of its capabilities. */
	if (!(held & CAP(SYS_PTRACE)))
		return held;
	return needed | (PARTS_OF_ADMIN & ~held ? CAP(SYS_ADMIN) : 0) |
	       (CAP(DAC_READ_SEARCH) & ~held ? CAP(DAC_OVERRIDE) : 0);
}

void privileges_drop(const struct session_settings *settings, unsigned int duties)
{
	if (has_dropped)
		return;

	const struct capabilities held = get_capabilities();
	uint64_t kept =
		held.permitted & with_substitutes(needed_for(settings, duties), held.effective);
	int err = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ? last_errno() : 0;

	/* The bounding set needs CAP_SETPCAP. With no_new_privs it is only a second defence. */
	for (unsigned long number = 0; held.effective & CAP(SETPCAP) && number < 64; number++)
		if (!(kept >> number & 1))
			prctl(PR_CAPBSET_DROP, number, 0, 0, 0);
	if (held.permitted)
		err = set_capabilities((struct capabilities){held.effective & kept, kept, 0})
			      ?: err;
	if (err)
		print_warning("cannot give up privileges: %s; allow the calls capset and prctl",
			      errno_text(err));
	has_dropped = true;
	given_up = held.permitted & ~get_capabilities().permitted;
}

int privileges_check(const struct session_settings *settings, struct bd_error *error)
{
	const char *what = NULL;

	if (settings->collector.jvm_attach && (given_up & TO_ASK_JVMS))
		what = "jvm-attach";
	else if ((given_up & CAP(SYS_ADMIN)) && has_uprobe(&settings->events) &&
		 uprobes_take_admin())
		what = "a uprobe";
	if (!what)
		return 0;
	return fail(error, -EPERM,
		    "%s needs capabilities that were given up at the start: restart the agent",
		    what);
}
