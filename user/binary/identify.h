/*
 * perf and /proc describe a mapped file by its device and inode, which stay the same when the file
 * is rewritten in place. This adds the size and times that tell which contents were mapped.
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
 * Completes the identity of a mapped file, if the kernel's caches lead to the file and it has not
 * changed since it was mapped. Otherwise the mapping gets an identity that no other mapping shares
 * and no later contents match. Never blocks.
 */
void identify_mapping(struct identifier *identifier, struct record *record);
/* The same for a mapping that /proc has just listed. This one may block. */
void identify_listed_mapping(struct identifier *identifier, struct record *record);
