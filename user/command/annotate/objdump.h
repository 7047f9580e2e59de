/*
 * Instructions as text, from binutils' objdump. It is given bare bytes, so it never parses a file
 * that a recording names.
 */
#pragma once

#include "base/error.h"
#include "binary/elf_file.h"

#define INSTRUCTION_MAX 128

struct instruction {
	uint64_t address;
	uint64_t target; /* the address that it ends in, as that of a call; or 0 */
	char text[INSTRUCTION_MAX];
};

typedef VEC(struct instruction) instruction_list;

/* Appends the instructions in `size` bytes from a link-time address. */
int objdump_read(struct elf_file *file, uint64_t start, uint64_t size,
		 instruction_list *instructions, struct bd_error *error);
