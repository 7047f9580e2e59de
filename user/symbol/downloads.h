/*
 * Debug files from debuginfod servers, through elfutils' client and its cache. The client is loaded
 * only when it is needed, so that libbackdraft does not bring curl into every program.
 */
#pragma once

#include "base/error.h"
#include "binary/elf_file.h"

struct debuginfod_session {
	struct pool *pool;		      /* NULL until the first download */
	struct debuginfod_transfer *transfer; /* NULL once it has been left to the pool */

	const struct bd_symbol_options *options;
	const struct logger *log;
	uint64_t allowed, spent, began; /* only the time of transfers counts */
	const char *display_name;
	bool stopped, warned;
};

/* `options` and `log` must outlive it. If they name no server, nothing is ever fetched. */
void downloads_init(struct debuginfod_session *downloads, const struct bd_symbol_options *options,
		    const struct logger *log);
void downloads_deinit(struct debuginfod_session *downloads);

/* NULL if no server has it, or time has run out. `display_name` is for progress and messages. */
struct elf_file *downloads_fetch(struct debuginfod_session *downloads, const char *build_id,
				 const char *display_name);
/* The same for the binary itself. */
struct elf_file *downloads_fetch_binary(struct debuginfod_session *downloads, const char *build_id,
					const char *display_name);
/* A descriptor for one of the binary's source files, by its absolute path; or -ENOENT. */
int downloads_fetch_source(struct debuginfod_session *downloads, const char *build_id,
			   const char *path);
