#include "runtime/hotspot/code_heap.h"

#define FREE_SEGMENT 0xff
/* A hop covers at most 254 segments, and fewer where free blocks have been joined. */
#define HOPS_MAX 4096
#define LOG2_SEGMENT_MAX 16
/* Below this size, the sweeper of Java 8 and 11 runs at nearly every safepoint. */
#define SMALL_CACHE_BYTES (40 * MIB)

static void add_heap(struct code_heaps *heaps, const struct vm *vm, uint64_t address)
{
	uint64_t memory = address + vm_offset(vm, CODE_HEAP_MEMORY);
	uint64_t segmap = address + vm_offset(vm, CODE_HEAP_SEGMAP);
	uint64_t start = vm_read(vm, memory, SPACE_START), end = vm_read(vm, memory, SPACE_END);
	uint64_t committed = vm_read(vm, memory, SPACE_COMMITTED);
	uint64_t log2_segment = vm_read(vm, address, CODE_HEAP_LOG2_SEGMENT);

	if (!address || !start || committed < start || end < committed ||
	    log2_segment > LOG2_SEGMENT_MAX)
		return;
	heaps->items[heaps->count++] = (struct code_heap){
		start, committed, vm_read(vm, segmap, SPACE_START), log2_segment};
	heaps->start = heaps->start ? MIN(heaps->start, start) : start;
	heaps->end = MAX(heaps->end, end);
	/* The small heap for stubs may fill up without harm. */
	heaps->is_tight |=
		end - start > SMALL_CACHE_BYTES / 4 && end - committed < (end - start) / 8;
}

void code_heaps_read(struct code_heaps *heaps, const struct vm *vm)
{
	uint64_t list = vm_read(vm, 0, VM_CODE_HEAPS);
	uint64_t count = list ? vm_read(vm, list, ARRAY_LENGTH) : 0;

	*heaps = (struct code_heaps){0};
	if (!list)
		add_heap(heaps, vm, vm_read(vm, 0, VM_CODE_HEAP));
	for (size_t i = 0; i < MIN(count, CODE_HEAPS_MAX); i++)
		add_heap(heaps, vm,
			 runtime_read_u64(vm->reader,
					  vm_read(vm, list, ARRAY_DATA) + i * sizeof(uint64_t)));
	heaps->is_tight |= heaps->end - heaps->start < SMALL_CACHE_BYTES;
}

/* Each byte of the segment map says how far to step back towards the start of its block. */
static uint64_t find_block(const struct code_heap *heap, const struct vm *vm, uint64_t pc)
{
	uint64_t segment = (pc - heap->start) >> heap->log2_segment;

	for (int hop = 0; hop < HOPS_MAX; hop++) {
		uint8_t back;

		if (!runtime_read_exact(vm->reader, heap->segmap + segment, &back, 1) ||
		    back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->start + (segment << heap->log2_segment);
		segment -= back;
	}
	return 0;
}

uint64_t code_heaps_find(const struct code_heaps *heaps, const struct vm *vm, uint64_t pc)
{
	for (const struct code_heap *heap = heaps->items; heap < heaps->items + heaps->count;
	     heap++) {
		uint64_t block =
			pc >= heap->start && pc < heap->committed ? find_block(heap, vm, pc) : 0;

		if (block && vm_read(vm, block, BLOCK_USED))
			return block + vm_offset(vm, BLOCK_BYTES);
	}
	return 0;
}
