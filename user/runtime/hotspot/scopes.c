#include "runtime/hotspot/scopes.h"

#include "runtime/frames.h"
#include "runtime/hotspot/spans.h"

#define DEBUG_BYTES_MAX (16 * MIB)
#define SCOPES_MAX (1 << 18)
#define PC_DESC_REEXECUTE 1

struct scope_reading {
	struct vm *vm;
	struct blob *blob;
	struct method_cache *methods;
	uint64_t own_method, metadata;
	struct cursor data;
	struct map by_offset; /* in `data`, to the scope's index plus one */
	struct hash_index index;
	VEC(struct pc_desc) descs;
};

/* A ScopeDesc, as it is encoded. */
struct scope_desc {
	uint32_t offset, bci;
	uint64_t method;
};

/* Returns the index of the scope, which many calls on one line share, or -1. */
static int intern_scope(struct scope_reading *reading, struct scope scope)
{
	typeof(reading->blob->scopes) *scopes = &reading->blob->scopes;
	uint64_t hash =
		hash_pair((uintptr_t)scope.method, (uint64_t)scope.caller << 32 | scope.line);
	struct index_probe probe = index_probe(&reading->index, hash);
	uint32_t at;

	while (index_next(&probe, &at)) {
		const struct scope *known = &scopes->items[at];

		if (known->method == scope.method && known->caller == scope.caller &&
		    known->line == scope.line)
			return (int)at;
	}
	if (!scope.method || scopes->count == SCOPES_MAX ||
	    !vm_check(reading->vm, vec_push(scopes, scope)))
		return -1;
	method_share(scope.method);
	at = scopes->count - 1;
	return vm_check(reading->vm, index_add(&reading->index, hash, at)) ? (int)at : -1;
}

/* Returns the offset of the caller's ScopeDesc, which lies before this one unless it is damaged. */
static uint32_t decode(struct scope_reading *reading, uint32_t offset, struct scope_desc *desc)
{
	struct cursor in = reading->data;

	cursor_seek(&in, offset);

	uint32_t caller = vm_unsigned5(reading->vm, &in), index = vm_unsigned5(reading->vm, &in);
	uint32_t bci_plus_one = vm_unsigned5(reading->vm, &in);

	*desc = (struct scope_desc){offset, bci_plus_one - !!bci_plus_one, 0};
	if (!in.failed && index)
		desc->method = runtime_read_u64(reading->vm->reader,
						reading->metadata + (index - 1ULL) * WORD);
	return caller;
}

/* Returns the index of the scope at an offset in the data, or -1. */
static int find_scope(struct scope_reading *reading, uint32_t offset)
{
	struct scope_desc chain[RUNTIME_LINES_MAX];
	size_t depth = 0;
	uintptr_t known = 0;

	while (offset && !(known = (uintptr_t)map_get(&reading->by_offset, offset))) {
		if (depth == ARRAY_SIZE(chain))
			return -1;
		offset = decode(reading, offset, &chain[depth++]);
	}
	if (!known && (!depth || chain[depth - 1].method != reading->own_method))
		return -1;
	while (depth--) {
		struct java_method *method =
			method_cache_find(reading->methods, reading->vm, chain[depth].method);
		uint32_t line = method ? method_line_at(method, chain[depth].bci) : 0;

		known = 1 + intern_scope(reading, (struct scope){method, known - 1, line, 0});
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (!known || !vm_check(reading->vm, map_put(&reading->by_offset,
							     chain[depth].offset, (void *)known)))
			return -1;
	}
	return (int)known - 1;
}

/* The JVM copies these in last of all, between two that mark the ends. */
static bool read_descs(struct scope_reading *reading, uint64_t start, uint64_t end)
{
	struct vm *vm = reading->vm;
	uint64_t stride = vm_offset(vm, PC_DESC_BYTES);
	int64_t last = -1;

	if (end - start > DEBUG_BYTES_MAX || stride < 3 * sizeof(uint32_t) || stride > KIB ||
	    (int64_t)vm_read(vm, start, PC_DESC_OFFSET) != last)
		return false;
	for (uint64_t at = stride; at + stride <= end - start; at += stride) {
		int64_t offset = (int64_t)vm_read(vm, start + at, PC_DESC_OFFSET);
		uint32_t encoded = vm_read(vm, start + at, PC_DESC_SCOPE);

		if (offset > reading->blob->code_size)
			return true;
		if (offset <= last)
			return false;
		last = offset;
		if (!encoded)
			continue;

		int scope = find_scope(reading, encoded);
		bool is_trap = vm_read(vm, start + at, PC_DESC_FLAGS) & PC_DESC_REEXECUTE;

		if (scope < 0 || !vm_check(vm, vec_push(&reading->descs,
							(struct pc_desc){offset, scope, is_trap})))
			return false;
	}
	return true;
}

