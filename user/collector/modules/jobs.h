/* The jobs that load and close binaries, for the cache in collector/modules/cache.c. */
#pragma once

#include "collector/modules/cache.h"

/* For a thread that had the binary mapped as `clues` say. False without memory. */
bool code_source_init(struct code_source *source, const struct code_cache *cache,
		      const struct binary *binary, struct file_clues clues);
/* Opens the file if need be, and looks up the wanted sites. False without memory. */
bool code_start_loading(struct code_cache *cache, struct code *code);
/* Even closing a file can block. */
void code_start_closing(struct code_cache *cache, struct code *code);
/* Closes only the root directory that the reader holds. */
void code_start_closing_root(struct code_cache *cache, struct code *code);
/* Once for each binary. */
void code_warn(struct code_cache *cache, struct code *code, const char *reason);
/* The ELF file within this one that has code at an offset, or NULL if none has been found. */
const struct embedded_elf *code_embedded_at(const struct code *code, uint64_t offset);
