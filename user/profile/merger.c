#include "profile/merger.h"

#include <stdio.h>

#include "base/error.h"
#include "profile/clip.h"
#include "profile/coverage.h"
#include "profile/label_limit.h"
#include "profile/ledgers.h"
#include "profile/selection.h"

/* As in a recording, so that the result can be saved. */
#define EVENTS_MAX 4096
#define WEIGHT_MAX (1ULL << 62)
#define CPUS_MAX 65536
#define HOST_LABEL "host"

/* One profile on its way into the result. */
struct addition {
	struct profile_merger *merger;
	struct selection selection;
	struct counted_run *counted; /* NULL if its ledgers count only itself */
	const char *host;	     /* to label its tasks with, or NULL */
	struct event_map {
		uint16_t index;
		uint64_t remainder; /* see reweigh() */
	} * events;
};

int merger_init(struct profile_merger *merger, uint64_t step, size_t row_limit)
{
	*merger = (struct profile_merger){
		.rollup = {.profile = profile_create(), .step = step, .row_limit = row_limit}};
	return merger->rollup.profile ? 0 : -ENOMEM;
}

void merger_deinit(struct profile_merger *merger)
{
	rollup_deinit(&merger->rollup);
	vec_free(&merger->coverage);
	strings_deinit(&merger->hosts);
	repeats_deinit(&merger->repeats);
	vec_for_each(run, &merger->runs)
		vec_free(&run->events);
	vec_free(&merger->runs);
}

static uint64_t on_wall_clock(const struct profile_info *info, uint64_t time)
{
	return info->wall_start ? MAX(time, info->start) - info->start + info->wall_start : time;
}

/* Threads of different hosts must stay apart, though their ids and names may be equal. */
static int label_with_host(struct bd_profile *profile, struct profile_task *task, const char *host)
{
	const char *labels = profile_string(profile, task->labels);
	char text[STRING_MAX];

	if (!*host || host_labels_have(labels, HOST_LABEL))
		return 0;
	snprintf(text, sizeof(text), HOST_LABEL "=%.*s%s%s", (int)strcspn(host, ",="), host,
		 *labels ? "," : "", labels);

	int id = strings_intern(&profile->strings, text);

	task->labels = MAX(id, 0);
	return MIN(id, 0);
}

static int label_earlier_task(struct profile_task *task, void *context)
{
	struct profile_merger *merger = context;

	return label_with_host(merger->rollup.profile, task, strings_get(&merger->hosts, 1));
}

static int adapt_task(struct profile_task *task, void *context)
{
	const struct addition *addition = context;
	struct rollup *rollup = &addition->merger->rollup;

	rollup_fold_task(rollup, task);
	return addition->host ? label_with_host(rollup->profile, task, addition->host) : 0;
}

static int add_host(struct addition *addition)
{
	const struct bd_profile *from = addition->selection.from;
	struct profile_merger *merger = addition->merger;
	struct bd_profile *to = merger->rollup.profile;
	const char *host = profile_string(from, from->info.host);
	size_t known = merger->hosts.texts.count;
	char text[STRING_MAX];

	if (strings_intern(&merger->hosts, host) < 0)
		return -ENOMEM;
	addition->host = merger->hosts.texts.count > 1 ? host : NULL;
	if (merger->hosts.texts.count == known) {
		to->info.cpu_count = MAX(to->info.cpu_count, from->info.cpu_count);
		return 0;
	}
	to->info.cpu_count = MIN(to->info.cpu_count + from->info.cpu_count, CPUS_MAX);
	if (known)
		snprintf(text, sizeof(text), "%s and %zu more", strings_get(&merger->hosts, 1),
			 known);

	int name = strings_intern(&to->strings, known ? text : host);

	if (name < 0)
		return name;
	to->info.host = name;
	return known == 1 ? rollup_rewrite_tasks(&merger->rollup, label_earlier_task, merger) : 0;
}

/* A fact that the profiles may disagree on, such as the kernel's release. */
static int add_fact(struct addition *addition, string_id *known, string_id fresh)
{
	selection_string(&addition->selection, &fresh);

	int id = *known && fresh && *known != fresh
			 ? strings_intern(&addition->selection.to->strings, "(several)")
			 : (int)(fresh ?: *known);

	*known = MAX(id, 0);
	return MIN(id, 0);
}

