/*
 * An entry goes into one bucket, by its start, at the level whose buckets are at least its size.
 * So an address needs two buckets of each level, however entries overlap.
 */
#include "runtime/perf_map/table.h"

#include <errno.h>

#include "base/util.h"

#define LEVEL_MIN 8
#define LEVEL_STEP 2
/* One search looks at no more entries than this, and then has no answer. */
#define VISITS_MAX 4096
/*
 * Adding an entry takes up to four searches. Each entry and each byte of its name adds to an
 * allowance of visits, past which the table is truncated. Otherwise a megabyte of short lines at
 * one address would hold the pipeline up for seconds.
 */
#define VISITS_FREE (64 << 20)
#define VISITS_PER_ENTRY 64
#define VISITS_PER_NAME_BYTE 16
#define BUCKET_BYTES (2 * sizeof(struct map_entry))

int jit_batch_add(struct jit_batch *batch, struct jit_entry entry, const char *name, size_t length)
{
	struct jit_entry *added;

	if (!entry.size || entry.size > JIT_CODE_BYTES_MAX || entry.start > INT64_MAX)
		return 0;
	length = length > JIT_NAME_MAX ? 0 : length;
	added = malloc(sizeof(*added) + length + 1);
	if (!added)
		return -ENOMEM;
	*added = entry;
	added->name = (const char *)(added + 1);
	*(char *)mempcpy(added + 1, name, length) = '\0';
	queue_push(batch, added);
	return 0;
}

static void free_chain(struct jit_entry *entry)
{
	for (struct jit_entry *next; entry; entry = next) {
		next = entry->next;
		free(entry);
	}
}

void jit_batch_clear(struct jit_batch *batch)
{
	free_chain(TAKE(batch->first));
}

static uint64_t bucket_key(uint64_t index, unsigned int level)
{
	return index << 5 | level;
}

/* Goes through the entries that cover an address, in no order. */
struct entry_search {
	const struct jit_table *table;
	uint64_t address;
	uint32_t levels;
	bool second;
	const struct jit_entry *next;
	unsigned int visits;
};

static struct entry_search search_at(const struct jit_table *table, uint64_t address)
{
	return (struct entry_search){.table = table, .address = address, .levels = table->levels};
}

static const struct jit_entry *search_next(struct entry_search *search)
{
	while ((search->next || search->levels) && ++search->visits < VISITS_MAX) {
		const struct jit_entry *entry = search->next;

		if (entry) {
			search->next = entry->next;
			if (search->address - entry->start < entry->size)
				return entry;
			continue;
		}

		unsigned int level = __builtin_ctz(search->levels);

		search->next =
			map_get(&search->table->buckets,
				bucket_key((search->address >> level) - search->second, level));
		search->levels &= search->levels - search->second;
		search->second = !search->second;
	}
	return NULL;
}

/* Returns the last entry that was surely there at `time`. Adds the search's cost to `visits`. */
static const struct jit_entry *holder_at(const struct jit_table *table, uint64_t address,
					 uint64_t time, int64_t *visits)
{
	struct entry_search search = search_at(table, address);
	const struct jit_entry *holder = NULL;

	for (const struct jit_entry *entry; (entry = search_next(&search));) {
		if (entry->latest <= time && (!holder || entry->order > holder->order))
			holder = entry;
	}
	*visits += search.visits;
	return search.visits < VISITS_MAX ? holder : NULL;
}

const char *jit_table_find(const struct jit_table *table, uint64_t address, uint64_t first,
			   uint64_t last)
{
	const struct jit_entry *holder = holder_at(table, address, first, &(int64_t){0});
	const char *name = holder ? holder->name : NULL;
	struct entry_search search = search_at(table, address);

	if (table->is_truncated && last >= table->truncated_at)
		return NULL;
	for (const struct jit_entry *entry; (entry = search_next(&search));) {
		if (entry->earliest > last || (holder && entry->order <= holder->order))
			continue;
		if (name && strcmp(name, entry->name) != 0)
			return NULL;
		name = entry->name;
	}
	return name && *name && search.visits < VISITS_MAX ? name : NULL;
}

/* A hash of where each entry at the address lies. 0 if there are too many to tell. */
static uint64_t history_at(const struct jit_table *table, uint64_t address)
{
	struct entry_search search = search_at(table, address);
	uint64_t hash = 1;

	for (const struct jit_entry *entry; (entry = search_next(&search));)
		hash = hash_pair(hash, hash_pair(entry->start, entry->size));
	return search.visits < VISITS_MAX ? hash : 0;
}

bool jit_tables_agree(const struct jit_table *left, const struct jit_table *right, uint64_t address)
{
	uint64_t history = history_at(left, address);

	return history && history == history_at(right, address);
}

void jit_table_truncate(struct jit_table *table, uint64_t time)
{
	table->truncated_at = table->is_truncated ? MIN(table->truncated_at, time) : time;
	table->is_truncated = true;
}

/* A map that is written anew repeats most of its lines. */
static bool is_repeated(struct jit_table *table, const struct jit_entry *entry)
{
	const struct jit_entry *head =
		holder_at(table, entry->start, UINT64_MAX, &table->excess_visits);

	return head && head->start == entry->start && head->size == entry->size &&
	       strcmp(head->name, entry->name) == 0 &&
	       holder_at(table, entry->start + entry->size - 1, UINT64_MAX,
			 &table->excess_visits) == head;
}

static int insert(struct jit_table *table, struct jit_entry *entry)
{
	unsigned int level = LEVEL_MIN;

	while (1ULL << level < entry->size)
		level += LEVEL_STEP;

	uint64_t key = bucket_key(entry->start >> level, level);

	entry->next = map_get(&table->buckets, key);
	if (map_put(&table->buckets, key, entry))
		return -ENOMEM;
	entry->order = table->count++;
	table->levels |= 1U << level;
	table->bytes += sizeof(*entry) + strlen(entry->name) + 1 + BUCKET_BYTES;
	return 0;
}

/* Whether a search at `address` is too long to have an answer, or the allowance is used up. */
static bool search_is_too_long(struct jit_table *table, uint64_t address)
{
	struct entry_search search = search_at(table, address);

	while (search_next(&search))
		continue;
	table->excess_visits += search.visits;
	return search.visits >= VISITS_MAX || table->excess_visits > VISITS_FREE;
}

int jit_table_add(struct jit_table *table, struct jit_batch *batch, size_t bytes_max)
{
	while (batch->first && !table->is_truncated) {
		AUTO_FREE struct jit_entry *entry = batch->first;
		const struct jit_entry *moved =
			entry->moved_from ? holder_at(table, entry->moved_from, UINT64_MAX,
						      &table->excess_visits)
					  : NULL;

		batch->first = entry->next;
		table->excess_visits -=
			VISITS_PER_ENTRY + VISITS_PER_NAME_BYTE * (int64_t)strlen(entry->name);
		table->excess_visits = MAX(table->excess_visits, 0);
		if (moved && moved->start == entry->moved_from)
			entry->name = moved->name;
		if (table->bytes >= bytes_max || search_is_too_long(table, entry->start)) {
			jit_table_truncate(table, entry->earliest);
		} else if (!is_repeated(table, entry)) {
			if (insert(table, entry))
				return -ENOMEM;
			entry = NULL;
		}
	}
	jit_batch_clear(batch);
	return 0;
}

void jit_table_deinit(struct jit_table *table)
{
	map_for_each(bucket, &table->buckets)
		free_chain(bucket->value);
	map_deinit(&table->buckets);
	*table = (struct jit_table){0};
}
