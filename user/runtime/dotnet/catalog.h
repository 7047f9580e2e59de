/*
 * What is known of one process's code, and what its next reading should find out. This runs on the
 * pipeline's thread.
 */
#pragma once

#include "runtime/dotnet/assemblies.h"
#include "runtime/dotnet/reading.h"
#include "runtime/runtime.h"

/* For all processes. A zeroed one is empty. */
struct catalog_totals {
	struct assemblies assemblies;
	size_t block_bytes;
};

struct catalog {
	struct catalog_totals *totals;
	struct assembly_uses assemblies;
	struct blocks blocks;
	struct clr_progress progress;
	struct clr_reading *next; /* what samples have asked for, or NULL */
	struct map asked;	  /* the set of the addresses and files in `next` */
	struct map tried;	  /* from an address to when a reading last looked for it */
	uint64_t born_at, survey_at, collectibles_surveyed_at;
	bool has_collectible, has_ended;
	char name[METHOD_NAME_MAX];
};

enum lookup_result {
	CODE_LASTS,   /* it is there for as long as its mapping is */
	CODE_FOUND,   /* for this sample */
	CODE_DOUBTED, /* other code may have been there at the sample's time, so it has no name */
	CODE_UNKNOWN,
	CODE_NEEDS_READING,
};

void catalog_init(struct catalog *catalog, struct catalog_totals *totals, uint64_t now);
void catalog_deinit(struct catalog *catalog);

/*
 * Looks up the code at an address of the sample, which for a caller lies within its call. `code` is
 * valid until the next call. Returns an enum lookup_result, or -ENOMEM.
 */
int catalog_find(struct catalog *catalog, const struct runtime_step *step,
		 const struct mapping *mapping, uint64_t address, struct managed_code *code);

/* For a runtime's hooks of the same names. */
struct clr_reading *catalog_begin_reading(struct catalog *catalog, struct runtime_process *process,
					  const struct space *space);
int catalog_end_reading(struct catalog *catalog, const struct runtime_process *process,
			struct clr_reading *reading);
