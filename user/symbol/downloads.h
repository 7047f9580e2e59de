/*
 * Debug files from debuginfod servers, through elfutils' client and its cache. The client is loaded
 * only when it is needed, so that libbackdraft does not bring curl into every program.
 */
#pragma once

#include "base/error.h"
#include "binary/elf_file.h"

struct debuginfod_session;

/* NULL, after a warning, if there can be no downloads. Both arguments must outlive the result. */
struct debuginfod_session *downloads_create(const struct bd_symbol_options *options,
					    const struct logger *log);
void downloads_destroy(struct debuginfod_session *downloads);

/* NULL if no server has it, or time has run out. `display_name` is for progress and messages. */
struct elf_file *downloads_fetch(struct debuginfod_session *downloads, const char *build_id,
				 const char *display_name);
