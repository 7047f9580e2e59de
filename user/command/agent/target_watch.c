#include "command/agent/target_watch.h"

#include <sys/stat.h>

#include "command/common/message.h"
#include "command/common/proc_status.h"
#include "container/running.h"

#define LOOK_INTERVAL_NS (NS_PER_S / 2)
/* Listing the containers takes a walk over all cgroups. */
#define LIST_INTERVAL_NS (10 * NS_PER_S)

int target_watch_init(struct target_watch *target_watch, const struct session_settings *settings,
		      struct bd_error *error)
{
	const struct targets *targets = &settings->targets;
	struct bd_target target;

	target_watch->has_machine = targets->machine;
	for (size_t i = 0; !targets->machine && targets_get(targets, i, &target); i++) {
		if (vec_push(&target_watch->all, (struct watched_target){target, .pidfd = -1}))
			return fail_no_memory(error);
		if (target.kind == BD_TARGET_CGROUP)
			cgroup_identify(target.name, &target_watch->all.items[i].cgroup, NULL);
		if (target.kind == BD_TARGET_PROCESS)
			target_watch->all.items[i].pidfd = process_open_pidfd(target.pid);
	}
	if (!targets->containers && !targets->pods)
		return 0;
	target_watch->names = container_names_create(settings->collector.host_root);
	return target_watch->names ? 0 : fail_no_memory(error);
}

void target_watch_deinit(struct target_watch *target_watch)
{
	vec_for_each(watched, &target_watch->all)
		close_fd(&watched->pidfd);
	vec_free(&target_watch->all);
	container_names_destroy(TAKE(target_watch->names));
}

static void look_at_process(struct watched_target *watched)
{
	struct pollfd ending = {.fd = watched->pidfd, .events = POLLIN};

	if (watched->has_ended ||
	    (watched->pidfd < 0 ? proc_status_number(watched->target.pid, "Tgid")
				: poll(&ending, 1, 0) <= 0))
		return;
	watched->has_ended = true;
	print_warning("process %d has ended", watched->target.pid);
}

static void look_at_cgroup(struct watched_target *watched, struct bd_collector *collector)
{
	const char *name = watched->target.name;
	struct cgroup_identity found;
	struct bd_error error;
	struct stat status;

	/* This spares reading the table of mounts. */
	if (!stat(name, &status) && status.st_ino == watched->cgroup.id)
		return;

	int err = cgroup_identify(name, &found, NULL);

	if (err == -ENOENT && !watched->has_ended) {
		watched->has_ended = true;
		print_warning("cgroup %s has been removed", name);
	}
	if (err || (found.id == watched->cgroup.id && found.hierarchy == watched->cgroup.hierarchy))
		return;
	watched->cgroup = found;
	/* Where the old one cannot be taken out, it matches nothing. */
	bd_collector_remove_target(collector, &watched->target, NULL);
	watched->has_ended = bd_collector_add_target(collector, &watched->target, &error);
	if (watched->has_ended)
		print_warning("cgroup %s has been made anew, and is not sampled: restart the agent",
			      name);
	else
		print_notice("cgroup %s has been made anew, and is sampled again", name);
}

static bool is_by_name(const struct watched_target *watched)
{
	return watched->target.kind == BD_TARGET_CONTAINER || watched->target.kind == BD_TARGET_POD;
}

/* The collector has told of those that matched nothing from the start. */
static void look_at_containers(struct target_watch *target_watch, bool is_first)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts = {0};
	CLEANUP(running_containers_deinit) struct running_containers running = {0};

	if (cgroup_mounts_init(&mounts, NULL) ||
	    running_containers_init(&running, &mounts, target_watch->names, NULL))
		return;
	vec_for_each(watched, &target_watch->all) {
		const struct bd_target *target = &watched->target;
		const char *noun = target->kind == BD_TARGET_POD ? "pod" : "container";
		bool is_running = false;

		if (!is_by_name(watched))
			continue;
		vec_for_each(container, &running.all)
			is_running |= container_target_selects(target->kind, target->name,
							       &container->labels);
		if (!is_first && is_running && watched->has_ended)
			print_notice("%s %s is running", noun, target->name);
		else if (!is_first && !is_running && !watched->has_ended)
			print_warning("%s %s has ended; another of that name would be sampled",
				      noun, target->name);
		watched->has_ended = !is_running;
	}
}

static struct target_watch_state sum_up(const struct target_watch *target_watch)
{
	struct target_watch_state state = {.present = target_watch->has_machine};
	bool may_come_back = false;

	vec_for_each(watched, &target_watch->all) {
		state.ended += watched->has_ended;
		state.present += !watched->has_ended;
		may_come_back |= is_by_name(watched) || (watched->target.kind == BD_TARGET_CGROUP &&
							 target_watch->follows_cgroups);
	}
	state.is_over = state.ended && !state.present && !may_come_back;
	return state;
}

struct target_watch_state target_watch_poll(struct target_watch *target_watch,
					    struct bd_collector *collector, bool urgent)
{
	const struct target_watch_state before = sum_up(target_watch);
	uint64_t now = now_ns();

	if (!urgent && now < target_watch->looked_at + LOOK_INTERVAL_NS)
		return before;
	target_watch->looked_at = now;
	vec_for_each(watched, &target_watch->all) {
		if (watched->target.kind == BD_TARGET_PROCESS)
			look_at_process(watched);
		else if (watched->target.kind == BD_TARGET_CGROUP)
			look_at_cgroup(watched, collector);
	}
	if (target_watch->names &&
	    (!target_watch->listed_at ||
	     now >= target_watch->listed_at + (urgent ? LOOK_INTERVAL_NS : LIST_INTERVAL_NS))) {
		look_at_containers(target_watch, !target_watch->listed_at);
		target_watch->listed_at = now;
	}

	const struct target_watch_state state = sum_up(target_watch);

	if (state.is_over && !before.is_over)
		print_warning("every target has ended: the window is served until it runs out, and "
			      "/healthz fails");
	return state;
}
