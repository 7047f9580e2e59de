#include "base/cursor.h"
#include "base/util.h"
#include "capture/ring/decode.h"
#include "event/free_list.h"
#include "shared/interpreter.h"

/* The records of one sample, oldest first. */
typedef VEC(const struct ring_record *) piece_list;

/* NULL for other records, such as the kernel's notes of refused writes. */
static const struct ring_record *ring_record_at(const struct ring_copy *copy, size_t index)
{
	const struct perf_event_header *header = ring_copy_record(copy, index);
	const struct ring_record *record = (const void *)(header + 1);

	if (header->type != PERF_RECORD_SAMPLE ||
	    header->size < sizeof(*header) + sizeof(*record) ||
	    record->raw_size != header->size - sizeof(*header) - sizeof(record->raw_size))
		return NULL;
	return record;
}

static struct cursor sections_of(const struct ring_record *record)
{
	return cursor_over(record + 1,
			   sizeof(record->raw_size) + record->raw_size - sizeof(*record));
}

static const struct ring_section *next_section(struct cursor *cursor)
{
	const struct ring_section *section = cursor_take(cursor, sizeof(*section));

	return section && section->size % 8 == 0 && cursor_take(cursor, section->size) ? section
										       : NULL;
}

/* Other lanes' records may lie between the chunks. Returns 1 if all were found. */
static int gather(const struct ring_copy *copy, size_t index, const struct ring_record *last,
		  piece_list *pieces)
{
	size_t missing = last->chunks;

	pieces->count = 0;
	if (vec_reserve(pieces, missing + 1))
		return -ENOMEM;
	pieces->count = missing + 1;
	pieces->items[missing] = last;
	while (missing && index--) {
		const struct ring_record *chunk = ring_record_at(copy, index);

		if (!chunk || chunk->lane != last->lane)
			continue;
		if (chunk->kind != RING_CHUNK || chunk->time != last->time ||
		    chunk->chunks != missing - 1)
			break;
		pieces->items[--missing] = chunk;
	}
	return !missing;
}

static void add_section(struct sample_record *sample, struct stack_segment *segments,
			const struct ring_section *section, const uint8_t *bytes)
{
	struct stack_segment *last =
		sample->stack.count ? &segments[sample->stack.count - 1] : NULL;

	if (section->kind == SECTION_KERNEL_STACK) {
		sample->kernel_stack = (const uint64_t *)bytes;
		sample->kernel_depth = section->size / sizeof(uint64_t);
		sample->kernel_stack_cut = sample->kernel_depth >= KERNEL_DEPTH_MAX;
		/* A precise event's stack is perf's own, which begins with a marker. */
		if (sample->kernel_depth && sample->kernel_stack[0] >= PERF_CONTEXT_MAX) {
			sample->kernel_stack++;
			sample->kernel_depth--;
		}
	} else if (section->kind == SECTION_FIELDS) {
		sample->fields = bytes;
		sample->fields_size = section->size;
	} else if (section->kind == SECTION_CODE) {
		sample->stack.code = (struct stack_segment){section->address, section->size, bytes};
	} else if (section->kind == SECTION_LABELS) {
		const struct sample_labels *labels = (const void *)bytes;

		if (section->size >= sizeof(*labels) &&
		    labels->size <= section->size - sizeof(*labels))
			sample->labels = labels;
	} else if (section->kind == SECTION_GO_STACKS) {
		_Static_assert(sizeof(struct go_stacks) == sizeof(struct goroutine), "one layout");
		memcpy(&sample->stack.goroutine, bytes,
		       MIN(section->size, sizeof(struct goroutine)));
	} else if (section->kind != SECTION_USER_STACK || !section->size) {
		return;
	} else if (last && last->address + last->size == section->address &&
		   last->bytes + last->size == bytes) {
		last->size += section->size;
	} else {
		segments[sample->stack.count++] =
			(struct stack_segment){section->address, section->size, bytes};
	}
}

