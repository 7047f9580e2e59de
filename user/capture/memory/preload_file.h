/*
 * Puts the preloaded library where a command's loader can find it.
 *
 * The file stays. A process may outlive the recording, and go on starting others with the path in
 * their environment. If the file were removed from a shared directory, anyone could put code there.
 */
#pragma once

#include "base/error.h"
#include "preload/settings.h"

/* Sets `path`, and returns a descriptor of the file, or a negative errno. */
int preload_file_install(uint64_t mean, bool follows_frees, char path[PRELOAD_PATH_MAX],
			 struct bd_error *error);