static uint64_t find_metadata(const struct vm *vm, uint64_t nmethod)
{
	if (!vm_has(vm, NMETHOD_METADATA))
		return vm_read(vm, nmethod, BLOB_MUTABLE_DATA) +
		       vm_read(vm, nmethod, BLOB_RELOCATION_SIZE);
	/* In Java 23 and 24, the offset counts from the end of the code. */
	return vm_read(vm, nmethod, NMETHOD_METADATA) +
	       (vm_has(vm, NMETHOD_IMMUTABLE_DATA)
			? vm_read_address(vm, nmethod, BLOB_CODE_END, nmethod)
			: nmethod);
}

static bool read_debug_information(struct scope_reading *reading)
{
	struct vm *vm = reading->vm;
	uint64_t nmethod = reading->blob->identity.address;
	bool is_apart = vm_has(vm, NMETHOD_IMMUTABLE_DATA);
	uint64_t origin = is_apart ? vm_read(vm, nmethod, NMETHOD_IMMUTABLE_DATA) : nmethod;
	uint64_t descs = vm_read_address(vm, nmethod, NMETHOD_PCS, origin);
	uint64_t data = vm_read_address(vm, nmethod, NMETHOD_SCOPES, origin);
	uint64_t descs_end = is_apart ? data : origin + vm_read(vm, nmethod, NMETHOD_DEPENDENCIES);
	uint64_t data_end =
		is_apart ? origin + vm_read(vm, nmethod, NMETHOD_IMMUTABLE_SIZE) : descs;

	if (descs == descs_end)
		return true;
	if (data_end - data > DEBUG_BYTES_MAX)
		return false;

	AUTO_FREE uint8_t *bytes = vm_copy(vm, data, data_end - data);

	reading->data = cursor_over(bytes, data_end - data);
	reading->metadata = find_metadata(vm, nmethod);
	return bytes && read_descs(reading, descs, descs_end);
}

/* A call to code that cannot stop at a safepoint has no PcDesc, and a poll has one but no call. */
static int list_returns(const struct scope_reading *reading, const uint8_t *marks)
{
	struct blob *blob = reading->blob;
	size_t next = 0;

	for (uint32_t at = 0; at <= blob->code_size; at++) {
		const struct pc_desc *desc =
			next < reading->descs.count ? &reading->descs.items[next] : NULL;
		int status = 0;

		if (desc && desc->offset == at) {
			status = vec_push(&blob->returns, (struct scope_at){at, desc->scope, true});
			next++;
		} else if (marks[at] & MARK_RETURNS) {
			status =
				vec_push(&blob->returns,
					 (struct scope_at){at, span_scope_at(blob, at - 1), false});
		}
		if (status)
			return status;
	}
	return 0;
}

bool scopes_read(struct blob *blob, struct vm *vm, const struct stack_segment *code,
		 const uint8_t *marks, struct method_cache *methods)
{
	uint64_t nmethod = blob->identity.address;
	struct scope_reading reading = {vm, blob, methods,
					.own_method = vm_read(vm, nmethod, NMETHOD_METHOD)};
	const struct scope own = {method_cache_find(methods, vm, reading.own_method), NO_CALLER, 0,
				  0};
	uint64_t body = vm_read(vm, nmethod, BLOB_FRAME_COMPLETE);
	bool is_whole =
		intern_scope(&reading, own) == 0 && read_debug_information(&reading) &&
		vm_check(vm, find_scope_spans(blob, code, marks, body > code->size ? 0 : body,
					      reading.descs.items, reading.descs.count)
				     ?: list_returns(&reading, marks));

	map_deinit(&reading.by_offset);
	index_deinit(&reading.index);
	vec_free(&reading.descs);
	return is_whole;
}
