/* SPE packets: decoded, and cut into the chunks of two threads. */
#include "aux/spe.h"
#include "aux/split.h"
#include "fuzz/fuzz.h"

/* Ticks and nanoseconds alike. Thread 1 runs in the first half, and thread 2 in the second. */
#define START 0x10000
#define MIDDLE 0x20000
#define END 0x30000

static size_t decode(struct cursor stream)
{
	struct spe_record record;
	size_t records = 0;

	MUST(spe_synchronize(stream.data, stream.size) <= stream.size);
	while (cursor_left(&stream)) {
		size_t before = stream.at;

		records += spe_next(&stream, &record) == SPE_RECORD;
		MUST(stream.at > before && stream.at <= stream.size);
	}
	return records;
}

/* The chunks must hold each byte once, in order. */
static void split(struct cursor stream, uint8_t choice)
{
	CLEANUP(aux_threads_deinit) struct aux_threads threads = {0};
	CLEANUP(tick_clock_deinit) struct tick_clock clock = {0};
	CLEANUP(run_intervals_deinit) struct run_intervals intervals = {0};
	CLEANUP(record_list_clear) struct record_list chunks = {0};
	const struct splitter splitter = {.format = AUX_ARM_SPE,
					  .intervals = &intervals,
					  .clock = &clock,
					  .threads = &threads,
					  .ends_at_switch = choice & 1,
					  .in_initial_pids = choice & 2};
	const struct aux_span span = {.size = stream.size,
				      .from = START,
				      .to = END,
				      .flags = choice & 4 ? BD_AUX_TORN : 0,
				      .tid = choice & 8 ? 2 : TID_UNKNOWN};

	for (uint32_t tid = 1; tid <= 2; tid++) {
		uint64_t from = tid == 1 ? START : MIDDLE, to = tid == 1 ? MIDDLE : END;

		MUST(aux_threads_add(&threads, &(struct aux_thread){.pid = 1, .tid = tid}));
		MUST(!run_intervals_begin(&intervals, from, tid) &&
		     !run_intervals_end(&intervals, to, tid));
		MUST(!tick_clock_add(&clock, (struct tick_pair){.ticks = to, .time = to}));
	}
	MUST(aux_split(&splitter, &span, stream.data, &chunks) == 0);
	queue_for_each(chunk, &chunks) {
		const void *expected = cursor_take(&stream, chunk->aux.size);

		MUST(expected && memcmp(chunk->aux.bytes, expected, chunk->aux.size) == 0);
		MUST(chunk->aux.start <= chunk->aux.end && chunk->aux.end <= END);
	}
	MUST(!cursor_left(&stream));
}

/* The first byte chooses what is known of the span. */
FUZZ_TARGET(spe)
{
	if (size < 2)
		return 0;
	split(cursor_over(data + 1, size - 1), data[0]);
	return decode(cursor_over(data + 1, size - 1));
}
