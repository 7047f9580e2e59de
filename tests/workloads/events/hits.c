/*
 * hits COUNT [SPIN_MS]: makes known numbers of each kind of event, each in a function of its own.
 * There are COUNT calls of probed(), 2 * COUNT of getppid() and 3 * COUNT page faults.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define PAGE 4096

FRAME static void probed(void)
{
	NO_TAIL_CALL();
}

FRAME static void calling(long count)
{
	for (long i = 0; i < count; i++)
		probed();
}

FRAME static void asking(long count)
{
	for (long i = 0; i < count; i++)
		getppid();
}

FRAME static void faulting(long count)
{
	volatile char *pages = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		abort();
	madvise((void *)pages, count * PAGE, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		pages[i * PAGE] = 1;
}

FRAME static void spinning(long ms)
{
	SPIN_MS(ms);
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	calling(count);
	asking(2 * count);
	faulting(3 * count);
	if (argc > 2)
		spinning(strtol(argv[2], NULL, 10));
	return 0;
}