static int find_counted_run(struct addition *addition)
{
	struct profile_merger *merger = addition->merger;
	uint64_t id = addition->selection.from->info.run;

	vec_for_each(run, &merger->runs)
		addition->counted = run->id == id ? run : addition->counted;
	if (!id || addition->counted)
		return 0;
	if (vec_push(&merger->runs, (struct counted_run){.id = id}))
		return -ENOMEM;
	addition->counted = vec_last(&merger->runs);
	return 0;
}

static void add_growth(uint64_t *sum, uint64_t *counted, uint64_t count)
{
	*sum += growth(count, *counted);
	*counted = MAX(*counted, count);
}

static int add_info(struct addition *addition)
{
	const struct profile_info *from = &addition->selection.from->info;
	struct profile_info *to = &addition->selection.to->info;
	uint64_t start = on_wall_clock(from, from->start);
	bool is_first = !addition->merger->inputs;
	struct counted_run nothing = {0}, *counted = addition->counted ?: &nothing;

	to->start = to->wall_start = is_first ? start : MIN(to->start, start);
	to->end = MAX(to->end, on_wall_clock(from, from->end));
	to->run = is_first || to->run == from->run ? from->run : 0;
	add_growth(&to->metadata_delivered, &counted->metadata_delivered, from->metadata_delivered);
	add_growth(&to->metadata_dropped, &counted->metadata_dropped, from->metadata_dropped);
	add_growth(&to->metadata_resyncs, &counted->metadata_resyncs, from->metadata_resyncs);
	to->incomplete |= from->incomplete;
	to->some_tasks_only |= from->some_tasks_only;
	to->folding = MAX(to->folding, from->folding);
	to->ending = is_first || to->ending == from->ending ? from->ending : BD_ENDING_STOPPED;
	if (!to->command_status && !to->command_signal) {
		to->command_status = from->command_status;
		to->command_signal = from->command_signal;
	}
	return add_fact(addition, &to->kernel_release, from->kernel_release)
		       ?: add_fact(addition, &to->architecture, from->architecture) ?: add_host(addition);
}

static int add_coverage(struct profile_merger *merger, const struct bd_profile *from)
{
	const struct covered_part whole = {from->info.start, from->info.end, 0};

	for (size_t i = 0; i < MAX(from->coverage.count, 1); i++) {
		struct covered_part part = from->coverage.count ? from->coverage.items[i] : whole;
		struct covered_part *last = vec_last(&merger->coverage);

		part.start = on_wall_clock(&from->info, part.start);
		part.end = on_wall_clock(&from->info, part.end);
		if (last && last->end == part.start && last->step == part.step)
			last->end = part.end;
		else if (vec_push(&merger->coverage, part))
			return -ENOMEM;
	}
	return 0;
}

/*
 * Turns a count of samples at one period into a count at a shorter one. What rounding leaves goes
 * to the next sample, so that sums are right. Returns 0 or -E2BIG.
 */
static int reweigh(struct profile_merger *merger, struct profile_sample *sample, uint64_t period,
		   uint64_t shorter, uint64_t *remainder)
{
	unsigned __int128 weight = sample->weight;

	if (period > shorter) {
		weight = weight * period + *remainder;
		*remainder = weight % shorter;
		weight /= shorter;
	}
	if (weight > WEIGHT_MAX - merger->weight)
		return -E2BIG;
	sample->weight = weight;
	merger->weight += sample->weight;
	return 0;
}

static int shorten_period(struct profile_merger *merger, size_t index, uint64_t period)
{
	struct bd_profile *profile = merger->rollup.profile;
	uint64_t before = profile->events.items[index].period, remainder = period / 2;

	profile->events.items[index].period = period;
	vec_for_each(sample, &profile->samples) {
		if (sample->event != index)
			continue;
		merger->weight -= sample->weight;
		if (reweigh(merger, sample, before, period, &remainder))
			return -E2BIG;
	}
	return 0;
}

