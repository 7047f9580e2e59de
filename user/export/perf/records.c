#include "export/perf/records.h"

#include <sys/mman.h>

#include "base/map.h"
#include "base/text.h"

/* perf sorts what lies between two of these records, and holds no more than that in memory. */
#define RECORD_FINISHED_ROUND 68
#define SAMPLES_IN_ROUND 4096
/* A record's size has 16 bits. This leaves room for the other fields, and for "[truncated]". */
#define MAX_CHAIN 8160
/* perf's own structures hold no more, terminators included. */
#define MAX_COMM 16
#define MAX_SYMBOL 256
#define MAX_PATH 4096

struct trailer {
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t id;
};

struct records {
	const struct perf_layout *layout;
	const struct bd_profile *profile;
	struct perf_section section;
	struct trailer now;
	/* What perf has been told. The last two are sets. */
	struct map task_of_thread, mapped, cgroups;
	VEC(uint64_t) chain;
	uint64_t context; /* of the chain's last address */
	bool failed;
};

static void records_deinit(struct records *records)
{
	map_deinit(&records->task_of_thread);
	map_deinit(&records->mapped);
	map_deinit(&records->cgroups);
	vec_free(&records->chain);
}

void perf_put(struct perf_section *section, const void *bytes, size_t size)
{
	section->size += size;
	if (section->out)
		writer_bytes(section->out, bytes, size);
}

void perf_put_header(struct perf_section *section, uint32_t type, uint16_t misc, size_t body_size)
{
	struct perf_event_header header = {type, misc, sizeof(header) + body_size};

	perf_put(section, &header, sizeof(header));
}

/* Most records are some fixed fields, a padded name, and the trailer. */
static void put_named(struct records *records, uint32_t type, uint16_t misc, const void *fields,
		      size_t size, const char *name, size_t name_capacity)
{
	char padded[MAX_PATH + 8];
	size_t length = text_clean(padded, name_capacity, name, strlen(name));

	memset(padded + length, 0, 8);
	length = ALIGN_UP(length + 1, 8);
	perf_put_header(&records->section, type, misc, size + length + sizeof(records->now));
	perf_put(&records->section, fields, size);
	perf_put(&records->section, padded, length);
	perf_put(&records->section, &records->now, sizeof(records->now));
}

/* Remembers `value`, and says whether it differs from the one before. */
static bool is_news(struct records *records, struct map *told, uint64_t key, const void *value)
{
	if (map_get(told, key) == value)
		return false;
	records->failed |= map_put(told, key, (void *)value) != 0;
	return true;
}

static void put_symbol(struct records *records, const struct perf_symbol *symbol, const char *name)
{
	struct {
		uint64_t address;
		uint32_t size;
		uint16_t type, flags;
	} fields = {symbol->start, symbol->size, PERF_RECORD_KSYMBOL_TYPE_UNKNOWN, 0};

	put_named(records, PERF_RECORD_KSYMBOL, PERF_RECORD_MISC_KERNEL, &fields, sizeof(fields),
		  name, MAX_SYMBOL);
}

/*
 * The first symbol at an address also gives its name to a new shared object, so that one is the
 * module's. The function follows twice, which rotates it to the root of perf's balanced tree of
 * symbols, where a search finds it first.
 */
static void put_symbols(struct records *records)
{
	const struct perf_layout *layout = records->layout;
	const struct frame_names *frame_names = &layout->frame_names;

	for (frame_name_id id = 0; id < frame_names->all.count; id++) {
		const struct perf_symbol *symbol = &layout->symbols[id];
		char name[MAX_SYMBOL];

		if (!symbol->size)
			continue;
		/* Where everything looks like kernel code, only the suffix tells what is. */
		frame_name_shorten(name, sizeof(name), frame_name_text(frame_names, id),
				   layout->all_by_symbol ? frame_name_suffix(frame_names, id) : "");
		put_symbol(records, symbol, strings_get(&layout->objects, symbol->object));
		put_symbol(records, symbol, name);
		put_symbol(records, symbol, name);
	}
}

