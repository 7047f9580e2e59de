/* The C allocator's functions. C++ and Rust allocate through them. */
#include <errno.h>

#include "preload/preload.h"

/* The C library's headers would give the parameters other names, and attributes. */
EXPORTED void *malloc(size_t size);
EXPORTED void free(void *block);
EXPORTED void *calloc(size_t count, size_t size);
EXPORTED void *realloc(void *old, size_t size);
EXPORTED void *memalign(size_t alignment, size_t size);
EXPORTED void *aligned_alloc(size_t alignment, size_t size);
EXPORTED void *valloc(size_t size);
EXPORTED int posix_memalign(void **block, size_t alignment, size_t size);

static void first_free(void *block);

static struct {
	typeof(malloc) *malloc, *valloc;
	typeof(free) *free;
	typeof(calloc) *calloc, *memalign, *aligned_alloc;
	typeof(realloc) *realloc;
	typeof(posix_memalign) *posix_memalign;
} next = {.free = first_free};

/*
 * Returns false within itself: older versions of dlsym() call calloc(), and can do without. The
 * first call comes before there is a second thread, since starting one allocates.
 */
SLOW_PATH static bool find_allocator(void)
{
	static bool is_finding;

	if (is_finding)
		return false;
	is_finding = true;
	next.free = find_next("free");
	next.calloc = find_next("calloc");
	next.realloc = find_next("realloc");
	next.memalign = find_next("memalign");
	next.aligned_alloc = find_next("aligned_alloc");
	next.valloc = find_next("valloc");
	next.posix_memalign = find_next("posix_memalign");
	next.malloc = find_next("malloc");
	is_finding = false;
	return true;
}

static bool has_allocator(void)
{
	return next.malloc || find_allocator();
}

/* musl's threads do not allocate, so there the first call could be made by two at once. */
__attribute__((constructor)) static void find_allocator_early(void)
{
	has_allocator();
}

static void first_free(void *block)
{
	if (has_allocator())
		next.free(block);
}

static inline void *count_block(void *block, size_t size)
{
	return !block || skips_block(size) ? block : sample_block(block, size);
}

/* Makes a call that may use the allocator's other functions, and counts the block once. */
#define COUNTED(size, call)                                                                        \
	({                                                                                         \
		int64_t paused_ = pause_counting();                                                \
		void *block_ = has_allocator() ? (call) : NULL;                                    \
		resume_counting(paused_);                                                          \
		count_block(block_, size);                                                         \
	})

SLOW_PATH static void *malloc_and_sample(size_t size)
{
	return COUNTED(size, next.malloc(size));
}

void *malloc(size_t size)
{
	return next.malloc && skips_block(size) ? next.malloc(size) : malloc_and_sample(size);
}

SLOW_PATH static void release_and_free(void *block)
{
	release_block(block);
	next.free(block);
}

void free(void *block)
{
	if (may_be_followed(block))
		release_and_free(block);
	else
		next.free(block);
}

void *calloc(size_t count, size_t size)
{
	return COUNTED(count * size, next.calloc(count, size));
}

/* The old block goes first, since another thread may get its address before this call returns. */
void *realloc(void *old, size_t size)
{
	if (may_be_followed(old))
		release_block(old);
	return COUNTED(size, next.realloc(old, size));
}

void *memalign(size_t alignment, size_t size)
{
	return COUNTED(size, next.memalign(alignment, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return COUNTED(size, next.aligned_alloc(alignment, size));
}

void *valloc(size_t size)
{
	return COUNTED(size, next.valloc(size));
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
	int error = ENOMEM;

	COUNTED(size, (error = next.posix_memalign(block, alignment, size)) ? NULL : *block);
	return error;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*) */
EXPORTED const char *__asan_default_options(void);

/* AddressSanitizer would end a program in which any library comes before its own. */
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*) */