static bool is_same_event(const struct profile_event *a, const struct profile_event *b)
{
	return a->name == b->name && a->unit == b->unit && event_quantity(a) == event_quantity(b);
}

/* Leaves in the event's ledger only what the result lacks. Returns 0 or -ENOMEM. */
static int drop_counted(struct counted_run *run, size_t index, struct profile_event *event)
{
	while (run->events.count <= index) {
		if (vec_push(&run->events, (struct profile_event){0}))
			return -ENOMEM;
	}
	event_subtract_ledger(event, &run->events.items[index]);
	event_add_ledger(&run->events.items[index], event);
	return 0;
}

static int add_event(struct addition *addition, struct profile_event event, struct event_map *map)
{
	struct bd_profile *to = addition->selection.to;
	size_t index = 0;

	selection_string(&addition->selection, &event.name);
	while (index < to->events.count && !is_same_event(&to->events.items[index], &event))
		index++;
	map->index = index;
	if (addition->counted && drop_counted(addition->counted, index, &event))
		return -ENOMEM;
	if (index == to->events.count)
		return index == EVENTS_MAX ? -E2BIG : vec_push(&to->events, event);

	struct profile_event *known = &to->events.items[index];

	event_add_ledger(known, &event);
	map->remainder = known->period / 2;
	if (event_counts_samples(known) && event.period < known->period)
		return shorten_period(addition->merger, index, event.period);
	return 0;
}

static int add_samples(struct addition *addition)
{
	struct selection *selection = &addition->selection;
	struct rollup *rollup = &addition->merger->rollup;
	const struct bd_profile *from = selection->from;

	vec_for_each(sample, &from->samples) {
		const struct profile_event *event = &from->events.items[sample->event];
		struct event_map *map = &addition->events[sample->event];
		enum task_folding folding = rollup->folding;
		struct profile_sample copy = *sample;

		copy.time = on_wall_clock(&from->info, sample->time);
		copy.stack = selection_stack(selection, sample->stack);
		copy.task = selection_task(selection, sample->task);
		copy.event = map->index;
		if (selection->failed)
			return -ENOMEM;

		int err = reweigh(addition->merger, &copy,
				  event_counts_samples(event) ? event->period : 0,
				  selection->to->events.items[map->index].period, &map->remainder)
				  ?: rollup_add(rollup, &copy);

		if (err)
			return err;
		if (rollup->folding != folding)
			memset(selection->tasks, 0, from->tasks.count * sizeof(*selection->tasks));
	}
	return 0;
}

/* Summed samples have lost their times, beside which the freed blocks would mean nothing. */
static int add_freed_blocks(struct addition *addition)
{
	struct selection *selection = &addition->selection;
	const struct bd_profile *from = selection->from;

	if (addition->merger->rollup.step)
		vec_free(&selection->to->blocks);
	for (size_t i = 0; i < from->blocks.count && !addition->merger->rollup.step; i++) {
		struct profile_block copy = from->blocks.items[i];

		copy.freed = on_wall_clock(&from->info, copy.freed);
		copy.sample.time = on_wall_clock(&from->info, copy.sample.time);
		copy.sample.stack = selection_stack(selection, copy.sample.stack);
		copy.sample.task = selection_task(selection, copy.sample.task);
		copy.sample.event = addition->events[copy.sample.event].index;

		int err = reweigh(addition->merger, &copy.sample, 0, 0, NULL)
				  ?: vec_push(&selection->to->blocks, copy);

		if (err)
			return err;
	}
	return 0;
}

static int add_losses(struct addition *addition)
{
	const struct bd_profile *from = addition->selection.from;

	vec_for_each(loss, &from->losses) {
		struct profile_loss copy = *loss;

		if (loss->end < from->info.start || loss->start > from->info.end)
			continue;
		copy.start = on_wall_clock(&from->info, loss->start);
		copy.end = on_wall_clock(&from->info, MIN(loss->end, from->info.end));
		copy.event = loss->kind == LOSS_METADATA ? 0 : addition->events[loss->event].index;
		if (vec_push(&addition->selection.to->losses, copy))
			return -ENOMEM;
	}
	return 0;
}

