/*
 * fibers KIND: runs fiber_body() on a stack of its own, with the return address that some library
 * of fibers would give it. With `own`, it does so on the thread's own stack, where none begins.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define STACK_BYTES (128 * 1024)

/* Boost.Context's own. */
void *make_fcontext(void *top, size_t size, void (*function)(void));
void jump_fcontext(void *context, void *data);

/* Code of the shape that libaco has its fibers return to. */
void protector(void);
__asm__(".text; .type protector, @function; protector: and $-16, %rsp; call abort@PLT;"
	"call abort@PLT; ret; .size protector, . - protector");

FRAME static void burn(void)
{
	SPIN_MS(150);
}

FRAME static void fiber_body(void)
{
	burn();
	exit(0);
}

FRAME static void must_not_return(void)
{
	abort();
}

static void enter(char *top, uintptr_t return_address)
{
	__asm__ volatile("mov %0, %%rsp; push %1; jmp *%2"
			 :
			 : "D"(top), "S"(return_address), "d"(fiber_body)
			 : "memory");
}

int main(int argc, char **argv)
{
	char *stack =
		mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *top = stack + STACK_BYTES;
	_Alignas(16) char own[16384];

	if (argc != 2 || stack == MAP_FAILED)
		return 2;
	if (strcmp(argv[1], "boost") == 0)
		jump_fcontext(make_fcontext(top, STACK_BYTES, fiber_body), NULL);
	if (strcmp(argv[1], "zero") == 0)
		enter(top, 0);
	if (strcmp(argv[1], "heap") == 0)
		enter((char *)aligned_alloc(16, STACK_BYTES / 2) + STACK_BYTES / 2, 0);
	if (strcmp(argv[1], "poison") == 0)
		enter(top, 0xdeaddeaddeaddead);
	if (strcmp(argv[1], "function") == 0)
		enter(top, (uintptr_t)must_not_return);
	if (strcmp(argv[1], "protector") == 0)
		enter(top, (uintptr_t)protector);
	if (strcmp(argv[1], "garbage") == 0)
		enter(top, 42);
	if (strcmp(argv[1], "own") == 0)
		enter(own + sizeof(own), 0);
	return 2;
}
