#include "capture/process_scan.h"

#include <sys/sysmacros.h>

#include "base/map.h"
#include "base/proc.h"
#include "binary/identify.h"
#include "binary/locate.h"
#include "capture/iterator.h"
#include "capture/ring/decode.h"
#include "shared/events.h"

#define MAPS_BYTES_MAX (256 * MIB)

static int list_targets(const struct process_scan *scan, struct record_list *out)
{
	AUTO_VEC iterator_output output = {0};
	int status = iterator_run(scan->link, &output);
	struct cursor listing = iterator_cursor(&output);
	const struct metadata *record;

	while (!status && (record = cursor_take(&listing, sizeof(*record))) &&
	       cursor_take(&listing, ALIGN_UP((size_t)record->size, 8) - sizeof(*record)))
		status = decode_metadata(record, record->size, out);
	record_clock_apply(&scan->clock, out);
	return status;
}

/* Steps over a number and the one character that follows it. */
static uint64_t field(const char **at, const char *end, int base)
{
	char *rest;

	if (*at >= end)
		return 0;

	uint64_t value = strtoull(*at, &rest, base);

	*at = rest < end ? rest + 1 : end;
	return value;
}

/*
 * Takes executable `memory` over, and lists it. If `next`, which follows it, maps a later part of a
 * file, then it may be that file's text.
 */
static int add_memory(struct record *memory, struct mapping_record *next, const char *name,
		      size_t length, struct record_list *out)
{
	AUTO_FREE struct record *plain = memory;
	AUTO_FREE struct record *text = NULL;

	if (next->file.inode && next->offset && !next->shared &&
	    next->start - memory->mapping.end <= SEGMENT_GAP_MAX) {
		text = mapping_from_name(memory->time, next, name, length);
		if (!text)
			return -ENOMEM;
	}
	if (!text || text->mapping.backing != BACKING_FILE) {
		record_list_push(out, TAKE(plain));
		return 0;
	}
	text->mapping.neighbour = next->start;
	text->mapping.neighbour_end = next->end;
	text->mapping.start = memory->mapping.start;
	text->mapping.end = memory->mapping.end;
	text->mapping.backing = BACKING_NONE;
	record_list_push(out, TAKE(text));
	return 0;
}

int parse_maps(const char *text, uint64_t time, struct record_list *out)
{
	struct record *memory = NULL;

	for (const char *at = text, *end; *at; at = *end ? end + 1 : end) {
		struct mapping_record mapping = {0};

		end = strchrnul(at, '\n');
		mapping.start = field(&at, end, 16);
		mapping.end = field(&at, end, 16);
		if (end - at < 5 || (at[2] != 'x' && !memory) || mapping.start >= mapping.end)
			continue;

		bool executable = at[2] == 'x';

		mapping.shared = at[3] == 's';
		at += 5;
		mapping.offset = field(&at, end, 16);

		uint64_t major = field(&at, end, 16), minor = field(&at, end, 16);

		mapping.file.device = makedev(major, minor);
		mapping.file.inode = field(&at, end, 10);
		at += strspn(at, " ");
		if (memory && add_memory(TAKE(memory), &mapping, at, end - at, out))
			return -ENOMEM;
		if (!executable)
			continue;

		struct record *record = mapping_from_name(time, &mapping, at, end - at);

		if (!record)
			return -ENOMEM;
		if (record->mapping.backing == BACKING_NONE)
			memory = record;
		else
			record_list_push(out, record);
	}
	if (memory)
		record_list_push(out, memory);
	return 0;
}

/* A process that has gone is no failure: it gives no reading. */
static int read_space(struct process_scan *scan, const struct record *alive)
{
	struct space_reading reading = {
		.space = alive->space, .from = alive->version, .tid = alive->tid};
	CLEANUP(identifier_deinit) struct identifier identifier = {0};
	AUTO_FREE char *text = NULL;

	if (scan->link < 0)
		reading.from = now_ns();
	if (proc_read(alive->tid, "maps", MAPS_BYTES_MAX, &text))
		return 0;

	/* An exec meanwhile does no harm: no sample of the old address space is this late. */
	if (scan->link < 0)
		reading.to = now_ns();

	int status = parse_maps(text, reading.to ?: alive->time, &reading.mappings);

	queue_for_each(record, &reading.mappings) {
		record->pid = alive->pid;
		record->tid = alive->tid;
		record->space = alive->space;
		record->own_root = alive->own_root;
		identify_listed_mapping(&identifier, record);
	}
	status = status ?: vec_push(&scan->readings, reading);
	if (status)
		record_list_clear(&reading.mappings);
	return status;
}

static int read_unknown_spaces(struct process_scan *scan)
{
	CLEANUP(map_deinit) struct map done = {0};

	vec_for_each(space, &scan->trusted) {
		if (map_put(&done, *space, space))
			return -ENOMEM;
	}
	queue_for_each(record, &scan->listing) {
		if (record->kind != RECORD_ALIVE || map_get(&done, record->space))
			continue;
		if (map_put(&done, record->space, scan) || read_space(scan, record))
			return -ENOMEM;
	}
	return 0;
}

/* Keeps the readings whose thread is still in the same address space: no exec came between. */
static int confirm_readings(struct process_scan *scan)
{
	CLEANUP(record_list_clear) struct record_list listing = {0};
	CLEANUP(map_deinit) struct map by_tid = {0};
	int status = list_targets(scan, &listing);
	size_t kept = 0;

	queue_for_each(record, &listing) {
		if (!status && record->kind == RECORD_ALIVE)
			status = map_put(&by_tid, record->tid, record);
	}
	vec_for_each(reading, &scan->readings) {
		const struct record *after = map_get(&by_tid, reading->tid);

		if (after && after->space == reading->space) {
			reading->to = after->version + after->alive.changing;
			scan->readings.items[kept++] = *reading;
		} else {
			record_list_clear(&reading->mappings);
		}
	}
	scan->readings.count = kept;
	return status;
}

int process_scan_run(struct process_scan *scan)
{
	bool with_iterator = scan->link >= 0;
	int status = 0;

	if (with_iterator) {
		scan->start = now_ns();
		status = list_targets(scan, &scan->listing);
	}
	status = status ?: read_unknown_spaces(scan);
	if (!status && with_iterator && scan->readings.count)
		status = confirm_readings(scan);
	if (!status && scan->add_to_listing)
		status = scan->add_to_listing(&scan->listing);
	scan->end = now_ns();
	return status;
}

void process_scan_deinit(struct process_scan *scan)
{
	close_fd(&scan->link);
	vec_free(&scan->trusted);
	record_list_clear(&scan->listing);
	vec_for_each(reading, &scan->readings)
		record_list_clear(&reading->mappings);
	vec_free(&scan->readings);
}
