/* The C side of Workload.cs. */
#include <stdint.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default"), noinline))

static volatile uint64_t sink;

EXPORTED double thread_seconds(void);
EXPORTED void call_back(void (*function)(void));

double thread_seconds(void)
{
	struct timespec now = {0};

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void call_back(void (*function)(void))
{
	function();
	sink++;
}

/* A sample in point_N was taken while the program stood at its Nth known point. */
#define POINT(number)                                                                              \
	EXPORTED void point_##number(void);                                                        \
	void point_##number(void)                                                                  \
	{                                                                                          \
		for (double end = thread_seconds() + 0.01; thread_seconds() < end;) {              \
			for (int i = 0; i < 20000; i++)                                            \
				sink += (number);                                                  \
		}                                                                                  \
	}
#define TEN_POINTS(tens)                                                                           \
	POINT(tens##0)                                                                             \
	POINT(tens##1)                                                                             \
	POINT(tens##2)                                                                             \
	POINT(tens##3)                                                                             \
	POINT(tens##4) POINT(tens##5) POINT(tens##6) POINT(tens##7) POINT(tens##8) POINT(tens##9)

TEN_POINTS(1)
TEN_POINTS(2)
TEN_POINTS(3)
