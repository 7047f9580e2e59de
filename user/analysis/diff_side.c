#include "analysis/diff_side.h"

#include <math.h>

#include "base/util.h"
#include "profile/coverage.h"
#include "profile/wait_stack.h"

/*
 * A long wait is measured, so its error is at most a tick of the scheduler. A wait shorter than
 * that may have been sampled, and counts as one draw of its own length. So does a longer wait that
 * is known to have been sampled.
 */
#define WAIT_PRECISION_US 4000.0
/* The least threshold of bpf/waits/choice.bpf.h. Under load it is doubled one or more times. */
#define STRATUM_US ((1 << 20) / 1000.0)
/* A folded line sums timer samples whose period is not known. This is the longest default. */
#define FOLDED_PERIOD_US (1e6 / 97)
/* A thread or a CPU that fills this much of a span cannot show a regression. */
#define SATURATED_SHARE 0.9

static bool is_wait(const struct bd_profile *profile, const struct profile_sample *sample)
{
	struct wait_parts parts;

	return wait_parts_of(profile, &profile->stacks.items[sample->stack], &parts);
}

static bool is_same_wait(const struct profile_sample *a, const struct profile_sample *b)
{
	return a->time == b->time && a->task == b->task && a->event == b->event;
}

/*
 * The length of the strata that a sampled wait stands for, or 0 for a wait that was measured. A
 * sampled wait weighs exactly one or two thresholds, which a measured one almost never does. Its
 * sleep and its wait for a CPU are two neighbouring samples.
 */
static double stratum_of(const struct bd_profile *profile, const struct profile_sample *sample)
{
	size_t at = sample - profile->samples.items;
	double whole = (double)sample->weight, strata;

	if (at && is_same_wait(sample, sample - 1))
		whole += (double)sample[-1].weight;
	else if (at + 1 < profile->samples.count && is_same_wait(sample, sample + 1))
		whole += (double)sample[1].weight;
	strata = round(whole / STRATUM_US);
	if (fabs(whole - strata * STRATUM_US) >= 1 || __builtin_popcountll((uint64_t)strata) > 2)
		return 0;
	return whole;
}

struct measure diff_sample_measure(const struct bd_profile *profile,
				   const struct profile_sample *sample, double scale)
{
	const struct profile_event *event = &profile->events.items[sample->event];
	double weight = (double)sample->weight, variance = weight;
	double count = MAX(sample_count(sample), 1);

	/* A block of at least the period weighs itself, and a smaller one stands for others. */
	if (event_weighs_bytes(event) && event->period) {
		variance = weight > 2 * count * (double)event->period
				   ? weight
				   : weight * (double)event->period;
	} else if (sample->summed && !event_counts_samples(event)) {
		/* Summed samples are taken to have been equal. */
		double each = weight / count;

		variance = count *
			   pow(is_wait(profile, sample) ? MIN(each, WAIT_PRECISION_US) : each, 2);
	} else if (!event_counts_samples(event)) {
		if (is_wait(profile, sample))
			variance = fmax(pow(MIN(weight, WAIT_PRECISION_US), 2),
					weight * stratum_of(profile, sample));
		else
			variance *= profile->info.start ? weight : MIN(weight, FOLDED_PERIOD_US);
	}
	return (struct measure){weight * scale, variance * scale * scale};
}

/* The period of the timer that took a sample, or 0 if it is not one tick of a timer. */
static uint64_t tick_of(const struct bd_profile *profile, const struct profile_sample *sample)
{
	const struct profile_event *event = &profile->events.items[sample->event];

	if (!profile->info.start || sample->summed)
		return 0;
	if (event_weighs_time(event))
		return is_wait(profile, sample) ? 0 : event_amount(event, sample->weight);
	return event->period_is_time && sample->weight == 1 ? event->period : 0;
}

/* An event's samples, in the unit of their weights. */
struct tally {
	uint64_t rows;
	struct measure all;
	double variance_of_total;
};

/*
 * A timer counts a stretch of running to within one sample, however long it is. So the total's
 * variance follows the number of stretches, which is the number of samples only at worst.
 */
static int take_tally(const struct bd_profile *profile, uint16_t event, struct tally *tally)
{
	AUTO_FREE const struct profile_sample **last = calloc(UINT16_MAX + 1, sizeof(*last));

	if (!last)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples) {
		if (sample->event != event)
			continue;

		const struct profile_sample *before = last[sample->cpu];
		struct measure measure = diff_sample_measure(profile, sample, 1);
		uint64_t tick = tick_of(profile, sample);

		tally->rows += sample_count(sample);
		measure_add(&tally->all, measure);
		if (!tick || !before || before->task != sample->task ||
		    sample->time - before->time > tick + tick / 2)
			tally->variance_of_total += measure.variance;
		last[sample->cpu] = sample;
	}
	return 0;
}

