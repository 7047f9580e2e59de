/*
 * A JIT compiler that follows a script: its arguments, or else its input's lines.
 *
 *	map:SLOT:NAME   load:SLOT:NAME   move:SLOT:FROM   announce code in the perf map or the dump
 *	hold                             keep the dump's records back until the exit
 *	run:SLOT:A      run:SLOT:B       spin in a slot, under caller_a() or caller_b()
 *	exec                             start again, with the arguments that follow
 *	pause                            idle for a moment
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

/* The same in every process, so that only a process's own files can name it rightly. */
#define CODE_ADDRESS 0x500000000UL
#define SLOT_BYTES 64UL
#define SLOTS 8
#define RUN_NS 200000000

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t spinner[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

struct generator {
	uint8_t *code;
	FILE *dump;
	bool holding;
};

static uint64_t time_by(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static inline __attribute__((always_inline)) void spin_in(void *code)
{
	uint64_t end = time_by(CLOCK_THREAD_CPUTIME_ID) + RUN_NS;

	while (time_by(CLOCK_THREAD_CPUTIME_ID) < end)
		((void (*)(long))code)(2000000);
}

__attribute__((noinline)) void caller_a(void *code)
{
	spin_in(code);
}

__attribute__((noinline)) void caller_b(void *code)
{
	spin_in(code);
	__asm__ volatile("nop"); /* keeps the two from being merged */
}

static void write_line(const uint8_t *code, const char *name)
{
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	CHECK(map = fopen(path, "a"));
	fprintf(map, "%lx %zx %s\n", (uintptr_t)code, sizeof(spinner), name);
	fclose(map);
}

static void open_dump(struct generator *generator)
{
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header), 62, 0, getpid()};
	char path[64];

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	CHECK(generator->dump = fopen(path, "w+"));
	CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(generator->dump), 0) !=
	      MAP_FAILED);
	fwrite(header, sizeof(header), 1, generator->dump);
}

/* A load, or without a name a move. */
static void write_record(struct generator *generator, const uint8_t *code, const char *name,
			 const uint8_t *from)
{
	uint64_t at = (uintptr_t)code, size = sizeof(spinner);
	uint64_t load[] = {0, 0, 0, at, at, size, 0};
	uint64_t move[] = {1 | 64ULL << 32, 0, 0, at, (uintptr_t)from, at, size, 0};

	if (!generator->dump)
		open_dump(generator);
	load[1] = move[1] = time_by(CLOCK_MONOTONIC);
	if (name) {
		load[0] = (sizeof(load) + strlen(name) + 1 + size) << 32;
		fwrite(load, sizeof(load), 1, generator->dump);
		fwrite(name, strlen(name) + 1, 1, generator->dump);
		fwrite(code, size, 1, generator->dump);
	} else {
		fwrite(move, sizeof(move), 1, generator->dump);
	}
	if (!generator->holding)
		fflush(generator->dump);
}

static uint8_t *slot(const struct generator *generator, const char *number)
{
	return generator->code + SLOT_BYTES * (strtoul(number ?: "0", NULL, 10) % SLOTS);
}

static inline __attribute__((always_inline)) void obey(struct generator *generator, char *order)
{
	const char *verb = strsep(&order, ":");
	uint8_t *code = slot(generator, strsep(&order, ":"));
	const char *rest = order ?: "";

	if (strcmp(verb, "map") == 0)
		write_line(code, rest);
	else if (strcmp(verb, "load") == 0)
		write_record(generator, code, rest, NULL);
	else if (strcmp(verb, "move") == 0)
		write_record(generator, code, NULL, slot(generator, rest));
	else if (strcmp(verb, "hold") == 0)
		generator->holding = true;
	else if (strcmp(verb, "run") == 0)
		(*rest == 'A' ? caller_a : caller_b)(code);
	else
		CHECK(strcmp(verb, "pause") == 0 && !usleep(400000));
}

int main(int argc, char **argv)
{
	struct generator generator = {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		.code = mmap((void *)CODE_ADDRESS, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0)};
	char line[256];

	CHECK(generator.code != MAP_FAILED);
	for (size_t i = 0; i < SLOTS; i++)
		memcpy(generator.code + i * SLOT_BYTES, spinner, sizeof(spinner));
	for (int i = 1; i < argc; i++) {
		CHECK(strcmp(argv[i], "exec") != 0 || !execv("/proc/self/exe", argv + i));
		obey(&generator, argv[i]);
	}
	while (argc == 1 && puts("ready") >= 0 && !fflush(stdout) && scanf("%255s", line) == 1)
		obey(&generator, line);
	return 0;
}
