/* Losses that only the kernel knows of, replayed from its records through to the ledgers. */
#include "capture/ring/decode.h"
#include "collector/pipeline/ledgers.h"
#include "support/test.h"

#define EVENTS 2
#define CPUS 2
#define STRANGER 999

/* The kernel numbers each event afresh on each CPU. */
static const uint64_t ids[CPUS][EVENTS] = {{11, 12}, {22, 21}};

struct bench {
	struct event_spec specs[EVENTS];
	struct context context;
	struct live live;
	struct ledgers ledgers;
	struct part part;
};

static int set_up(void **state)
{
	struct bench *bench = calloc(1, sizeof(*bench));

	assert_non_null(bench);
	bench->context = (struct context){.events = bench->specs, .profile = profile_create()};
	bench->live.context = &bench->context;
	bench->part = ledgers_init(&bench->ledgers, &bench->context, &bench->live, NULL);
	for (int i = 0; i < EVENTS; i++) {
		const struct event_ledger entry = {.throttled_since =
							   calloc(CPUS, sizeof(uint64_t))};

		assert_int_equal(vec_push(&bench->ledgers.events, entry), 0);
	}
	*state = bench;
	return 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	bench->part.deinit(bench->part.self);
	bd_profile_destroy(bench->context.profile);
	free(bench);
	return 0;
}

/* `words` make the body. The trailer is as NOTICE_SAMPLE_TYPE has it. */
static void replay(struct bench *bench, uint32_t cpu, uint32_t type, uint64_t id, uint64_t time,
		   const uint64_t *words, size_t count)
{
	const struct notice_source source = {cpu, ids[cpu], EVENTS};
	struct record_list records = {0};
	struct {
		struct perf_event_header header;
		uint64_t words[8];
	} notice = {.header = {.type = type, .size = (count + 4) * sizeof(uint64_t)}};

	memcpy(notice.words, words, count * sizeof(*words));
	notice.words[count + 1] = time;
	notice.words[count + 2] = id;
	assert_int_equal(decode_notice(&notice.header, &source, &records), 0);
	while (records.first) {
		AUTO_FREE struct record *record = record_list_pop(&records);

		ledgers_apply(&bench->ledgers, record, false);
	}
}

static void lose(struct bench *bench, uint32_t cpu, uint64_t id, uint64_t ms, uint64_t count)
{
	replay(bench, cpu, PERF_RECORD_LOST_SAMPLES, id, ms * NS_PER_MS, &count, 1);
}

static void throttle(struct bench *bench, uint32_t cpu, uint32_t type, uint64_t id, uint64_t ms)
{
	replay(bench, cpu, type, id, ms * NS_PER_MS, (uint64_t[]){ms * NS_PER_MS, id, id}, 3);
}

static const struct bd_ledger *ledger_of(const struct bench *bench, size_t event)
{
	return &bench->ledgers.events.items[event].ledger.totals;
}

static void discards_land_on_the_event_that_had_them(void **state)
{
	struct bench *bench = *state;

	lose(bench, 0, ids[0][1], 100, 5);
	lose(bench, 1, ids[1][1], 900, 7);
	assert_int_equal(ledger_of(bench, 0)->hardware_lost, 0);
	assert_int_equal(ledger_of(bench, 1)->hardware_lost, 12);
	assert_int_equal(bench->context.profile->losses.count, 2);
	vec_for_each(loss, &bench->context.profile->losses) {
		assert_true(loss->event == 1 && loss->kind == LOSS_HARDWARE);
		assert_int_equal(loss->start, (loss->count == 5 ? 100 : 900) * NS_PER_MS);
	}
}

static void throttled_time_is_kept_apart_by_event_and_cpu(void **state)
{
	struct bench *bench = *state;

	throttle(bench, 0, PERF_RECORD_THROTTLE, ids[0][1], 100);
	throttle(bench, 1, PERF_RECORD_THROTTLE, ids[1][1], 101);
	throttle(bench, 0, PERF_RECORD_THROTTLE, ids[0][0], 102);
	throttle(bench, 0, PERF_RECORD_UNTHROTTLE, ids[0][0], 103);
	throttle(bench, 0, PERF_RECORD_UNTHROTTLE, ids[0][1], 104);
	throttle(bench, 1, PERF_RECORD_UNTHROTTLE, ids[1][1], 108);
	assert_int_equal(ledger_of(bench, 0)->throttled_ns, 1 * NS_PER_MS);
	assert_int_equal(ledger_of(bench, 1)->throttled_ns, (4 + 7) * NS_PER_MS);
}

static void what_is_unpaired_foreign_or_short_is_charged_to_no_event(void **state)
{
	struct bench *bench = *state;

	throttle(bench, 0, PERF_RECORD_UNTHROTTLE, ids[0][0], 100);
	throttle(bench, 0, PERF_RECORD_THROTTLE, STRANGER, 101);
	throttle(bench, 0, PERF_RECORD_UNTHROTTLE, STRANGER, 102);
	lose(bench, 0, ids[1][0], 103, 5);
	replay(bench, 0, PERF_RECORD_LOST_SAMPLES, ids[0][0], 1, ids[0], 0);
	for (int i = 0; i < EVENTS; i++)
		assert_true(!ledger_of(bench, i)->throttled_ns &&
			    !ledger_of(bench, i)->hardware_lost);
	assert_int_equal(bench->context.profile->losses.count, 0);
}

/* Its id is that of whichever event wrote next. */
static void a_full_ring_is_not_blamed_on_the_next_writer(void **state)
{
	struct bench *bench = *state;

	replay(bench, 0, PERF_RECORD_LOST, ids[0][1], 1, (uint64_t[]){ids[0][1], 9}, 2);
	assert_int_equal(ledger_of(bench, 1)->hardware_lost, 0);
	assert_int_equal(bench->context.profile->info.metadata_dropped, 9);
}

#define ON_BENCH(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_BENCH(discards_land_on_the_event_that_had_them),
		ON_BENCH(throttled_time_is_kept_apart_by_event_and_cpu),
		ON_BENCH(what_is_unpaired_foreign_or_short_is_charged_to_no_event),
		ON_BENCH(a_full_ring_is_not_blamed_on_the_next_writer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
