#include "collector/pipeline/ledgers.h"

#include "capture/bpf/memory_hooks.h"
#include "collector/stacks/decoded_events.h"

/* Losses that lie closer together than this are noted as one. */
#define JOIN_NS (10 * NS_PER_MS)
/* How many of the latest losses are tried for that. */
#define JOIN_SEARCH 8

static unsigned int unseen_by(const struct event_spec *spec, const struct capture_facts *facts)
{
	bool is_counter = spec->source == SOURCE_COUNTER;
	bool takes_each = !spec->attr.freq && spec->attr.sample_period == 1;
	unsigned int unseen = facts->misses_threads ? BD_UNSEEN_THREADS : 0;

	if (spec->attr.exclude_user)
		unseen |= BD_UNSEEN_USER_AS_ASKED;
	if (spec->attr.exclude_kernel)
		unseen |= BD_UNSEEN_KERNEL_AS_ASKED;
	else if (is_counter && facts->user_only)
		unseen |= BD_UNSEEN_KERNEL;
	if (is_counter && facts->per_thread && !takes_each)
		unseen |= BD_UNSEEN_SHORT_RUNS;
	return unseen;
}

static int start_ledgers(void *self)
{
	struct ledgers *ledgers = self;
	const struct context *context = ledgers->context;
	const struct capture_facts *facts = capture_facts(context->capture);

	ledgers->updated = now_ns();
	for (size_t i = 0; i < context->profile->events.count; i++) {
		if (vec_push(&ledgers->events, (struct event_ledger){0}))
			return -ENOMEM;

		struct event_ledger *entry = &ledgers->events.items[i];

		context->profile->events.items[i].unseen |= unseen_by(&context->events[i], facts);
		entry->throttled_since = calloc(facts->cpu_count, sizeof(uint64_t));
		if (!entry->throttled_since || ledger_init(&entry->ledger, facts->lane_count))
			return -ENOMEM;
	}
	return 0;
}

static void deinit(void *self)
{
	struct ledgers *ledgers = self;

	vec_for_each(entry, &ledgers->events) {
		ledger_deinit(&entry->ledger);
		free(entry->throttled_since);
	}
	vec_free(&ledgers->events);
}

void ledgers_seal_losses(struct ledgers *ledgers)
{
	ledgers->sealed_losses = ledgers->context->profile->losses.count;
}

static void note_span(struct ledgers *ledgers, enum loss_kind kind, size_t event, uint64_t count,
		      uint64_t start, uint64_t end)
{
	struct bd_profile *profile = ledgers->context->profile;
	size_t total = profile->losses.count;

	if (!count && kind != LOSS_THROTTLED)
		return;
	start = MIN(MAX(start, profile->info.start), end);
	live_add_loss(ledgers->live, &(struct profile_loss){start, end, count, event, kind});
	ASSERT(ledgers->sealed_losses <= total);
	for (size_t i = total; i > ledgers->sealed_losses && total - i < JOIN_SEARCH; i--) {
		struct profile_loss *last = &profile->losses.items[i - 1];

		if (last->kind == kind && last->event == event && start <= last->end + JOIN_NS) {
			last->start = MIN(last->start, start);
			last->end = MAX(last->end, end);
			last->count += count;
			return;
		}
	}
	context_check(
		ledgers->context,
		vec_push(&profile->losses, (struct profile_loss){start, end, count, event, kind}));
}

/* Notes a loss of samples, which may have been the beginnings or ends of waits. */
static void note(struct ledgers *ledgers, enum loss_kind kind, size_t event, uint64_t count,
		 uint64_t start, uint64_t end)
{
	note_span(ledgers, kind, event, count, start, end);
	if (count && (kind == LOSS_OVERWRITTEN || kind == LOSS_DROPPED) &&
	    event_has_waits(&ledgers->context->events[event]))
		waits_lose(ledgers->waits,
			   MIN(MAX(start, ledgers->context->profile->info.start), end));
}

