/*
 * frames KIND: main() calls outer(), which calls enter(), which calls generated code. Build it with
 * frame pointers, so that code which sets none leaves enter()'s in place.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "spin.h"

#define NOPS 200

/* The code is `before`, then perhaps more nops than a sample holds, then `after`. */
static const struct shape {
	const char *name, *before, *after;
	int nops;
} shapes[] = {
	/* 1: call 2f; dec %rdi; jnz 1b, in a frame; 2: a function that is all prologue and epilogue
	 */
	{"prologues", "\x55\x48\x89\xe5\xe8\x07\0\0\0\x48\xff\xcf\x75\xf6\x5d\xc3",
	 "\x55\x48\x89\xe5\x5d\xc3", 0},
	/* 1: dec %rdi; jnz 1b; ret */
	{"frameless", "\x48\xff\xcf\x75\xfb", "\xc3", 0},
	/* The same, far from its return. */
	{"long", "\x48\xff\xcf\x75\xfb", "\xc3", NOPS},
	/* The same, after two pushes of %rdi. */
	{"pushes", "\x57\x57\x48\xff\xcf\x75\xfb", "\x5f\x5f\xc3", NOPS},
	/* The same, in a frame as HotSpot makes it: push %rbp; push %rdi */
	{"saves", "\x55\x57\x48\xff\xcf\x75\xfb", "\x5f\x5d\xc3", 0},
};

FRAME static void enter(uint8_t *code)
{
	while (clock() < CLOCKS_PER_SEC / 4)
		((void (*)(long))code)(1000000);
	NO_TAIL_CALL();
}

FRAME static void outer(uint8_t *code)
{
	enter(code);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; argc == 2 && code != MAP_FAILED && i < sizeof(shapes) / sizeof(*shapes);
	     i++) {
		const struct shape *shape = &shapes[i];
		/* Only the first has zero bytes in it. */
		size_t size = i ? strlen(shape->before) : 16;

		if (strcmp(argv[1], shape->name) != 0)
			continue;
		memcpy(code, shape->before, size);
		memset(code + size, 0x90, shape->nops);
		memcpy(code + size + shape->nops, shape->after, strlen(shape->after));
		outer(code);
		return 0;
	}
	return 2;
}
