/*
 * Runs code that is not where a plain ELF mapping would put it.
 *
 *   jit memfd|FILE        eight methods, written through a second mapping and listed in a perf map
 *   moved anonymous|memfd [wait]
 *                         moves its own text, and spins there, perhaps after waiting for a line
 *   impostor LIBRARY      generates code where the library's text lay, and spins in that
 *   mended LIBRARY        the same, and then puts the text back there and spins in that
 *   embedded FILE OFFSET...
 *                         loads the library at each offset, and calls its entry point
 */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

#define METHODS 8
#define SPAN (4 << 20)

extern char etext[];

#if defined(__x86_64__)
/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t count_down[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
				     0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
/* stp fp, lr, [sp, -16]!; mov fp, sp; 1: subs x0, x0, 1; b.ne 1b; ldp fp, lr, [sp], 16; ret */
static const uint32_t count_down[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
				      0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static char *page_of(const void *address)
{
	return (char *)address - (uintptr_t)address % getpagesize();
}

static void *map(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *memory = mmap(at, size, protection, flags, fd, offset);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static FRAME void call_generated(char *code, int milliseconds)
{
	int64_t end = THREAD_CPU_NS() + (int64_t)milliseconds * 1000000;

	__builtin___clear_cache(code, code + sizeof(count_down));
	while (THREAD_CPU_NS() < end)
		((void (*)(long))code)(2000000);
}

static void jit(const char *backing)
{
	int fd = strcmp(backing, "memfd") == 0 ? memfd_create("doublemapper", 0)
					       : open(backing, O_RDWR | O_CREAT, 0600);
	off_t page = getpagesize();
	char path[32];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	puts(path);

	FILE *names = fopen(path, "w");

	CHECK(names && ftruncate(fd, SPAN) == 0);
	for (int i = 0; i < METHODS; i++) {
		char *code = map(NULL, page, PROT_READ | PROT_EXEC, MAP_SHARED, fd, page * 2 * i);
		char *draft = map(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, page * 2 * i);

		memcpy(draft, count_down, sizeof(count_down));
		munmap(draft, page);
		fprintf(names, "%lx %zx method_%d\n", (long)code, sizeof(count_down), i);
		fflush(names);
		call_generated(code, 60);
	}
	fclose(names);
}

static FRAME void after_the_move(void)
{
	SPIN_MS(500);
}

static FRAME void move_text(const char *backing)
{
	char *start = page_of((void *)move_text);
	size_t size = etext - start;
	int fd = strcmp(backing, "memfd") == 0 ? memfd_create("text", 0) : -1;

	CHECK(fd < 0 || ftruncate(fd, SPAN) == 0);

	char *copy = map(NULL, size, PROT_READ | PROT_WRITE,
			 fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

	memcpy(copy, start, size);
	CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
	CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
	/* perf reports no mremap, but it does report this. */
	CHECK(mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	CHECK(mprotect(start, size, PROT_READ | PROT_EXEC) == 0);
}

static void impostor(const char *library, bool mends)
{
	char *function = dlsym(dlopen(library, RTLD_NOW), "spin");

	CHECK(function);

	char *start = page_of(function);
	char *copy = malloc(getpagesize());

	/* All of it is the library's text, but for the few bytes that run. */
	CHECK(copy);
	memcpy(copy, start, getpagesize());
	map(start, getpagesize(), PROT_READ | PROT_WRITE | PROT_EXEC,
	    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	memcpy(start, copy, getpagesize());
	memcpy(function, count_down, sizeof(count_down));
	call_generated(function, 400);
	if (mends) {
		memcpy(start, copy, getpagesize());
		CHECK(mprotect(start, getpagesize(), PROT_READ | PROT_EXEC) == 0);
		((void (*)(long))function)(400000);
	}
	_exit(0);
}

static FRAME void call_embedded(int fd, off_t offset)
{
	const char *image = map(NULL, SPAN, PROT_READ, MAP_PRIVATE, fd, offset);
	const Elf64_Ehdr *header = (const void *)image;
	const Elf64_Phdr *segment = (const void *)(image + header->e_phoff);
	char *base = map(NULL, SPAN, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < header->e_phnum; i++, segment++) {
		size_t skip = segment->p_vaddr % getpagesize();

		if (segment->p_type == PT_LOAD)
			map(base + segment->p_vaddr - skip, segment->p_filesz + skip,
			    PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
			    MAP_PRIVATE | MAP_FIXED, fd,
			    offset + (off_t)(segment->p_offset - skip));
	}
	((void (*)(void))(base + header->e_entry))();
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	if (strcmp(argv[1], "jit") == 0) {
		jit(argv[2]);
	} else if (strcmp(argv[1], "moved") == 0) {
		move_text(argv[2]);
		if (argc > 3) {
			dprintf(STDOUT_FILENO, "moved\n");
			getchar();
		}
		after_the_move();
	} else if (strcmp(argv[1], "impostor") == 0 || strcmp(argv[1], "mended") == 0) {
		impostor(argv[2], strcmp(argv[1], "mended") == 0);
	} else {
		for (int i = 3; i < argc; i++)
			call_embedded(open(argv[2], O_RDONLY), strtol(argv[i], NULL, 10));
	}
	return 0;
}