static void end_throttling(struct ledgers *ledgers, size_t event, uint32_t cpu, uint64_t time)
{
	struct event_ledger *entry = &ledgers->events.items[event];
	uint64_t since = entry->throttled_since[cpu];

	entry->throttled_since[cpu] = 0;
	if (!since || since > time)
		return;
	entry->ledger.totals.throttled_ns += time - since;
	note(ledgers, LOSS_THROTTLED, event, 0, since, time);
}

static bool count_sample(struct ledgers *ledgers, const struct record *record, bool late)
{
	const struct sample_record *sample = &record->sample;
	struct event_ledger *entry = sample->event < ledgers->events.count
					     ? &ledgers->events.items[sample->event]
					     : NULL;

	if (sample->wait_was_found)
		return entry;
	if (!entry || sample->lane >= entry->ledger.lane_count)
		return false;

	struct ledger_gap gap =
		ledger_deliver(&entry->ledger, sample->lane, sample->sequence, record->time, late);

	note(ledgers, LOSS_OVERWRITTEN, sample->event, gap.count, gap.start, record->time);
	return true;
}

void ledgers_count_decoded(struct ledgers *ledgers, const struct sample_record *sample)
{
	struct event_ledger *entries = ledgers->events.items;
	size_t first = first_decoded_event(ledgers->context, sample->event);

	entries[sample->event].ledger.totals.delivered++;
	for (size_t i = 0; i < DECODED_EVENTS; i++)
		entries[first + i].ledger.totals.delivered +=
			decoded_event_weight(&decoded_events[i], sample) > 0;
}

static void note_unseen(struct ledgers *ledgers, const struct record *record)
{
	struct bd_profile *profile = ledgers->context->profile;
	const struct unseen_reading reading = {record->time, record->unseen.ns};

	profile->events.items[record->unseen.event].unseen_is_measured = record->unseen.is_exact;
	if (profile->info.start && reading.time > profile->info.start)
		context_check(ledgers->context, vec_push(&profile->unseen, reading));
}

static bool is_opened_on_cpus(const struct event_spec *spec, const struct capture_facts *facts)
{
	if (facts->per_thread)
		return spec->source == SOURCE_KPROBE || spec->source == SOURCE_UPROBE;
	return event_has_counter(spec) || (!facts->hits_reach_every_cpu && !event_is_traced(spec));
}

static void note_missed_cpu(struct ledgers *ledgers, const struct record *record)
{
	struct context *context = ledgers->context;
	uint64_t end = record->loss.end;
	uint64_t start = MIN(MAX(record->time, context->profile->info.start), end);

	for (size_t event = 0; event < ledgers->events.count; event++) {
		if (!is_opened_on_cpus(&context->events[event], capture_facts(context->capture)))
			continue;
		ledgers->events.items[event].ledger.totals.throttled_ns += end - start;
		ledgers->events.items[event].noted.hotplug_ns += end - start;
		note_span(ledgers, LOSS_THROTTLED, event, 0, start, end);
	}
}

bool ledgers_apply(struct ledgers *ledgers, const struct record *record, bool late)
{
	struct profile_info *info = &ledgers->context->profile->info;
	const typeof(record->loss) *loss = &record->loss;

	switch (record->kind) {
	case RECORD_SAMPLE:
		return count_sample(ledgers, record, late);
	case RECORD_THROTTLE:
		end_throttling(ledgers, loss->event, record->cpu, record->time);
		ledgers->events.items[loss->event].throttled_since[record->cpu] = record->time;
		break;
	case RECORD_UNTHROTTLE:
		end_throttling(ledgers, loss->event, record->cpu, record->time);
		break;
	case RECORD_CPU_MISSED:
		note_missed_cpu(ledgers, record);
		break;
	case RECORD_HARDWARE_LOST:
		ledgers->events.items[loss->event].ledger.totals.hardware_lost += loss->count;
		note(ledgers, LOSS_HARDWARE, loss->event, loss->count, record->time, loss->end);
		break;
	case RECORD_METADATA_LOST:
		info->metadata_dropped += loss->count;
		note(ledgers, LOSS_METADATA, 0, loss->count, record->time, loss->end);
		break;
	case RECORD_UNSEEN:
		note_unseen(ledgers, record);
		break;
	default:
		info->metadata_delivered++;
		break;
	}
	return true;
}

