/* Chooses blocks, and keeps the set of those that are followed. Nothing here takes a lock. */
#include <dlfcn.h>

#include "preload/preload.h"

#define BUCKET_SLOTS 8
/* While counting is paused, the next point is further off than any mean could put it. */
#define PAUSED_DISTANCE (INT64_MAX / 2)

const volatile struct preload_settings settings = {.marker = PRELOAD_MARKER};
__thread struct thinning thinning __attribute__((tls_model("initial-exec")));
uint8_t bucket_loads[BUCKETS];
static uintptr_t buckets[BUCKETS][BUCKET_SLOTS];

void backdraft_block_sampled(uintptr_t address, uint64_t weight, const void *block);
void backdraft_block_freed(const void *block);

/* They are weak so that the compiler keeps each call as it is written. */
__attribute__((weak, noinline)) void backdraft_block_sampled(uintptr_t address, uint64_t weight,
							     const void *block)
{
	__asm__ volatile("nop" : : "r"(address), "r"(weight), "r"(block));
}

__attribute__((weak, noinline)) void backdraft_block_freed(const void *block)
{
	__asm__ volatile("nop" : : "r"(block));
}

void *find_next(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}

/* A generator's state would be copied by a fork. The CPU's counter differs in every call. */
static uint64_t random_seed(void)
{
#ifdef __x86_64__
	uint64_t ticks = __builtin_ia32_rdtsc();
#else
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
	return ticks ^ (uintptr_t)&thinning << 16;
}

static bool replace_slot(uintptr_t *bucket, uintptr_t old, uintptr_t new)
{
	for (uintptr_t *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++) {
		uintptr_t expected = old;

		if (__atomic_load_n(slot, __ATOMIC_RELAXED) == old &&
		    __atomic_compare_exchange_n(slot, &expected, new, false, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			return true;
	}
	return false;
}

/* Returns the address to report. The block is there already if its last free went unseen. */
static uintptr_t follow_block(const void *block)
{
	uintptr_t address = (uintptr_t)block;
	size_t bucket = bucket_of(block);

	if (!settings.follows_frees || python_is_exiting())
		return BLOCK_NOT_WANTED;
	if (replace_slot(buckets[bucket], address, address))
		return address;
	if (!replace_slot(buckets[bucket], 0, address))
		return BLOCK_NO_ROOM;
	__atomic_fetch_add(&bucket_loads[bucket], 1, __ATOMIC_RELAXED);
	return address;
}

void *sample_block(void *block, size_t size)
{
	if (!block || thinning.to_point > PAUSED_DISTANCE)
		return block;

	uint64_t weight = block_weight(&thinning, size, settings.mean, random_seed());

	if (weight)
		backdraft_block_sampled(follow_block(block), weight, block);
	return block;
}

void release_block(const void *block)
{
	size_t bucket = bucket_of(block);

	if (!block || !replace_slot(buckets[bucket], (uintptr_t)block, 0))
		return;
	__atomic_fetch_sub(&bucket_loads[bucket], 1, __ATOMIC_RELAXED);
	if (!python_is_exiting())
		backdraft_block_freed(block);
}

/* Otherwise all the children of one process would sample the same allocations. */
static void draw_anew(void)
{
	thinning = (struct thinning){0};
}

/* glibc has the first, and musl the second. NOLINTNEXTLINE(bugprone-reserved-identifier,cert-*) */
IF_PRESENT int __register_atfork(void (*)(void), void (*)(void), void (*)(void), void *);
IF_PRESENT int pthread_atfork(void (*)(void), void (*)(void), void (*)(void));

__attribute__((constructor)) static void watch_forks(void)
{
	if (__register_atfork)
		__register_atfork(NULL, NULL, draw_anew, NULL);
	else if (pthread_atfork)
		pthread_atfork(NULL, NULL, draw_anew);
}
