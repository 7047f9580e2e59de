/*
 * Puts itself in front of the process's allocator, so that a test can count allocations and make
 * one fail. That covers those of libc and the other libraries. One file of a program includes it.
 */
#pragma once

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define REAL(name) __interceptor_##name
/* A sanitizer allocates behind our back, and finds leaks itself. */
#define COUNTS_BLOCKS false
#else
#define REAL(name) __libc_##name
#define COUNTS_BLOCKS true
#endif
/* These run before a sanitizer is ready. */
#define BARE __attribute__((no_sanitize("address", "thread", "undefined")))
#define INTERPOSED __attribute__((visibility("default"))) BARE

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);

/* Asked before each allocation, on any thread, while it is set. */
static bool (*_Atomic allocation_fails)(void);
static atomic_long blocks_in_use;

BARE static bool refuse(void)
{
	bool (*fails)(void) = allocation_fails;

	if (!fails || !fails())
		return false;
	errno = ENOMEM;
	return true;
}

BARE static void *counted(void *block)
{
	blocks_in_use += block != NULL;
	return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

INTERPOSED void *malloc(size_t size)
{
	return refuse() ? NULL : counted(REAL(malloc)(size));
}

INTERPOSED void *calloc(size_t count, size_t size)
{
	return refuse() ? NULL : counted(REAL(calloc)(count, size));
}

INTERPOSED void *aligned_alloc(size_t alignment, size_t size)
{
	return refuse() ? NULL : counted(REAL(memalign)(alignment, size));
}

INTERPOSED int posix_memalign(void **block, size_t alignment, size_t size)
{
	*block = aligned_alloc(alignment, size);
	return *block ? 0 : ENOMEM;
}

INTERPOSED void *realloc(void *block, size_t size)
{
	if (!block)
		return malloc(size);
	blocks_in_use -= !size;
	return size && refuse() ? NULL : REAL(realloc)(block, size);
}

INTERPOSED void *reallocarray(void *block, size_t count, size_t size)
{
	return __builtin_mul_overflow(count, size, &size) ? NULL : realloc(block, size);
}

INTERPOSED char *strdup(const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = malloc(size);

	return copy ? memcpy(copy, text, size) : NULL;
}

INTERPOSED void free(void *block)
{
	blocks_in_use -= block != NULL;
	REAL(free)(block);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
