/* Hardware trace without a kernel: the AUX area, Arm SPE's records, attribution and recordings. */
#include <sys/mman.h>

#include "aux/spe.h"
#include "aux/split.h"
#include "base/util.h"
#include "base/writer.h"
#include "profile/profile.h"
#include "support/test.h"

#define AREA_BYTES (16 * KIB)
#define THREADS 5
#define FIRST_TID 100

/* ---- SPE ---- */

static void put(struct writer *out, uint8_t header, uint64_t payload, size_t size)
{
	writer_char(out, (char)header);
	writer_bytes(out, &payload, size);
}

/* The data address tells the maker. `ticks` and `context` are left out if they are 0. */
static void put_record(struct writer *out, uint64_t pc, uint32_t maker, uint64_t ticks,
		       uint32_t context)
{
	put(out, 0xb0, pc & 0xffffffffffff, 8);
	if (context)
		put(out, 0x64, context, 4);
	put(out, 0xb2, maker, 8);
	put(out, ticks ? 0x71 : 0x01, ticks, ticks ? 8 : 0);
}

static struct cursor written(const struct writer *out)
{
	return cursor_over(out->buffer.items, out->buffer.count);
}

TEST(each_packet_of_a_record_is_understood)
{
	static const char bytes[] = "\0\0"
				    "\xb0\x00\x10\x00\x08\x00\x80\xff\xa0" /* a pc at EL1 */
				    "\x65\x39\x30\0\0"			   /* the context */
				    "\x49\x01"				   /* a store */
				    "\x62\x1e\x02\0\0"			   /* events */
				    "\x99\x07\0\x20\x98\x2c\x01"	   /* two latencies */
				    "\x21\x98\xff\xff"			   /* an unknown counter */
				    "\xb2\x08\x07\x06\x05\x04\x03\0\x5a"   /* tagged data */
				    "\x53\x0e\0\0" /* its source, and padding */
				    "\x71\x01\x02\0\0\0\0\0\0"
				    "\xb0\x44\x33\x22\0\0\0\0\x80\x4a\0\xb1\x88\x33\x22\0\0\0\0\x80"
				    "\x42\x80\x01";
	struct cursor stream = cursor_over(bytes, sizeof(bytes));
	struct spe_record record;

	assert_int_equal(spe_next(&stream, &record), SPE_RECORD);
	assert_true(record.in_kernel && record.has_context && record.has_ticks);
	assert_int_equal(record.pc, 0xffff800008001000);
	assert_int_equal(record.context, 12345);
	assert_int_equal(record.operation, SPE_STORE);
	assert_int_equal(record.events,
			 2 | SPE_L1D_ACCESS | SPE_L1D_MISS | SPE_TLB_ACCESS | SPE_LLC_MISS);
	assert_int_equal(record.latency, 300);
	assert_int_equal(record.data_address, 0x030405060708);
	assert_int_equal(record.ticks, 0x201);

	assert_int_equal(spe_next(&stream, &record), SPE_RECORD);
	assert_false(record.in_kernel || record.has_context || record.has_ticks);
	assert_int_equal(record.operation, SPE_BRANCH);
	assert_int_equal(record.pc, 0x223344);
	assert_int_equal(record.branch_target, 0x223388);
	assert_int_equal(record.events, SPE_BRANCH_MISS);
	assert_int_equal(spe_next(&stream, &record), SPE_NO_MORE);
}

TEST(bytes_that_begin_anywhere_are_resumed_at_a_true_record)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();
	const size_t records = 400, record_size = 27;
	uint64_t seed = 1;

	/* Payloads full of what looks like headers. */
	for (size_t i = 0; i < records; i++) {
		uint64_t payload = 0;

		for (int byte = 0; byte < 8; byte++)
			payload = payload << 8 |
				  (uint8_t) "\xb0\xb0\x01\x71\xb2\x07"[random_below(&seed, 6)];
		put_record(&out, payload, payload, payload, 0);
	}
	for (size_t cut = 0; cut < (records - 20) * record_size; cut++) {
		size_t at = cut + spe_synchronize((uint8_t *)out.buffer.items + cut,
						  out.buffer.count - cut);

		assert_int_equal(at % record_size, 0);
		assert_in_range(at - cut, 1, 8 * record_size);
	}
}

