#include "command/history/slice.h"

void slicer_deinit(struct slicer *slicer)
{
	vec_free(&slicer->events);
}

static uint64_t growth(uint64_t now, uint64_t before)
{
	return now - MIN(now, before);
}

static void subtract_ledger(struct profile_event *event, const struct profile_event *before)
{
	struct bd_ledger *ledger = &event->ledger;
	struct loss_causes *causes = &event->causes;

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

/* A running collector's figures are a little ahead of its snapshots. These agree with the slice. */
static void count_delivered(struct bd_profile *slice)
{
	vec_for_each(event, &slice->events)
		event->ledger.delivered = 0;
	vec_for_each(sample, &slice->samples)
		slice->events.items[sample->event].ledger.delivered++;
	vec_for_each(event, &slice->events) {
		struct bd_ledger *ledger = &event->ledger;

		ledger->taken = ledger->delivered + ledger->overwritten + ledger->dropped;
	}
}

/* The collector's own list extends a loss that goes on, so two slices could both hold it. */
static int list_losses(struct bd_profile *slice)
{
	const struct profile_info *info = &slice->info;
	struct profile_loss loss = {info->start, info->end, info->metadata_dropped, 0,
				    LOSS_METADATA};
	int err = 0;

	slice->losses.count = 0;
	if (loss.count)
		err = vec_push(&slice->losses, loss);
	for (; loss.event < slice->events.count; loss.event++) {
		const struct bd_ledger *ledger = &slice->events.items[loss.event].ledger;
		const uint64_t amounts[] = {[LOSS_OVERWRITTEN] = ledger->overwritten,
					    [LOSS_DROPPED] = ledger->dropped,
					    [LOSS_HARDWARE] = ledger->hardware_lost,
					    [LOSS_THROTTLED] = ledger->throttled_ns};

		for (loss.kind = 0; loss.kind < ARRAY_SIZE(amounts) && !err; loss.kind++) {
			bool is_time = loss.kind == LOSS_THROTTLED;

			loss.count = is_time ? 0 : amounts[loss.kind];
			loss.end = is_time ? MIN(info->start + amounts[loss.kind], info->end)
					   : info->end;
			err = amounts[loss.kind] ? vec_push(&slice->losses, loss) : 0;
		}
	}
	return err;
}

/* Slices are added up, and each would hold the same blocks again. */
static void drop_heap(struct bd_profile *slice)
{
	size_t kept = 0;

	vec_for_each(sample, &slice->samples) {
		if (!event_is_heap(&slice->events.items[sample->event]))
			slice->samples.items[kept++] = *sample;
	}
	slice->samples.count = kept;
	slice->blocks.count = 0;
}

int slicer_cut(struct slicer *slicer, struct bd_profile *snapshot, struct slice_gap *gap)
{
	struct profile_info *info = &snapshot->info;
	const struct profile_info whole = *info;
	uint64_t delivered = 0;

	while (slicer->events.count < snapshot->events.count) {
		if (vec_push(&slicer->events, (struct profile_event){0}))
			return -ENOMEM;
	}
	for (size_t i = 0; i < snapshot->events.count; i++) {
		const struct profile_event so_far = snapshot->events.items[i];

		subtract_ledger(&snapshot->events.items[i], &slicer->events.items[i]);
		slicer->events.items[i] = so_far;
		delivered += snapshot->events.items[i].ledger.delivered;
	}
	info->metadata_delivered =
		growth(whole.metadata_delivered, slicer->info.metadata_delivered);
	info->metadata_dropped = growth(whole.metadata_dropped, slicer->info.metadata_dropped);
	info->metadata_resyncs = growth(whole.metadata_resyncs, slicer->info.metadata_resyncs);
	slicer->info = whole;

	gap->ns = slicer->from ? growth(info->start, slicer->from) : 0;
	gap->samples = gap->ns ? growth(delivered, snapshot->samples.count) : 0;
	/* A snapshot includes its end. */
	slicer->from = ++info->end;
	drop_heap(snapshot);
	count_delivered(snapshot);
	return list_losses(snapshot);
}

void slice_from_snapshot(struct bd_profile *snapshot)
{
	struct profile_info *info = &snapshot->info;

	info->metadata_delivered = info->metadata_dropped = info->metadata_resyncs = 0;
	vec_for_each(event, &snapshot->events) {
		const struct profile_event so_far = *event;

		subtract_ledger(event, &so_far);
		/* It is not known when this was lost. */
		event->lost_ns = snapshot->losses.count ? so_far.lost_ns : 0;
	}
	vec_for_each(loss, &snapshot->losses) {
		if (loss->kind == LOSS_METADATA) {
			info->metadata_dropped += loss->count;
			continue;
		}

		struct bd_ledger *ledger = &snapshot->events.items[loss->event].ledger;

		ledger->overwritten += loss->kind == LOSS_OVERWRITTEN ? loss->count : 0;
		ledger->dropped += loss->kind == LOSS_DROPPED ? loss->count : 0;
		ledger->hardware_lost += loss->kind == LOSS_HARDWARE ? loss->count : 0;
		if (loss->kind == LOSS_THROTTLED)
			ledger->throttled_ns += growth(loss->end, MAX(loss->start, info->start));
	}
	count_delivered(snapshot);
}
