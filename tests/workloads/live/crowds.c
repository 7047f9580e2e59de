/* crowds COUNT: that many processes in turn, each of which exits while its threads spin. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 8

static pthread_barrier_t started;

static void *spin(void *unused)
{
	pthread_barrier_wait(&started);
	for (;;)
		sched_yield();
	return unused;
}

static void crowd(void)
{
	pthread_t thread;

	pthread_barrier_init(&started, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++) {
		if (pthread_create(&thread, NULL, spin, NULL))
			abort();
	}
	pthread_barrier_wait(&started);
	_exit(0);
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; left--) {
		if (!fork())
			crowd();
		wait(NULL);
	}
	return 0;
}