TEST(noise_is_always_stepped_over)
{
	uint8_t noise[4096];
	uint64_t seed = 2;
	struct spe_record record;

	for (int round = 0; round < 200; round++) {
		struct cursor stream = cursor_over(noise, random_below(&seed, sizeof(noise)));

		for (size_t i = 0; i < sizeof(noise); i++)
			noise[i] = random_below(&seed, 4) ? random_below(&seed, 256) : 0xb0;
		while (cursor_left(&stream)) {
			size_t before = stream.at;

			spe_next(&stream, &record);
			assert_in_range(stream.at, before + 1, stream.size);
		}
	}
}

/* ---- The area ---- */

struct hardware {
	struct perf_event_mmap_page control;
	uint8_t bytes[AREA_BYTES];
	uint64_t head;
	struct aux_area area;
	aux_copy copy;
};

static struct hardware *hardware_create(void)
{
	struct hardware *hardware = calloc(1, sizeof(*hardware));

	assert_non_null(hardware);
	aux_area_init(&hardware->area, &hardware->control, hardware->bytes, AREA_BYTES, 0);
	return hardware;
}

static void hardware_destroy(struct hardware **hardware)
{
	aux_area_deinit(&(*hardware)->area);
	vec_free(&(*hardware)->copy);
	free(*hardware);
}

static uint8_t byte_at(uint64_t offset)
{
	return hash_u64(offset) % 255 + 1;
}

static void produce(struct hardware *hardware, size_t size, bool zeros)
{
	for (; size; size--, hardware->head++)
		hardware->bytes[hardware->head % AREA_BYTES] = zeros ? 0 : byte_at(hardware->head);
}

static void announce(struct hardware *hardware, size_t size, uint32_t tid)
{
	const struct aux_span span = {hardware->head, size, .tid = tid};

	produce(hardware, size, false);
	assert_int_equal(vec_push(&hardware->area.announced, span), 0);
}

static void assert_holds(const struct hardware *hardware, uint64_t offset, size_t size)
{
	assert_int_equal(hardware->copy.count, size);
	for (size_t i = 0; i < size; i++)
		assert_int_equal(hardware->copy.items[i], byte_at(offset + i));
}

static void expect_span(struct hardware *hardware, uint64_t offset, size_t size, uint32_t tid)
{
	struct aux_span span;

	assert_int_equal(aux_area_next(&hardware->area, 1, &span, &hardware->copy), 1);
	assert_int_equal(span.tid, tid);
	assert_holds(hardware, offset, size);
}

static void expect_nothing(struct hardware *hardware)
{
	struct aux_span span;

	assert_int_equal(aux_area_next(&hardware->area, 1, &span, &hardware->copy), 0);
}

TEST(a_span_waits_for_the_head_and_may_wrap)
{
	CLEANUP(hardware_destroy) struct hardware *hardware = hardware_create();

	for (uint32_t tid = 1; tid < 10; tid++) {
		uint64_t offset = hardware->head;

		announce(hardware, 5001, tid);
		expect_nothing(hardware);
		assert_false(aux_area_release(&hardware->area));
		assert_int_equal(hardware->control.aux_tail, offset);
		hardware->control.aux_head = hardware->head;
		expect_span(hardware, offset, 5001, tid);
	}
}

TEST(bytes_without_a_record_are_padding_or_have_no_thread)
{
	CLEANUP(hardware_destroy) struct hardware *hardware = hardware_create();

	produce(hardware, 60, true);
	announce(hardware, 100, 7);
	produce(hardware, 30, false);
	announce(hardware, 10, 8);
	produce(hardware, 50, false);
	hardware->control.aux_head = hardware->head;
	expect_span(hardware, 60, 100, 7);
	expect_span(hardware, 160, 30, TID_UNKNOWN);
	expect_span(hardware, 190, 10, 8);
	assert_int_equal(hardware->area.padding, 60);
	/* Its record may be on its way. */
	expect_nothing(hardware);
	aux_area_give_up(&hardware->area);
	expect_span(hardware, 200, 50, TID_UNKNOWN);
	expect_nothing(hardware);
	assert_int_equal(hardware->area.written, 250);
}

