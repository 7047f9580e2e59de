/*
 * generated PLAN...: acts each plan out in turn, and prints what every step really took.
 *
 * A plan has a line for each "process", "thread NAME" and "step PATH KIND NANOSECONDS". Each letter
 * of a path is a call of the function of that name. All of those have frames of one size, so stacks
 * of one depth differ only in their return addresses. The kinds are "work", "sleep" and "poll".
 *
 * A line of output is a thread, a path, and four numbers: the nanoseconds that the step lasted and
 * that it ran, its context switches, and the nanoseconds between it and its neighbours.
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define STEPS_MAX (1 << 18)
#define THREADS_MAX 256

struct step {
	char path[16], kind[8];
	long length;
	long began, ended, ran, switches;
};

struct actor {
	char name[16];
	int process;
	struct step *first, *end;
	long began, ended;
	pthread_t thread;
};

struct plan {
	struct actor actors[THREADS_MAX];
	struct step steps[STEPS_MAX];
	int actor_count, step_count, process_count;
};

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long count_switches(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

FRAME static void act(struct step *step)
{
	const struct timespec length = {step->length / 1000000000, step->length % 1000000000};

	step->began = now_ns();

	long ran = THREAD_CPU_NS(), switches = count_switches();

	if (step->kind[0] == 's')
		nanosleep(&length, NULL);
	else if (step->kind[0] == 'p')
		ppoll(NULL, 0, &length, NULL);
	while (step->kind[0] == 'w' && THREAD_CPU_NS() < ran + step->length) {
		for (int turn = 0; turn < 2000; turn++)
			__asm__ volatile("");
	}
	step->ran = THREAD_CPU_NS() - ran;
	step->switches = count_switches() - switches;
	step->ended = now_ns();
}

typedef void node_fn(struct step *step, const char *rest);

#define NODES(each) each(a) each(b) each(c) each(d) each(e) each(f) each(g) each(h)
#define DECLARE(name) static node_fn node_##name;
#define LIST(name) node_##name,
#define DEFINE(name)                                                                               \
	FRAME static void node_##name(struct step *step, const char *rest)                         \
	{                                                                                          \
		if (*rest)                                                                         \
			nodes[*rest - 'a'](step, rest + 1);                                        \
		else                                                                               \
			act(step);                                                                 \
		NO_TAIL_CALL();                                                                    \
	}

NODES(DECLARE)
static node_fn *const nodes[] = {NODES(LIST)};
NODES(DEFINE)

static void *perform(void *argument)
{
	struct actor *actor = argument;

	prctl(PR_SET_NAME, actor->name);
	prctl(PR_SET_TIMERSLACK, 1);
	actor->began = now_ns();
	for (struct step *step = actor->first; step < actor->end; step++)
		nodes[step->path[0] - 'a'](step, step->path + 1);
	actor->ended = now_ns();
	return NULL;
}

static void read_plan(const char *path, struct plan *plan)
{
	FILE *file = fopen(path, "r");
	char line[128], number[32];

	plan->actor_count = plan->step_count = plan->process_count = 0;
	while (file && fgets(line, sizeof(line), file)) {
		struct actor *actor = &plan->actors[plan->actor_count];
		struct step *step = &plan->steps[plan->step_count];

		if (plan->actor_count == THREADS_MAX || plan->step_count == STEPS_MAX)
			exit(2);
		if (sscanf(line, "thread %15s", actor->name) == 1) {
			actor->process = plan->process_count;
			actor->first = actor->end = step;
			plan->actor_count++;
		} else if (sscanf(line, "step %15s %7s %31s", step->path, step->kind, number) ==
			   3) {
			step->length = strtol(number, NULL, 10);
			actor[-1].end++;
			plan->step_count++;
		} else {
			plan->process_count++;
		}
	}
	if (!file || fclose(file))
		exit(2);
}

static void run_process(struct plan *plan, int process)
{
	struct actor *end = plan->actors + plan->actor_count;

	for (struct actor *actor = plan->actors; actor < end; actor++) {
		if (actor->process == process &&
		    pthread_create(&actor->thread, NULL, perform, actor))
			_exit(1);
	}
	for (struct actor *actor = plan->actors; actor < end; actor++) {
		if (actor->process == process)
			pthread_join(actor->thread, NULL);
	}
	_exit(0);
}

static void print_truth(const struct actor *actor)
{
	for (const struct step *step = actor->first; step < actor->end; step++) {
		long before = step == actor->first ? actor->began : step[-1].ended;
		long after = step + 1 == actor->end ? actor->ended : step[1].began;

		printf("%s %s %ld %ld %ld %ld\n", actor->name, step->path,
		       step->ended - step->began, step->ran, step->switches,
		       step->began - before + after - step->ended);
	}
}

int main(int argc, char **argv)
{
	struct plan *plan = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status;

	if (plan == MAP_FAILED)
		return 1;
	for (int i = 1; i < argc; i++) {
		read_plan(argv[i], plan);
		for (int process = 1; process <= plan->process_count; process++) {
			if (!fork())
				run_process(plan, process);
		}
		for (int process = 1; process <= plan->process_count; process++) {
			if (wait(&status) < 0 || status)
				return 1;
		}
		for (int actor = 0; actor < plan->actor_count; actor++)
			print_truth(&plan->actors[actor]);
	}
	return 0;
}
