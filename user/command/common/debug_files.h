/*
 * Names a profile's frames from separate debug files, which come from --debug-dir or from the
 * servers in DEBUGINFOD_URLS. Parse `debug_file_options` into a zeroed `struct debug_files`.
 */
#pragma once

#include "command/common/options.h"

struct debug_files {
	struct bd_symbol_options options;
	bool no_debuginfod;
};

extern const struct cli_option debug_file_options[];
option_fn option_debug_dir; /* as option_text_list(), for directories that exist */

void debug_files_deinit(struct debug_files *debug);

/*
 * Adds what the directories and the servers know, if there are any. Downloads show their
 * progress, and Ctrl-C abandons them. A failure is a warning: the profile keeps the names it had.
 */
void debug_files_apply(const struct debug_files *debug, struct bd_profile *profile);
