/*
 * Allocates in ways that it counts, and prints "FUNCTION ALLOCATED HELD" for each, in bytes.
 *
 *   blocks mixed SEED ROUNDS   every function of the allocator, on two threads
 *   blocks wait SEED ROUNDS    the same, between two lines of input
 *   blocks family              a child that frees its parent's blocks, one that execs, one that
 * ends blocks many COUNT          holds so many small blocks blocks drain COUNT         the same;
 * after a line of input it frees all but a tenth blocks grow                holds more and more,
 * until it is killed
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
#define MIB (1 << 20)
#define POOL 64

struct tally {
	const char *name;
	_Atomic uint64_t allocated, held;
};

enum {
	TINY,
	LOCKSTEP,
	ZEROED,
	RESIZED,
	ALIGNED,
	LARGE,
	HANDED_OVER,
	SITES
};

static struct tally tallies[SITES] = {{"tiny"},	   {"lockstep"}, {"zeroed"},	 {"resized"},
				      {"aligned"}, {"large"},	 {"handed_over"}};
static long rounds;
static void *_Atomic mailbox;

/* The compiler must believe that the block is used, and must make no tail call. */
static inline void *used(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	if (!block)
		abort();
	return block;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the leaks are the point */
static void settle(int site, void *block, size_t size, int keeps)
{
	tallies[site].allocated += size;
	if (keeps)
		tallies[site].held += size;
	else
		free(block);
}

SITE static void tiny(unsigned int *seed)
{
	size_t size = 1 + rand_r(seed) % 600;

	settle(TINY, used(malloc(size)), size, rand_r(seed) % 4 == 0);
}

/* Two of these make a period of 4,096 bytes, so evenly spaced samples would see only one. */
SITE static void lockstep(int keeps)
{
	settle(LOCKSTEP, used(malloc(2048)), 2048, keeps);
}

SITE static void zeroed(unsigned int *seed)
{
	size_t count = 1 + rand_r(seed) % 100;

	settle(ZEROED, used(calloc(count, 24)), count * 24, rand_r(seed) % 2);
}

SITE static void resized(unsigned int *seed)
{
	size_t size = 1 + rand_r(seed) % 500;
	void *block = used(realloc(NULL, size));

	tallies[RESIZED].allocated += size;
	size = 1 + rand_r(seed) % 3000;
	settle(RESIZED, used(realloc(block, size)), size, rand_r(seed) % 3 == 0);
}

SITE static void aligned(unsigned int *seed)
{
	size_t size = 64UL * (1 + rand_r(seed) % 30);
	void *block = NULL;

	if (rand_r(seed) % 2)
		block = aligned_alloc(64, size);
	else if (posix_memalign(&block, 64, size))
		abort();
	settle(ALIGNED, used(block), size, rand_r(seed) % 2);
}

SITE static void large(unsigned int *seed)
{
	size_t size = MIB + rand_r(seed) % MIB;

	settle(LARGE, used(malloc(size)), size, rand_r(seed) % 5 == 0);
}

/* Whichever thread comes next frees it. */
SITE static void handed_over(void)
{
	tallies[HANDED_OVER].allocated += 1000;
	free(__atomic_exchange_n((void **)&mailbox, used(malloc(1000)), __ATOMIC_ACQ_REL));
}

static void *mix(void *first_seed)
{
	unsigned int seed = (uintptr_t)first_seed;

	for (long i = 0; i < rounds; i++) {
		tiny(&seed);
		lockstep(1);
		lockstep(0);
		zeroed(&seed);
		resized(&seed);
		aligned(&seed);
		handed_over();
		if (i % 500 == 0)
			large(&seed);
	}
	return NULL;
}

static void mixed(uintptr_t seed)
{
	pthread_t other;

	/* NOLINTBEGIN(performance-no-int-to-ptr) */
	pthread_create(&other, NULL, mix, (void *)(seed + 1000));
	mix((void *)seed);
	/* NOLINTEND(performance-no-int-to-ptr) */
	pthread_join(other, NULL);
	free(mailbox);
	for (const struct tally *tally = tallies; tally < tallies + SITES; tally++)
		printf("%s %lu %lu\n", tally->name, (unsigned long)tally->allocated,
		       (unsigned long)tally->held);
}

#define HOLDER(name)                                                                               \
	SITE static void name(void **blocks, long count, size_t size)                              \
	{                                                                                          \
		for (long i = 0; i < count; i++)                                                   \
			blocks[i] = used(malloc(size));                                            \
		__asm__ volatile("" : : "r"(#name));                                               \
	}

HOLDER(before_fork)
HOLDER(after_children)
HOLDER(in_child)
HOLDER(hold)

static void family(void)
{
	static void *blocks[POOL];

	before_fork(blocks, POOL, MIB);
	for (int execs = 0; execs <= 1; execs++) {
		if (fork() == 0) {
			for (int i = 0; i < POOL; i++)
				free(blocks[i]);
			in_child(blocks, POOL, MIB);
			if (execs)
				execlp("true", "true", NULL);
			_exit(0);
		}
		wait(NULL);
	}
	after_children(blocks, POOL / 2, MIB);
}

static void await_line(const char *prompt)
{
	puts(prompt);
	fflush(stdout);
	for (int c = 0; c != '\n' && c != EOF;)
		c = getchar();
}

static void many(long count, int drains)
{
	void **blocks = used(calloc(count, sizeof(*blocks)));

	hold(blocks, count, 48);
	if (!drains)
		return;
	await_line("full");
	for (long i = count / 10; i < count; i++)
		free(blocks[i]);
	await_line("drained");
}

static void grow(void)
{
	static void *early[8];

	before_fork(early, 8, MIB);
	await_line("ready");
	for (void *block;;) {
		hold(&block, 1, MIB);
		memset(block, 1, MIB);
	}
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	rounds = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
	if (strcmp(mode, "wait") == 0)
		await_line("ready");
	if (rounds)
		mixed(number);
	else if (number)
		many(number, strcmp(mode, "drain") == 0);
	else if (strcmp(mode, "grow") == 0)
		grow();
	else
		family();
	if (strcmp(mode, "wait") == 0)
		await_line("done");
	return 0;
}
