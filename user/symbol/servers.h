/*
 * Asks debuginfod servers that $DEBUGINFOD_URLS does not name. elfutils' client takes its servers
 * from that variable alone, and a library must not set it. Nothing is cached.
 */
#pragma once

#include <stdbool.h>

#include "symbol/transfer.h"

/*
 * Asks the servers in `urls`, which are separated by spaces, in turn. `library` is a handle of
 * libcurl, or of a library that is linked with it. Returns a descriptor for the debug file, -ENOENT
 * if no server has it, or another negative errno.
 */
int servers_fetch(void *library, const char *urls, struct debuginfod_transfer *job);
