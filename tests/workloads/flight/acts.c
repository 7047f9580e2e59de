/*
 * Acts out its arguments, or with none prints "ready", then acts out each line that it reads and
 * prints "done". Times are milliseconds by the wall clock, as a window's are.
 *
 *   a500, b500, c500   spin in phase_a(), phase_b() or phase_c()
 *   s500               sleep
 *   m                  call marker()
 *   p                  call getppid()
 *   g, g20             take 512 MiB of memory in glutton(), or 20 MiB
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static long wall_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Each prints the CPU time that it got, in microseconds. */
#define PHASE(name)                                                                                \
	static FRAME void name(long ms)                                                            \
	{                                                                                          \
		int64_t before = THREAD_CPU_NS();                                                  \
                                                                                                   \
		for (long end = wall_ms() + ms; wall_ms() < end;)                                  \
			SPIN_US(200);                                                              \
		printf(#name " %ld\n", (long)(THREAD_CPU_NS() - before) / 1000);                   \
	}

PHASE(phase_a)
PHASE(phase_b)
PHASE(phase_c)

static FRAME void marker(void)
{
	NO_TAIL_CALL();
}

static FRAME void glutton(long bytes)
{
	volatile char *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (long at = 0; memory != MAP_FAILED && at < bytes; at += 4096)
		memory[at] = 1;
}

static FRAME void act(const char *order)
{
	static void (*const phases[])(long) = {phase_a, phase_b, phase_c};
	long ms = atol(order + 1);

	if (*order >= 'a' && *order <= 'c')
		phases[*order - 'a'](ms);
	else if (*order == 's')
		usleep(ms * 1000);
	else if (*order == 'm')
		marker();
	else if (*order == 'p')
		getppid();
	else if (*order == 'g')
		glutton((ms ?: 512) << 20);
}

int main(int argc, char **argv)
{
	char line[32];

	setlinebuf(stdout);
	for (int i = 1; i < argc; i++)
		act(argv[i]);
	if (argc > 1)
		return 0;
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		act(line);
		puts("done");
	}
	return 0;
}
