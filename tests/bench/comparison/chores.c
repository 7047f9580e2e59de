/*
 * chores MILLISECONDS: times four things that a profiler's hooks could slow, on one CPU, and prints
 * a line for each: its name, a colon and nanoseconds. A figure is the median of short batches, so
 * that an interruption does not count.
 */
#include <err.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BATCHES_MAX 100000

static int there[2], back[2];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void call_nothing(void)
{
	syscall(SYS_getppid);
}

static void map_a_page(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		err(1, "mmap");
	*(volatile char *)page = 1;
	munmap(page, 1);
}

static void run_a_program(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || status)
		errx(1, "cannot run /bin/true");
}

static void switch_twice(void)
{
	char byte = 0;

	if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
		err(1, "pipe");
}

static void start_partner(void)
{
	pid_t child = pipe(there) || pipe(back) ? -1 : fork();
	char byte;

	if (child < 0)
		err(1, "cannot start a partner");
	if (child)
		return;
	close(there[1]);
	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	_exit(0);
}

static int compare(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static double measure(void (*chore)(void), int batch, long lasting_ns)
{
	static long times[BATCHES_MAX];
	long last = now(), end = last + lasting_ns;
	size_t count = 0;

	while (count < BATCHES_MAX && last < end) {
		for (int i = 0; i < batch; i++)
			chore();
		times[count] = now() - last;
		last += times[count++];
	}
	qsort(times, count, sizeof(*times), compare);

	long median = times[count / 2];

	return (double)median / batch;
}

int main(int argc, char **argv)
{
	long lasting_ns = 1000000 * (argc > 1 ? strtol(argv[1], NULL, 10) : 100);
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one))
		err(1, "cannot stay on one CPU");
	printf("null system call: %f\n", measure(call_nothing, 1000, lasting_ns));
	printf("mmap, fault and munmap: %f\n", measure(map_a_page, 50, lasting_ns));
	printf("fork and exec: %f\n", measure(run_a_program, 1, 2 * lasting_ns));
	start_partner();
	printf("context switch: %f\n", measure(switch_twice, 50, lasting_ns) / 2);
	return 0;
}