/* The samples that were lost before the sampler, or after the merge, count as dropped. */
static void add_other_causes(struct ledgers *ledgers, size_t index)
{
	struct context *context = ledgers->context;
	struct profile_event *event = &context->profile->events.items[index];
	struct loss_causes *causes = &event->causes, *noted = &ledgers->events.items[index].noted;

	causes->skipped = capture_skipped(context->capture, index);
	causes->hotplug_ns = noted->hotplug_ns;
	if (context->events[index].source == SOURCE_HEAP)
		causes->unfollowed =
			capture_facts(context->capture)->memory->shared->unfollowed_blocks;
	event->ledger.taken += causes->skipped + causes->unfollowed;
	event->ledger.delivered -= causes->unkept;
	event->ledger.dropped += causes->unkept + causes->skipped + causes->unfollowed;
	note_span(ledgers, LOSS_DROPPED, index,
		  causes->unkept - noted->unkept + causes->skipped - noted->skipped +
			  causes->unfollowed - noted->unfollowed,
		  ledgers->updated, context->now);
	*noted = *causes;
}

/* Brings the profile's ledgers up to date. */
static void update(struct ledgers *ledgers)
{
	struct context *context = ledgers->context;

	for (size_t event = 0; event < ledgers->events.count; event++) {
		struct bd_ledger *totals = &ledgers->events.items[event].ledger.totals;
		uint64_t dropped = totals->dropped;

		if (event_is_traced(&context->events[event]))
			totals->taken = totals->delivered;
		else
			capture_count(context->capture, event, totals);
		note(ledgers, LOSS_DROPPED, event, totals->dropped - dropped, ledgers->updated,
		     context->now);
		context->profile->events.items[event].ledger = *totals;
		add_other_causes(ledgers, event);
	}
	ledgers->updated = context->now;
}

static void count_last_losses(void *self, uint64_t time)
{
	struct ledgers *ledgers = self;
	const struct capture *capture = ledgers->context->capture;

	for (size_t event = 0; event < ledgers->events.count; event++) {
		struct ledger *ledger = &ledgers->events.items[event].ledger;

		for (size_t lane = 0; lane < ledger->lane_count; lane++) {
			struct ledger_gap gap = ledger_close_lane(
				ledger, lane, capture_written(capture, event, lane));

			note(ledgers, LOSS_OVERWRITTEN, event, gap.count, gap.start, time);
		}
		for (size_t cpu = 0; cpu < capture_facts(capture)->cpu_count; cpu++)
			end_throttling(ledgers, event, cpu, time);
	}
	update(ledgers);
}

static void add_ledger(struct bd_ledger *sum, const struct bd_ledger *ledger)
{
	sum->taken += ledger->taken;
	sum->delivered += ledger->delivered;
	sum->overwritten += ledger->overwritten;
	sum->dropped += ledger->dropped;
	sum->late += ledger->late;
	sum->hardware_lost += ledger->hardware_lost;
	sum->throttled_ns += ledger->throttled_ns;
}

static void publish(void *self, struct bd_stats *stats)
{
	struct ledgers *ledgers = self;
	const struct bd_profile *profile = ledgers->context->profile;

	update(ledgers);
	for (size_t i = 0; i < profile->events.count && !ledgers->context->events[i].hidden; i++)
		add_ledger(&stats->samples, &profile->events.items[i].ledger);
	stats->metadata_delivered = profile->info.metadata_delivered;
	stats->metadata_dropped = profile->info.metadata_dropped;
}

PART ledgers_init(struct ledgers *ledgers, struct context *context, struct live *live,
		  struct waits *waits)
{
	*ledgers = (struct ledgers){.context = context, .live = live, .waits = waits};
	return (struct part){ledgers,
			     .start = start_ledgers,
			     .publish = publish,
			     .remap = part_has_no_indexes,
			     .end = count_last_losses,
			     .deinit = deinit};
}
