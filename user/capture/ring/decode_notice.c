#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/text.h"
#include "base/util.h"
#include "binary/binary.h"
#include "capture/ring/decode.h"

#define DELETED " (deleted)"
/* A symbol's address, size, kind and flags. */
#define SYMBOL_FIELDS_BYTES 16

static struct record *copy_record(const struct record *model)
{
	struct record *record = malloc(sizeof(*record));

	if (record) {
		*record = *model;
		record->bytes = sizeof(*record);
	}
	return record;
}

int append_record(struct record_list *out, const struct record *model)
{
	struct record *record = copy_record(model);

	if (record)
		record_list_push(out, record);
	return record ? 0 : -ENOMEM;
}

int append_throttling(struct record_list *out, enum record_kind kind, uint64_t time, uint32_t cpu,
		      uint16_t event)
{
	const struct record record = {.kind = kind, .time = time, .cpu = cpu, .loss.event = event};

	return append_record(out, &record);
}

struct record *cgroup_from_path(uint64_t time, uint64_t id, const char *path)
{
	struct record *record = record_create(RECORD_CGROUP, time, strlen(path) + 1);

	if (record) {
		record->cgroup.id = id;
		record->cgroup.path = memcpy(record_extra(record), path, strlen(path) + 1);
	}
	return record;
}

struct record *mapping_from_name(uint64_t time, const struct mapping_record *mapping,
				 const char *name, size_t length)
{
	struct record *record = record_create(RECORD_MAPPING, time, length + 1);

	if (!record)
		return NULL;

	char *path = record_extra(record);

	*(char *)mempcpy(path, name, length) = 0;
	if (text_ends_with(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = 0;
	record->mapping = *mapping;
	record->mapping.path = path;
	record->mapping.fs_path = "";
	if (mapping->file.inode && !mapping_is_memory(&record->mapping)) {
		record->mapping.backing = BACKING_FILE;
	} else {
		record->mapping.backing = strcmp(path, "[vdso]") == 0 ? BACKING_VDSO : BACKING_NONE;
		record->mapping.offset = 0;
	}
	return record;
}

static struct record *decode_mmap(struct cursor *body, uint64_t time)
{
	struct mapping_record mapping = {0};

	cursor_u64(body); /* the pid and tid, as in the trailer */
	mapping.start = cursor_u64(body);
	mapping.end = mapping.start + cursor_u64(body);
	mapping.offset = cursor_u64(body);

	uint32_t major = cursor_u32(body), minor = cursor_u32(body);

	mapping.file.device = makedev(major, minor);
	mapping.file.inode = cursor_u64(body);
	mapping.file.generation = cursor_u64(body);
	cursor_u32(body); /* the protection */

	uint32_t flags = cursor_u32(body);

	mapping.shared = flags & MAP_SHARED;
	if (flags & MAP_HUGETLB)
		mapping.file = (struct file_identity){0};

	const char *name = cursor_string(body);

	return mapping_from_name(time, &mapping, name, strlen(name));
}

static struct record *decode_symbol(struct cursor *body, uint64_t time)
{
	uint64_t address = cursor_u64(body), size = cursor_u32(body);

	cursor_u16(body); /* the kind of code */

	bool removed = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const char *name = cursor_string(body);
	struct record *record = record_create(removed ? RECORD_CODE_REMOVED : RECORD_CODE_ADDED,
					      time, strlen(name) + 1);

	if (record) {
		record->code.address = address;
		record->code.size = size;
		record->code.name = memcpy(record_extra(record), name, strlen(name) + 1);
	}
	return record;
}

static struct record *loss(enum record_kind kind, uint64_t time, size_t event, uint64_t count)
{
	return copy_record(
		&(struct record){.kind = kind, .time = time, .loss = {count, time, event}});
}

void notice_set_format(struct perf_event_attr *attr)
{
	attr->sample_type |= NOTICE_SAMPLE_TYPE;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

const struct notice_trailer *notice_split(const struct perf_event_header *header,
					  struct cursor *body)
{
	const size_t fixed = sizeof(*header) + sizeof(struct notice_trailer);

	if (header->size < fixed)
		return NULL;
	*body = cursor_over(header + 1, header->size - fixed);
	/*
	 * The kernel adds each listener's trailer to the size of a symbol's record, and does not
	 * take it off for the next listener. So stale bytes may follow the trailer, which is found
	 * by the name.
	 */
	if (header->type == PERF_RECORD_KSYMBOL) {
		cursor_take(body, SYMBOL_FIELDS_BYTES);
		cursor_string(body);
		*body = cursor_over(header + 1, MIN(ALIGN_UP(body->at, 8), body->size));
	}
	return (const void *)(body->data + body->size);
}

int decode_notice(const struct perf_event_header *header, const struct notice_source *source,
		  struct record_list *out)
{
	struct cursor body;
	const struct notice_trailer *trailer = notice_split(header, &body);
	struct record *record;
	size_t event = 0;

	if (!trailer)
		return 0;
	while (event < source->event_count && source->event_ids[event] != trailer->id)
		event++;

	bool ours = event < source->event_count;

	if (header->type == PERF_RECORD_MMAP2) {
		record = decode_mmap(&body, trailer->time);
	} else if (header->type == PERF_RECORD_KSYMBOL) {
		record = decode_symbol(&body, trailer->time);
	} else if (header->type == PERF_RECORD_LOST) {
		cursor_u64(&body); /* the id of the next writer, not of the one that lost records */
		record = loss(RECORD_METADATA_LOST, trailer->time, 0, cursor_u64(&body));
	} else if (header->type == PERF_RECORD_LOST_SAMPLES && ours) {
		record = loss(RECORD_HARDWARE_LOST, trailer->time, event, cursor_u64(&body));
	} else if (header->type == PERF_RECORD_THROTTLE && ours) {
		record = loss(RECORD_THROTTLE, trailer->time, event, 0);
	} else if (header->type == PERF_RECORD_UNTHROTTLE && ours) {
		record = loss(RECORD_UNTHROTTLE, trailer->time, event, 0);
	} else {
		return 0;
	}
	if (!record)
		return -ENOMEM;
	record->cpu = source->cpu;
	record->pid = trailer->pid;
	record->tid = trailer->tid;
	if (body.failed)
		free(record);
	else
		record_list_push(out, record);
	return 0;
}
