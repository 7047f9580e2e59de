#include "command/trigger/poll.h"

#include <fcntl.h>
#include <math.h>

#include "base/file.h"
#include "command/common/message.h"
#include "command/trigger/subjects.h"

/* Subjects are refreshed in rotation, so that the cost does not grow with their number. */
#define REFRESHES_PER_POLL 2
/* A runtime makes a cgroup first, and then joins other hierarchies and sets the limit. */
#define YOUNG_POLLS 2

struct trigger_poll {
	struct subjects subjects;
	struct meter machine;
	double oom_kills;  /* on the whole machine */
	bool had_oom_kill; /* at the poll before */
	size_t turn;

	/* During a run. */
	const struct triggers *triggers;
	trigger_fire_fn *fire;
	void *context;
};

static const enum meter_file file_for[] = {
	[TRIGGER_CPU] = METER_CPU,
	[TRIGGER_PRESSURE] = METER_PRESSURE,
	[TRIGGER_THROTTLED] = METER_THROTTLING,
	[TRIGGER_OOM] = METER_OOM,
};

static bool has_cpu_controller(const struct cgroup_mounts *mounts)
{
	const struct cgroup_mount *mount = meter_mount(mounts, METER_THROTTLING);
	AUTO_CLOSE int top = mount ? cgroup_open(mount, mount->root) : -1;
	AUTO_FREE char *list = NULL;

	if (top < 0)
		return false;
	if (mount->hierarchy)
		return faccessat(top, "cpu.cfs_quota_us", F_OK, 0) == 0;
	return read_file_at(top, "cgroup.controllers", KIB, &list, NULL) == 0 &&
	       (strstr(list, "cpu ") || strstr(list, "cpu\n"));
}

static const char *machine_lacks(const struct trigger_poll *poll, enum trigger_kind kind)
{
	const struct subjects *subjects = &poll->subjects;
	bool of_cgroups = !subjects->targets->machine;

	if (kind == TRIGGER_PRESSURE && isnan(meter_read(&poll->machine).waiting_seconds))
		return "this kernel keeps no pressure figures: boot with psi=1, on a kernel built "
		       "with CONFIG_PSI";
	if (kind == TRIGGER_PRESSURE && of_cgroups && !cgroup_mount_numbered(&subjects->mounts, 0))
		return "only cgroup v2 has pressure figures, and it is not mounted: boot with "
		       "systemd.unified_cgroup_hierarchy=1, or use -a for the machine's pressure";
	if (kind == TRIGGER_THROTTLED && !has_cpu_controller(&subjects->mounts))
		return "no cgroup hierarchy here has CPU quotas: mount the cpu controller, on a "
		       "kernel built with CONFIG_CFS_BANDWIDTH";
	if (kind == TRIGGER_CPU && of_cgroups && subjects->names &&
	    !meter_mount(&subjects->mounts, METER_CPU))
		return "no cgroup hierarchy here counts CPU time: mount cgroup v2, or cpuacct";
	if (kind == TRIGGER_OOM && isnan(poll->oom_kills))
		return "/proc/vmstat does not count OOM kills: mount the host's /proc";
	return NULL;
}

static int check(const struct trigger_poll *poll, const struct trigger *trigger,
		 struct bd_error *error)
{
	const char *lack = machine_lacks(poll, trigger->kind);
	bool is_cpu = trigger->kind == TRIGGER_CPU;

	if (lack)
		return fail(error, -ENOTSUP, "cannot trigger on '%s': %s", trigger->when, lack);
	if (is_cpu && trigger->threshold >= poll->machine.limit)
		return fail(error, -ERANGE, "'%s' could never fire with %g CPUs: choose less",
			    trigger->when, poll->machine.limit);
	vec_for_each(subject, &poll->subjects.all) {
		const struct cgroup_usage *usage = &subject->last;

		/* Containers come and go, and one of them is no reason to refuse the rest. */
		if (subject->kind == SUBJECT_CONTAINER || subject->kind == SUBJECT_MACHINE)
			continue;
		if ((is_cpu && isnan(usage->cpu_seconds)) ||
		    (trigger->kind == TRIGGER_PRESSURE && isnan(usage->waiting_seconds)))
			return fail(error, -ENOTSUP,
				    "cannot trigger on '%s': %s has no such counter; it needs a "
				    "cgroup of the same path in cgroup v2%s",
				    trigger->when, subject->name, is_cpu ? " or cpuacct" : "");
		if (trigger->kind == TRIGGER_THROTTLED && isnan(usage->limit) &&
		    poll->subjects.all.count == 1)
			print_warning("%s has no CPU quota, so '%s' cannot fire until one is set",
				      subject->name, trigger->when);
	}
	return 0;
}

int trigger_poll_create(const struct triggers *triggers, const struct session_settings *settings,
			pid_t command, struct trigger_poll **poll, struct bd_error *error)
{
	struct trigger_poll *made;
	unsigned int wanted = 0;
	int err;

	*poll = NULL;
	for (size_t i = 0; i < triggers->count; i++)
		if (triggers->items[i].kind != TRIGGER_EVENT)
			wanted |= 1U << file_for[triggers->items[i].kind];
	if (!wanted)
		return 0;
	made = calloc(1, sizeof(*made));
	if (!made)
		return fail_no_memory(error);
	meter_init(&made->machine, NULL, 1U << METER_PRESSURE, NULL);
	err = subjects_init(&made->subjects, settings, command, wanted, error);
	made->machine.mounts = &made->subjects.mounts;
	meter_refresh(&made->machine);
	made->oom_kills = meter_oom_kills(&made->machine);
	for (size_t i = 0; !err && i < triggers->count; i++)
		err = check(made, &triggers->items[i], error);
	if (err)
		trigger_poll_destroy(TAKE(made));
	*poll = made;
	return err;
}

