/* The reader of a backward ring, against a model of the kernel's writer. */
#include "support/test.h"

#include "base/util.h"
#include "capture/ring/decode.h"
#include "shared/events.h"

#define RING_SIZE (64 * KIB)
#define SECTION_MAX (4 * KIB)
#define RECORD_MAX                                                                                 \
	(sizeof(struct perf_event_header) + sizeof(struct ring_record) +                           \
	 sizeof(struct ring_section) + SECTION_MAX)
#define CHUNKS_MAX 4
#define SAMPLES 3000
#define STACK_BASE 0x7000000

struct model {
	struct perf_event_mmap_page control;
	uint8_t data[RING_SIZE];
	struct perf_ring ring;
	uint64_t seed;
	/* The sample that is being written. */
	uint64_t sequence, stack_size;
	unsigned int chunk, chunks;
	/* For each sample: the head before its first record, and its stack's size. */
	uint64_t began[SAMPLES + 64], stack_sizes[SAMPLES + 64];
	uint64_t unpublished; /* the head after a write that is still in flight, or 0 */
};

static uint8_t stack_byte(uint64_t sequence, uint64_t offset)
{
	return hash_pair(sequence, offset / 64);
}

/* Stores the next record's bytes, as the kernel does before it moves the head. */
static void begin_write(struct model *model)
{
	struct {
		struct perf_event_header header;
		struct ring_record record;
		struct ring_section section;
		uint8_t bytes[SECTION_MAX];
	} out = {0};
	size_t stack = 8 * (1 + random_below(&model->seed, SECTION_MAX / 8));
	size_t size = sizeof(out) - SECTION_MAX + stack;

	if (!model->chunk) {
		model->chunks =
			random_below(&model->seed, 3) ? 0 : random_below(&model->seed, CHUNKS_MAX);
		model->began[model->sequence] = model->control.data_head;
		model->stack_size = 0;
	}
	out.header = (struct perf_event_header){.type = PERF_RECORD_SAMPLE, .size = size};
	out.record = (struct ring_record){
		.raw_size = size - sizeof(out.header) - sizeof(out.record.raw_size),
		.kind = model->chunk < model->chunks ? RING_CHUNK : RING_SAMPLE,
		.chunks = model->chunk,
		.sequence = model->sequence,
		.time = model->sequence + 1,
	};
	out.section =
		(struct ring_section){SECTION_USER_STACK, stack, STACK_BASE + model->stack_size};
	for (size_t i = 0; i < stack; i++)
		out.bytes[i] = stack_byte(model->sequence, model->stack_size++);
	model->unpublished = model->control.data_head - size;
	for (size_t i = 0; i < size; i++)
		model->data[(model->unpublished + i) % RING_SIZE] = ((uint8_t *)&out)[i];
}

static void finish_write(struct model *model)
{
	if (!model->unpublished)
		return;
	model->control.data_head = model->unpublished;
	model->unpublished = 0;
	if (model->chunk++ < model->chunks)
		return;
	model->stack_sizes[model->sequence++] = model->stack_size;
	model->chunk = 0;
}

static void assert_intact(const struct model *model, const struct sample_record *sample)
{
	const struct stack_segment *segment = sample->stack.segments;

	assert_int_equal(sample->stack.count, 1);
	assert_int_equal(segment->address, STACK_BASE);
	assert_int_equal(segment->size, model->stack_sizes[sample->sequence]);
	for (size_t i = 0; i < segment->size; i += 7)
		assert_int_equal(segment->bytes[i], stack_byte(sample->sequence, i));
}

/* Reads once, perhaps while a writer is in flight. Returns how many samples were skipped. */
static uint64_t read_and_check(struct model *model, struct ring_copy *copy, uint64_t *next)
{
	CLEANUP(record_list_clear) struct record_list samples = {0};
	uint64_t head = model->control.data_head, written = model->sequence, skipped = 0;
	uint64_t writer = random_below(&model->seed, 3);
	size_t unfinished;

	if (writer)
		begin_write(model);
	assert_int_equal(backward_ring_copy(&model->ring, copy), 0);
	if (writer == 2)
		finish_write(model);
	assert_int_equal(backward_ring_settle(&model->ring, RECORD_MAX, copy), 0);
	assert_int_equal(decode_samples(copy, 0, &samples, &unfinished), 0);
	backward_ring_put_back(&model->ring, copy, unfinished);
	finish_write(model);

	queue_for_each(record, &samples) {
		assert_true(record->sample.sequence >= *next);
		assert_intact(model, &record->sample);
		/* Only the oldest may be missing, and only if the ring could not hold them safely.
		 */
		if (record->sample.sequence > *next) {
			assert_ptr_equal(record, samples.first);
			assert_true(model->began[record->sample.sequence - 1] - head >
				    RING_SIZE - 2 * RECORD_MAX);
		}
		skipped += record->sample.sequence - *next;
		*next = record->sample.sequence + 1;
	}
	assert_int_equal(*next, written);
	return skipped;
}

