/*
 * Debug files from debuginfod servers, through elfutils' client and its cache. The client is loaded
 * only when it is needed, so that libbackdraft does not bring curl into every program.
 */
#pragma once

#include "base/error.h"
#include "binary/elf_file.h"

struct downloads;

/* NULL, after a warning, if there can be no downloads. Both arguments must outlive the result. */
struct downloads *downloads_create(const struct bd_symbol_options *options,
				   const struct logger *log);
void downloads_destroy(struct downloads *downloads);

/* NULL if no server has it, or time has run out. `label` is for progress and messages. */
struct elf_file *downloads_fetch(struct downloads *downloads, const char *build_id,
				 const char *label);