TEST(an_area_that_is_exactly_full_says_so)
{
	CLEANUP(hardware_destroy) struct hardware *hardware = hardware_create();

	announce(hardware, AREA_BYTES - 1, 1);
	hardware->control.aux_head = hardware->head;
	expect_span(hardware, 0, AREA_BYTES - 1, 1);
	assert_true(aux_area_release(&hardware->area));
	assert_false(aux_area_release(&hardware->area));
}

TEST(a_harvest_gives_what_is_new_and_notices_laps)
{
	CLEANUP(hardware_destroy) struct hardware *hardware = hardware_create();
	const size_t amounts[] = {0, 100,  AREA_BYTES - 50,    AREA_BYTES,
				  0, 9000, 3 * AREA_BYTES + 7, 1};
	uint64_t taken = 0;
	struct aux_span span;

	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
		size_t size = MIN(amounts[i], AREA_BYTES);

		produce(hardware, amounts[i], false);
		hardware->control.aux_head = hardware->head % AREA_BYTES;
		assert_int_equal(aux_area_snapshot(&hardware->area, i, &span, &hardware->copy), 0);
		assert_int_equal(span.flags, size == AREA_BYTES ? BD_AUX_TORN : 0);
		assert_holds(hardware, hardware->head - size, size);
		taken += size;
		assert_int_equal(hardware->area.written, taken + hardware->area.overwritten);
	}
	assert_int_equal(hardware->area.overwritten, 7);
}

/* ---- Attribution ---- */

struct world {
	struct run_intervals intervals;
	struct tick_clock clock;
	struct aux_threads threads;
	struct writer trace;
	uint64_t now;
	size_t made, right, wrong;
};

static void world_deinit(struct world *world)
{
	run_intervals_deinit(&world->intervals);
	tick_clock_deinit(&world->clock);
	aux_threads_deinit(&world->threads);
	writer_deinit(&world->trace);
}

/* The clock runs a thousandth faster from half a second on, as if NTP had begun to slew it. */
static uint64_t ticks_at(uint64_t time)
{
	uint64_t bend = 1500 * NS_PER_MS;

	return 3 * (time - (time > bend ? (time - bend) / 1000 : 0)) + 12345;
}

static void read_clock(struct world *world)
{
	const struct tick_pair pair = {ticks_at(world->now), world->now, 40};

	assert_int_equal(tick_clock_add(&world->clock, pair), 0);
}

/* A second of turns. Of those from `deaf_from` to `deaf_to`, by number, the switches are lost. */
static void play(struct world *world, uint64_t seed, bool timed, bool contexts, int deaf_from,
		 int deaf_to)
{
	uint64_t last_heard = 0;

	*world = (struct world){.trace = writer_to_memory(), .now = NS_PER_S};
	for (uint32_t tid = FIRST_TID; tid < FIRST_TID + THREADS; tid++)
		assert_non_null(aux_threads_add(
			&world->threads, &(struct aux_thread){.pid = FIRST_TID, .tid = tid}));
	for (int interval = 0; interval < 1000; interval++) {
		uint32_t tid = FIRST_TID + random_below(&seed, THREADS);
		bool heard = interval < deaf_from || interval >= deaf_to;

		if (interval % 100 == 0)
			read_clock(world);
		if (interval == deaf_to)
			assert_int_equal(
				run_intervals_lose(&world->intervals, last_heard, world->now), 0);
		assert_int_equal(
			heard ? run_intervals_begin(&world->intervals, world->now, tid) : 0, 0);
		for (uint64_t left = random_below(&seed, 20); left; left--, world->made++) {
			world->now += 1 + random_below(&seed, 200 * NS_PER_US);
			put_record(&world->trace, 0x1000, tid, timed ? ticks_at(world->now) : 0,
				   contexts ? tid : 0);
		}
		world->now += 1 + random_below(&seed, 200 * NS_PER_US);
		assert_int_equal(heard ? run_intervals_end(&world->intervals, world->now, tid) : 0,
				 0);
		last_heard = heard ? world->now : last_heard;
	}
	read_clock(world);
}

