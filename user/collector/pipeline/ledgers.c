#include "collector/pipeline/ledgers.h"

/* Losses that lie closer together than this are noted as one. */
#define JOIN_NS (10 * NS_PER_MS)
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

int accounts_init(struct accounts *accounts)
{
	const struct workshop *shop = accounts->shop;
	const struct capture_facts *facts = capture_facts(shop->capture);

	accounts->updated = now_ns();
	for (size_t i = 0; i < shop->profile->events.count; i++) {
		if (vec_push(&accounts->events, (struct account){0}))
			return -ENOMEM;

		struct account *account = &accounts->events.items[i];

		shop->profile->events.items[i].unseen |= unseen_by(&shop->events[i], facts);
		account->throttled_since = calloc(facts->cpu_count, sizeof(uint64_t));
		if (!account->throttled_since || ledger_init(&account->ledger, facts->lane_count))
			return -ENOMEM;
	}
	return 0;
}

void accounts_deinit(struct accounts *accounts)
{
	vec_for_each(account, &accounts->events) {
		ledger_deinit(&account->ledger);
		free(account->throttled_since);
	}
	vec_free(&accounts->events);
}

static void note_span(struct accounts *accounts, enum loss_kind kind, size_t event, uint64_t count,
		      uint64_t start, uint64_t end)
{
	struct bd_profile *profile = accounts->shop->profile;
	size_t total = profile->losses.count;

	if (!count && kind != LOSS_THROTTLED)
		return;
	start = MIN(MAX(start, profile->info.start), end);
	live_add_loss(accounts->live, &(struct profile_loss){start, end, count, event, kind});
	/* Those that a recording has taken must stay as they are. */
	for (size_t i = total; i > accounts->sealed_losses && total - i < JOIN_SEARCH; i--) {
		struct profile_loss *last = &profile->losses.items[i - 1];

		if (last->kind == kind && last->event == event && start <= last->end + JOIN_NS) {
			last->start = MIN(last->start, start);
			last->end = MAX(last->end, end);
			last->count += count;
			return;
		}
	}
	workshop_check(
		accounts->shop,
		vec_push(&profile->losses, (struct profile_loss){start, end, count, event, kind}));
}

/* For a loss that may include the halves of waits. */
static void note(struct accounts *accounts, enum loss_kind kind, size_t event, uint64_t count,
		 uint64_t start, uint64_t end)
{
	note_span(accounts, kind, event, count, start, end);
	if (count && (kind == LOSS_OVERWRITTEN || kind == LOSS_DROPPED) &&
	    event_has_waits(&accounts->shop->events[event]))
		waits_lose(accounts->waits,
			   MIN(MAX(start, accounts->shop->profile->info.start), end));
}

static void end_throttling(struct accounts *accounts, size_t event, uint32_t cpu, uint64_t time)
{
	struct account *account = &accounts->events.items[event];
	uint64_t since = account->throttled_since[cpu];

	account->throttled_since[cpu] = 0;
	if (!since || since > time)
		return;
	account->ledger.totals.throttled_ns += time - since;
	note(accounts, LOSS_THROTTLED, event, 0, since, time);
}

static bool count_sample(struct accounts *accounts, const struct record *record, bool late)
{
	const struct sample_record *sample = &record->sample;
	struct account *account = sample->event < accounts->events.count
					  ? &accounts->events.items[sample->event]
					  : NULL;

	if (sample->wait_was_found)
		return account;
	if (!account || sample->lane >= account->ledger.lane_count)
		return false;

	struct ledger_gap gap = ledger_deliver(&account->ledger, sample->lane, sample->sequence,
					       record->time, late);

	note(accounts, LOSS_OVERWRITTEN, sample->event, gap.count, gap.start, record->time);
	return true;
}

static void note_unseen(struct accounts *accounts, const struct record *record)
{
	struct bd_profile *profile = accounts->shop->profile;
	const struct unseen_reading reading = {record->time, record->unseen.ns};

	profile->events.items[record->unseen.event].unseen_is_measured = record->unseen.is_exact;
	if (profile->info.start && reading.time > profile->info.start)
		workshop_check(accounts->shop, vec_push(&profile->unseen, reading));
}

static bool is_opened_on_cpus(const struct event_spec *spec, const struct capture_facts *facts)
{
	if (facts->per_thread)
		return spec->source == SOURCE_KPROBE || spec->source == SOURCE_UPROBE;
	return event_has_counter(spec) || (!facts->hits_reach_every_cpu && !event_is_traced(spec));
}

