/* What the kernel and our BPF programs write. Profiled programs choose much of what is in it. */
#include "capture/perf/raw_records.h"
#include "capture/perf/threads.h"
#include "fuzz/fuzz.h"
#include "fuzz/sandbox.h"
#include "runtime/functions.h"

#define SEPARATOR "\xfe\n"
#define RING_BYTES 1024
#define NATIVE_FRAMES 3

/* Weaves a sample's interpreted frames in among some native ones. */
static void interleave_sample(struct functions *functions, const struct sample_record *sample)
{
	static const struct native_place places[NATIVE_FRAMES] = {
		{8, .sp = 8}, {24, .sp = 16}, {40, .sp = 32}};
	static const uint32_t native[NATIVE_FRAMES] = {0};
	struct interleaving interleaving = {.native = native,
					    .places = places,
					    .native_count = NATIVE_FRAMES,
					    .native_is_whole = sample->lane & 1,
					    .keep_interpreter = sample->lane & 2};
	struct bd_profile *profile = profile_create();

	MUST(profile && functions_interleave(functions, profile, sample, &interleaving) == 0);
	vec_for_each(frame, &functions->interleaved)
		MUST(*frame < profile->frames.count);
	functions_forget_frames(functions);
	bd_profile_destroy(profile);
}

static void check_sample(struct functions *functions, const struct sample_record *sample)
{
	fuzz_touch(sample->kernel_stack, sample->kernel_depth * sizeof(uint64_t));
	fuzz_touch(sample->fields, sample->fields_size);
	for (size_t i = 0; i < sample->stack.count; i++)
		fuzz_touch(sample->stack.segments[i].bytes, sample->stack.segments[i].size);
	if (sample->interpreted)
		interleave_sample(functions, sample);
}

/* Follows every pointer, and empties the list. Returns how many records it had. */
static size_t check_records(struct record_list *records)
{
	CLEANUP(functions_deinit) struct functions functions = {0};
	size_t count = 0;

	queue_for_each(record, records) {
		MUST(!record->comm[RECORD_COMM_SIZE - 1]);
		if (record->kind == RECORD_SAMPLE) {
			check_sample(&functions, &record->sample);
		} else if (record->kind == RECORD_MAPPING) {
			fuzz_touch_text(record->mapping.path);
			fuzz_touch_text(record->mapping.fs_path);
		} else if (record->kind == RECORD_FUNCTION) {
			MUST(functions_add(&functions, record, 0) == 0);
		} else if (record->kind == RECORD_EXEC) {
			fuzz_touch_text(record->exec.path);
		} else if (record->kind == RECORD_CGROUP) {
			fuzz_touch_text(record->cgroup.path);
		} else if (record->kind >= RECORD_MODULE_LOAD &&
			   record->kind <= RECORD_CODE_REMOVED) {
			fuzz_touch_text(record->code.name);
		}
		count++;
	}
	record_list_clear(records);
	return count;
}

/* A type, `misc` and a body become a record, with no room to spare, for the caller to free. */
static struct perf_event_header *make_record(struct cursor in)
{
	struct perf_event_header header = {.type = cursor_u8(&in)}, *record;
	size_t size;

	header.misc = cursor_u16(&in);
	size = MIN(cursor_left(&in), INT16_MAX);
	header.size = sizeof(header) + ALIGN_UP(size, 8);
	record = calloc(1, header.size);
	MUST(record);
	*record = header;
	cursor_read(&in, record + 1, size);
	return record;
}

/* Those of the perf backend. The first byte chooses the parts of a sample. */
static size_t read_perf(struct cursor in)
{
	static const uint64_t parts[] = {PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_RAW, PERF_SAMPLE_CGROUP,
					 PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER};
	CLEANUP(threads_deinit) struct threads threads;
	struct raw_source source = {.kernel_depth_max = 4};
	struct record_list raw = {0}, out = {0};
	uint8_t choice = cursor_u8(&in);

	threads_init(&threads, true, 0);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		source.sample_type |= choice >> i & 1 ? parts[i] : 0;
	while (cursor_left(&in)) {
		AUTO_FREE struct perf_event_header *header = make_record(fuzz_part(&in, SEPARATOR));

		MUST(raw_decode(header, &source, &raw) == 0);
	}
	for (struct record *record; (record = record_list_pop(&raw));) {
		threads_forget(&threads, record->time);

		int kept = threads_apply(&threads, record, record->space % 3, &out);

		MUST(kept >= 0);
		if (kept)
			record_list_push(&out, record);
		else
			free(record);
	}
	MUST(threads_list(&threads, 1, &out) == 0);
	return check_records(&out);
}

