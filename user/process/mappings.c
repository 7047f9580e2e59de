#include "process/mappings.h"

#include <errno.h>

#include "base/assert.h"
#include "base/util.h"

int mapping_of_record(struct binaries *binaries, const struct record *record, uint64_t version,
		      struct mapping *mapping)
{
	const struct mapping_record *found = &record->mapping;
	/* A 32-bit process has a vDSO of its own, unlike ours. */
	bool readable = found->backing == BACKING_FILE ||
			(found->backing == BACKING_VDSO && found->start > UINT32_MAX);

	if (found->neighbour) {
		struct binary *original = binaries_get(binaries, record);

		*mapping = (struct mapping){found->start, found->end, .version = version};
		if (original)
			mapping->binary = binaries_add_moved(
				binaries, (struct moved_text){.original = original,
							      .start = found->start,
							      .end = found->end,
							      .address = found->neighbour,
							      .offset = found->offset});
		return mapping->binary ? 0 : -ENOMEM;
	}
	*mapping = (struct mapping){found->start, found->end, found->offset, version,
				    .is_shared = found->shared};
	mapping->binary = readable ? binaries_get(binaries, record) : NULL;
	return readable && !mapping->binary ? -ENOMEM : 0;
}

static void binary_ref(const struct mapping *mapping)
{
	if (mapping->binary)
		mapping->binary->users++;
}

static void binary_unref(const struct mapping *mapping)
{
	ASSERT(!mapping->binary || mapping->binary->users);
	if (mapping->binary)
		mapping->binary->users--;
}

struct mappings *mappings_share(struct mappings *table)
{
	if (table)
		table->users++;
	return table;
}

void mappings_release(struct mappings *table)
{
	if (!table || --table->users)
		return;
	for (size_t i = 0; i < table->count; i++)
		binary_unref(&table->items[i]);
	free(table);
}

/* Returns an unshared table that has room for one more mapping and the split that it causes. */
static struct mappings *make_writable(struct mappings **table)
{
	struct mappings *old = *table;
	size_t count = old ? old->count : 0, capacity = count + count / 2 + 6;

	if (old && old->users == 1 && count + 2 <= old->capacity)
		return old;

	struct mappings *copy = malloc(sizeof(*copy) + capacity * sizeof(*copy->items));

	if (!copy)
		return NULL;
	*copy = (struct mappings){.users = 1, .count = count, .capacity = capacity};
	for (size_t i = 0; i < count; i++) {
		copy->items[i] = old->items[i];
		binary_ref(&copy->items[i]);
	}
	mappings_release(old);
	*table = copy;
	return copy;
}

static size_t first_ending_after(const struct mappings *table, uint64_t address)
{
	size_t low = 0, left = table->count;

	/* The comparison selects a value, because the CPU could not predict a branch. */
	for (; left > 1; left -= left / 2)
		low += table->items[low + left / 2 - 1].end <= address ? left / 2 : 0;
	return low + (left && table->items[low].end <= address);
}

/* Whether a mapping is, or may be, of a file's text. */
static bool may_be_text(const struct mapping *mapping)
{
	const struct binary *binary = mapping->binary;

	return binary && !binary->is_vdso &&
	       !(binary->moved && binary->moved->verdict == MOVED_REFUTED);
}

int mappings_suspect_move(const struct mappings *table, struct binaries *binaries,
			  struct mapping *memory)
{
	for (size_t at = table ? first_ending_after(table, memory->start) : 0;
	     table && at < table->count && table->items[at].start < memory->end; at++) {
		const struct mapping *old = &table->items[at];

		if (!may_be_text(old))
			continue;

		const struct moved_text *earlier = old->binary->moved;
		struct moved_text moved = {
			.original = old->binary, .address = old->start, .offset = old->offset};

		/* An earlier comparison is not reused, since the memory may have changed. */
		if (earlier && !earlier->was_compared && earlier->start == memory->start &&
		    earlier->end == memory->end) {
			memory->binary = old->binary;
			return 0;
		}
		if (earlier)
			moved = *earlier;
		moved.start = memory->start;
		moved.end = memory->end;
		moved.verdict = MOVED_UNKNOWN;
		moved.was_compared = false;
		memory->binary = binaries_add_moved(binaries, moved);
		return memory->binary ? 0 : -ENOMEM;
	}
	return 0;
}

int mappings_insert(struct mappings **table, const struct mapping *mapping)
{
	if (mapping->start >= mapping->end)
		return 0;

	struct mappings *ours = make_writable(table);

	if (!ours)
		return -ENOMEM;

	struct mapping *items = ours->items, pieces[3];
	size_t first = first_ending_after(ours, mapping->start), end = first, count = 0;

	while (end < ours->count && items[end].start < mapping->end)
		end++;
	if (first < end && items[first].start < mapping->start) {
		pieces[count] = items[first];
		pieces[count++].end = mapping->start;
	}
	pieces[count++] = *mapping;
	if (first < end && items[end - 1].end > mapping->end) {
		pieces[count] = items[end - 1];
		pieces[count].offset += mapping->end - pieces[count].start;
		pieces[count++].start = mapping->end;
	}
	for (size_t i = 0; i < count; i++)
		binary_ref(&pieces[i]);
	for (size_t i = first; i < end; i++)
		binary_unref(&items[i]);
	memmove(items + first + count, items + end, (ours->count - end) * sizeof(*items));
	memcpy(items + first, pieces, count * sizeof(*items));
	ours->count += count - (end - first);
	return 0;
}

int mappings_insert_versions(struct mappings **table, const struct mappings *source, uint64_t first,
			     uint64_t last)
{
	for (size_t i = 0; source && i < source->count; i++) {
		const struct mapping *mapping = &source->items[i];

		if (mapping->version >= first && mapping->version <= last &&
		    mappings_insert(table, mapping))
			return -ENOMEM;
	}
	return 0;
}

const struct mapping *mappings_find(const struct mappings *table, uint64_t address)
{
	size_t at = table ? first_ending_after(table, address) : 0;

	return table && at < table->count && table->items[at].start <= address ? &table->items[at]
									       : NULL;
}