static void note_missed_cpu(struct accounts *accounts, const struct record *record)
{
	struct workshop *shop = accounts->shop;
	uint64_t end = record->loss.end;
	uint64_t start = MIN(MAX(record->time, shop->profile->info.start), end);

	for (size_t event = 0; event < accounts->events.count; event++) {
		if (!is_opened_on_cpus(&shop->events[event], capture_facts(shop->capture)))
			continue;
		accounts->events.items[event].ledger.totals.throttled_ns += end - start;
		accounts->events.items[event].noted.hotplug_ns += end - start;
		note_span(accounts, LOSS_THROTTLED, event, 0, start, end);
	}
}

bool accounts_apply(struct accounts *accounts, const struct record *record, bool late)
{
	struct profile_info *info = &accounts->shop->profile->info;
	const typeof(record->loss) *loss = &record->loss;

	switch (record->kind) {
	case RECORD_SAMPLE:
		return count_sample(accounts, record, late);
	case RECORD_THROTTLE:
		end_throttling(accounts, loss->event, record->cpu, record->time);
		accounts->events.items[loss->event].throttled_since[record->cpu] = record->time;
		break;
	case RECORD_UNTHROTTLE:
		end_throttling(accounts, loss->event, record->cpu, record->time);
		break;
	case RECORD_CPU_MISSED:
		note_missed_cpu(accounts, record);
		break;
	case RECORD_HARDWARE_LOST:
		accounts->events.items[loss->event].ledger.totals.hardware_lost += loss->count;
		note(accounts, LOSS_HARDWARE, loss->event, loss->count, record->time, loss->end);
		break;
	case RECORD_METADATA_LOST:
		info->metadata_dropped += loss->count;
		note(accounts, LOSS_METADATA, 0, loss->count, record->time, loss->end);
		break;
	case RECORD_UNSEEN:
		note_unseen(accounts, record);
		break;
	default:
		info->metadata_delivered++;
		break;
	}
	return true;
}

/* The samples that were lost before the sampler, or after the merge, count as dropped. */
static void add_other_causes(struct accounts *accounts, size_t index)
{
	struct workshop *shop = accounts->shop;
	struct profile_event *event = &shop->profile->events.items[index];
	struct loss_causes *causes = &event->causes, *noted = &accounts->events.items[index].noted;

	causes->skipped = capture_skipped(shop->capture, index);
	causes->hotplug_ns = noted->hotplug_ns;
	event->ledger.taken += causes->skipped;
	event->ledger.delivered -= causes->unkept;
	event->ledger.dropped += causes->unkept + causes->skipped;
	note_span(accounts, LOSS_DROPPED, index,
		  causes->unkept - noted->unkept + causes->skipped - noted->skipped,
		  accounts->updated, shop->now);
	*noted = *causes;
}

void accounts_update(struct accounts *accounts)
{
	struct workshop *shop = accounts->shop;

	for (size_t event = 0; event < accounts->events.count; event++) {
		struct bd_ledger *totals = &accounts->events.items[event].ledger.totals;
		uint64_t dropped = totals->dropped;

		if (event_is_traced(&shop->events[event]))
			totals->taken = totals->delivered;
		else
			capture_count(shop->capture, event, totals);
		note(accounts, LOSS_DROPPED, event, totals->dropped - dropped, accounts->updated,
		     shop->now);
		shop->profile->events.items[event].ledger = *totals;
		add_other_causes(accounts, event);
	}
	accounts->updated = shop->now;
}

void accounts_close(struct accounts *accounts, uint64_t time)
{
	const struct capture *capture = accounts->shop->capture;

	for (size_t event = 0; event < accounts->events.count; event++) {
		struct ledger *ledger = &accounts->events.items[event].ledger;

		for (size_t lane = 0; lane < ledger->lane_count; lane++) {
			struct ledger_gap gap = ledger_close_lane(
				ledger, lane, capture_written(capture, event, lane));

			note(accounts, LOSS_OVERWRITTEN, event, gap.count, gap.start, time);
		}
		for (size_t cpu = 0; cpu < capture_facts(capture)->cpu_count; cpu++)
			end_throttling(accounts, event, cpu, time);
	}
	accounts_update(accounts);
}
