/* Exports what a Ruby is recognised by, with the VERSION and the PATCH_LEVEL that it is given. */
#include <time.h>

#ifndef VERSION
#define VERSION "3.4.0"
#define PATCH_LEVEL 0
#define CODE_BYTES "1"
#endif

const char ruby_version[] = VERSION;
const int ruby_patchlevel = PATCH_LEVEL;
__thread void *context;
/* Like the table of symbols, and the flag of the collector. */
unsigned long symbols[3] = {246};
struct {
	char before[1296];
	struct {
		char before[20];
		unsigned int others : 5, during_gc : 1;
	} * objspace;
} * vm;

int rb_during_gc(void);

int rb_during_gc(void)
{
	return vm->objspace->during_gc;
}

/* A small file is never taken for an interpreter. */
__asm__(".pushsection .text\n.skip " CODE_BYTES "\n.popsection");

int main(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		context = &context;
	return 0;
}
