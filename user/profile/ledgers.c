#include "profile/ledgers.h"

void event_add_ledger(struct profile_event *sum, const struct profile_event *event)
{
	sum->ledger.taken += event->ledger.taken;
	sum->ledger.delivered += event->ledger.delivered;
	sum->ledger.overwritten += event->ledger.overwritten;
	sum->ledger.dropped += event->ledger.dropped;
	sum->ledger.late += event->ledger.late;
	sum->ledger.hardware_lost += event->ledger.hardware_lost;
	sum->ledger.throttled_ns += event->ledger.throttled_ns;
	sum->causes.unkept += event->causes.unkept;
	sum->causes.skipped += event->causes.skipped;
	sum->causes.hotplug_ns += event->causes.hotplug_ns;
	sum->causes.unfollowed += event->causes.unfollowed;
	sum->causes.lost_frees += event->causes.lost_frees;
	sum->lost_ns = MIN(sum->lost_ns + event->lost_ns, INT64_MAX);
	sum->unseen |= event->unseen;
	sum->unseen_is_measured |= event->unseen_is_measured;
}

void event_subtract_ledger(struct profile_event *event, const struct profile_event *before)
{
	struct bd_ledger *ledger = &event->ledger;
	struct loss_causes *causes = &event->causes;

	ledger->taken = growth(ledger->taken, before->ledger.taken);
	ledger->delivered = growth(ledger->delivered, before->ledger.delivered);
	ledger->overwritten = growth(ledger->overwritten, before->ledger.overwritten);
	ledger->dropped = growth(ledger->dropped, before->ledger.dropped);
	ledger->late = growth(ledger->late, before->ledger.late);
	ledger->hardware_lost = growth(ledger->hardware_lost, before->ledger.hardware_lost);
	ledger->throttled_ns = growth(ledger->throttled_ns, before->ledger.throttled_ns);
	causes->unkept = growth(causes->unkept, before->causes.unkept);
	causes->skipped = growth(causes->skipped, before->causes.skipped);
	causes->hotplug_ns = growth(causes->hotplug_ns, before->causes.hotplug_ns);
	causes->unfollowed = growth(causes->unfollowed, before->causes.unfollowed);
	causes->lost_frees = growth(causes->lost_frees, before->causes.lost_frees);
	event->lost_ns = growth(event->lost_ns, before->lost_ns);
}