static void announce_task(struct records *records, const struct profile_task *task)
{
	const struct profile_task *known = map_get(&records->task_of_thread, task->tid);
	uint32_t ids[] = {task->pid, task->tid};
	uint64_t cgroup = task->cgroup;

	if (!is_news(records, &records->task_of_thread, task->tid, task))
		return;
	if (!known || known->comm != task->comm)
		put_named(records, PERF_RECORD_COMM, 0, ids, sizeof(ids),
			  profile_string(records->profile, task->comm), MAX_COMM);
	if (cgroup && is_news(records, &records->cgroups, cgroup, records))
		put_named(records, PERF_RECORD_CGROUP, 0, &cgroup, sizeof(cgroup),
			  profile_string(records->profile, task->cgroup), MAX_PATH);
}

static void put_mapping(struct records *records, const struct perf_mapping *mapping)
{
	struct {
		uint32_t pid, tid;
		uint64_t start, size, file_offset;
		uint8_t build_id_size, reserved[3], build_id[PERF_BUILD_ID_MAX];
		uint32_t protection, flags;
	} fields = {
		.pid = records->now.pid,
		.tid = records->now.tid,
		.start = mapping->start,
		.size = mapping->size,
		.file_offset = mapping->file_offset,
		.build_id_size = mapping->build_id_size,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
	};
	uint16_t misc = mapping->build_id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0;

	memcpy(fields.build_id, mapping->build_id, sizeof(fields.build_id));
	put_named(records, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | misc, &fields, sizeof(fields),
		  mapping->path, MAX_PATH);
}

/* Each thread gets its own record, since perf keeps a reused thread id in its first process. */
static void announce_mapping(struct records *records, uint32_t index)
{
	if (is_news(records, &records->mapped, (uint64_t)records->now.tid << 32 | index, records))
		put_mapping(records, &records->layout->mappings.items[index]);
}

/* Writes the trace, with its threads' names and real mappings. perf sorts those by time. */
static void put_trace(struct records *records)
{
	const struct bd_profile *profile = records->profile;
	const struct trailer before = records->now;

	records->failed |= perf_write_trace(profile, &records->section) != 0;
	vec_for_each(chunk, &profile->aux.chunks) {
		const struct profile_task *task = &profile->tasks.items[chunk->task];
		/* The first name is dated 0, since perf may date a packet a little earlier. */
		bool is_first = !map_get(&records->task_of_thread, task->tid);

		records->now = (struct trailer){task->pid,  task->tid, is_first ? 0 : chunk->start,
						chunk->cpu, 0,	       before.id};
		if (!(chunk->flags & BD_AUX_UNATTRIBUTED))
			announce_task(records, task);
	}
	vec_for_each(traced, &profile->aux.mappings) {
		struct perf_mapping mapping = {
			traced->start, traced->size, traced->file_offset,
			.path = (char *)profile_string(profile, traced->path)};

		records->now =
			(struct trailer){traced->pid, traced->pid, traced->time, .id = before.id};
		if (*mapping.path == '/')
			perf_parse_build_id(profile_string(profile, traced->build_id), &mapping);
		put_mapping(records, &mapping);
	}
	map_deinit(&records->task_of_thread);
	records->now = before;
}

/* The chain has room: see perf_write_records(). */
static void add_address(struct records *records, uint64_t context, uint64_t address)
{
	if (records->context != context)
		records->chain.items[records->chain.count++] = context;
	records->chain.items[records->chain.count++] = address;
	records->context = context;
}

static void add_symbol(struct records *records, frame_name_id frame_name)
{
	const struct perf_symbol *symbol = &records->layout->symbols[frame_name];

	add_address(records, PERF_CONTEXT_KERNEL, symbol->start + symbol->size - 1);
}