/* A record of the sampler's: its fields from `kind` to `time`, and then its sections. */
static void add_to_copy(struct ring_copy *copy, struct cursor in)
{
	const size_t given = offsetof(struct ring_record, blocked_ns) - sizeof(uint32_t);
	struct {
		struct perf_event_header header;
		struct ring_record record;
	} head = {.header.type = PERF_RECORD_SAMPLE};

	cursor_read(&in, (char *)&head.record + sizeof(uint32_t), given);

	struct cursor sections = cursor_slice(&in, MIN(cursor_left(&in), INT16_MAX) & ~7U);

	head.header.size = sizeof(head) + sections.size;
	head.record.raw_size = head.header.size - sizeof(head.header) - sizeof(uint32_t);
	MUST(!vec_push(&copy->offsets, copy->bytes.count) &&
	     !vec_append(&copy->bytes, (const uint8_t *)&head, sizeof(head)) &&
	     !vec_append(&copy->bytes, sections.data, sections.size));
}

/* Those of the BPF backend. Each begins with 'm' for metadata, or else goes in a sample ring. */
static size_t read_bpf(struct cursor in)
{
	CLEANUP(ring_copy_deinit) struct ring_copy copy = {0};
	struct record_list out = {0};
	size_t unfinished;

	while (cursor_left(&in)) {
		struct cursor part = fuzz_part(&in, SEPARATOR);

		if (cursor_u8(&part) == 'm') {
			AUTO_FREE char *aligned = fuzz_text(part.data + 1, cursor_left(&part));

			MUST(decode_metadata(aligned, cursor_left(&part), &out) == 0);
		} else {
			add_to_copy(&copy, part);
		}
	}
	MUST(decode_samples(&copy, 0, &out, &unfinished) == 0);
	MUST(unfinished <= copy.offsets.count);
	return check_records(&out);
}

/* A ring's head, in words, and its contents, which are read in both directions. */
static size_t read_ring(struct cursor in)
{
	struct perf_event_mmap_page control = {.data_head = 8 * cursor_u8(&in)};
	uint8_t bytes[RING_BYTES] = {0};
	struct perf_ring ring = {.control = &control, .data = bytes, .size = sizeof(bytes)};
	CLEANUP(ring_copy_deinit) struct ring_copy copy = {0};
	const uint64_t id = 1;
	struct record_list out = {0};
	size_t unfinished;

	cursor_read(&in, bytes, MIN(sizeof(bytes), cursor_left(&in)));
	MUST(forward_ring_read(&ring, &copy) == 0);
	for (size_t i = 0; i < copy.offsets.count; i++)
		MUST(decode_notice(ring_copy_record(&copy, i),
				   &(struct notice_source){.event_ids = &id, .event_count = 1},
				   &out) == 0);
	control.data_head = -control.data_head;
	MUST(backward_ring_copy(&ring, &copy) == 0 && backward_ring_settle(&ring, 64, &copy) == 0);
	MUST(decode_samples(&copy, 0, &out, &unfinished) == 0);
	backward_ring_put_back(&ring, &copy, unfinished);
	return check_records(&out);
}

FUZZ_TARGET(perf_records)
{
	struct cursor in = cursor_over(data, size);
	uint8_t choice = cursor_u8(&in);
	size_t count;

	/* The input's pids must not lead to real processes. */
	sandbox_open(cursor_over("", 0));
	count = choice == 'b' ? read_bpf(in) : choice == 'r' ? read_ring(in) : read_perf(in);
	sandbox_close();
	return count;
}
