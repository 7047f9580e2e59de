/* The merge and the ledger, on streams that are shuffled, thinned and late. */
#include "support/test.h"

#include "base/util.h"
#include "merge/ledger.h"
#include "merge/merge.h"

#define LANES 5
#define RECORDS 20000
#define SLACK 50

static struct record *add(struct merge *merge, enum record_kind kind, uint64_t time, uint32_t tag)
{
	struct record *record = record_create(kind, time, 0);

	assert_non_null(record);
	record->tid = tag;
	assert_int_equal(merge_add(merge, record), 0);
	return record;
}

static bool is_in_order(const struct record *before, const struct record *after)
{
	if (before->time != after->time)
		return before->time < after->time;
	if (before->kind != after->kind)
		return after->kind == RECORD_SAMPLE;
	return before->tid < after->tid;
}

TEST(records_within_the_slack_leave_by_time_then_metadata_first_then_arrival)
{
	for (uint64_t run = 1; run <= 5; run++) {
		CLEANUP(merge_deinit) struct merge merge = {0};
		struct record previous = {0}, *record;
		uint64_t seed = run << 32, clock = SLACK + 1, released = 0;
		bool late;

		for (uint32_t tag = 1; tag <= RECORDS; tag++) {
			uint64_t watermark = tag == RECORDS ? UINT64_MAX : clock - SLACK;

			add(&merge, random_below(&seed, 2) ? RECORD_SAMPLE : RECORD_MAPPING,
			    clock - random_below(&seed, SLACK), tag);
			clock += random_below(&seed, 2);
			if (tag < RECORDS && random_below(&seed, 100))
				continue;
			for (; (record = merge_release(&merge, watermark, &late)); released++) {
				assert_false(late);
				assert_true(record->time < watermark);
				assert_true(is_in_order(&previous, record));
				previous = *record;
				free(record);
			}
			vec_for_each(entry, &merge.heap)
				assert_true(entry->time >= watermark);
		}
		assert_int_equal(released, RECORDS);
	}
}

TEST(a_straggler_is_delivered_and_marked_late)
{
	CLEANUP(merge_deinit) struct merge merge = {0};
	bool late;

	add(&merge, RECORD_SAMPLE, 100, 1);
	free(merge_release(&merge, 200, &late));
	assert_false(late);

	const struct record *straggler = add(&merge, RECORD_SAMPLE, 90, 2);
	struct record *record = merge_release(&merge, 200, &late);

	assert_ptr_equal(record, straggler);
	assert_true(late);
	free(record);
}

/* A snapshot has been taken up to the watermark, though no sample lay between. */
TEST(a_straggler_behind_the_watermark_is_late_though_nothing_younger_has_left)
{
	CLEANUP(merge_deinit) struct merge merge = {0};
	bool late;

	assert_null(merge_release(&merge, 200, &late));
	add(&merge, RECORD_SAMPLE, 199, 1);
	add(&merge, RECORD_SAMPLE, 200, 2);
	free(merge_release(&merge, 300, &late));
	assert_true(late);
	free(merge_release(&merge, 300, &late));
	assert_false(late);
}

static void deliver(struct merge *merge, struct ledger *ledger, uint64_t watermark)
{
	struct record *record;
	bool late;

	while ((record = merge_release(merge, watermark, &late))) {
		ledger_deliver(ledger, record->sample.lane, record->sample.sequence, record->time,
			       late);
		free(record);
	}
}

TEST(the_ledger_counts_exactly_what_never_came_however_late_the_rest_is)
{
	for (uint64_t run = 1; run <= 5; run++) {
		CLEANUP(merge_deinit) struct merge merge = {0};
		CLEANUP(ledger_deinit) struct ledger ledger;
		struct record_list held = {0};
		uint64_t seed = run << 32, written[LANES] = {0}, overwritten = 0;

		assert_int_equal(ledger_init(&ledger, LANES), 0);
		for (uint64_t time = SLACK; time < SLACK + RECORDS; time++) {
			struct record *record = record_create(RECORD_SAMPLE, time, 0);
			uint64_t fate = random_below(&seed, 20);

			assert_non_null(record);
			record->sample.lane = random_below(&seed, LANES);
			record->sample.sequence = written[record->sample.lane]++;
			if (fate < 3) {
				overwritten++;
				free(record);
			} else if (fate == 3) {
				record_list_push(&held, record);
			} else {
				assert_int_equal(merge_add(&merge, record), 0);
			}
			if (time % 100 == 0)
				deliver(&merge, &ledger, time - SLACK);
			while (held.first && (time % 700 == 0 || time == SLACK + RECORDS - 1))
				assert_int_equal(merge_add(&merge, record_list_pop(&held)), 0);
		}
		deliver(&merge, &ledger, UINT64_MAX);
		for (size_t lane = 0; lane < LANES; lane++)
			ledger_close_lane(&ledger, lane, written[lane]);
		assert_int_equal(ledger.totals.overwritten, overwritten);
		assert_int_equal(ledger.totals.delivered, RECORDS - overwritten);
		assert_true(ledger.totals.late > 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			records_within_the_slack_leave_by_time_then_metadata_first_then_arrival),
		cmocka_unit_test(a_straggler_is_delivered_and_marked_late),
		cmocka_unit_test(
			a_straggler_behind_the_watermark_is_late_though_nothing_younger_has_left),
		cmocka_unit_test(
			the_ledger_counts_exactly_what_never_came_however_late_the_rest_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
