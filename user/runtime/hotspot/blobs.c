#include "runtime/hotspot/blobs.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/hotspot/scopes.h"

#define FRAME_WORDS_MAX (64 * KIB)
#define CODELETS_MAX 1024
#define STUB_ALIGNMENT 16
#define NORMAL_ENTRY_BCI UINT64_MAX

struct blob_reading {
	struct vm *vm;
	struct blob *blob;
	struct stack_segment code;
	struct code_tracer *tracer;
};

static bool is_nmethod(const char *name)
{
	return strcmp(name, "nmethod") == 0 || strcmp(name, "native nmethod") == 0;
}

static void read_name(const struct vm *vm, uint64_t address, char name[BLOB_NAME_MAX])
{
	char whole[4 * BLOB_NAME_MAX];

	runtime_read_string(vm->reader, address, whole, sizeof(whole));
	snprintf(name, BLOB_NAME_MAX, "%s", whole);
}

struct blob_identity blob_identify(const struct vm *vm, uint64_t address)
{
	struct blob_identity identity = {address, vm_read(vm, address, BLOB_NAME),
					 vm_read(vm, address, BLOB_SIZE), 0};
	char name[BLOB_NAME_MAX];

	read_name(vm, identity.name, name);
	if (is_nmethod(name))
		identity.compile_id = vm_read(vm, address, NMETHOD_COMPILE_ID);
	return identity;
}

static enum blob_kind kind_of(const char *name)
{
	if (is_nmethod(name))
		return BLOB_NMETHOD;
	if (strcmp(name, "Interpreter") == 0)
		return BLOB_INTERPRETER;
	if (strcmp(name, "DeoptimizationBlob") == 0 || strcmp(name, "UncommonTrapBlob") == 0)
		return BLOB_UNPACKER;
	return text_starts_with(name, "StubRoutines") && strstr(name, "continuation")
		       ? BLOB_CONTINUATIONS
		       : BLOB_STUB;
}

/* Returns the bytes of `code`, to be freed, or NULL. */
static uint8_t *copy_code(struct vm *vm, const struct blob_identity *identity,
			  struct stack_segment *code)
{
	uint64_t start = vm_read_address(vm, identity->address, BLOB_CODE, identity->address);
	uint64_t end = vm_read_address(vm, identity->address, BLOB_CODE_END, identity->address);

	if (start < identity->address || end <= start || end - identity->address > identity->size ||
	    end - start > BLOB_BYTES_MAX || identity->size > INT32_MAX ||
	    identity->address > UINT64_MAX - INT32_MAX)
		return NULL;

	uint8_t *bytes = vm_copy(vm, start, end - start);

	*code = (struct stack_segment){start, end - start, bytes};
	return bytes;
}

uint64_t blob_hash_code(struct vm *vm, const struct blob_identity *identity)
{
	struct stack_segment code;
	AUTO_FREE uint8_t *bytes = copy_code(vm, identity, &code);

	return bytes ? hash_bytes(bytes, code.size) : 0;
}

/* An address outside the code counts as its end. */
static uint32_t offset_of(const struct blob_reading *reading, uint64_t address)
{
	return MIN(address - reading->code.address, reading->code.size);
}

static uint32_t read_offset(const struct blob_reading *reading, enum vm_field field,
			    uint64_t origin)
{
	return offset_of(reading, vm_read_address(reading->vm, reading->blob->identity.address,
						  field, origin));
}

static int trace_nmethod(const struct blob_reading *reading, uint8_t *bytes)
{
	struct code_tracer *tracer = reading->tracer;
	uint64_t address = reading->blob->identity.address, code = reading->code.address;
	uint32_t size = reading->code.size, stubs = read_offset(reading, NMETHOD_STUBS, address);
	uint32_t verified = read_offset(reading, NMETHOD_VERIFIED_ENTRY, code);
	uint32_t handlers = read_offset(reading, NMETHOD_EXCEPTION_HANDLER, address);
	bool is_osr = vm_read(reading->vm, address, NMETHOD_ENTRY_BCI) != NORMAL_ENTRY_BCI;
	const uint32_t entries[] = {is_osr ? read_offset(reading, NMETHOD_OSR_ENTRY, code) : size,
				    verified, read_offset(reading, NMETHOD_ENTRY, code)};

	/* A native method has no handlers. */
	handlers = handlers < stubs ? size : handlers;
	reading->blob->stubs = stubs;
	reading->blob->handlers = handlers;
	machine_restore_entry(bytes + verified, size - verified);
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		if (tracer_follow(tracer, entries[i], ENTRY_CALLED, 0, stubs))
			return -ENOMEM;
	}
	return tracer_follow_rest(tracer, ENTRY_IN_FRAME, verified, stubs)
		       ?: tracer_follow_rest(tracer, ENTRY_CALLED, stubs, handlers)
		       ?: tracer_follow_rest(tracer, ENTRY_IN_FRAME, handlers, size);
}

