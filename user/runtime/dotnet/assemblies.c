#include "runtime/dotnet/assemblies.h"

/* Past this, precompiled code is found in each process's memory instead. */
#define ALL_BYTES_MAX (256 * MIB)

struct assembly {
	struct file_identity file;
	size_t users;
	struct ready_to_run *image;
};

static bool is_file(const struct assembly *assembly, const struct file_identity *file)
{
	return memcmp(&assembly->file, file, offsetof(struct file_identity, generation)) == 0;
}

static void release(struct assemblies *all, struct assembly *assembly)
{
	if (--assembly->users)
		return;
	if (assembly->image) {
		all->bytes -= ready_to_run_bytes(assembly->image);
		map_remove(&all->by_identity, assembly_key(&assembly->file));
		ready_to_run_free(assembly->image);
	}
	if (!all->by_identity.count)
		map_deinit(&all->by_identity);
	free(assembly);
}

void assembly_uses_deinit(struct assembly_uses *uses)
{
	map_for_each(entry, &uses->by_identity)
		release(uses->all, entry->value);
	map_deinit(&uses->by_identity);
}

bool assemblies_find(struct assembly_uses *uses, const struct file_identity *file,
		     const struct ready_to_run **image)
{
	uint64_t key = assembly_key(file);
	struct assembly *assembly = map_get(&uses->by_identity, key);

	*image = NULL;
	if (!assembly) {
		assembly = map_get(&uses->all->by_identity, key);
		if (!assembly)
			return false;
		if (map_put(&uses->by_identity, key, assembly))
			return true;
		assembly->users++;
	}
	if (is_file(assembly, file))
		*image = assembly->image;
	return true;
}

/* A failure is kept by one process alone, since the next may be able to open the file. */
int assemblies_add(struct assembly_uses *uses, const struct file_identity *file,
		   struct ready_to_run *image)
{
	const struct ready_to_run *known;

	if (assemblies_find(uses, file, &known)) {
		ready_to_run_free(image);
		return 0;
	}

	struct assembly *assembly = calloc(1, sizeof(*assembly));
	struct assemblies *all = uses->all;

	if (!assembly || map_put(&uses->by_identity, assembly_key(file), assembly)) {
		free(assembly);
		ready_to_run_free(image);
		return -ENOMEM;
	}
	*assembly = (struct assembly){*file, .users = 1};
	if (image && all->bytes + ready_to_run_bytes(image) <= ALL_BYTES_MAX &&
	    !map_put(&all->by_identity, assembly_key(file), assembly)) {
		all->bytes += ready_to_run_bytes(image);
		assembly->image = TAKE(image);
	}
	ready_to_run_free(image);
	return 0;
}
