/*
 * Asks debuginfod servers that $DEBUGINFOD_URLS does not name. elfutils' client takes its servers
 * from that variable alone, and a library must not set it. Nothing is cached.
 */
#pragma once

#include <stdbool.h>

struct server_request {
	void *library;	  /* from dlopen(): libcurl, or one that is linked with it */
	const char *urls; /* separated by spaces; asked in turn */
	const char *build_id;
	/* Called about once a second, or more often. Not 0 ends the download. */
	int (*on_progress)(void *context, long bytes, long total);
	void *context;
};

/* A descriptor for the debug file; -ENOENT if no server has it; or another negative errno. */
int servers_fetch(const struct server_request *request);