static int trace_codelet(const struct blob_reading *reading, uint64_t codelet, uint32_t end)
{
	const struct vm *vm = reading->vm;
	uint32_t start = offset_of(reading, codelet + vm_offset(vm, CODELET_BYTES));
	char description[BLOB_NAME_MAX];

	/* Its header is padded to the alignment of code. */
	while (start + WORD <= end && !memcmp(reading->code.bytes + start, &(uint64_t){0}, WORD))
		start += WORD;
	read_name(vm, vm_read(vm, codelet, CODELET_DESCRIPTION), description);
	if (text_starts_with(description, "deoptimization entry")) {
		reading->blob->resumes_start = reading->code.address + start;
		reading->blob->resumes_end = reading->code.address + end;
	}
	/* Later releases say "native method entry point" of some. */
	if (strstr(description, "method entry point") &&
	    tracer_follow(reading->tracer, start, ENTRY_OF_METHOD, start, end))
		return -ENOMEM;
	return tracer_follow_rest(reading->tracer, ENTRY_IN_INTERPRETER, start, end);
}

static int trace_interpreter(const struct blob_reading *reading)
{
	const struct vm *vm = reading->vm;
	uint64_t queue = vm_read(vm, 0, VM_INTERPRETER), buffer = vm_read(vm, queue, QUEUE_BUFFER);
	uint32_t at = offset_of(reading, buffer + vm_read(vm, queue, QUEUE_BEGIN));
	uint32_t end = offset_of(reading, buffer + vm_read(vm, queue, QUEUE_END));

	for (int i = 0; i < CODELETS_MAX && at < end; i++) {
		uint64_t codelet = reading->code.address + at;
		uint64_t size = vm_read(vm, codelet, CODELET_SIZE);

		at += MIN(size, end - at);
		if (trace_codelet(reading, codelet, at))
			return -ENOMEM;
	}
	return 0;
}

/* A stub is aligned, and may push something before it makes its frame record at `enter`. */
static uint32_t find_entry(const struct blob_reading *reading, uint32_t enter)
{
	uint32_t start = enter - MIN(enter, (reading->code.address + enter) % STUB_ALIGNMENT);
	uint32_t at = start;

	while (at < enter && !tracer_marks(reading->tracer)[at]) {
		struct machine_instruction next =
			machine_decode(&reading->code, reading->code.address + at);

		if (next.flow != CODE_GOES_ON)
			return enter;
		at += next.size;
	}
	return at == enter ? start : enter;
}

/* Nothing lists the entries of a blob of stubs, and tables of constants lie between them. */
static int trace_stubs(const struct blob_reading *reading)
{
	const char *name = reading->blob->name;
	uint32_t size = reading->code.size;
	enum entry_kind first = ENTRY_CALLED;

	/* These never touch the stack, and the JVM keeps adding to them. */
	if (strcmp(name, "vtable chunks") == 0 || strcmp(name, "InlineCacheBuffer") == 0) {
		reading->blob->code_hash = 0;
		return tracer_follow(reading->tracer, 0, first, 0, 1);
	}
	if (strcmp(name, "ExceptionBlob") == 0)
		first = ENTRY_THROWN;
	else if (strcmp(name, "SafepointBlob") == 0)
		first = ENTRY_UNKNOWN;
	if (!text_starts_with(name, "StubRoutines") &&
	    tracer_follow(reading->tracer, 0, first, 0, size))
		return -ENOMEM;
	for (uint32_t at = 0; at < size; at++) {
		if (machine_enters(&reading->code, reading->code.address + at) &&
		    tracer_follow(reading->tracer, find_entry(reading, at), ENTRY_CALLED, 0, size))
			return -ENOMEM;
	}
	return tracer_follow_rest(reading->tracer, ENTRY_CALLED, 0, size);
}

