/* Sets of signals, and receiving signals through a descriptor in place of a handler. */
#pragma once

#include <signal.h>
#include <sys/signalfd.h>

#define SIGNAL_SET(...) signal_set((const int[]){__VA_ARGS__, 0})

/* `numbers` ends with a 0. */
static inline sigset_t signal_set(const int *numbers)
{
	sigset_t set;

	sigemptyset(&set);
	while (*numbers)
		sigaddset(&set, *numbers++);
	return set;
}

/* Blocks the signals, and returns a signalfd for them that never blocks; or -1, with errno set. */
static inline int signals_open(sigset_t set)
{
	pthread_sigmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}
