/* The binaries and source files that a recording names. Each is looked for once, when needed. */
#pragma once

#include <limits.h>

#include "command/annotate/annotate.h"
#include "symbol/build_id_index.h"
#include "symbol/downloads.h"
#include "symbol/symbolizer.h"

struct recorded_binary {
	bool sought, sought_download;
	struct elf_file *code;	       /* NULL if it was not found */
	bool is_local;		       /* so its time of modification means something */
	bool found_another;	       /* a file at its path has another build id */
	struct symbolizer *symbolizer; /* or NULL */
};

/* From the best to the worst. From SOURCE_MISSING on, there is no text. */
enum source_status {
	SOURCE_VERIFIED,
	SOURCE_FOUND,
	SOURCE_ELSEWHERE,
	SOURCE_NEWER_THAN_BINARY,
	SOURCE_NEWER,
	SOURCE_DIFFERS,
	SOURCE_MISSING,
	SOURCE_DENIED,
	SOURCE_NOT_TEXT,
	SOURCE_TOO_LARGE,
};

struct source_file {
	enum source_status status;
	char *path; /* where it was read, as clean text; or NULL */
	char *text;
	VEC(uint32_t) line_starts;
};

/* How the samples use a source file. */
struct source_use {
	uint32_t frame; /* one that has a line in it */
	uint32_t last_line;
	bool in_container;
	struct source_file *file; /* NULL until it is sought */
};

struct annotator {
	const struct annotate_settings *settings;
	const struct bd_profile *profile;
	struct bd_symbol_options options;
	struct logger log;
	struct debuginfod_session downloads;
	struct build_id_index by_build_id;
	struct recorded_binary *binaries; /* by module */
	struct source_use *uses;	  /* by the string of the file's path */
	size_t source_bytes;
};

/* Applies a FROM=TO of --map-path. False if FROM is not `path` or a directory above it. */
bool path_map_apply(const char *map, const char *path, char mapped[PATH_MAX]);

/* binaries.c. Only `wants_code` has the binary itself downloaded. */
const struct recorded_binary *annotator_binary(struct annotator *annotator, uint32_t module,
					       bool wants_code);

/* excerpts.c. Gives what a page shows, as JSON, and says how much that is. 0 or -ENOMEM. */
int annotator_excerpts(struct annotator *annotator, char **excerpts);

/* sources.c */

#define SOURCE_LINE_MAX 512

/* NULL without memory. */
const struct source_file *annotator_source(struct annotator *annotator, string_id path);
void source_file_destroy(struct source_file *file);
/* A line, counted from 1, as clean text without tabs. False if the file has no such line. */
bool source_file_line(const struct source_file *file, uint32_t line, char text[SOURCE_LINE_MAX]);
/* A word for scripts, and a remark for people, which is empty if all is well. */
const char *source_status_name(enum source_status status);
const char *source_status_remark(enum source_status status);
