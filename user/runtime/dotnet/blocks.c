#include "runtime/dotnet/blocks.h"

/*
 * Between two readings, code may have been replaced and then made again. So the more often that
 * code has been seen replaced in one place, the more readings must agree on it.
 */
#define SIGHTINGS_PER_REPLACEMENT 4
#define REPLACEMENTS_COUNTED 4
#define SIGHTINGS_APART_NS (50 * NS_PER_MS)

void blocks_deinit(struct blocks *blocks)
{
	vec_for_each(entry, &blocks->entries)
		free(entry->block);
	vec_free(&blocks->entries);
	blocks->bytes = 0;
}

bool blocks_append(struct blocks *found, struct code_block *block)
{
	if (!block || vec_push(&found->entries, (struct block_entry){block->start, block})) {
		free(block);
		return false;
	}
	found->bytes += block->bytes;
	return true;
}

/* Of blocks that begin together, the longest comes first. */
static int compare_entries(const void *left, const void *right)
{
	const struct block_entry *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->block->end, a->block->end);
}

/* Gives `block` what is known of one that it overlaps. */
static void succeed(struct code_block *block, const struct code_block *old, uint64_t began)
{
	if (old->start == block->start && old->identity == block->identity && !old->seen.is_gone) {
		block->seen = old->seen;
		block->seen.last = began;
		if (block->seen.needed && began >= block->seen.counted + SIGHTINGS_APART_NS) {
			block->seen.needed--;
			block->seen.counted = began;
		}
	} else if (old->may_be_freed) {
		block->seen.replacements = MIN(old->seen.replacements + 1, REPLACEMENTS_COUNTED);
		block->seen.needed = block->seen.replacements * SIGHTINGS_PER_REPLACEMENT;
	}
}

int blocks_merge(struct blocks *blocks, struct blocks *found, uint64_t began, uint64_t ended)
{
	const struct block_entry *old = blocks->entries.items;
	size_t next = 0, count = blocks->entries.count;
	struct blocks merged = {0};
	uint64_t covered = 0;

	if (!found->entries.count)
		return 0;
	if (vec_reserve(&merged.entries, count + found->entries.count))
		return -ENOMEM;
	merged.bytes = blocks->bytes;
	vec_sort(&found->entries, compare_entries);
	vec_for_each(entry, &found->entries) {
		struct code_block *block = entry->block;

		if (block->start < covered)
			continue;
		covered = block->end;
		block->seen = (struct sightings){.first = ended, .counted = began};
		for (; next < count && old[next].start < block->end; next++) {
			if (old[next].block->end <= block->start) {
				merged.entries.items[merged.entries.count++] = old[next];
				continue;
			}
			succeed(block, old[next].block, began);
			merged.bytes -= old[next].block->bytes;
			free(old[next].block);
		}
		merged.entries.items[merged.entries.count++] = *entry;
		merged.bytes += block->bytes;
		entry->block = NULL;
	}
	while (next < count)
		merged.entries.items[merged.entries.count++] = old[next++];
	vec_free(&blocks->entries);
	*blocks = merged;
	return 0;
}

struct code_block *blocks_at(const struct blocks *blocks, uint64_t address)
{
	size_t count = vec_count_up_to(&blocks->entries, start, address);
	struct code_block *block = count ? blocks->entries.items[count - 1].block : NULL;

	return block && address < block->end ? block : NULL;
}
