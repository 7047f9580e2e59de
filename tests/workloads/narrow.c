/*
 * A 32-bit program for x86 or Arm that needs no C library. It spends half of its time in spin(),
 * and half in system calls from call_kernel().
 */
#define ROUNDS 300
#define FRAME __attribute__((noinline))

#ifdef __arm__
#define SYS_CLOCK_GETTIME 263
#else
#define SYS_CLOCK_GETTIME 265
#endif
#define SYS_EXIT 1
#define CLOCK_THREAD_CPUTIME 3

void _start(void);

static inline __attribute__((always_inline)) void system_call(long number, long first, void *second)
{
#ifdef __arm__
	register long r7 __asm__("r7") = number, r0 __asm__("r0") = first;
	register void *r1 __asm__("r1") = second;

	__asm__ volatile("svc #0" : "+r"(r0) : "r"(r7), "r"(r1) : "memory");
#else
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second) : "memory");
#endif
}

static inline __attribute__((always_inline)) unsigned long cpu_ns(void)
{
	unsigned long time[2] = {0, 0};

	system_call(SYS_CLOCK_GETTIME, CLOCK_THREAD_CPUTIME, time);
	return time[0] * 1000000000 + time[1];
}

FRAME static void spin(void)
{
	for (unsigned long start = cpu_ns(); cpu_ns() - start < 1000000;) {
		for (int turn = 0; turn < 50000; turn++)
			__asm__ volatile("");
	}
}

FRAME static void call_kernel(void)
{
	for (unsigned long start = cpu_ns(); cpu_ns() - start < 1000000;)
		continue;
}

void _start(void)
{
	for (int round = 0; round < ROUNDS; round++) {
		spin();
		call_kernel();
	}
	system_call(SYS_EXIT, 0, 0);
}
