/* Finds two variables that Ruby does not export, in a way that works on a stripped file. */
#pragma once

#include "binary/elf_file.h"
#include "runtimes/ruby/layout.h"

/*
 * Fills `guesses` with the places that may be `ruby_global_symbols`, counted from `origin`.
 * `first_serial` is what this version's table begins with.
 */
void ruby_guess_symbol_table(struct elf_file *file, uint64_t origin, uint64_t first_serial,
			     __u64 guesses[RUBY_SYMBOL_TABLE_GUESSES]);

/* These read the way to the flag from the code of rb_during_gc(). The mask is 0 if they fail. */
struct ruby_gc_flag ruby_gc_flag_x86_64(const uint8_t *code, size_t size);
struct ruby_gc_flag ruby_gc_flag_arm64(const uint8_t *code, size_t size);
