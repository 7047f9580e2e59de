/* One reading of /proc/kallsyms, split into pieces of code that come and go as a whole. */
#pragma once

#include "binary/elf_file.h"
#include "symbol/kernel.h"

struct kernel_function {
	uint64_t address;
	uint32_t name; /* in its piece's `names` */
	bool local;
};

enum piece_kind {
	PIECE_IMAGE,
	PIECE_MODULE,
	PIECE_GENERATED, /* a BPF program or a trampoline */
};

#define NEVER UINT64_MAX

struct kernel_piece {
	enum piece_kind kind;
	char module[64]; /* in brackets */
	uint64_t start, end;
	uint64_t added, removed; /* times */
	uint64_t identity;
	VEC(struct kernel_function) functions; /* sorted; each reaches to the next */
	VEC(char) names;
	char *build_id; /* or NULL */
};

struct kernel_listing {
	VEC(struct kernel_piece) pieces;
	bool hidden;
};

int kernel_piece_init_generated(struct kernel_piece *piece, uint64_t address, uint64_t size,
				const char *name);
void kernel_piece_deinit(struct kernel_piece *piece);
