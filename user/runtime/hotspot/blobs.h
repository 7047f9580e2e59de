/* Reads a CodeBlob, and keeps all that is needed to unwind and to name any address in it. */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/frame_rules.h"
#include "runtime/hotspot/method_cache.h"

#define BLOB_BYTES_MAX (4 * MIB)
#define BLOB_NAME_MAX 48

enum blob_kind {
	BLOB_NMETHOD,
	BLOB_INTERPRETER,
	BLOB_STUB,
	BLOB_UNPACKER,	    /* it replaces a compiled frame with interpreted ones */
	BLOB_CONTINUATIONS, /* the stubs that bring a virtual thread's frames back from the heap */
};

/* What tells a blob from an earlier or a later one at the same address. */
struct blob_identity {
	uint64_t address, name;
	uint64_t size;
	uint32_t compile_id; /* 0 unless it is an nmethod */
};

/* A line of a method, and the call that it was inlined at. Scope 0 is the nmethod's own method. */
struct scope {
	struct java_method *method; /* NULL if it could not be read */
	uint32_t caller;	    /* NO_CALLER in the outermost */
	uint32_t line;
	uint32_t frame; /* in the profile; 0 until the pipeline has needed it */
};

#define NO_CALLER UINT32_MAX

struct scope_at {
	uint32_t offset;
	uint32_t scope : 31;
	bool is_described : 1; /* the JVM has a PcDesc for this very address */
};

struct blob {
	struct blob_identity identity;
	enum blob_kind kind;
	uint64_t code;
	uint32_t code_size, frame_bytes;
	uint64_t code_hash; /* not for an nmethod, whose code is patched */
	struct frame_rules rules;
	VEC(struct scope_at) returns; /* every address that a frame may return to, in order */
	char name[BLOB_NAME_MAX];

	/* For an nmethod. */
	uint64_t deopt_handlers[2];
	uint32_t stubs, handlers; /* offsets: the stubs between them lead calls to their targets */
	int32_t original_pc; /* where a deoptimized frame keeps its pc, from its stack pointer */
	VEC(struct scope) scopes;
	VEC(struct scope_at) spans; /* the scope of the instructions from each offset on */

	/* For the interpreter: the code that deoptimized frames resume at. */
	uint64_t resumes_start, resumes_end;
};

struct blob_identity blob_identify(const struct vm *vm, uint64_t address);
/* For code that is no nmethod's. */
uint64_t blob_hash_code(struct vm *vm, const struct blob_identity *identity);
/* Returns false if the blob is not whole. */
bool blob_read(struct blob *blob, struct vm *vm, const struct blob_identity *identity,
	       struct method_cache *methods);
void blob_deinit(struct blob *blob);
size_t blob_bytes(const struct blob *blob);

/* NULL unless a frame may return to `pc`. */
const struct scope_at *blob_return_at(const struct blob *blob, uint64_t pc);

static inline bool blob_is_same(const struct blob_identity *left, const struct blob_identity *right)
{
	return left->address == right->address && left->name == right->name &&
	       left->size == right->size && left->compile_id == right->compile_id;
}
