#include "command/history/slice.h"

#include "profile/ledgers.h"

void slicer_deinit(struct slicer *slicer)
{
	vec_free(&slicer->events);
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

		event_subtract_ledger(&snapshot->events.items[i], &slicer->events.items[i]);
		slicer->events.items[i] = so_far;
		delivered += snapshot->events.items[i].ledger.delivered;
	}
	info->metadata_delivered =
		growth(whole.metadata_delivered, slicer->info.metadata_delivered);
	info->metadata_dropped = growth(whole.metadata_dropped, slicer->info.metadata_dropped);
	info->metadata_resyncs = growth(whole.metadata_resyncs, slicer->info.metadata_resyncs);
	info->run = 0;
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

	info->run = 0;
	info->metadata_delivered = info->metadata_dropped = info->metadata_resyncs = 0;
	vec_for_each(event, &snapshot->events) {
		const struct profile_event so_far = *event;

		event_subtract_ledger(event, &so_far);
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