static void may_be_up_to(struct diff_side *side, double most, const char *uncertainty)
{
	if (most > side->most) {
		side->most = most;
		side->uncertainty = uncertainty;
	}
}

/* A ledger counts from the start of collecting, which a snapshot or a filter may have left out. */
static double lost_within_span(const struct bd_profile *profile, uint16_t event,
			       uint64_t *throttled_ns)
{
	double lost = 0;

	vec_for_each(loss, &profile->losses) {
		uint64_t start = MAX(loss->start, profile->info.start);
		uint64_t end = MIN(loss->end, profile->info.end);

		if (loss->kind == LOSS_METADATA || loss->event != event || end < start)
			continue;
		if (loss->kind == LOSS_THROTTLED)
			*throttled_ns += MIN(end - start, UINT64_MAX - *throttled_ns);
		else
			lost += (double)loss->count;
	}
	return lost;
}

/* Returns how many samples were lost for each one that is there. */
static double allow_for_lost_samples(struct diff_side *side, const struct bd_profile *profile,
				     const struct profile_event *event, double rows, double lost)
{
	double overall = (double)event_lost(event) / (double)MAX(event->ledger.delivered, 1);

	/* With every sample at hand, the ledger gives the total exactly. */
	if (rows == (double)event->ledger.delivered) {
		side->least = side->most = side->total * (1 + overall);
		return overall;
	}
	may_be_up_to(side, side->total * (1 + lost / rows), DIFF_LOST_REASON);
	/* A lost sample's thread is unknown, so maybe only some were of these threads. */
	if (profile->info.some_tasks_only || profile->info.ending == BD_ENDING_UNKNOWN)
		return MIN(overall, lost / rows);
	return lost / rows;
}

/* Returns how much time was lost for each unit that is there. */
static double allow_for_lost_waits(struct diff_side *side, const struct bd_profile *profile,
				   const struct profile_event *event, double lost)
{
	double all_lost = (double)event_lost(event);

	/* An older recording counts only records, and one of them may stand for any time. */
	if (lost && !event->lost_ns && profile->info.ending == BD_ENDING_UNKNOWN) {
		may_be_up_to(side, INFINITY, DIFF_LOST_REASON);
		return all_lost / (double)MAX(event->ledger.delivered, 1);
	}
	if (all_lost && !lost && !side->throttled_ns)
		return 0;
	may_be_up_to(side, side->total + (double)event->lost_ns, DIFF_LOST_REASON);
	if (side->total && lost >= all_lost && !profile->info.some_tasks_only)
		return (double)event->lost_ns / side->total;
	side->unplaced_lost_ns = event->lost_ns;
	return 0;
}

static void allow_for_loss(struct diff_side *side, const struct bd_profile *profile, uint16_t index,
			   const struct tally *tally)
{
	const struct profile_event *event = &profile->events.items[index];
	double lost = lost_within_span(profile, index, &side->throttled_ns), ratio = 0;

	if (event_weighs_time(event))
		ratio = allow_for_lost_waits(side, profile, event, lost);
	else if (tally->rows)
		ratio = allow_for_lost_samples(side, profile, event, (double)tally->rows, lost);
	side->lost = ratio / (1 + ratio);
	side->total *= 1 + ratio;
	side->weight_scale *= 1 + ratio;
}

/* `per_ns` is the amount that a nanosecond of CPU time comes to, or 0 if the event is no clock. */
static void allow_for_unseen(struct diff_side *side, const struct bd_profile *profile,
			     const struct profile_event *event, double per_ns)
{
	double unseen = (double)profile_unseen_ns(profile, event) * per_ns;
	double throttled = per_ns ? (double)side->throttled_ns * per_ns : INFINITY;

	if (profile->info.some_tasks_only) {
		may_be_up_to(side, side->most + unseen,
			     "has CPU time in no sample, which may be these threads': record as "
			     "root with BPF, or compare all threads");
	} else {
		side->unseen = unseen;
		side->total += unseen;
		side->least += unseen;
		side->most += unseen;
	}
	if (side->throttled_ns)
		may_be_up_to(side, side->most + throttled,
			     "was held back by the kernel: lower the rate");
	if (!event->unseen_is_measured && (event->unseen & BD_UNSEEN_KERNEL))
		may_be_up_to(side, INFINITY,
			     "could not see the kernel: record as root, or add :u to the event to "
			     "judge user space alone");
	else if (!event->unseen_is_measured && (event->unseen & BD_UNSEEN_SHORT_RUNS) && per_ns &&
		 !(event->unseen & (BD_UNSEEN_KERNEL_AS_ASKED | BD_UNSEEN_USER_AS_ASKED)))
		may_be_up_to(side, INFINITY, "could not see short threads: record with BPF");
	if (event->unseen & (BD_UNSEEN_ALLOCATIONS | BD_UNSEEN_MANAGED_HEAP))
		may_be_up_to(side, INFINITY, "could not see all memory");
	if (event->unseen & BD_UNSEEN_THREADS)
		may_be_up_to(side, INFINITY, "could not see every thread: record as root");
}