/* The readings go on from the last one. merger_finish() puts them in order of time. */
static int add_unseen(struct bd_profile *to, const struct bd_profile *from)
{
	const struct profile_info *info = &from->info;

	if (!from->unseen.count)
		return 0;

	uint64_t sum = to->unseen.count ? to->unseen.items[to->unseen.count - 1].ns : 0;
	uint64_t seen = profile_unseen_by(from, info->start);
	int err = vec_push(&to->unseen,
			   (struct unseen_reading){on_wall_clock(info, info->start), sum});

	for (size_t i = 0; i <= from->unseen.count && !err; i++) {
		struct unseen_reading reading = {info->end, 0};

		if (i == from->unseen.count)
			reading.ns = profile_unseen_by(from, info->end);
		else
			reading = from->unseen.items[i];
		if (reading.time <= info->start || reading.time > info->end || reading.ns < seen)
			continue;
		sum = MIN(sum + reading.ns - seen, INT64_MAX);
		seen = reading.ns;
		err = vec_push(&to->unseen,
			       (struct unseen_reading){on_wall_clock(info, reading.time), sum});
	}
	return err;
}

static int add_all(struct addition *addition)
{
	const struct bd_profile *from = addition->selection.from;
	int err = find_counted_run(addition) ?: add_info(addition) ?: add_coverage(addition->merger, from);

	for (size_t i = 0; i < from->events.count && !err; i++)
		err = add_event(addition, from->events.items[i], &addition->events[i]);
	err = err ?: add_samples(addition) ?: add_freed_blocks(addition) ?: add_losses(addition);
	if (!err && addition->merger->spikes)
		err = spikes_add(addition->merger->spikes, from);
	return err ?: add_unseen(addition->selection.to, from);
}

static int add_whole(struct profile_merger *merger, const struct bd_profile *profile,
		     struct bd_error *error)
{
	struct bd_profile *to = merger->rollup.profile;
	struct addition addition = {.merger = merger};
	int err = -ENOMEM;

	if (merger->inputs && !to->info.start != !profile->info.start)
		return fail(error, -EINVAL,
			    "folded stacks have no times or rate, so they merge only with other "
			    "folded stacks");
	if (on_wall_clock(&profile->info, profile->info.end) > INT64_MAX)
		return fail(error, -E2BIG, "its times lie too far in the future");
	addition.events = calloc(profile->events.count + 1, sizeof(*addition.events));
	if (selection_open(&addition.selection, profile, to) && addition.events) {
		addition.selection.shares_builds = true;
		addition.selection.adapt_task = adapt_task;
		addition.selection.context = &addition;
		err = add_all(&addition);
	}
	free(addition.events);
	if (!selection_close(&addition.selection) || err == -ENOMEM)
		return fail_no_memory(error);
	if (err)
		return fail(error, err, "there are too many events or samples for one profile");
	merger->inputs++;
	if (merger->byte_limit && profile_bytes(to) > merger->byte_limit)
		return fail(error, -E2BIG,
			    "the profile would take over %llu MiB of memory: choose a shorter "
			    "span, or filter it",
			    merger->byte_limit / MIB);
	return 0;
}

/* Samples cannot be summed while each request has labels of its own. */
static int add(struct profile_merger *merger, const struct bd_profile *profile,
	       struct bd_error *error)
{
	const struct rollup *rollup = &merger->rollup;
	bool is_summed = rollup->step || (rollup->row_limit &&
					  rollup->profile->samples.count + profile->samples.count >
						  rollup->row_limit);

	if (!is_summed || !profile_has_many_labels(profile))
		return add_whole(merger, profile, error);

	CLEANUP(rollup_deinit)
	struct rollup copy = {.profile = profile_select(profile, NULL, NULL)};

	return !copy.profile || rollup_limit_labels(&copy) ? fail_no_memory(error)
							   : add_whole(merger, copy.profile, error);
}

static int add_unfiltered(struct profile_merger *merger, const struct bd_profile *profile,
			  struct bd_error *error)
{
	merger->offered += profile_count_samples(profile);
	return add(merger, profile, error);
}

