/* Names a profile's frames from separate debug files, in --debug-dir or from DEBUGINFOD_URLS. */
#pragma once

#include "command/common/options.h"

struct debug_files {
	struct bd_symbol_options options;
	bool no_debuginfod;
};

extern const struct cli_option debug_file_options[]; /* parsed into `struct debug_files` */
option_fn option_debug_dir; /* as option_text_list(), for directories that exist */

void debug_files_deinit(struct debug_files *debug);

/* The debuginfod servers that may be asked, or NULL. */
const char *debug_files_servers(const struct debug_files *debug);

/*
 * Adds what the directories and the servers know, if there are any. Downloads show their
 * progress, and Ctrl-C abandons them. A failure is a warning: the profile keeps the names it had.
 */
void debug_files_apply(const struct debug_files *debug, struct bd_profile *profile);
