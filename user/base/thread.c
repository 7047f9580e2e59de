#include "base/thread.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/util.h"

#define HIGH_NICENESS (-10)

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all, previous;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	int status = pthread_create(thread, NULL, run, argument);

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (!status)
		pthread_setname_np(*thread, name);
	return -status;
}

void condition_init(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}

int condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline)
{
	const struct timespec until = {(time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S)};

	return pthread_cond_timedwait(condition, lock, &until);
}

void thread_set_priority(enum thread_priority priority)
{
	int process = getpriority(PRIO_PROCESS, getpid());

	setpriority(PRIO_PROCESS, gettid(),
		    process + (priority == PRIORITY_HIGH ? HIGH_NICENESS : 0));
}
