/*
 * relay ROUNDS [BYTES [nested]]: four threads on one CPU hand a baton round. Each spins for half a
 * millisecond in the function that it is named after, and prints its name and id at the start.
 * They go on until the test PMU has also written BYTES on their CPU: on a busy host, much of a
 * guest's CPU time passes without a timer's interrupt, so the rounds alone promise no amount.
 * With `nested`, each is started by the one before, so that none is a child of the first thread.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

#define RUNNERS 4

#define LEG(name)                                                                                  \
	static FRAME void name(void)                                                               \
	{                                                                                          \
		SPIN_US(500);                                                                      \
	}

LEG(north)
LEG(east)
LEG(south)
LEG(west)

static struct runner {
	const char *name;
	void (*leg)(void);
	sem_t baton;
	pthread_t thread;
} runners[RUNNERS] = {
	{.name = "north", .leg = north},
	{.name = "east", .leg = east},
	{.name = "south", .leg = south},
	{.name = "west", .leg = west},
};

static long rounds, enough;
static int nested, cpu, is_last_round;

static long written(void)
{
	FILE *file = fopen("/sys/module/test_pmu/parameters/written", "re");
	char line[256], *rest = line;
	long bytes = 0;

	if (!file || !fgets(line, sizeof(line), file))
		exit(1);
	fclose(file);
	for (int i = 0; i <= cpu; i++)
		bytes = strtol(rest, &rest, 10);
	return bytes;
}

static void *run(void *argument)
{
	struct runner *self = argument, *next = &runners[(self - runners + 1) % RUNNERS];
	int starts_next = nested && next != runners;

	pthread_setname_np(pthread_self(), self->name);
	dprintf(STDOUT_FILENO, "%s %d\n", self->name, gettid());
	if (starts_next)
		pthread_create(&next->thread, NULL, run, next);
	for (long round = 1, done = 0; !done; round++) {
		while (sem_wait(&self->baton))
			;
		if (self == runners)
			is_last_round = round >= rounds && written() >= enough;
		done = is_last_round;
		self->leg();
		sem_post(&next->baton);
	}
	if (starts_next)
		pthread_join(next->thread, NULL);
	return NULL;
}

int main(int argc, char **argv)
{
	cpu_set_t one;

	rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	nested = argc > 3;
	cpu = sched_getcpu();
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
	enough = argc > 2 ? written() + strtol(argv[2], NULL, 10) : 0;
	for (int i = 0; i < RUNNERS; i++)
		sem_init(&runners[i].baton, 0, i == 0);
	for (int i = 0; i < (nested ? 1 : RUNNERS); i++)
		pthread_create(&runners[i].thread, NULL, run, &runners[i]);
	for (int i = 0; i < (nested ? 1 : RUNNERS); i++)
		pthread_join(runners[i].thread, NULL);
	return 0;
}
