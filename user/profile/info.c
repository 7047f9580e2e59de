/* What the public API tells of a profile as a whole, and of its events. */
#include "base/sized.h"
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
		.in_microseconds = event->unit == UNIT_MICROSECONDS,
		.ledger = event->ledger,
	};

	return sized_write(info, &ours, sizeof(ours));
}