static void judge(struct world *world, struct splitter splitter, uint32_t tid)
{
	const struct aux_span span = {0, world->trace.buffer.count, NS_PER_S, world->now, 0, tid};
	CLEANUP(record_list_clear) struct record_list chunks = {0};
	struct cursor all = written(&world->trace);
	struct spe_record record;
	uint64_t reached = 0;

	splitter.intervals = &world->intervals;
	splitter.clock = &world->clock;
	splitter.threads = &world->threads;
	world->right = world->wrong = 0;
	assert_int_equal(aux_split(&splitter, &span, all.data, &chunks), 0);
	queue_for_each(chunk, &chunks) {
		struct cursor stream = cursor_over(chunk->aux.bytes, chunk->aux.size);

		assert_memory_equal(stream.data, cursor_take(&all, stream.size), stream.size);
		assert_true(chunk->aux.start <= chunk->aux.end && chunk->aux.end >= reached);
		reached = chunk->aux.end;
		while (!(chunk->aux.flags & BD_AUX_UNATTRIBUTED) &&
		       spe_next(&stream, &record) == SPE_RECORD)
			*(record.data_address == chunk->tid ? &world->right : &world->wrong) += 1;
	}
	assert_int_equal(cursor_left(&all), 0);
	assert_int_equal(world->wrong, 0);
}

static const struct splitter spe = {.format = AUX_ARM_SPE, .in_initial_pids = true};

TEST(times_place_packets_between_switches_though_the_clock_bends)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		CLEANUP(world_deinit) struct world world;

		play(&world, seed << 32, true, false, -1, -1);
		judge(&world, spe, FIRST_TID);
		assert_in_range(world.right, world.made * 95 / 100, world.made);
	}
}

TEST(packets_from_while_switches_were_lost_have_no_thread)
{
	CLEANUP(world_deinit) struct world world;

	play(&world, 3, true, false, 200, 500);
	judge(&world, spe, TID_UNKNOWN);
	assert_in_range(world.right, world.made * 60 / 100, world.made * 75 / 100);
}

TEST(context_ids_count_only_in_the_initial_pid_namespace)
{
	CLEANUP(world_deinit) struct world world;

	play(&world, 4, false, true, 200, 500);
	judge(&world, spe, TID_UNKNOWN);
	assert_int_equal(world.right, world.made);
	judge(&world, (struct splitter){.format = AUX_ARM_SPE}, TID_UNKNOWN);
	assert_int_equal(world.right, 0);
}

TEST(a_records_thread_does_not_get_what_others_ran_through)
{
	CLEANUP(world_deinit) struct world world;

	play(&world, 5, true, true, -1, -1);
	judge(&world, (struct splitter){.format = AUX_OPAQUE}, FIRST_TID);
	assert_int_equal(world.right, 0);
}

TEST(forgotten_run_intervals_are_nobodys)
{
	CLEANUP(world_deinit) struct world world;

	play(&world, 6, true, false, -1, -1);
	run_intervals_forget(&world.intervals, (NS_PER_S + world.now) / 2);
	judge(&world, spe, TID_UNKNOWN);
	assert_in_range(world.right, world.made * 40 / 100, world.made * 55 / 100);
}

/* ---- Profiles ---- */

static struct bd_profile *traced_profile(void)
{
	struct bd_profile *profile = profile_create();
	static uint8_t bytes[AUX_CHUNK_MAX];

	assert_non_null(profile);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = byte_at(i);
	profile->info = (struct profile_info){.start = 1, .end = 100};
	for (const char *const *name = (const char *[]){"cpu-clock", "intel_pt//", NULL}; *name;
	     name++)
		assert_int_equal(
			vec_push(&profile->events,
				 (struct profile_event){
					 .name = strings_intern(&profile->strings, *name)}),
			0);
	profile->aux = (struct profile_aux){
		.present = true,
		.event = 1,
		.description = {AUX_INTEL_PT, 9, {1, 2, 3}, false, true, 4, {5, 6, 7}},
		.ledger = {0, NULL, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21},
	};
	for (uint32_t i = 0; i < 20; i++) {
		int task = profile_intern_task(profile,
					       &(struct profile_task){.pid = 1 + i % 2, .tid = i});
		const struct profile_chunk chunk = {
			50 - i, 60 - i, 0, i == 7 ? AUX_CHUNK_MAX : i * 100, task, i, i};
		const struct traced_mapping mapping = {
			i, 0x1000 * i, 0x1000,
			i, 1 + i % 2,  .path = strings_intern(&profile->strings, "/a")};

		assert_int_equal(profile_aux_add_chunk(&profile->aux, chunk, bytes), 0);
		assert_int_equal(profile_aux_add_mapping(&profile->aux, &mapping), 0);
	}
	return profile;
}