static void build_chain(struct records *records, const struct profile_stack *stack)
{
	const struct perf_layout *layout = records->layout;
	const uint32_t *frames = profile_stack_frames(records->profile, stack);
	uint32_t announced = UINT32_MAX;

	records->chain.count = records->context = 0;
	for (size_t i = 0; i < stack->depth && records->chain.count < MAX_CHAIN; i++) {
		const struct perf_frame *frame = &layout->frames[frames[i]];

		if (frame->place == PERF_BY_SYMBOL) {
			struct frame_name_span span =
				frame_names_of_frame(&layout->frame_names, frames[i]);

			while (span.count && records->chain.count < MAX_CHAIN)
				add_symbol(records, span.items[--span.count]);
			continue;
		}
		if (frame->place == PERF_IN_MAPPING && frame->mapping != announced) {
			announce_mapping(records, frame->mapping);
			announced = frame->mapping;
		}
		add_address(records, PERF_CONTEXT_USER, frame->address);
	}
	if (stack->cut != BD_CUT_NONE || records->chain.count >= MAX_CHAIN)
		add_symbol(records, FRAME_NAME_TRUNCATED);
}

static void put_sample(struct records *records, const struct profile_sample *sample)
{
	const struct bd_profile *profile = records->profile;
	const struct profile_task *task = &profile->tasks.items[sample->task];
	struct {
		uint64_t id, address;
		uint32_t pid, tid;
		uint64_t time;
		uint32_t cpu, reserved;
		uint64_t period, chain_length;
	} fields = {
		.id = perf_event_id(sample->event),
		.pid = task->pid,
		.tid = task->tid,
		.time = sample->time,
		.cpu = sample->cpu,
		.period = event_amount(&profile->events.items[sample->event], sample->weight),
	};
	uint64_t cgroup = task->cgroup;
	uint16_t mode = PERF_RECORD_MISC_USER;
	size_t chain_size;

	records->now =
		(struct trailer){task->pid, task->tid, sample->time, sample->cpu, 0, fields.id};
	announce_task(records, task);
	build_chain(records, &profile->stacks.items[sample->stack]);
	fields.chain_length = records->chain.count;
	if (records->chain.count) {
		fields.address = records->chain.items[1];
		if (records->chain.items[0] == (uint64_t)PERF_CONTEXT_KERNEL)
			mode = PERF_RECORD_MISC_KERNEL;
	}
	chain_size = records->chain.count * sizeof(uint64_t);
	perf_put_header(&records->section, PERF_RECORD_SAMPLE, mode,
			sizeof(fields) + chain_size + sizeof(cgroup));
	perf_put(&records->section, &fields, sizeof(fields));
	perf_put(&records->section, records->chain.items, chain_size);
	perf_put(&records->section, &cgroup, sizeof(cgroup));
}

static void put_losses(struct records *records)
{
	for (size_t i = 0; i < records->profile->events.count; i++) {
		uint64_t lost = event_lost(&records->profile->events.items[i]);

		if (!lost)
			continue;
		records->now.id = perf_event_id(i);
		perf_put_header(&records->section, PERF_RECORD_LOST_SAMPLES, 0,
				sizeof(lost) + sizeof(records->now));
		perf_put(&records->section, &lost, sizeof(lost));
		perf_put(&records->section, &records->now, sizeof(records->now));
	}
}

int perf_write_records(const struct perf_layout *layout, struct writer *out, uint64_t *size)
{
	const struct bd_profile *profile = layout->frame_names.profile;
	CLEANUP(records_deinit)
	struct records records = {.layout = layout,
				  .profile = profile,
				  .section.out = out,
				  .now.id = perf_event_id(0)};

	/* The last frame and "[truncated]" may each go past the limit, with a context's mark. */
	if (vec_reserve(&records.chain, MAX_CHAIN + 4))
		return -ENOMEM;
	if (perf_takes_trace(profile))
		put_trace(&records);
	put_symbols(&records);
	for (size_t i = 0; i < profile->samples.count && !(out && out->error); i++) {
		put_sample(&records, &profile->samples.items[i]);
		/* A trace has put records of all times first, so then there is only one round. */
		if (i % SAMPLES_IN_ROUND == SAMPLES_IN_ROUND - 1 && !perf_takes_trace(profile))
			perf_put_header(&records.section, RECORD_FINISHED_ROUND, 0, 0);
	}
	put_losses(&records);
	perf_put_header(&records.section, RECORD_FINISHED_ROUND, 0, 0);
	*size = records.section.size;
	return records.failed ? -ENOMEM : 0;
}
