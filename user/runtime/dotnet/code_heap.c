#include "runtime/dotnet/code_heap.h"

#include "base/hash.h"
#include "runtime/dotnet/method_desc.h"

/*
 * The map has a nibble for each 32 bytes: 0, or 1 + where a block begins in them, in words of 4
 * bytes. Eight make a unit, the first being the highest. From .NET 10, a unit that lies wholly
 * within a block holds that block's offset instead, with 9 added to its lowest nibble.
 */
#define BUCKET_BYTES 32
#define UNIT_NIBBLES 8
#define UNIT_BYTES ((uint64_t)BUCKET_BYTES * UNIT_NIBBLES)
#define CODE_ALIGNMENT 4
#define FIRST_OFFSET_NIBBLE 9
#define SEARCHED_UNITS_MAX 16384
#define HASHED_CODE_MAX 256

/* In place of a pointer to a method's header, a block of stubs has one of these. */
enum stub_kind {
	STUB_JUMP = 1,
	STUB_DYNAMIC_HELPER = 3,
	STUB_DISPATCH = 6,
	STUB_RESOLVE,
	STUB_LOOKUP,
	STUB_VTABLE,
	STUB_KINDS = 16,
};

/* Blocks of stubs do not tell their size. All but those of jump stubs have at least this. */
#define STUB_BLOCK_BYTES_MIN 256

struct nibble_map {
	struct runtime_reader *reader;
	uint64_t base, units;
};

static struct nibble_map map_of(const struct clr *clr, const struct range_section *heap)
{
	uint64_t node = clr_pointer(clr, heap->address, section_heap);

	return (struct nibble_map){clr->reader, clr_pointer(clr, node, heap_map_base),
				   clr_pointer(clr, node, heap_map)};
}

static bool read_unit(const struct nibble_map *map, uint64_t index, uint32_t *unit)
{
	return runtime_read_exact(map->reader, map->units + index * sizeof(*unit), unit,
				  sizeof(*unit));
}

static bool holds_offset(uint32_t unit)
{
	return (unit & 15) >= FIRST_OFFSET_NIBBLE;
}

/* The start of the block that begins in one bucket of a unit, or 0. */
static uint64_t start_in(const struct nibble_map *map, uint64_t index, uint32_t unit, int bucket)
{
	uint64_t nibble = unit >> 4 * (UNIT_NIBBLES - 1 - bucket) & 15;
	uint64_t offset = index * UNIT_BYTES + (uint64_t)bucket * BUCKET_BYTES;

	return nibble ? map->base + offset + (nibble - 1) * CODE_ALIGNMENT : 0;
}

static uint64_t start_before(const struct nibble_map *map, uint64_t address)
{
	uint64_t index = (address - map->base) / UNIT_BYTES;
	uint32_t unit;

	for (int left = MIN(index + 1, SEARCHED_UNITS_MAX); left && read_unit(map, index, &unit);
	     left--, index--) {
		if (holds_offset(unit))
			return map->base + (unit & ~15U) +
			       ((unit & 15ULL) - FIRST_OFFSET_NIBBLE) * CODE_ALIGNMENT;
		for (int bucket = UNIT_NIBBLES - 1; unit && bucket >= 0; bucket--) {
			uint64_t start = start_in(map, index, unit, bucket);

			if (start && start <= address)
				return start;
		}
	}
	return 0;
}

uint64_t code_heap_end(const struct clr *clr, const struct range_section *heap)
{
	uint64_t end = clr_pointer(clr, clr_pointer(clr, heap->address, section_heap), heap_end);

	return MAX(heap->begin, MIN(end, heap->end));
}

uint64_t code_heap_next(const struct clr *clr, const struct range_section *heap, uint64_t from)
{
	const struct nibble_map map = map_of(clr, heap);
	uint64_t index = (from - map.base) / UNIT_BYTES, end = code_heap_end(clr, heap);
	uint32_t unit;

	for (int left = SEARCHED_UNITS_MAX;
	     left && map.base + index * UNIT_BYTES < end && read_unit(&map, index, &unit);
	     left--, index++) {
		for (int bucket = 0; unit && !holds_offset(unit) && bucket < UNIT_NIBBLES;
		     bucket++) {
			uint64_t start = start_in(&map, index, unit, bucket);

			if (start && start >= from)
				return start;
		}
	}
	return 0;
}

static struct code_block *read_stubs(uint64_t start, enum stub_kind kind)
{
	const char *name = STUB_NAME;

	if (kind == STUB_DYNAMIC_HELPER)
		name = "[dynamic helper]";
	else if (kind >= STUB_DISPATCH && kind <= STUB_VTABLE)
		name = "[virtual call stub]";
	return block_of_stubs(start, start + (kind == STUB_JUMP ? 1 : STUB_BLOCK_BYTES_MIN), name);
}

/* The header's pointers lead into the C heap, so they often differ even where the code is equal. */
static uint64_t hash_incarnation(const struct clr *clr, const struct code_block *block,
				 uint64_t header)
{
	uint8_t bytes[HASHED_CODE_MAX];
	size_t size = MIN(sizeof(bytes), block->end - block->start);
	uint64_t hash = header;

	runtime_read_exact(clr->reader, block->start, bytes, size);
	hash = hash_pair(hash, hash_bytes(bytes, size));
	size = MIN(sizeof(bytes), clr->layout->header_function_count);
	runtime_read_exact(clr->reader, header, bytes, size);
	return hash_pair(hash, hash_bytes(bytes, size));
}

static struct code_block *read_method(const struct clr *clr, const struct range_section *heap,
				      uint64_t start, uint64_t header)
{
	uint64_t method = clr_pointer(clr, header, header_method);
	char name[METHOD_NAME_MAX];
	AUTO_FREE struct code_block *block =
		block_of_method(clr->reader, heap->begin, header + clr->layout->header_functions,
				clr_uint(clr, header, header_function_count, 4),
				method_desc_name(clr, method, name) ? name : NULL);

	if (!block || block->start != start)
		return NULL;
	if (heap->flags & SECTION_COLLECTIBLE)
		block->identity = hash_pair(block->identity, hash_incarnation(clr, block, header));
	return TAKE(block);
}

struct code_block *code_heap_block(const struct clr *clr, const struct range_section *heap,
				   uint64_t start)
{
	uint64_t header = start >= heap->begin + POINTER_BYTES
				  ? runtime_read_u64(clr->reader, start - POINTER_BYTES)
				  : 0;

	if (!header)
		return NULL;

	AUTO_FREE struct code_block *block = header < STUB_KINDS
						     ? read_stubs(start, header)
						     : read_method(clr, heap, start, header);

	return block && block->end <= heap->end ? TAKE(block) : NULL;
}

struct code_block *code_heap_block_at(const struct clr *clr, const struct range_section *heap,
				      uint64_t address, enum pc_kind kind)
{
	const struct nibble_map map = map_of(clr, heap);
	AUTO_FREE struct code_block *block =
		code_heap_block(clr, heap, start_before(&map, address));

	if (!block || address < block->start)
		return NULL;
	if (!block->function_count && kind == PC_INTERRUPTED)
		block->end = MAX(block->end, address + 1);
	return address < block->end ? TAKE(block) : NULL;
}
