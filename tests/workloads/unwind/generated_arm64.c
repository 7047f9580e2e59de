/*
 * generated_arm64 top|bottom: calls burn() through code in no file, which keeps its frame record at
 * the top of its frame, as most JITs do, or at the bottom, as gcc does.
 */
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define BYTES 4096

/* stp x29,x30,[sp,#-16]!; mov x29,sp; sub sp,sp,#64; blr x0; mov sp,x29; ldp; ret */
static const uint32_t at_top[] = {0xa9bf7bfd, 0x910003fd, 0xd10103ff, 0xd63f0000,
				  0x910003bf, 0xa8c17bfd, 0xd65f03c0};
/* stp x29,x30,[sp,#-80]!; mov x29,sp; blr x0; ldp; ret */
static const uint32_t at_bottom[] = {0xa9bb7bfd, 0x910003fd, 0xd63f0000, 0xa8c57bfd, 0xd65f03c0};

FRAME static void burn(void)
{
	SPIN_MS(300);
}

FRAME static void enter(char *code)
{
	((void (*)(void (*)(void)))code)(burn);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	char *code = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (argc != 2 || code == MAP_FAILED)
		return 2;
	if (strcmp(argv[1], "top") == 0)
		memcpy(code, at_top, sizeof(at_top));
	else
		memcpy(code, at_bottom, sizeof(at_bottom));
	__builtin___clear_cache(code, code + BYTES);
	if (mprotect(code, BYTES, PROT_READ | PROT_EXEC))
		return 1;
	enter(code);
	return 0;
}
