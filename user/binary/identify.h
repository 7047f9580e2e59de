/*
 * perf and /proc describe a mapped file by its device and inode, which a file keeps when it is
 * rewritten in place. This finds out which contents were mapped, without ever blocking.
 */
#pragma once

#include "base/map.h"
#include "binary/cached_lookup.h"
#include "event/record.h"

/* A zeroed one is ready. */
struct identifier {
	/* btrfs and overlayfs report one device for a mapping and another to stat(). */
	struct map aliases;
	struct cached_lookup lookup;
};

void identifier_deinit(struct identifier *identifier);

/*
 * Gives a file's mapping a full identity if the kernel's caches lead to the file and it has not
 * changed since. Otherwise it gets one that no other mapping shares, and that no later contents
 * match.
 */
void identify_mapping(struct identifier *identifier, struct record *record);
/* The same for a mapping that /proc has just listed. This one may block. */
void identify_listed_mapping(struct identifier *identifier, struct record *record);
