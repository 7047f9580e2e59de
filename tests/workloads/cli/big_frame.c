/* big_frame: spends 200 ms of CPU time under a frame of 64 KiB. */
#include "spin.h"

static FRAME void under_big_frame(void)
{
	volatile char frame[64 * 1024];

	for (unsigned int i = 0; i < sizeof(frame); i++)
		frame[i] = 1;
	SPIN_MS(200);
}

int main(void)
{
	under_big_frame();
	NO_TAIL_CALL();
	return 0;
}
