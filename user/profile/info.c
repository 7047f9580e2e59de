/* What the public API tells of a profile as a whole, and of its events and tasks. */
#include "base/sized.h"
#include "base/util.h"
#include "profile/profile.h"

int bd_profile_info(const struct bd_profile *profile, struct bd_profile_info *info)
{
	const struct bd_profile_info ours = {
		.start = profile->info.start,
		.end = profile->info.end,
		.wall_start = profile->info.wall_start,
		.host = profile_string(profile, profile->info.host),
		.kernel_release = profile_string(profile, profile->info.kernel_release),
		.architecture = profile_string(profile, profile->info.architecture),
		.incomplete = profile->info.incomplete,
	};

	return sized_write(info, &ours, sizeof(ours));
}

int bd_profile_outcome(const struct bd_profile *profile, struct bd_outcome *outcome)
{
	const struct bd_outcome ours = {
		.ending = profile->info.ending,
		.status = profile->info.command_status,
		.signal = profile->info.command_signal,
	};

	return sized_write(outcome, &ours, sizeof(ours));
}

uint64_t profile_count_samples(const struct bd_profile *profile)
{
	uint64_t count = 0;

	vec_for_each(sample, &profile->samples)
		count += sample_count(sample);
	return count;
}

uint64_t profile_event_weight(const struct bd_profile *profile, size_t event)
{
	uint64_t weight = 0;

	vec_for_each(sample, &profile->samples)
		weight += sample->event == event ? sample->weight : 0;
	return weight;
}

uint64_t profile_unseen_by(const struct bd_profile *profile, uint64_t time)
{
	struct unseen_reading last = {profile->info.start, 0};

	vec_for_each(next, &profile->unseen) {
		if (next->time > time) {
			__int128 growth = (__int128)next->ns - last.ns;

			return last.ns + growth * (time - last.time) / (next->time - last.time);
		}
		last = *next;
	}
	return last.ns;
}

uint64_t profile_unseen_ns(const struct bd_profile *profile, const struct profile_event *event)
{
	if (!event->unseen_is_measured || profile->info.end < profile->info.start)
		return 0;

	uint64_t by_start = profile_unseen_by(profile, profile->info.start);
	uint64_t by_end = profile_unseen_by(profile, profile->info.end);

	return by_end - MIN(by_start, by_end);
}

int bd_profile_event(const struct bd_profile *profile, unsigned int index,
		     struct bd_event_info *info)
{
	if (index >= profile->events.count)
		return -ENOENT;

	const struct profile_event *event = &profile->events.items[index];
	const struct bd_event_info ours = {
		.name = profile_string(profile, event->name),
		.period = event->period,
		.period_is_time = event->period_is_time,
		.in_microseconds = event_weighs_time(event),
		.ledger = event->ledger,
		.lost_ns = event->lost_ns,
		.unseen_ns = profile_unseen_ns(profile, event),
		.unseen = event->unseen,
		.unseen_is_measured = event->unseen_is_measured,
		.unkept = event->causes.unkept,
		.skipped = event->causes.skipped,
		.hotplug_ns = event->causes.hotplug_ns,
		.unfollowed = event->causes.unfollowed,
		.lost_frees = event->causes.lost_frees,
		.in_bytes = event_weighs_bytes(event),
	};

	return sized_write(info, &ours, sizeof(ours));
}

struct bd_task profile_show_task(const struct bd_profile *profile, const struct profile_task *task)
{
	return (struct bd_task){
		.size = sizeof(struct bd_task),
		.pid = (int)task->pid,
		.tid = (int)task->tid,
		.comm = profile_string(profile, task->comm),
		.process_name = profile_string(profile, task->process_name),
		.cgroup = profile_string(profile, task->cgroup),
		.container_id = profile_string(profile, task->container_id),
		.container_name = profile_string(profile, task->container_name),
		.pod = profile_string(profile, task->pod),
		.pod_namespace = profile_string(profile, task->pod_namespace),
		.labels = profile_string(profile, task->labels),
		.image = profile_string(profile, task->image),
		.program_labels = profile_string(profile, task->program_labels),
	};
}

int bd_profile_task(const struct bd_profile *profile, size_t index, struct bd_task *task)
{
	if (index >= profile->tasks.count)
		return -ENOENT;

	const struct bd_task ours = profile_show_task(profile, &profile->tasks.items[index]);

	return sized_write(task, &ours, sizeof(ours));
}
