/*
 * Burns a known amount of CPU time in a known place.
 *
 * These are macros, and read the clock by a system call of their own, so that the innermost user
 * frame of every sample is the function that uses them: no inlined frame, libc or vDSO.
 */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

/* A function that keeps its own frame and its own name: not inlined, cloned or merged. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* After a function's last call, this keeps it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

#if defined(__x86_64__)
#define READ_THREAD_CLOCK(time)                                                                    \
	do {                                                                                       \
		long number_ = SYS_clock_gettime;                                                  \
		__asm__ volatile("syscall"                                                         \
				 : "+a"(number_), "=m"(time)                                       \
				 : "D"((long)CLOCK_THREAD_CPUTIME_ID), "S"(&(time))                \
				 : "rcx", "r11");                                                  \
	} while (0)
#elif defined(__aarch64__)
#define READ_THREAD_CLOCK(time)                                                                    \
	do {                                                                                       \
		register long number_ __asm__("x8") = SYS_clock_gettime;                           \
		register long clock_ __asm__("x0") = CLOCK_THREAD_CPUTIME_ID;                      \
		register void *time_ __asm__("x1") = &(time);                                      \
		__asm__ volatile("svc #0" : "+r"(clock_), "=m"(time) : "r"(number_), "r"(time_));  \
	} while (0)
#else
#define READ_THREAD_CLOCK(time) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(time))
#endif

#define THREAD_CPU_NS()                                                                            \
	({                                                                                         \
		struct timespec now_;                                                              \
		READ_THREAD_CLOCK(now_);                                                           \
		(int64_t) now_.tv_sec * 1000000000 + now_.tv_nsec;                                 \
	})

/* Spins until the thread's CPU clock reads `deadline`. It overshoots by some microseconds. */
#define SPIN_UNTIL_NS(deadline)                                                                    \
	do {                                                                                       \
		const int64_t until_ = (deadline);                                                 \
		do {                                                                               \
			for (int turn_ = 0; turn_ < 50000; turn_++)                                \
				__asm__ volatile("");                                              \
		} while (THREAD_CPU_NS() < until_);                                                \
	} while (0)

#define SPIN_US(microseconds) SPIN_UNTIL_NS(THREAD_CPU_NS() + (int64_t)(microseconds)*1000)
#define SPIN_MS(milliseconds) SPIN_US((int64_t)(milliseconds)*1000)
