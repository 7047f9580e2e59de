/* The perf backend's reading of records, and its following of threads. */
#include <elf.h>

#include "base/util.h"
#include "capture/perf/raw_records.h"
#include "capture/perf/threads.h"
#include "support/test.h"

#define STACK 0x7ffc00000000ULL
#define TEXT (STACK + 0x1000)

TEST(the_initial_stack_pointer_needs_all_that_exec_leaves)
{
	uint64_t words[] = {1,	      TEXT, 0,	       0,	2,  TEXT,      TEXT + 8,
			    0,	      TEXT, 0,	       AT_PHDR, 64, AT_PAGESZ, 4096,
			    AT_ENTRY, 4096, AT_RANDOM, TEXT,	0,  0};
	struct stack_segment stack = {STACK, sizeof(words), (const uint8_t *)words};

	assert_int_equal(find_initial_sp(&stack), STACK + 4 * sizeof(*words));
	for (stack.size = 0; stack.size < sizeof(words) - sizeof(*words); stack.size += 8)
		assert_int_equal(find_initial_sp(&stack), 0);
	words[4] = 3;
	assert_int_equal(find_initial_sp(&stack), 0);
}

TEST(a_sample_that_is_cut_anywhere_is_passed_over)
{
	const struct raw_source source = {.sample_type =
						  PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER};
	/* The header, id, ids and time; a chain; and 16 bytes of stack of which 8 were copied. */
	uint64_t words[] = {0, 1, 2, 3, 2, PERF_CONTEXT_KERNEL, 0xffffffff81000000, 16, 7, 0, 8};
	struct perf_event_header header = {.type = PERF_RECORD_SAMPLE};
	struct record_list out = {0};

	for (header.size = 8; header.size <= sizeof(words); header.size += 8) {
		assert_null(out.first);
		memcpy(words, &header, sizeof(header));
		assert_int_equal(raw_decode((const void *)words, &source, &out), 0);
	}
	assert_non_null(out.first);
	assert_int_equal(out.first->sample.kernel_depth, 1);
	assert_int_equal(out.first->sample.stack.segments[0].size, 8);
	assert_false(out.first->sample.stack.limited);
	record_list_clear(&out);
}

/* By BPF's decoder and by perf's. `stale` bytes of `fill` follow the trailer. */
static void decode_symbol(const char *name, size_t stale, int fill, struct record_list *out)
{
	const struct notice_trailer trailer = {.pid = 7, .tid = 8, .time = 900, .id = 1};
	size_t end = 24 + ALIGN_UP(strlen(name) + 1, 8);
	struct {
		struct perf_event_header header;
		uint64_t address;
		uint32_t size, kind_and_flags;
		char rest[128];
	} symbol = {{PERF_RECORD_KSYMBOL, .size = end + sizeof(trailer) + stale}, TEXT, .size = 64};

	memcpy(symbol.rest, name, strlen(name) + 1);
	memset(mempcpy((char *)&symbol + end, &trailer, sizeof(trailer)), fill, stale);
	assert_int_equal(decode_notice(&symbol.header, &(struct notice_source){0}, out), 0);
	assert_int_equal(raw_decode(&symbol.header, &(struct raw_source){0}, out), 0);
}

TEST(a_symbol_keeps_its_time_when_other_listeners_inflate_its_record)
{
	static const char *const names[] = {"", "bpf_pro", "bpf_prog", "bpf_prog_1111_name"};

	for (size_t i = 0; i < 6 * ARRAY_SIZE(names); i++) {
		struct record_list out = {0};

		decode_symbol(names[i / 6], 24 * (i % 3), i % 2 ? 0xff : 0, &out);
		for (int decoder = 0; decoder < 2; decoder++) {
			AUTO_FREE struct record *record = record_list_pop(&out);

			assert_non_null(record);
			assert_int_equal(record->time, 900);
			assert_int_equal(record->tid, 8);
			assert_int_equal(record->code.address, TEXT);
			assert_string_equal(record->code.name, names[i / 6]);
		}
	}
}

