/* inlined: spends 100 ms of CPU time in a function that is inlined into main(). */
#include "spin.h"

static inline __attribute__((always_inline)) void inner(void)
{
	SPIN_MS(100);
}

int main(void)
{
	inner();
	return 0;
}