static int list_returns(struct blob *blob, const uint8_t *marks)
{
	for (uint32_t at = 0; at <= blob->code_size; at++) {
		if ((marks[at] & MARK_RETURNS) &&
		    vec_push(&blob->returns, (struct scope_at){.offset = at}))
			return -ENOMEM;
	}
	return 0;
}

static bool read_nmethod(const struct blob_reading *reading, uint8_t *bytes,
			 struct method_cache *methods)
{
	struct vm *vm = reading->vm;
	struct blob *blob = reading->blob;
	uint64_t address = blob->identity.address;

	blob->deopt_handlers[0] = vm_read_address(vm, address, NMETHOD_DEOPT_HANDLER, address);
	blob->deopt_handlers[1] = vm_read_address(vm, address, NMETHOD_DEOPT_MH_HANDLER, address);
	blob->original_pc = (int32_t)vm_read(vm, address, NMETHOD_ORIGINAL_PC);
	return vm_check(vm, trace_nmethod(reading, bytes)) &&
	       scopes_read(blob, vm, &reading->code, tracer_marks(reading->tracer), methods);
}

static bool read_stubs(const struct blob_reading *reading)
{
	struct blob *blob = reading->blob;

	blob->code_hash = hash_bytes(reading->code.bytes, reading->code.size);
	if (blob->kind == BLOB_INTERPRETER)
		return vm_check(reading->vm, trace_interpreter(reading));
	return vm_check(reading->vm,
			trace_stubs(reading) ?: list_returns(blob, tracer_marks(reading->tracer)));
}

bool blob_read(struct blob *blob, struct vm *vm, const struct blob_identity *identity,
	       struct method_cache *methods)
{
	const struct jvm_conventions conventions = machine_conventions(vm->layout->release);
	struct blob_reading reading = {vm, blob, {0}, NULL};
	AUTO_FREE uint8_t *bytes = copy_code(vm, identity, &reading.code);
	uint64_t frame_words = vm_read(vm, identity->address, BLOB_FRAME_SIZE);

	*blob = (struct blob){
		*identity, .code = reading.code.address, .code_size = reading.code.size,
		.frame_bytes = frame_words <= FRAME_WORDS_MAX ? frame_words * WORD : 0};
	read_name(vm, identity->name, blob->name);
	blob->kind = kind_of(blob->name);
	if (!bytes || !*blob->name)
		return false;

	CLEANUP(tracer_destroy)
	struct code_tracer *tracer = reading.tracer = tracer_create(
		&reading.code, blob->frame_bytes, blob->kind != BLOB_NMETHOD, &conventions);

	if (vm_check(vm, tracer ? 0 : -ENOMEM) &&
	    (blob->kind == BLOB_NMETHOD ? read_nmethod(&reading, bytes, methods)
					: read_stubs(&reading)) &&
	    vm_check(vm, tracer_finish(tracer, &blob->rules)))
		return true;
	blob_deinit(blob);
	return false;
}

void blob_deinit(struct blob *blob)
{
	vec_for_each(scope, &blob->scopes)
		method_release(scope->method);
	frame_rules_deinit(&blob->rules);
	vec_free(&blob->returns);
	vec_free(&blob->scopes);
	vec_free(&blob->spans);
}

#define VEC_BYTES(vec) ((vec).capacity * sizeof(*(vec).items))

size_t blob_bytes(const struct blob *blob)
{
	return VEC_BYTES(blob->rules.rules) + VEC_BYTES(blob->rules.rows) +
	       VEC_BYTES(blob->returns) + VEC_BYTES(blob->scopes) + VEC_BYTES(blob->spans);
}

const struct scope_at *blob_return_at(const struct blob *blob, uint64_t pc)
{
	uint64_t offset = pc - blob->code;
	size_t count = vec_count_up_to(&blob->returns, offset, offset);
	const struct scope_at *found = count ? &blob->returns.items[count - 1] : NULL;

	return found && found->offset == offset ? found : NULL;
}
