/* Reads a Method: its names and its lines. */
#pragma once

#include <stdatomic.h>

#include "runtime/hotspot/vm_structs.h"

/* A longer name of a class, a method or a file is cut. */
#define JAVA_NAME_MAX 512

/* Readings share it with the pipeline's thread, and what that uses never changes. */
struct java_method {
	atomic_uint users;
	uint32_t bytes; /* that it takes here */
	uint64_t address, loader;
	uint64_t seen_in; /* the turn of its method_cache in which it was last read */
	/* What an interpreted frame of it points to. */
	uint64_t bytecodes, cache;
	uint16_t bytecode_size;
	uint32_t line_count;
	const char *name, *file; /* "shop.Cart.total" and "shop/Cart.java" */
	struct java_line {
		uint16_t bci, line;
	} lines[]; /* by `bci` */
};

/* NULL if no whole Method lies there. */
struct java_method *method_read(struct vm *vm, uint64_t address);
struct java_method *method_share(struct java_method *method);
void method_release(struct java_method *method);
bool method_is_same(const struct java_method *left, const struct java_method *right);

/* How many of its lines begin at or before a bytecode index. */
size_t method_lines_up_to(const struct java_method *method, uint32_t bci);
/* 0 if it has no lines. */
uint32_t method_line_at(const struct java_method *method, uint32_t bci);

/* The text of a constant pool's entry, in UTF-8. False if it is no Symbol. */
bool pool_text(const struct vm *vm, uint64_t pool, uint64_t index, char text[JAVA_NAME_MAX + 1]);
/* Java spells a character past U+FFFF as two surrogates of three bytes each. This makes it UTF-8.
 */
void join_surrogates(uint8_t *text);