void trigger_poll_destroy(struct trigger_poll *poll)
{
	if (!poll)
		return;
	meter_deinit(&poll->machine);
	subjects_deinit(&poll->subjects);
	free(poll);
}

static double level_of(enum trigger_kind kind, const struct cgroup_load *load, double limit)
{
	if (kind == TRIGGER_CPU)
		return isnan(limit) ? load->cpus : load->cpus / limit;
	return kind == TRIGGER_PRESSURE	   ? load->pressure
	       : kind == TRIGGER_THROTTLED ? load->throttled
					   : NAN;
}

static void fire_threshold(const struct trigger_poll *poll, size_t index,
			   const struct subject *subject, double level)
{
	enum trigger_kind kind = poll->triggers->items[index].kind;
	double limit = subject->meter.limit;
	char what[400], whole[64] = "one CPU";

	if (!isnan(limit))
		snprintf(whole, sizeof(whole), "its %s%.3g CPU%s",
			 subject->kind == SUBJECT_MACHINE ? "" : "limit of ", limit,
			 limit == 1 ? "" : "s");
	if (kind == TRIGGER_CPU)
		snprintf(what, sizeof(what), "%s used %.0f%% of %s", subject->name, 100 * level,
			 whole);
	else if (kind == TRIGGER_PRESSURE)
		snprintf(what, sizeof(what), "%s%s waited for a CPU %.0f%% of the time",
			 subject->kind == SUBJECT_PROCESS ? "the cgroup of " : "", subject->name,
			 100 * level);
	else
		snprintf(what, sizeof(what), "%s ran into %s in %.0f%% of the periods",
			 subject->name, whole, 100 * level);
	poll->fire(poll->context, index, what);
}

static void check_thresholds(const struct trigger_poll *poll, struct subject *subject)
{
	struct cgroup_usage now = subject_read(subject);
	struct cgroup_load load = cgroup_load_between(&subject->last, &now);

	subject->last = now;
	for (size_t i = 0; i < poll->triggers->count; i++) {
		const struct trigger *trigger = &poll->triggers->items[i];
		double level = level_of(trigger->kind, &load, subject->meter.limit);
		struct latch *latch = &subject->latches[i];

		/* The limit may have been raised since it was read. */
		if (trigger->kind == TRIGGER_CPU && level > trigger->threshold &&
		    !latch->low_needed) {
			subject_refresh(subject);
			level = level_of(trigger->kind, &load, subject->meter.limit);
		}
		if (latch_read(latch, level, trigger->threshold))
			fire_threshold(poll, i, subject, level);
	}
}

static void fire_oom(const struct trigger_poll *poll, const struct subject *subject,
		     const char *how)
{
	char what[400];

	snprintf(what, sizeof(what), "%s %s", subject->name, how);
	for (size_t i = 0; i < poll->triggers->count; i++)
		if (poll->triggers->items[i].kind == TRIGGER_OOM)
			poll->fire(poll->context, i, what);
}

/* Says how a subject had a part in the machine's latest kills, or gives NULL. */
static const char *part_in_oom(struct subject *subject, bool is_last_look)
{
	double before = subject->oom_kills, now = meter_oom_kills(&subject->meter);

	/* A process shares its cgroup, and so its counter, with others. */
	bool is_spared = subject->kind == SUBJECT_PROCESS && !subject->process_tree.shrank;

	if (!is_spared || is_last_look)
		subject->oom_kills = now;
	if (is_spared)
		return NULL;
	if (now > before)
		return "lost a process to the OOM killer";
	if (subject->is_gone)
		return "went away at the time of an OOM kill";
	if (subject->kind == SUBJECT_PROCESS && isnan(now))
		return "lost a process at the time of an OOM kill";
	return NULL;
}

/*
 * The machine's one counter tells when the cgroups' are worth reading. They get a second look,
 * since a victim may not have begun to exit by the first.
 */
static void check_oom(struct trigger_poll *poll)
{
	double before = poll->oom_kills;
	bool is_second_look = poll->had_oom_kill;

	poll->oom_kills = meter_oom_kills(&poll->machine);
	poll->had_oom_kill = poll->oom_kills > before;
	if (!poll->had_oom_kill && !is_second_look)
		return;
	/* Backwards, so that a container is named rather than the target that holds it. */
	for (size_t i = poll->subjects.all.count; i--;) {
		struct subject *subject = &poll->subjects.all.items[i];
		const char *how = part_in_oom(subject, !poll->had_oom_kill);

		if (how)
			fire_oom(poll, subject, how);
	}
}

void trigger_poll_run(struct trigger_poll *poll, const struct triggers *triggers,
		      trigger_fire_fn *fire, void *context)
{
	struct subjects *subjects = &poll->subjects;

	poll->triggers = triggers;
	poll->fire = fire;
	poll->context = context;
	for (size_t i = subjects->all.count; i--;)
		if (!subjects->all.items[i].is_gone)
			check_thresholds(poll, &subjects->all.items[i]);
	vec_for_each(subject, &subjects->all)
		if (subject->polls++ < YOUNG_POLLS)
			subject_refresh(subject);
	subjects_update(subjects);
	if (subjects->wanted & (1U << METER_OOM))
		check_oom(poll);
	for (size_t i = 0; i < MIN(REFRESHES_PER_POLL, subjects->all.count); i++)
		subject_refresh(&subjects->all.items[poll->turn++ % subjects->all.count]);
}
