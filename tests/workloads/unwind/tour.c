/* A short run through many shapes of function, to be followed one instruction at a time. */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "spin.h"

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile int total;

FRAME static int leaf(int number)
{
	return number * total + 1;
}

FRAME static int many_arguments(int a, int b, int c, int d, int e, int f, int g, int h, int i)
{
	return leaf(a) + leaf(b) + leaf(c) + leaf(d) + leaf(e) + leaf(f) + leaf(g) + leaf(h) + i;
}

FRAME static int variable_frame(int size)
{
	char *bytes = alloca(size);

	ESCAPE(bytes);
	return many_arguments(size, 2, 3, 4, 5, 6, 7, 8, total) + 1;
}

FRAME static int aligned_frame(int size)
{
	_Alignas(64) char bytes[64];

	ESCAPE(bytes);
	return variable_frame(size) + 1;
}

FRAME static int large_frame(int size)
{
	char bytes[40000];

	ESCAPE(bytes);
	return aligned_frame(size) + 1;
}

/* Its prologue comes after its first test. */
FRAME static int recurse(int depth)
{
	return depth ? recurse(depth - 1) ^ depth : large_frame(total % 64 + 32);
}

static __attribute__((noinline)) int choose(int which, int (*function)(int))
{
	switch (which) {
	case 0:
		return leaf(which) + leaf(7);
	case 1:
		return recurse(2) * 3;
	case 2:
		return leaf(total);
	case 3:
		return function(4);
	case 4:
		return total * 9;
	case 5:
		abort();
	default:
		return 0;
	}
}

static int compare(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

FRAME static void use_library(void)
{
	const char *words[] = {"ring", "merge", "ledger", "frame", "stack"};
	char *text = malloc(100);
	struct timespec now;

	qsort(words, 5, sizeof(*words), compare);
	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(text, 100, "%.3f %s %d", 2.5, words[0], total);
	total += (int)strtod(text, NULL);
	/* This takes glibc through assembly whose tables leave out its pushes. */
	total += strtod("1.2345678901234567890123456789e300", NULL) > 0;
	puts(text);
	free(text);
}

FRAME static void handle(int number)
{
	total += recurse(1) + number;
}

FRAME __attribute__((noreturn)) static void finish(void)
{
	total += leaf(1);
	exit(0);
}

FRAME static void at_end(void)
{
	total += leaf(2);
}

int main(void)
{
	for (volatile int which = 0; which < 5; which++)
		total += choose(which, which ? recurse : leaf) & 15;
	use_library();
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle}, NULL);
	raise(SIGUSR1);
	atexit(at_end);
	finish();
}