TEST(a_recording_keeps_the_trace)
{
	struct bd_profile *profile = traced_profile(), *read;
	const struct bd_write_options options = {sizeof(options), .format = "bdr"};
	struct bd_aux_chunk chunk = {.size = sizeof(chunk)};
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	size_t count = 0;

	assert_int_equal(bd_profile_write(profile, fd, &options, NULL), 0);
	lseek(fd, 0, SEEK_SET);
	assert_int_equal(bd_profile_read(fd, NULL, &read, NULL), 0);
	assert_false(read->info.incomplete);
	assert_int_equal(read->aux.event, 1);
	assert_memory_equal(&read->aux.ledger, &profile->aux.ledger, sizeof(read->aux.ledger));
	assert_true(read->aux.description.format == AUX_INTEL_PT &&
		    read->aux.description.pmu_type == 9 && read->aux.description.exclude_kernel &&
		    read->aux.description.config[2] == 3 && read->aux.description.cpu_model == 4 &&
		    read->aux.description.clock.scale == 7);
	assert_int_equal(read->aux.mappings.count, 20);
	assert_string_equal(profile_string(read, read->aux.mappings.items[3].path), "/a");
	for (; bd_profile_aux_chunk(read, count, &chunk) == 0; count++) {
		const struct profile_chunk *given = &profile->aux.chunks.items[19 - count];

		assert_true(chunk.start == given->start && chunk.end == given->end &&
			    chunk.cpu == given->cpu && chunk.flags == given->flags);
		assert_int_equal(chunk.tid, 19 - count);
		assert_int_equal(chunk.length, given->length);
		assert_int_equal(
			memcmp(chunk.bytes, profile->aux.bytes.items + given->at, chunk.length), 0);
	}
	assert_int_equal(count, 20);
	bd_profile_destroy(read);
	bd_profile_destroy(profile);
}

TEST(filters_apply_to_chunks)
{
	struct bd_profile *profile = traced_profile(), *kept;
	struct bd_filter filter = {sizeof(filter), .from = 51, .pids = (int[]){2, 0},
				   .event = "intel*"};
	struct bd_aux_info info = {.size = sizeof(info)};

	assert_int_equal(bd_profile_filter(profile, &filter, &kept, NULL), 0);
	assert_int_equal(kept->aux.chunks.count, 5);
	assert_int_equal(kept->aux.mappings.count, 10);
	assert_int_equal(bd_profile_aux(kept, &info), 0);
	assert_string_equal(info.event, "intel_pt//");
	bd_profile_destroy(kept);

	filter.event = "cpu-clock";
	assert_int_equal(bd_profile_filter(profile, &filter, &kept, NULL), 0);
	assert_int_equal(bd_profile_aux(kept, &info), -ENOENT);
	bd_profile_destroy(kept);
	bd_profile_destroy(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_packet_of_a_record_is_understood),
		cmocka_unit_test(bytes_that_begin_anywhere_are_resumed_at_a_true_record),
		cmocka_unit_test(noise_is_always_stepped_over),
		cmocka_unit_test(a_span_waits_for_the_head_and_may_wrap),
		cmocka_unit_test(bytes_without_a_record_are_padding_or_have_no_thread),
		cmocka_unit_test(an_area_that_is_exactly_full_says_so),
		cmocka_unit_test(a_harvest_gives_what_is_new_and_notices_laps),
		cmocka_unit_test(times_place_packets_between_switches_though_the_clock_bends),
		cmocka_unit_test(packets_from_while_switches_were_lost_have_no_thread),
		cmocka_unit_test(context_ids_count_only_in_the_initial_pid_namespace),
		cmocka_unit_test(a_records_thread_does_not_get_what_others_ran_through),
		cmocka_unit_test(forgotten_run_intervals_are_nobodys),
		cmocka_unit_test(a_recording_keeps_the_trace),
		cmocka_unit_test(filters_apply_to_chunks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
