/*
 * The outer layer of a recording: a file header, then numbered, checksummed, compressed blocks.
 * This layer is the same in every version. See docs/formats.md.
 */
#pragma once

#include <zstd.h>

#include "base/cursor.h"
#include "base/writer.h"
#include "recording/source.h"

#define RECORDING_VERSION 1
#define FILE_HEADER_SIZE 16
#define BLOCK_HEADER_SIZE 20
/* Both as stored and decompressed. */
#define BLOCK_MAX (16 * MIB)

/* A kind never changes its meaning. */
enum block_kind {
	BLOCK_PADDING,
	BLOCK_END,
	BLOCK_DESCRIPTION,
	BLOCK_STATUS,
	BLOCK_STRINGS,
	BLOCK_MODULES,
	BLOCK_FRAMES,
	BLOCK_NAMES,
	BLOCK_STACKS,
	BLOCK_TASKS,
	BLOCK_SAMPLES,
	BLOCK_LOSSES,
	BLOCK_TRACE, /* from here on, kinds are optional */
	BLOCK_CHUNKS,
	BLOCK_TRACED_MAPPINGS,
	BLOCK_UNSEEN,
	BLOCK_COVERAGE,
	BLOCK_USAGE,
	BLOCK_HEAP, /* these two are not optional */
	BLOCK_FREES,
	BLOCK_KINDS,
};

enum block_flag {
	BLOCK_COMPRESSED = 1 << 0,
	BLOCK_OPTIONAL = 1 << 1, /* a reader that skips it still has a whole profile */
};

struct block_writer {
	struct writer *out;
	ZSTD_CCtx *zstd;
	uint32_t number;
	uint64_t written, expansion;
};

/*
 * Writes a block, after the file's header if it is the first. `copied` is how many frames its
 * stacks take from others. Failures go to `out`.
 */
void block_write(struct block_writer *writer, unsigned int kind, unsigned int flags,
		 const void *payload, size_t size, uint64_t copied);
void block_writer_deinit(struct block_writer *writer);

/* What went wrong with a recording. Of several flaws, the last in this list is reported. */
enum flaw {
	FLAW_NONE,
	FLAW_UNFINISHED,
	FLAW_CUT,
	FLAW_DAMAGED,
	FLAW_NEWER,
	FLAW_BOMB,
};

struct block_reader {
	struct source *source;
	ZSTD_DCtx *zstd;
	VEC(uint8_t) plain;
	uint32_t version;
	uint64_t next_number, expansion;
	uint64_t block_at; /* of the block that was returned last */
	enum flaw flaw;
	uint64_t flaw_at;
};

struct block {
	uint8_t kind, flags;
	struct cursor payload; /* decompressed if the kind is known; valid until the next block */
};

/* Also true of a recording whose first bytes are damaged. Consumes nothing. */
bool block_source_is_recording(struct source *source);
/* The offset in `bytes` of the last sound header of this kind, or -ENOENT. */
int block_find_last(const uint8_t *bytes, size_t size, enum block_kind kind);
void block_read_file_header(struct block_reader *reader);
/* Steps over damage to the next sound block. Returns 1, 0 at the end, or -ENOMEM. */
int block_read(struct block_reader *reader, struct block *block);
void block_reader_note(struct block_reader *reader, enum flaw flaw, uint64_t at);
/* Call before data grows by `amount`. For a decompression bomb, notes the flaw and is false. */
bool block_reader_expand(struct block_reader *reader, uint64_t amount);
void block_reader_deinit(struct block_reader *reader);
