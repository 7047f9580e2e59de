/* secret TEXT: spins for half a second with its stack full of TEXT, and then prints that. */
#include <stdio.h>
#include <string.h>

#include "spin.h"

static FRAME void hold_secret(const char *text)
{
	volatile char stack[8192];
	size_t length = strlen(text);

	for (size_t i = 0; i < sizeof(stack); i++)
		stack[i] = text[i % length];
	SPIN_MS(500);
	for (size_t i = 0; i < sizeof(stack); i++)
		putchar(stack[i]);
}

int main(int argc, char **argv)
{
	if (argc != 2 || !*argv[1])
		return 2;
	hold_secret(argv[1]);
	NO_TAIL_CALL();
	return 0;
}
