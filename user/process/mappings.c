#include "process/mappings.h"

#include <errno.h>

#include "base/assert.h"
#include "base/util.h"

/* Most processes fit in one node. */
#define NODE_ITEMS_MAX 32

/*
 * The items are sorted by address, and never overlap. Above the leaves, each stands for a subtree,
 * and has its span and its highest version.
 */
struct mappings {
	size_t users;
	uint32_t count, height;
	struct mapping items[];
};

/* What is to become of one node. A mapping that splits another adds two items. */
struct draft {
	struct mapping items[NODE_ITEMS_MAX + 2];
	size_t count;
};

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
	for (const struct mapping *item = table->items; item < table->items + table->count;
	     item++) {
		if (table->height) {
			mappings_release(item->subtree);
		} else if (item->binary) {
			ASSERT(item->binary->users);
			item->binary->users--;
		}
	}
	free(table);
}

static size_t first_ending_after(const struct mappings *node, uint64_t address)
{
	size_t low = 0, left = node->count;

	/* The comparison selects a value, because the CPU could not predict a branch. */
	for (; left > 1; left -= left / 2)
		low += node->items[low + left / 2 - 1].end <= address ? left / 2 : 0;
	return low + (node->items[low].end <= address);
}

const struct mapping *mappings_from(const struct mappings *table, uint64_t address)
{
	while (table) {
		size_t at = first_ending_after(table, address);

		if (at == table->count)
			break;
		if (!table->height)
			return &table->items[at];
		table = table->items[at].subtree;
	}
	return NULL;
}

const struct mapping *mappings_find(const struct mappings *table, uint64_t address)
{
	const struct mapping *found = mappings_from(table, address);

	return found && found->start <= address ? found : NULL;
}

uint64_t mappings_newest(const struct mappings *table)
{
	uint64_t newest = 0;

	for (size_t i = 0; table && i < table->count; i++)
		newest = MAX(newest, table->items[i].version);
	return newest;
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
	for (const struct mapping *old = mappings_from(table, memory->start);
	     old && old->start < memory->end; old = mappings_from(table, old->end)) {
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

static void draft_add(struct draft *draft, const struct mapping *items, size_t count)
{
	ASSERT(draft->count + count <= ARRAY_SIZE(draft->items));
	memcpy(draft->items + draft->count, items, count * sizeof(*items));
	draft->count += count;
}

/* Adds to `parent` an item that holds a new node with these items. */
static int add_node(struct draft *parent, const struct mapping *items, size_t count,
		    uint32_t height)
{
	struct mappings *node = malloc(sizeof(*node) + count * sizeof(*items));

	if (!node)
		return -ENOMEM;
	*node = (struct mappings){.users = 1, .count = count, .height = height};
	for (size_t i = 0; i < count; i++) {
		node->items[i] = items[i];
		if (height)
			mappings_share(items[i].subtree);
		else if (items[i].binary)
			items[i].binary->users++;
	}
	draft_add(parent,
		  &(struct mapping){items[0].start, items[count - 1].end,
				    .version = mappings_newest(node), .subtree = node},
		  1);
	return 0;
}

/* The same for a draft, which makes no node if it is empty, and two if it is too long for one. */
static int add_nodes(struct draft *parent, const struct draft *draft, uint32_t height)
{
	size_t half = draft->count > NODE_ITEMS_MAX ? draft->count / 2 : 0;

	if (half && add_node(parent, draft->items, half, height))
		return -ENOMEM;
	return draft->count ? add_node(parent, draft->items + half, draft->count - half, height)
			    : 0;
}

static void release_subtrees(struct draft *draft)
{
	for (size_t i = 0; i < draft->count; i++)
		mappings_release(draft->items[i].subtree);
}

/* Adds to `parent` new nodes with what `node` has outside `mapping`, and that too if it `adds`. */
static int rebuild(struct draft *parent, const struct mappings *node, const struct mapping *mapping,
		   bool adds)
{
	CLEANUP(release_subtrees) struct draft children;
	const struct mapping *items = node->items;
	size_t first = first_ending_after(node, mapping->start), end = first;
	struct draft draft;

	children.count = draft.count = 0;
	while (end < node->count && items[end].start < mapping->end)
		end++;
	if (node->height) {
		/* A mapping that lies in no subtree's span joins a neighbour. */
		first = MIN(first, node->count - 1);
		end = MAX(end, first + 1);
		if (rebuild(&children, items[first].subtree, mapping, adds) ||
		    (end - 1 > first && rebuild(&children, items[end - 1].subtree, mapping, false)))
			return -ENOMEM;
	}
	draft_add(&draft, items, first);
	draft_add(&draft, children.items, children.count);
	if (!node->height && first < end && items[first].start < mapping->start) {
		draft_add(&draft, &items[first], 1);
		draft.items[draft.count - 1].end = mapping->start;
	}
	draft_add(&draft, mapping, !node->height && adds);
	if (!node->height && first < end && items[end - 1].end > mapping->end) {
		struct mapping rest = items[end - 1];

		rest.offset += mapping->end - rest.start;
		rest.start = mapping->end;
		draft_add(&draft, &rest, 1);
	}
	draft_add(&draft, items + end, node->count - end);
	return add_nodes(parent, &draft, node->height);
}

int mappings_insert(struct mappings **table, const struct mapping *mapping)
{
	CLEANUP(release_subtrees) struct draft roots;
	CLEANUP(release_subtrees) struct draft above;
	struct mappings *old = *table;

	roots.count = above.count = 0;
	if (mapping->start >= mapping->end)
		return 0;
	if (old ? rebuild(&roots, old, mapping, true) : add_node(&roots, mapping, 1, 0))
		return -ENOMEM;
	if (old && roots.count > 1 && add_nodes(&above, &roots, old->height + 1))
		return -ENOMEM;

	const struct draft *top = above.count ? &above : &roots;
	struct mappings *root = top->count ? top->items[0].subtree : NULL;

	while (root && root->height && root->count == 1)
		root = root->items[0].subtree;
	*table = mappings_share(root);
	mappings_release(old);
	return 0;
}

int mappings_insert_versions(struct mappings **table, const struct mappings *source, uint64_t first,
			     uint64_t last)
{
	mappings_for_each(mapping, source) {
		if (mapping->version >= first && mapping->version <= last &&
		    mappings_insert(table, mapping))
			return -ENOMEM;
	}
	return 0;
}