static void copy_fields(struct record *record, const struct ring_record *raw)
{
	struct sample_record *sample = &record->sample;

	record->pid = raw->pid;
	record->tid = raw->tid;
	record->space = raw->space;
	record->version = raw->generation;
	memcpy(record->comm, raw->comm, RECORD_COMM_SIZE - 1);
	memcpy(sample->process_name, raw->process_name, RECORD_COMM_SIZE - 1);
	sample->event = raw->event;
	sample->lane = raw->lane;
	sample->sequence = raw->sequence;
	sample->blocked_ns = raw->blocked_ns;
	sample->queued_ns = raw->queued_ns;
	sample->wait_id = raw->wait_id;
	sample->weight_ns = raw->weight_ns;
	if (raw->flags & SAMPLE_WAIT_BEGIN)
		sample->wait_half = raw->flags & SAMPLE_WAIT_END ? WAIT_WHOLE : WAIT_BEGINS;
	else if (raw->flags & SAMPLE_WAIT_END)
		sample->wait_half = WAIT_ENDS;
	if (raw->flags & SAMPLE_WAKER) {
		sample->wait_half = WAIT_WAKER;
		sample->woken_tid = raw->weight_ns;
		sample->futex = raw->queued_ns;
		sample->wakes_to_exit = raw->flags & SAMPLE_WAKES_TO_EXIT;
	}
	if (raw->flags & (SAMPLE_WAIT_IO | SAMPLE_WAIT_RUNNABLE))
		sample->wait_state = raw->flags & SAMPLE_WAIT_IO ? WAIT_IO : WAIT_RUNNABLE;
	sample->wait_was_found = raw->flags & SAMPLE_WAIT_FOUND;
	if (raw->flags & SAMPLE_BLOCK)
		sample->block = raw->block;
	sample->has_returned = raw->flags & SAMPLE_RETURNED;
	sample->cgroup = raw->cgroup;
	sample->label_cgroup = raw->label_cgroup;
	sample->has_user = raw->flags & SAMPLE_USER;
	sample->is_32_bit = raw->flags & SAMPLE_32_BIT;
	sample->partly_unreadable = raw->flags & SAMPLE_UNREADABLE;
	sample->stack.limited = raw->flags & SAMPLE_LIMITED;
	sample->stack.is_fibers = raw->flags & SAMPLE_OTHER_STACK;
	sample->stack.initial_sp = raw->initial_sp;
	_Static_assert(sizeof(raw->registers) == sizeof(sample->registers), "one numbering");
	memcpy(&sample->registers, raw->registers, sizeof(raw->registers));
}

/* NULL unless the pieces, which lie together up to `end`, make a whole one. */
static const struct interpreted_stack *whole_interpreted(const uint8_t *end, size_t size)
{
	const struct interpreted_stack *stack = (const void *)(end - size);

	if (size < sizeof(*stack) || stack->runtime >= RUNTIME_KINDS ||
	    size != sizeof(*stack) + stack->depth * sizeof(struct interpreted_frame))
		return NULL;
	return stack;
}

static struct record *join(const piece_list *pieces, struct free_list *free_list)
{
	const struct ring_record *last = pieces->items[pieces->count - 1];
	const struct ring_section *section;
	size_t sections = 0, size = 0, interpreted = 0;

	vec_for_each(piece, pieces) {
		for (struct cursor cursor = sections_of(*piece);
		     (section = next_section(&cursor));) {
			sections++;
			size += section->size;
		}
	}

	struct record *record = free_list_create_sample(
		free_list, last->time, sections * sizeof(struct stack_segment) + size);

	if (!record)
		return NULL;

	struct stack_segment *segments = record_extra(record);
	uint8_t *bytes = (uint8_t *)(segments + sections);

	copy_fields(record, last);
	record->sample.stack.segments = segments;
	vec_for_each(piece, pieces) {
		for (struct cursor cursor = sections_of(*piece);
		     (section = next_section(&cursor));) {
			memcpy(bytes, section + 1, section->size);
			add_section(&record->sample, segments, section, bytes);
			bytes += section->size;
			if (section->kind != SECTION_INTERPRETED)
				continue;
			interpreted += section->size;
			record->sample.interpreted = whole_interpreted(bytes, interpreted);
		}
	}
	return record;
}

struct record *decode_whole_sample(const struct ring_record *record)
{
	return join(&(piece_list){&record, 1, 1}, NULL);
}

int decode_samples(const struct ring_copy *copy, uint32_t cpu, struct record_list *out,
		   size_t *unfinished)
{
	AUTO_VEC piece_list pieces = {0};

	*unfinished = 0;
	for (size_t i = 0; i < copy->offsets.count; i++) {
		const struct ring_record *raw = ring_record_at(copy, i);

		if (!raw || raw->kind == RING_CHUNK)
			continue;
		*unfinished = i + 1;

		int whole = gather(copy, i, raw, &pieces);

		if (!whole)
			continue;

		struct record *record = whole > 0 ? join(&pieces, copy->free_list) : NULL;

		if (!record)
			return -ENOMEM;
		record->cpu = cpu;
		record_list_push(out, record);
	}
	return 0;
}
