/* Finds the allocator in an ELF file: where its probes go, and what each does. Calls may block. */
#pragma once

#include "binary/elf_file.h"

/* Each has a BPF program in bpf/memory/allocators.bpf.h. */
enum probe_role {
	ROLE_MALLOC,
	ROLE_CALLOC,
	ROLE_MEMALIGN,
	ROLE_POSIX_MEMALIGN,
	ROLE_REALLOC, /* up to here, the function also needs ROLE_RETURN */
	ROLE_FREE,
	ROLE_RETURN,
	ROLE_NEW,	 /* an operator that may throw */
	ROLE_NEW_RETURN, /* an instruction by which it returns */
	ROLE_PRELOADED_SAMPLE,
	ROLE_GO_SAMPLE,
	ROLE_GO_FREE,
	ROLE_GO_MALLOC,
	PROBE_ROLES,
};

/* Several names and several prefixes, as a file with two allocators has. */
#define ALLOCATOR_ENTRIES_MAX 64

struct allocator_entry {
	uint64_t offset; /* in the file */
	enum probe_role role;
	/* The preloaded library has a function of this name, and passes the calls on. */
	bool is_interposed;
	/* Not 0 for a function, such as operator new, that is probed only if something uses it. */
	uint32_t extension;
};

struct allocator_file {
	struct allocator_entry entries[ALLOCATOR_ENTRIES_MAX];
	size_t count;
	uint32_t imported_extensions; /* those that it calls in other files */
	uint32_t followed;	      /* those of its own whose returns have been looked for */
	bool is_jemalloc;
	bool is_go, go_samples;	   /* the second is false if the linker has turned sampling off */
	uint64_t go_rate_distance; /* see `go_rates` in BPF; 0 if the file is stripped */
};

void allocator_file_scan(struct elf_file *file, struct allocator_file *found);
/* Finds the two probes of the preloaded library. */
void allocator_file_scan_preload(struct elf_file *file, struct allocator_file *found);

static inline bool role_frees(enum probe_role role)
{
	return role == ROLE_FREE || role == ROLE_GO_FREE;
}
