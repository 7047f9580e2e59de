/*
 * CPython keeps its small objects in arenas of its own, so malloc never sees them. These hooks go
 * in through its public interface for allocators (PEP 445).
 */
#include <string.h>

#include "preload/preload.h"

/* pymalloc passes larger requests, and empty ones, on to malloc. */
#define PYMALLOC_SIZE_MAX 512

enum domain {
	DOMAIN_MEM = 1,
	DOMAIN_OBJECT,
};

/* PyMemAllocatorEx */
struct python_allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *old, size_t size);
	void (*free)(void *context, void *block);
};

/* PyObjectArenaAllocator */
struct arena_allocator {
	void *context;
	void *(*alloc)(void *context, size_t size);
	void (*free)(void *context, void *arena, size_t size);
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*,readability-identifier-naming) */
IF_PRESENT void PyMem_GetAllocator(enum domain domain, struct python_allocator *allocator);
IF_PRESENT void PyMem_SetAllocator(enum domain domain, struct python_allocator *allocator);
IF_PRESENT void PyObject_GetArenaAllocator(struct arena_allocator *allocator);
IF_PRESENT void PyObject_SetArenaAllocator(struct arena_allocator *allocator);
IF_PRESENT const char *_PyMem_GetCurrentAllocatorName(void);
IF_PRESENT int Py_IsFinalizing(void);
IF_PRESENT int _Py_IsFinalizing(void);
/* NOLINTEND(bugprone-reserved-identifier,cert-*,readability-identifier-naming) */
IF_PRESENT extern char *program_invocation_short_name;

static struct arena_allocator arenas;
/* Both domains have these functions. Each keeps its own context. */
static struct python_allocator next;
static size_t own_size_max = PYMALLOC_SIZE_MAX;
static bool is_command;

bool python_is_exiting(void)
{
	int (*is_finalizing)(void) = Py_IsFinalizing ?: _Py_IsFinalizing;

	return is_command && is_finalizing && is_finalizing();
}

static inline bool skips_object(size_t size)
{
	return size - 1 >= own_size_max || skips_block(size);
}

SLOW_PATH static void *malloc_and_sample(void *context, size_t size)
{
	return sample_block(next.malloc(context, size), size);
}

static void *object_malloc(void *context, size_t size)
{
	return skips_object(size) ? next.malloc(context, size) : malloc_and_sample(context, size);
}

static void *object_calloc(void *context, size_t count, size_t size)
{
	void *block = next.calloc(context, count, size);

	return skips_object(count * size) ? block : sample_block(block, count * size);
}

/* The new size does not tell whether malloc will be used, so every size is counted here. */
static void *object_realloc(void *context, void *old, size_t size)
{
	if (may_be_followed(old))
		release_block(old);

	int64_t paused = pause_counting();
	void *block = next.realloc(context, old, size);

	resume_counting(paused);
	return skips_block(size) ? block : sample_block(block, size);
}

SLOW_PATH static void release_and_free(void *context, void *block)
{
	release_block(block);
	next.free(context, block);
}

static void object_free(void *context, void *block)
{
	if (may_be_followed(block))
		release_and_free(context, block);
	else
		next.free(context, block);
}

static void hook_domain(enum domain domain)
{
	struct python_allocator allocator;

	PyMem_GetAllocator(domain, &allocator);
	if (allocator.malloc != next.malloc)
		return;
	allocator.malloc = object_malloc;
	allocator.calloc = object_calloc;
	allocator.realloc = object_realloc;
	if (settings.follows_frees)
		allocator.free = object_free;
	PyMem_SetAllocator(domain, &allocator);
}

static bool starts_with(const char *text, const char *start)
{
	return text && strncmp(text, start, strlen(start)) == 0;
}

/* By its first arena, Python has chosen its allocator, and still has only one thread. */
static void *first_arena(void *context, size_t size)
{
	const char *name = _PyMem_GetCurrentAllocatorName ? _PyMem_GetCurrentAllocatorName() : NULL;

	if (!next.malloc && !starts_with(name, "malloc")) {
		if (starts_with(name, "mimalloc"))
			own_size_max = SIZE_MAX;
		PyMem_GetAllocator(DOMAIN_OBJECT, &next);
		hook_domain(DOMAIN_OBJECT);
		hook_domain(DOMAIN_MEM);
	}
	return arenas.alloc(context, size);
}

/* Hooks that were set now would be lost when Python applies PYTHONMALLOC or `-X dev`. */
__attribute__((constructor)) static void await_python(void)
{
	if (!PyObject_GetArenaAllocator || !PyObject_SetArenaAllocator || !PyMem_GetAllocator ||
	    !PyMem_SetAllocator)
		return;
	is_command = &program_invocation_short_name &&
		     starts_with(program_invocation_short_name, "python");
	PyObject_GetArenaAllocator(&arenas);
	PyObject_SetArenaAllocator(
		&(struct arena_allocator){arenas.context, first_arena, arenas.free});
}
