/* Mapped files, by identity. All processes that map one share its entry. One thread uses them. */
#pragma once

#include "base/map.h"
#include "event/record.h"

struct binary {
	struct binary *next; /* with the same hash */
	struct file_identity identity;
	size_t users;	    /* mappings, mostly; the sweep may free it at 0 */
	uint64_t last_used; /* on the collector's clock */
	bool is_vdso;
	char *path, *fs_path; /* from its latest mapping */
	bool own_root;	      /* whether `path` is under our root */
	struct code *code;    /* what the collector knows of its contents, or NULL */
};

/* A zeroed one is empty. */
struct binaries {
	struct map by_hash;
};

/* The entry for a mapping of a file or of the vDSO. NULL without memory. */
struct binary *binaries_get(struct binaries *binaries, const struct record *mapping);
/* Frees the entries for which `release` returns true; it must have freed their `code`. */
void binaries_sweep(struct binaries *binaries,
		    bool (*release)(struct binary *binary, void *context), void *context);
/* After a sweep that released them all. */
void binaries_deinit(struct binaries *binaries);
