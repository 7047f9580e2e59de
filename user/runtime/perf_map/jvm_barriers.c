#include "runtime/perf_map/jvm_barriers.h"

#include <elf.h>
#include <fcntl.h>

#include "base/util.h"
#include "shared/machine.h"

/* The stubs are among the first code that a JVM generates, at the start of one of its heaps. */
#define SEARCHED_MAX (4 * MIB)
#define BARRIER_BYTES 12

/* The barrier loads the stack pointer from the thread, and then saves the returned value. */
static bool starts_barrier(const uint8_t *code)
{
	/* ldr x8,[x28,#any]; mov sp,x8; fmov x8,d0 */
	if (MACHINE_ELF == EM_AARCH64)
		return code[0] == 0x88 && code[3] == 0xf9 &&
		       memcmp(code + 4, "\x1f\x01\x00\x91\x08\x00\x66\x9e", 8) == 0;
	/* mov any(%r15),%rsp; push %rax; sub $any,%rsp */
	return memcmp(code, "\x49\x8b\xa7", 3) == 0 &&
	       memcmp(code + 5, "\0\0\x50\x48\x83\xec", 6) == 0;
}

void jvm_find_barriers(int proc, const struct jvm_code *code, struct jvm_barriers *barriers)
{
	AUTO_CLOSE int memory = openat(proc, "mem", O_RDONLY | O_CLOEXEC);
	AUTO_FREE uint8_t *bytes = malloc(SEARCHED_MAX);
	bool has_read_all = memory >= 0 && bytes;

	for (size_t i = 0; i < code->count && has_read_all && !barriers->count; i++) {
		const struct jvm_code_range *range = &code->ranges[i];
		size_t size = MIN(range->end - range->start, SEARCHED_MAX);
		ssize_t got = pread(memory, bytes, size, (off_t)range->start);

		/* A range that is unmapped by now gives an error; a process that is gone, nothing.
		 */
		has_read_all = got != 0;
		for (ssize_t at = 0; at + BARRIER_BYTES <= got; at++) {
			if (starts_barrier(bytes + at) && barriers->count < JVM_BARRIERS_MAX)
				barriers->addresses[barriers->count++] = range->start + at;
		}
	}
	barriers->are_known = has_read_all;
}
