/*
 * A JVM describes its own structures in two tables, for its serviceability agent. They give the
 * layout of any release and any build, so that no offset is written here.
 */
#pragma once

#include "base/cursor.h"
#include "runtime/reader.h"

#define RELEASE_MIN 8
#define RELEASE_MAX 25

/* The exported variables that lead to the tables, and describe their rows. */
#define FOR_EACH_VM_SYMBOL(entry)                                                                  \
	entry(Structs) entry(StructEntryArrayStride) entry(StructEntryTypeNameOffset)              \
		entry(StructEntryFieldNameOffset) entry(StructEntryTypeStringOffset)               \
			entry(StructEntryIsStaticOffset) entry(StructEntryOffsetOffset)            \
				entry(StructEntryAddressOffset) entry(Types)                       \
					entry(TypeEntryArrayStride) entry(TypeEntryTypeNameOffset) \
						entry(TypeEntrySizeOffset)

#define VM_SYMBOL(name) SYMBOL_##name,
enum vm_symbol {
	FOR_EACH_VM_SYMBOL(VM_SYMBOL) VM_SYMBOLS
};

/* vm_structs.c has their names in the tables. Those after VM_REQUIRED are not in every release. */
enum vm_field {
	VM_MAJOR_VERSION,
	VM_CALL_STUB_RETURN,
	VM_INTERPRETER,
	VM_COLLECTED_HEAP,
	VM_PERF_MEMORY,
	HEAP_COLLECTIONS,
	CODE_HEAP_MEMORY,
	CODE_HEAP_SEGMAP,
	CODE_HEAP_LOG2_SEGMENT,
	SPACE_START,
	SPACE_END,
	SPACE_COMMITTED,
	BLOCK_BYTES,
	BLOCK_USED,
	BLOB_NAME,
	BLOB_SIZE,
	BLOB_FRAME_SIZE,
	BLOB_FRAME_COMPLETE,
	BLOB_CODE,
	BLOB_CODE_END,
	NMETHOD_METHOD,
	NMETHOD_COMPILE_ID,
	NMETHOD_ENTRY_BCI,
	NMETHOD_ENTRY,
	NMETHOD_VERIFIED_ENTRY,
	NMETHOD_OSR_ENTRY,
	NMETHOD_STUBS,
	NMETHOD_EXCEPTION_HANDLER,
	NMETHOD_DEOPT_HANDLER,
	NMETHOD_DEOPT_MH_HANDLER,
	NMETHOD_ORIGINAL_PC,
	NMETHOD_PCS,
	NMETHOD_SCOPES,
	PC_DESC_BYTES,
	PC_DESC_OFFSET,
	PC_DESC_SCOPE,
	PC_DESC_FLAGS,
	QUEUE_BUFFER,
	QUEUE_BEGIN,
	QUEUE_END,
	CODELET_BYTES,
	CODELET_SIZE,
	CODELET_DESCRIPTION,
	METHOD_CONST,
	CONST_METHOD_BYTES,
	CONST_METHOD_WORDS,
	CONST_METHOD_POOL,
	CONST_METHOD_FLAGS,
	CONST_METHOD_CODE_SIZE,
	CONST_METHOD_NAME,
	POOL_BYTES,
	POOL_LENGTH,
	POOL_HOLDER,
	POOL_CACHE,
	KLASS_NAME,
	KLASS_LOADER_DATA,
	SYMBOL_LENGTH,
	SYMBOL_BODY,
	VM_REQUIRED,

	VM_CODE_HEAP = VM_REQUIRED, /* 8 */
	VM_CODE_HEAPS,
	ARRAY_LENGTH,
	ARRAY_DATA,
	NMETHOD_METADATA,	/* up to 24 */
	NMETHOD_DEPENDENCIES,	/* up to 22 */
	NMETHOD_IMMUTABLE_DATA, /* from 23 */
	NMETHOD_IMMUTABLE_SIZE,
	BLOB_MUTABLE_DATA, /* from 25 */
	BLOB_RELOCATION_SIZE,
	KLASS_SOURCE_FILE, /* up to 14 */
	POOL_SOURCE_FILE,

	/* For the names of threads. */
	VM_FIRST_THREAD, /* up to 12 */
	THREAD_NEXT,
	VM_THREADS,
	THREADS_LENGTH,
	THREADS_ARRAY,
	THREAD_OS_THREAD,
	THREAD_OBJECT,
	OS_THREAD_ID,
	VM_THREAD_KLASS,
	VM_STRING_KLASS,
	VM_OOP_BASE,
	VM_OOP_SHIFT,
	VM_KLASS_BASE,
	VM_KLASS_SHIFT,
	KLASS_POOL,
	KLASS_FIELDS, /* up to 20 */
	KLASS_FIELD_STREAM,
	VM_FIELDS,
};

struct vm_layout {
	unsigned int release; /* of Java; 0 until the JVM has begun to start */
	struct vm_place {
		/* An offset, the address of a static field, or the size of a type. */
		uint64_t at;
		uint8_t size; /* in bytes; 0 if the tables lack it */
		bool is_signed, is_handle;
	} fields[VM_FIELDS];
};

/*
 * `symbols` has the address of each enum vm_symbol. Returns 0, -EAGAIN if the JVM has not filled
 * its tables in or cannot be read, or -ENOTSUP with the reason in `error`.
 */
int vm_layout_read(struct vm_layout *layout, struct runtime_reader *reader, const uint64_t *symbols,
		   struct bd_error *error);
/* One spelling of a field in the tables, such as "Method::_constMethod" or, for a size, "Method".
 */
const char *vm_field_spelling(enum vm_field field, size_t index);

/* A JVM, during one reading. */
struct vm {
	struct runtime_reader *reader;
	const struct vm_layout *layout;
	int status; /* -ENOMEM once memory has run out */
};

static inline bool vm_has(const struct vm *vm, enum vm_field field)
{
	return vm->layout->fields[field].size;
}

static inline uint64_t vm_offset(const struct vm *vm, enum vm_field field)
{
	return vm->layout->fields[field].at;
}

/* Notes a failure to allocate, and returns whether there was none. */
static inline bool vm_check(struct vm *vm, int status)
{
	vm->status = vm->status ?: status;
	return !status;
}

/* A field of `object`, which is 0 for a static one. It gives 0 for what cannot be read. */
uint64_t vm_read(const struct vm *vm, uint64_t object, enum vm_field field);
/* A field that is a pointer in some releases, and in others an offset from `origin`. */
uint64_t vm_read_address(const struct vm *vm, uint64_t object, enum vm_field field,
			 uint64_t origin);
/* Returns a copy to be freed, or NULL. */
uint8_t *vm_copy(struct vm *vm, uint64_t address, size_t size);
/* The next number in HotSpot's UNSIGNED5 encoding. */
uint32_t vm_unsigned5(const struct vm *vm, struct cursor *in);
