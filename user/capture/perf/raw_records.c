#include "capture/perf/raw_records.h"

#include <elf.h>

#include "base/cursor.h"
#include "base/util.h"

/* How far above the initial stack pointer exec may put the strings. */
#define STRINGS_BYTES_MAX (64 * MIB)
#define AUXILIARY_TYPE_MAX 64

/* The parts of a sample whose sizes vary, where they lie in the ring's copy. */
struct sample_parts {
	struct cursor chain, fields, stack;
};

static size_t dwarf_number(size_t position)
{
#ifdef BD_ARM64
	return position;
#else
	/* From perf's order (ax bx cx dx si di bp sp ip r8-r15) to DWARF's. */
	static const uint8_t numbers[REGISTER_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
							8, 9, 10, 11, 12, 13, 14, 15};

	return numbers[position];
#endif
}

static void read_registers(struct cursor *body, struct sample_record *sample)
{
	uint64_t abi = cursor_u64(body);

	sample->has_user = abi != PERF_SAMPLE_REGS_ABI_NONE;
	sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
	for (size_t i = 0; sample->has_user && i < REGISTER_COUNT; i++)
		sample->registers.value[dwarf_number(i)] = cursor_u64(body);
}

/* The record always has the full requested size. The bytes past the copied part are stale. */
static struct cursor read_stack(struct cursor *body, struct sample_record *sample)
{
	struct cursor room = cursor_slice(body, cursor_u64(body));
	uint64_t copied = room.size ? cursor_u64(body) : 0;

	sample->stack.limited = room.size && copied == room.size;
	return cursor_slice(&room, copied & ~7ULL);
}

static struct sample_parts read_parts(struct cursor *body, uint64_t type,
				      struct sample_record *sample)
{
	struct sample_parts parts = {0};

	if (type & PERF_SAMPLE_PERIOD)
		cursor_u64(body);
	if (type & PERF_SAMPLE_CALLCHAIN)
		parts.chain = cursor_slice(body, (uint32_t)cursor_u64(body) * sizeof(uint64_t));
	if (type & PERF_SAMPLE_RAW)
		parts.fields = cursor_slice(body, cursor_u32(body));
	if (type & PERF_SAMPLE_REGS_USER)
		read_registers(body, sample);
	if (type & PERF_SAMPLE_STACK_USER)
		parts.stack = read_stack(body, sample);
	if (type & PERF_SAMPLE_CGROUP)
		sample->cgroup = cursor_u64(body);
	return parts;
}

static void copy_parts(struct record *record, struct sample_parts *parts)
{
	struct sample_record *sample = &record->sample;
	struct stack_segment *segment = record_extra(record);
	uint64_t *chain = (uint64_t *)(segment + 1);
	uint8_t *stack = (uint8_t *)chain + parts->chain.size, *fields = stack + parts->stack.size;

	while (cursor_left(&parts->chain)) {
		uint64_t address = cursor_u64(&parts->chain);

		if (address && address < PERF_CONTEXT_MAX)
			chain[sample->kernel_depth++] = address;
	}
	sample->kernel_stack = chain;
	*segment = (struct stack_segment){sample->registers.value[REGISTER_SP], parts->stack.size,
					  stack};
	sample->stack.segments = segment;
	sample->stack.count = segment->size > 0;
	sample->stack.lacks_red_zone = true;
	cursor_read(&parts->stack, stack, parts->stack.size);
	sample->fields = fields;
	sample->fields_size = parts->fields.size;
	cursor_read(&parts->fields, fields, parts->fields.size);
}

static int decode_sample(const struct perf_event_header *header, const struct raw_source *source,
			 struct record_list *out)
{
	struct cursor body = cursor_over(header + 1, header->size - sizeof(*header));
	struct sample_record sample = {.event = source->event, .lane = source->cpu};
	uint64_t id = cursor_u64(&body);
	uint32_t pid = cursor_u32(&body), tid = cursor_u32(&body);
	uint64_t time = cursor_u64(&body);
	struct sample_parts parts = read_parts(&body, source->sample_type, &sample);

	if (body.failed)
		return 0;
	/* In the middle of an exec, and at the end of an exit, the registers point nowhere. */
	if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
		sample.has_user &= parts.stack.size > 0;

	struct record *record = record_create(RECORD_SAMPLE, time,
					      sizeof(struct stack_segment) + parts.chain.size +
						      parts.stack.size + parts.fields.size);

