#include "binary/binary.h"

#include "base/text.h"
#include "base/util.h"

bool mapping_is_memory(const struct mapping_record *mapping)
{
	const char *path = mapping->path;

	/* A JIT writes to its memfd through another mapping. A loader maps one privately. */
	return (mapping->shared &&
		(text_starts_with(path, "/memfd:") || text_starts_with(path, "/SYSV"))) ||
	       strcmp(path, "/dev/zero") == 0 || strcmp(path, "/anon_hugepage") == 0;
}

/* The generation is left out, since /proc does not give it. */
static uint64_t hash_identity(const struct file_identity *file)
{
	return hash_pair(hash_pair(file->device + file->volume, file->inode + file->base),
			 hash_pair(file->size ^ file->modified_ns, file->changed_ns));
}

static bool same_file(const struct file_identity *a, const struct file_identity *b)
{
	return memcmp(a, b, offsetof(struct file_identity, generation)) == 0 &&
	       (!a->generation || !b->generation || a->generation == b->generation);
}

static void free_binary(struct binary *binary)
{
	free(binary->moved);
	free(binary->path);
	free(binary->fs_path);
	free(binary);
}

static bool update_text(char **text, const char *wanted)
{
	if (*text && strcmp(*text, wanted) == 0)
		return true;

	char *copy = strdup(wanted);

	if (copy) {
		free(*text);
		*text = copy;
	}
	return copy;
}

static bool update_paths(struct binary *binary, const char *path, const char *fs_path)
{
	return update_text(&binary->path, path) &&
	       ((binary->fs_path && !*fs_path) || update_text(&binary->fs_path, fs_path));
}

static struct binary *get(struct binaries *binaries, const struct file_identity *identity,
			  const char *path, const char *fs_path)
{
	uint64_t hash = hash_identity(identity);
	struct binary *first = map_get(&binaries->by_hash, hash), *binary;

	for (binary = first; binary; binary = binary->next) {
		if (same_file(&binary->identity, identity)) {
			binary->identity.generation |= identity->generation;
			return update_paths(binary, path, fs_path) ? binary : NULL;
		}
	}
	binary = malloc(sizeof(*binary));
	if (!binary)
		return NULL;
	*binary = (struct binary){.next = first, .identity = *identity};
	if (update_paths(binary, path, fs_path) && !map_put(&binaries->by_hash, hash, binary))
		return binary;
	free_binary(binary);
	return NULL;
}

struct binary *binaries_get(struct binaries *binaries, const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;
	bool is_vdso = mapping->backing == BACKING_VDSO;
	struct binary *binary =
		get(binaries, &mapping->file, is_vdso ? "[vdso]" : mapping->path, mapping->fs_path);

	if (!binary)
		return NULL;
	binary->is_vdso = is_vdso;
	binary->own_root = record->own_root;
	binary->shared |= mapping->shared;
	binary->last_used = MAX(binary->last_used, record->time);
	return binary;
}

static struct binary *derive(struct binaries *binaries, const struct binary *from,
			     const struct file_identity *identity)
{
	struct binary *binary = get(binaries, identity, from->path, from->fs_path);

	if (binary) {
		binary->own_root = from->own_root;
		binary->last_used = MAX(binary->last_used, from->last_used);
	}
	return binary;
}

struct binary *binaries_get_embedded(struct binaries *binaries, const struct binary *outer,
				     uint64_t base)
{
	struct file_identity identity = outer->identity;

	identity.base = base;
	return derive(binaries, outer, &identity);
}

struct binary *binaries_add_moved(struct binaries *binaries, struct moved_text moved)
{
	/* No file has the device 0. */
	const struct file_identity identity = {.inode = ++binaries->moved_count};
	struct moved_text *copy = malloc(sizeof(*copy));
	struct binary *binary = copy ? derive(binaries, moved.original, &identity) : NULL;

	if (!binary) {
		free(copy);
		return NULL;
	}
	*copy = moved;
	binary->moved = copy;
	moved.original->users++;
	return binary;
}

static bool is_emptied(void *value, void *marker)
{
	return value == marker;
}

static void sweep(struct binaries *binaries, bool moved,
		  bool (*release)(struct binary *binary, void *context), void *context)
{
	map_for_each(entry, &binaries->by_hash) {
		struct binary *kept = NULL;

		for (struct binary *binary = entry->value, *next; binary; binary = next) {
			next = binary->next;
			if (!binary->moved != moved && release(binary, context)) {
				if (moved)
					binary->moved->original->users--;
				free_binary(binary);
			} else {
				binary->next = kept;
				kept = binary;
			}
		}
		/* A value is never NULL, so any other address marks an empty chain. */
		entry->value = kept ? (void *)kept : (void *)binaries;
	}
	map_remove_if(&binaries->by_hash, is_emptied, binaries);
}

void binaries_sweep(struct binaries *binaries,
		    bool (*release)(struct binary *binary, void *context), void *context)
{
	/* Moved text goes before the originals that it points to. */
	if (binaries->moved_count)
		sweep(binaries, true, release, context);
	sweep(binaries, false, release, context);
}

void binaries_deinit(struct binaries *binaries)
{
	map_deinit(&binaries->by_hash);
}
