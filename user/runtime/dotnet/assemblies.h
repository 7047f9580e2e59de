/* The precompiled assemblies that processes map. Each file is read once, for all of them. */
#pragma once

#include "base/map.h"
#include "event/record.h"
#include "runtime/dotnet/ready_to_run.h"

/* A zeroed one is empty. It holds no memory once every process has let go. */
struct assemblies {
	struct map by_identity;
	size_t bytes;
};

/* The files that one process has asked for. */
struct assembly_uses {
	struct assemblies *all;
	struct map by_identity;
};

void assembly_uses_deinit(struct assembly_uses *uses);
/*
 * Returns false if the file has yet to be read. Otherwise sets `image`, which is NULL for a file
 * that cannot be used.
 */
bool assemblies_find(struct assembly_uses *uses, const struct file_identity *file,
		     const struct ready_to_run **image);
/* Takes `image` over, which may be NULL. Returns 0 or -ENOMEM. */
int assemblies_add(struct assembly_uses *uses, const struct file_identity *file,
		   struct ready_to_run *image);

static inline uint64_t assembly_key(const struct file_identity *file)
{
	return hash_bytes(file, offsetof(struct file_identity, generation));
}
