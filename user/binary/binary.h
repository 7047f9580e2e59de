/*
 * The table of mapped files, by identity. All processes that map a file share its entry. Only one
 * thread may use the table.
 */
#pragma once

#include "base/map.h"
#include "event/record.h"

/*
 * Anonymous memory that has replaced a file's text, as when a program moves its code onto huge
 * pages. It could as well be a JIT's memory, so it gets the file's names only once its bytes have
 * been compared with the file's.
 */
struct moved_text {
	struct binary *original;
	uint64_t start, end;	  /* of the memory; once confirmed, of the part that is text */
	uint64_t address, offset; /* the file's `offset` was mapped at `address` */
	enum moved_verdict {
		MOVED_UNKNOWN,
		MOVED_COMPARING,
		MOVED_CONFIRMED, /* `address` and `offset` are then those of the text */
		MOVED_REFUTED,
	} verdict;
	/* A copy may be compared while it is still being made, so one mismatch refutes nothing. */
	unsigned int mismatches;
	bool was_compared;
};

struct binary {
	struct binary *next; /* with the same hash */
	struct file_identity identity;
	size_t users;	    /* references, mostly from mappings; at 0 a sweep may free it */
	uint64_t last_used; /* on the collector's clock */
	bool is_vdso;
	char *path, *fs_path;	  /* from its latest mapping */
	bool own_root;		  /* whether `path` is under our root */
	bool shared;		  /* it has been mapped with MAP_SHARED */
	struct moved_text *moved; /* set for memory that may be a copy of a file's text */
	struct module *module;	  /* what the collector knows of its contents, or NULL */
};

/* A zeroed one is empty. */
struct binaries {
	struct map by_hash;
	uint64_t moved_count;
};

/* Whether the mapped file only stands for shared memory or huge pages, and holds no program. */
bool mapping_is_memory(const struct mapping_record *mapping);

/* The entry for a mapping of a file or of the vDSO. NULL without memory. */
struct binary *binaries_get(struct binaries *binaries, const struct record *record);
/* The entry for the ELF file that begins at `base` in `outer`. NULL without memory. */
struct binary *binaries_get_embedded(struct binaries *binaries, const struct binary *outer,
				     uint64_t base);
/* A new entry, which counts as a user of the original. NULL without memory. */
struct binary *binaries_add_moved(struct binaries *binaries, struct moved_text moved);
/* Frees the entries for which `release` returns true; it must have freed their `module`. */
void binaries_sweep(struct binaries *binaries,
		    bool (*release)(struct binary *binary, void *context), void *context);
/* Call it only after binaries_sweep() has released every entry. */
void binaries_deinit(struct binaries *binaries);
