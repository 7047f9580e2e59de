/*
 * Preloaded by harness.clock, so that a test can let time pass without waiting for it. The test
 * writes to the file that TEST_CLOCK names.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S 1000000000LL

struct setting {
	int64_t clocks;	    /* a bit for the id of each clock that is changed */
	int64_t stopped_at; /* or 0, if they also run by themselves */
	_Atomic int64_t ahead;
};

static struct setting *setting;

__attribute__((constructor)) static void map_setting(void)
{
	int fd = open(getenv("TEST_CLOCK") ?: "", O_RDONLY | O_CLOEXEC);

	setting = mmap(NULL, sizeof(*setting), PROT_READ, MAP_SHARED, fd, 0);
	if (setting == MAP_FAILED)
		abort();
	close(fd);
}

static int64_t ns_of(const struct timespec *time)
{
	return time->tv_sec * NS_PER_S + time->tv_nsec;
}

static struct timespec timespec_of(int64_t ns)
{
	return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

int read_clock(clockid_t clock, struct timespec *now) __asm__("clock_gettime");
int wait_until(pthread_cond_t *condition, pthread_mutex_t *lock,
	       const struct timespec *deadline) __asm__("pthread_cond_timedwait");

int read_clock(clockid_t clock, struct timespec *now)
{
	if (syscall(SYS_clock_gettime, clock, now))
		return -1;
	if (setting && clock >= 0 && setting->clocks >> clock & 1)
		*now = timespec_of((setting->stopped_at ?: ns_of(now)) + setting->ahead);
	return 0;
}

/* All of backdraft's condition variables go by CLOCK_MONOTONIC. */
int wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, const struct timespec *deadline)
{
	struct timespec shown, real;

	read_clock(CLOCK_MONOTONIC, &shown);
	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &real);
	if (ns_of(deadline) > ns_of(&shown))
		real = timespec_of(ns_of(&real) + (ns_of(deadline) - ns_of(&shown)));
	return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &real);
}
