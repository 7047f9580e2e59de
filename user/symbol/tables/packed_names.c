#include "symbol/tables/packed_names.h"

#include <zstd.h>

#include "symbol/demangle/demangle.h"

/* Each name that is wanted costs the time of unpacking a block. */
#define BLOCK_BYTES (5 * KIB)
#define LEVEL 1

struct name_block {
	void *bytes;
	size_t size;
};

struct packed_names {
	VEC(struct name_block) blocks;
	size_t bytes;
	ZSTD_CCtx *compressor; /* NULL once it is finished */
	ZSTD_DCtx *decompressor;
	size_t open, used; /* the block that `text` holds, and its length while it is filled */
	char text[BLOCK_BYTES];
};

_Static_assert(MANGLED_MAX < BLOCK_BYTES, "a name lies within one block");

struct packed_names *packed_names_create(void)
{
	struct packed_names *names = calloc(1, sizeof(*names));

	if (!names)
		return NULL;
	names->compressor = ZSTD_createCCtx();
	names->decompressor = ZSTD_createDCtx();
	if (!names->compressor || !names->decompressor)
		packed_names_destroy(&names);
	return names;
}

void packed_names_destroy(struct packed_names **names)
{
	if (!*names)
		return;
	vec_for_each(block, &(*names)->blocks)
		free(block->bytes);
	vec_free(&(*names)->blocks);
	ZSTD_freeCCtx((*names)->compressor);
	ZSTD_freeDCtx((*names)->decompressor);
	free(TAKE(*names));
}

static int close_block(struct packed_names *names)
{
	char packed[ZSTD_COMPRESSBOUND(BLOCK_BYTES)];
	size_t size = ZSTD_compressCCtx(names->compressor, packed, sizeof(packed), names->text,
					names->used, LEVEL);
	void *bytes = ZSTD_isError(size) || vec_reserve(&names->blocks, 1) ? NULL : malloc(size);

	if (!bytes)
		return -ENOMEM;
	names->open = names->blocks.count++;
	names->blocks.items[names->open] = (struct name_block){memcpy(bytes, packed, size), size};
	names->bytes += size;
	names->used = 0;
	return 0;
}

int packed_names_add(struct packed_names *names, const char *name, struct packed_name *packed)
{
	size_t length = strnlen(name, MANGLED_MAX);

	if (names->used + length >= BLOCK_BYTES && close_block(names))
		return -ENOMEM;
	memcpy(names->text + names->used, name, length);
	names->text[names->used + length] = '\0';
	*packed = (struct packed_name){names->blocks.count, names->used};
	names->used += length + 1;
	return 0;
}

int packed_names_finish(struct packed_names *names)
{
	int err = close_block(names);

	ZSTD_freeCCtx(TAKE(names->compressor));
	return err;
}

const char *packed_names_get(struct packed_names *names, struct packed_name packed)
{
	const struct name_block *block = &names->blocks.items[packed.block];

	/* This allocates nothing, and the block is our own, so it cannot fail. */
	if (packed.block != names->open)
		ZSTD_decompressDCtx(names->decompressor, names->text, sizeof(names->text),
				    block->bytes, block->size);
	names->open = packed.block;
	return names->text + packed.offset;
}

size_t packed_names_memory(const struct packed_names *names)
{
	return sizeof(*names) + ZSTD_sizeof_DCtx(names->decompressor) + names->bytes;
}