static uint64_t run(uint64_t seed, uint64_t burst_max)
{
	struct model *model = calloc(1, sizeof(*model));
	CLEANUP(ring_copy_deinit) struct ring_copy copy = {0};
	uint64_t next = 0, skipped = 0;

	assert_non_null(model);
	model->seed = seed << 32;
	model->ring = (struct perf_ring){
		.control = &model->control, .data = model->data, .size = RING_SIZE};
	while (model->sequence < SAMPLES) {
		for (uint64_t burst = random_below(&model->seed, burst_max);
		     burst && model->sequence < SAMPLES; burst--) {
			begin_write(model);
			finish_write(model);
		}
		skipped += read_and_check(model, &copy, &next);
	}
	free(model);
	return skipped;
}

TEST(a_reader_that_keeps_up_gets_every_sample_across_wraps_and_pauses)
{
	for (uint64_t seed = 1; seed <= 4; seed++)
		assert_int_equal(run(seed, 8), 0);
}

TEST(a_reader_that_falls_behind_gets_the_newest_and_never_a_torn_one)
{
	for (uint64_t seed = 1; seed <= 8; seed++)
		assert_true(run(seed, 70) > 0);
}

TEST(random_bytes_give_no_sample_that_reaches_outside_them)
{
	static struct model model;
	CLEANUP(ring_copy_deinit) struct ring_copy copy = {0};
	size_t decoded = 0;

	model.ring = (struct perf_ring){
		.control = &model.control, .data = model.data, .size = RING_SIZE};
	for (int round = 0; round < 300; round++) {
		CLEANUP(record_list_clear) struct record_list samples = {0};
		size_t unfinished;

		for (int i = 0; i < 8; i++) {
			begin_write(&model);
			finish_write(&model);
			model.data[(model.control.data_head + random_below(&model.seed, 280)) %
				   RING_SIZE] = random_below(&model.seed, 256);
		}
		assert_int_equal(backward_ring_copy(&model.ring, &copy), 0);
		assert_int_equal(backward_ring_settle(&model.ring, 0, &copy), 0);
		assert_int_equal(decode_samples(&copy, 0, &samples, &unfinished), 0);
		queue_for_each(record, &samples) {
			for (size_t i = 0; i < record->sample.stack.count; i++) {
				const struct stack_segment *segment =
					&record->sample.stack.segments[i];

				assert_true(segment->bytes + segment->size <=
					    (const uint8_t *)record + record->bytes);
				decoded++;
			}
		}
	}
	assert_true(decoded > 0);
}

TEST(a_marker_before_a_kernel_stack_is_no_frame)
{
	const uint64_t leaf = 0xffffffff81000000;
	struct {
		struct ring_record record;
		struct ring_section section;
		uint64_t stack[2];
	} raw = {
		{.raw_size = sizeof(raw) - sizeof(raw.record.raw_size)},
		{SECTION_KERNEL_STACK, sizeof(raw.stack), 0},
		{PERF_CONTEXT_KERNEL, leaf},
	};
	AUTO_FREE struct record *record = decode_whole_sample(&raw.record);

	assert_int_equal(record->sample.kernel_depth, 1);
	assert_int_equal(record->sample.kernel_stack[0], leaf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reader_that_keeps_up_gets_every_sample_across_wraps_and_pauses),
		cmocka_unit_test(a_reader_that_falls_behind_gets_the_newest_and_never_a_torn_one),
		cmocka_unit_test(random_bytes_give_no_sample_that_reaches_outside_them),
		cmocka_unit_test(a_marker_before_a_kernel_stack_is_no_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
