#include "analysis/diff_side.h"

#include "export/measure.h"

/*
 * A timer counts a stretch of running to within one sample, however long it is. So the total's
 * variance follows the number of stretches, which is the number of samples only at worst.
 */
static double count_stretches(const struct bd_profile *profile, uint16_t index)
{
	const struct profile_event *event = &profile->events.items[index];
	AUTO_FREE const struct profile_sample **last = calloc(UINT16_MAX + 1, sizeof(*last));
	double stretches = 0;

	vec_for_each(sample, &profile->samples) {
		const struct profile_sample *before = last ? last[sample->cpu] : NULL;

		if (sample->event != index)
			continue;
		if (!before || before->task != sample->task || sample->weight != 1 ||
		    sample->time - before->time > event->period + event->period / 2)
			stretches += (double)sample->weight;
		if (last)
			last[sample->cpu] = sample;
	}
	return stretches;
}

double diff_side_measure(struct diff_side *sums, const struct bd_profile *profile, uint16_t index,
			 enum diff_unit unit)
{
	const struct profile_event *event = &profile->events.items[index];
	const struct bd_ledger *ledger = &event->ledger;
	double lost = (double)event_lost(event);
	bool counts = event->unit == UNIT_SAMPLES;
	double scale = !counts ? NS_PER_US : unit == DIFF_SAMPLES ? 1 : (double)event->period;

	if (ledger->delivered) {
		sums->lost = lost / (lost + (double)ledger->delivered);
		scale *= 1 + lost / (double)ledger->delivered;
	}
	sums->incomplete = profile->info.incomplete;
	vec_for_each(sample, &profile->samples) {
		double value = (double)sample->weight * scale;

		if (sample->event != index)
			continue;
		sums->samples += counts ? sample->weight : 1;
		sums->total += value;
		sums->variance += value * (counts ? scale : value);
	}
	if (counts && event->period_is_time && profile->info.start && !sums->lost)
		sums->variance = count_stretches(profile, index) * scale * scale;
	return scale;
}