TEST(a_symbol_whose_name_leaves_no_room_for_a_trailer_is_passed_over)
{
	struct perf_event_header header = {.type = PERF_RECORD_KSYMBOL};
	struct record_list out = {0};
	uint64_t words[8];

	memset(words, 'x', sizeof(words));
	words[5] = 0;
	for (header.size = 8; header.size <= sizeof(words); header.size += 8) {
		memcpy(words, &header, sizeof(header));
		assert_int_equal(raw_decode((const void *)words, &(struct raw_source){0}, &out), 0);
		assert_null(out.first);
	}
}

TEST(a_thread_with_two_sets_of_events_counts_once_and_so_does_its_child)
{
	const struct found_thread leader = {.pid = 10, .tid = 10}, second = {.pid = 10, .tid = 11};
	struct threads threads;
	struct record_list out = {0};

	threads_init(&threads, false, 0);
	assert_int_equal(threads_seed(&threads, &leader, 10), 0);
	assert_int_equal(threads_seed(&threads, &second, 11), 0);
	for (uint32_t origin = 10; origin <= 11; origin++) {
		struct record fork = {.kind = RECORD_FORK, .time = 1, .pid = 12, .tid = 12};

		fork.fork.parent_pid = 10;
		fork.fork.parent_tid = 11;
		assert_int_equal(threads_apply(&threads, &fork, origin, &out), origin == 11);
	}
	for (uint32_t i = 0; i < 4; i++) {
		uint32_t origin = 10 + i % 2;
		struct record sample = {.kind = RECORD_SAMPLE,
					.time = 2,
					.pid = i < 2 ? 10 : 12,
					.tid = 11 + i / 2};

		assert_int_equal(threads_apply(&threads, &sample, origin, &out), origin == 11);
	}
	assert_null(out.first);
	threads_deinit(&threads);
}

TEST(a_strangers_hit_on_a_targets_tracepoint_is_discarded)
{
	const struct process_target target = {.pid = 10, .with_children = false};
	const struct found_thread leader = {.pid = 10, .tid = 10, .target = &target};
	/* The target, its second thread, its child, a stranger, the idle task and a reaped one. */
	static const uint32_t ids[][2] = {{10, 10}, {10, 11}, {12, 12}, {13, 13}, {0, 0}, {-1, -1}};
	struct threads threads;
	struct record_list out = {0};

	threads_init(&threads, false, 1 << 1);
	assert_int_equal(threads_seed(&threads, &leader, 10), 0);
	for (size_t i = 1; i <= 2; i++) {
		struct record fork = {.kind = RECORD_FORK, .pid = ids[i][0], .tid = ids[i][1]};

		fork.fork.parent_pid = 10;
		fork.fork.parent_tid = ids[i - 1][1];
		assert_int_equal(threads_apply(&threads, &fork, 10, &out), i == 2);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		struct record hit = {.kind = RECORD_SAMPLE,
				     .pid = ids[i][0],
				     .tid = ids[i][1],
				     .sample.event = 1};

		assert_int_equal(threads_apply(&threads, &hit, 10, &out), i < 2);
	}
	assert_null(out.first);
	threads_deinit(&threads);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_initial_stack_pointer_needs_all_that_exec_leaves),
		cmocka_unit_test(a_sample_that_is_cut_anywhere_is_passed_over),
		cmocka_unit_test(a_symbol_keeps_its_time_when_other_listeners_inflate_its_record),
		cmocka_unit_test(a_symbol_whose_name_leaves_no_room_for_a_trailer_is_passed_over),
		cmocka_unit_test(
			a_thread_with_two_sets_of_events_counts_once_and_so_does_its_child),
		cmocka_unit_test(a_strangers_hit_on_a_targets_tracepoint_is_discarded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