/* `ns_per_weight` spreads what was lost or unseen evenly over the samples. */
static int find_saturation(struct diff_side *side, const struct bd_profile *profile, uint16_t event,
			   double ns_per_weight)
{
	AUTO_FREE double *by_task = calloc(profile->tasks.count + 1, sizeof(*by_task));
	double full = SATURATED_SHARE * (double)side->duration_ns, all = 0, in_full_tasks = 0;
	bool counts_cpu_time = event_is_timer(&profile->events.items[event]);

	if (!by_task)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples) {
		if (sample->event == event)
			by_task[sample->task] += (double)sample->weight * ns_per_weight;
	}
	for (size_t i = 0; i <= profile->tasks.count; i++) {
		all += by_task[i];
		in_full_tasks += by_task[i] >= full ? by_task[i] : 0;
	}
	side->is_saturated =
		in_full_tasks > all / 2 || (counts_cpu_time && profile->info.cpu_count &&
					    all >= full * profile->info.cpu_count);
	return 0;
}

int diff_side_init(struct diff_side *side, const struct bd_profile *profile, uint16_t index,
		   enum quantity quantity)
{
	const struct profile_event *event = &profile->events.items[index];
	const struct profile_info *info = &profile->info;
	double scale = quantity == QUANTITY_SAMPLES ? 1 : (double)event_scale(event);
	double per_ns = event_measures_time(event) ? scale / (double)event_amount(event, 1) : 0;
	struct tally tally = {0};

	*side = (struct diff_side){
		.duration_ns = info->start ? profile_covered_ns(profile) : 0,
		.missing_ns = info->ending == BD_ENDING_EXIT ? 0 : profile_missing_ns(profile),
		.ending = info->ending,
		.command_status = info->command_status,
		.failure = caveat_failure(info),
		.incomplete = info->incomplete,
		.unseen_bits = event->unseen,
		.unseen_caveat = caveat_unseen(profile, index),
		.weight_scale = scale,
	};
	if (take_tally(profile, index, &tally))
		return -ENOMEM;
	side->samples = event_counts_samples(event) ? (uint64_t)tally.all.value : tally.rows;
	side->total = side->least = side->most = tally.all.value * scale;
	allow_for_loss(side, profile, index, &tally);
	allow_for_unseen(side, profile, event, per_ns);
	if (side->incomplete)
		may_be_up_to(side, INFINITY, "is incomplete: record it again");

	side->draws = side->unseen / scale;
	if (tally.all.variance)
		side->draws += pow(tally.all.value, 2) / tally.all.variance;
	/* The kernel's own count leaves nothing to chance, but for the span's ends. */
	if (side->unseen)
		side->variance = pow(scale, 2);
	else
		side->variance = (side->lost ? tally.all.variance : tally.variance_of_total) *
				 pow(side->weight_scale, 2);
	if (!per_ns || !side->duration_ns || !tally.all.value)
		return 0;
	return find_saturation(side, profile, index, side->total / per_ns / tally.all.value);
}

void diff_side_match(struct diff_side *side, const struct diff_side *other)
{
	if (side->unseen_bits & ~other->unseen_bits & BD_UNSEEN_CHILDREN_AS_ASKED)
		may_be_up_to(side, INFINITY,
			     "leaves child processes out, unlike the other: record both alike");
	/* The other side may lack as much CPU time, without having measured it. */
	if (side->unseen && other->ending == BD_ENDING_UNKNOWN) {
		side->least -= side->unseen;
		side->uncertainty = side->uncertainty
					    ?: "has CPU time in no sample, of which the other says "
					       "nothing: record both alike";
	}
}
