/* Spins for ever in leaf(): three quarters of the time for parse(), and the rest for render(). */
#include "spin.h"

static FRAME void leaf(long microseconds)
{
	SPIN_US(microseconds);
}

static FRAME void parse(void)
{
	leaf(7500);
}

static FRAME void render(void)
{
	leaf(2500);
}

int main(void)
{
	for (;;) {
		parse();
		render();
	}
}
