/*
 * Finds the function that a PLT stub leads to. It decodes the stub's instructions, since linkers
 * differ in how they lay the table out.
 */
#pragma once

#include "binary/elf_file.h"
#include "symbol/demangle/demangle.h"

/* An entry of the global offset table that a stub may jump through. */
struct plt_slot {
	uint64_t address;
	uint64_t resolver; /* of an indirect function in this file, or 0 */
	uint32_t name;	   /* an offset in `names`, or 0 */
};

struct plt {
	struct elf_file *file;
	struct elf_section sections[5];
	size_t section_count;
	bool loaded; /* the rest is read when the first stub is asked for */
	VEC(struct plt_slot) slots;
	struct elf_section names;
};

struct plt_target {
	char name[MANGLED_MAX + 1]; /* empty for an indirect function */
	uint64_t resolver;	    /* an indirect function is named after this resolver */
};

void plt_init(struct plt *plt, struct elf_file *file);
void plt_deinit(struct plt *plt);
size_t plt_memory(const struct plt *plt);

bool plt_contains(const struct plt *plt, uint64_t address);
/* -ENOENT if the code at `address` belongs to no one function. */
int plt_find(struct plt *plt, uint64_t address, struct plt_target *target);
