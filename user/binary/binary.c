#include "binary/binary.h"

#include "base/util.h"

/* The generation is left out, since /proc does not give it. */
static uint64_t hash_identity(const struct file_identity *file)
{
	return hash_pair(hash_pair(file->device, file->inode), file->size ^ file->modified_ns);
}

static bool same_file(const struct file_identity *a, const struct file_identity *b)
{
	return a->device == b->device && a->inode == b->inode && a->size == b->size &&
	       a->modified_ns == b->modified_ns &&
	       (!a->generation || !b->generation || a->generation == b->generation);
}

static void free_binary(struct binary *binary)
{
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

static bool update_paths(struct binary *binary, const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;

	if (!update_text(&binary->path, binary->is_vdso ? "[vdso]" : mapping->path))
		return false;
	binary->own_root = record->own_root;
	return (binary->fs_path && !*mapping->fs_path) ||
	       update_text(&binary->fs_path, mapping->fs_path);
}

struct binary *binaries_get(struct binaries *binaries, const struct record *mapping)
{
	const struct file_identity *identity = &mapping->mapping.file;
	uint64_t hash = hash_identity(identity);
	struct binary *first = map_get(&binaries->by_hash, hash), *binary = first;

	while (binary && !same_file(&binary->identity, identity))
		binary = binary->next;
	if (binary) {
		binary->identity.generation |= identity->generation;
		binary->last_used = MAX(binary->last_used, mapping->time);
		return update_paths(binary, mapping) ? binary : NULL;
	}
	binary = malloc(sizeof(*binary));
	if (!binary)
		return NULL;
	*binary = (struct binary){
		.next = first,
		.identity = *identity,
		.last_used = mapping->time,
		.is_vdso = mapping->mapping.backing == BACKING_VDSO,
	};
	if (update_paths(binary, mapping) && !map_put(&binaries->by_hash, hash, binary))
		return binary;
	free_binary(binary);
	return NULL;
}

static bool is_emptied(void *value, void *marker)
{
	return value == marker;
}

void binaries_sweep(struct binaries *binaries,
		    bool (*release)(struct binary *binary, void *context), void *context)
{
	map_for_each(entry, &binaries->by_hash) {
		struct binary *kept = NULL;

		for (struct binary *binary = entry->value, *next; binary; binary = next) {
			next = binary->next;
			if (release(binary, context)) {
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

void binaries_deinit(struct binaries *binaries)
{
	map_deinit(&binaries->by_hash);
}