/* 0 for a bound that lies outside the profile's span, and so cuts nothing off. */
static uint64_t on_own_clock(const struct profile_info *info, uint64_t wall)
{
	uint64_t start = on_wall_clock(info, info->start);

	return wall > start && wall <= on_wall_clock(info, info->end) ? wall - start + info->start
								      : 0;
}

static bool lies_outside(const struct profile_info *info, const struct bd_filter *filter)
{
	return filter->from > on_wall_clock(info, info->end) ||
	       (filter->to && filter->to <= on_wall_clock(info, info->start));
}

static int add_filtered(struct profile_merger *merger, struct bd_profile *profile,
			const struct bd_filter *filter, struct bd_error *error)
{
	const struct profile_info *info = &profile->info;
	const struct bd_filter everything = {.size = sizeof(everything)};
	struct bd_filter own = *filter;
	struct bd_profile *filtered;

	if ((filter->from || filter->to) && !info->start)
		return fail(error, -EINVAL, "the samples have no times to filter by");
	if (lies_outside(info, filter))
		return 0;
	own.from = on_own_clock(info, filter->from);
	own.to = on_own_clock(info, filter->to);
	if (!memcmp(&own, &everything, sizeof(own)))
		return add_unfiltered(merger, profile, error);
	merger->offered += profile_count_samples(profile);
	profile_clip_waits(profile, own.from, own.to);

	int err =
		bd_profile_filter(profile, &own, &filtered, error) ?: add(merger, filtered, error);

	bd_profile_destroy(filtered);
	return err;
}

/* What a caller asks to add. Only with a filter may the profile be changed. */
struct offer {
	struct profile_merger *merger;
	const struct bd_profile *profile;
	const struct bd_filter *filter;
};

static int add_new_part(struct bd_profile *copy, void *context, struct bd_error *error)
{
	const struct offer *offer = context;
	struct bd_profile *part = copy ?: (struct bd_profile *)offer->profile;

	return offer->filter ? add_filtered(offer->merger, part, offer->filter, error)
			     : add_unfiltered(offer->merger, part, error);
}

int merger_add(struct profile_merger *merger, const struct bd_profile *profile,
	       struct bd_error *error)
{
	return repeats_add_new(&merger->repeats, profile, add_new_part,
			       &(struct offer){merger, profile, NULL}, error);
}

int merger_add_filtered(struct profile_merger *merger, struct bd_profile *profile,
			const struct bd_filter *filter, struct bd_error *error)
{
	if (profile->info.start && lies_outside(&profile->info, filter))
		return 0;
	return repeats_add_new(&merger->repeats, profile, add_new_part,
			       &(struct offer){merger, profile, filter}, error);
}

static int compare_readings(const void *left, const void *right)
{
	const struct unseen_reading *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(b->ns, a->ns);
}

/* Of the readings within a step, the first and the last are enough. */
static void order_unseen(struct bd_profile *profile, uint64_t step)
{
	struct unseen_reading *readings = profile->unseen.items;
	size_t count = profile->unseen.count, kept = 0;
	uint64_t sum = 0;

	for (size_t i = count; i-- > 1;)
		readings[i].ns -= readings[i - 1].ns;
	vec_sort(&profile->unseen, compare_readings);
	for (size_t i = 0; i < count; i++) {
		sum += readings[i].ns;
		if (step && kept > 1 && readings[kept - 2].time / step == readings[i].time / step)
			kept--;
		readings[kept++] = (struct unseen_reading){readings[i].time, sum};
	}
	profile->unseen.count = kept;
}

struct bd_profile *merger_finish(struct profile_merger *merger)
{
	coverage_list *parts = &merger->coverage;
	struct bd_profile *profile = merger->rollup.profile;

	rollup_finish(&merger->rollup);
	order_unseen(profile, merger->rollup.step);
	vec_for_each(part, parts)
		part->step = profile->info.start ? MAX(part->step, merger->rollup.step) : 0;
	coverage_join(parts);
	if (parts->count > 1 || (parts->count && parts->items[0].step)) {
		profile->coverage = *parts;
		*parts = (coverage_list){0};
	}
	return TAKE(merger->rollup.profile);
}