	if (!record)
		return -ENOMEM;
	record->cpu = source->cpu;
	record->pid = pid;
	record->tid = tid;
	record->space = id;
	record->sample = sample;
	copy_parts(record, &parts);
	record->sample.kernel_stack_cut = record->sample.kernel_depth >= source->kernel_depth_max;
	record_list_push(out, record);
	return 0;
}

static int decode_cgroup(struct cursor *body, uint64_t time, uint32_t cpu, struct record_list *out)
{
	uint64_t id = cursor_u64(body);
	const char *path = cursor_string(body);

	if (body->failed)
		return 0;

	struct record *record = cgroup_from_path(time, id, path);

	if (!record)
		return -ENOMEM;
	record->cpu = cpu;
	record_list_push(out, record);
	return 0;
}

/* Every writer of one sample ring belongs to the same event, whatever its id. */
static int decode_shared(const struct perf_event_header *header, const struct raw_source *source,
			 uint64_t id, struct record_list *out)
{
	struct record_list decoded = {0};
	int status = decode_notice(header, &(struct notice_source){source->cpu, &id, 1}, &decoded);
	struct record *record = decoded.first;

	if (record && record->kind == RECORD_MAPPING)
		record->space = id;
	else if (record && header->type != PERF_RECORD_KSYMBOL)
		record->loss.event = source->event;
	record_list_move(out, &decoded);
	return status;
}

int raw_decode(const struct perf_event_header *header, const struct raw_source *source,
	       struct record_list *out)
{
	struct cursor body;
	const struct notice_trailer *trailer = notice_split(header, &body);

	if (!trailer)
		return 0;
	if (header->type == PERF_RECORD_SAMPLE)
		return decode_sample(header, source, out);
	if (header->type == PERF_RECORD_CGROUP)
		return decode_cgroup(&body, trailer->time, source->cpu, out);

	struct record task = {
		.cpu = source->cpu, .time = trailer->time, .space = trailer->id, .sample = {0}};

	if (header->type == PERF_RECORD_FORK || header->type == PERF_RECORD_EXIT) {
		task.kind = header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
		task.pid = cursor_u32(&body);
		task.fork.parent_pid = cursor_u32(&body);
		task.tid = cursor_u32(&body);
		task.fork.parent_tid = cursor_u32(&body);
	} else if (header->type == PERF_RECORD_COMM) {
		task.kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RAW_RENAME;
		task.pid = cursor_u32(&body);
		task.tid = cursor_u32(&body);
		strncpy(task.comm, cursor_string(&body), RECORD_COMM_SIZE - 1);
	} else {
		return decode_shared(header, source, trailer->id, out);
	}
	return body.failed ? 0 : append_record(out, &task);
}

/* Steps over pointers to strings above `sp` and the NULL after them. -1 if there is none. */
static int64_t count_strings(struct cursor *words, uint64_t sp)
{
	int64_t count = 0;

	for (uint64_t word; (word = cursor_u64(words)); count++) {
		if (word <= sp || word - sp > STRINGS_BYTES_MAX)
			return -1;
	}
	return words->failed ? -1 : count;
}

static bool is_initial_frame(struct cursor words, uint64_t sp)
{
	uint64_t count = cursor_u64(&words), seen = 0;

	if (!count || count > cursor_left(&words) / sizeof(uint64_t) ||
	    count_strings(&words, sp) != (int64_t)count || count_strings(&words, sp) < 0)
		return false;
	for (uint64_t type; (type = cursor_u64(&words)) != AT_NULL; cursor_u64(&words)) {
		if (type >= AUXILIARY_TYPE_MAX || (seen & 1ULL << type))
			return false;
		seen |= 1ULL << type;
	}

	const uint64_t always =
		1ULL << AT_PHDR | 1ULL << AT_PAGESZ | 1ULL << AT_ENTRY | 1ULL << AT_RANDOM;

	return !words.failed && (seen & always) == always;
}

uint64_t find_initial_sp(const struct stack_segment *stack)
{
	/* From the top, since a program may keep a copy of it all lower down. */
	for (uint64_t sp = (stack->address + stack->size) & ~15ULL;
	     sp && sp - stack->address <= stack->size; sp -= 16) {
		uint64_t at = sp - stack->address;

		if (is_initial_frame(cursor_over(stack->bytes + at, stack->size - at), sp))
			return sp;
	}
	return 0;
}
