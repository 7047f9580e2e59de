#include "recording/block.h"

#include <zlib.h>

#include "base/hash.h"

/* As in PNG, these bytes show a transfer that treated the file as text. */
#define MAGIC "\211BDR\r\n\032\n"
#define MAGIC_SIZE 8
#define BLOCK_MARKER 0xb1bd
#define COMPRESSION_LEVEL 3
/* How far to look for a block in a file that does not begin like a recording. */
#define SNIFF_SIZE (256 * KIB)

/* What a recording may expand to is in proportion to its size, so a small file stays small. */
#define EXPANSION_FREE (4 * MIB)
#define EXPANSION_PER_BYTE 64

struct recording_header {
	char magic[MAGIC_SIZE];
	uint32_t version;
	uint32_t checksum;
};

struct block_header {
	uint16_t marker;
	uint8_t kind, flags;
	uint32_t number;
	uint32_t size;
	uint32_t payload_checksum;
	uint32_t checksum;
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are copied as they are");
_Static_assert(sizeof(struct recording_header) == FILE_HEADER_SIZE, "no padding");
_Static_assert(sizeof(struct block_header) == BLOCK_HEADER_SIZE, "no padding");

#define header_checksum(header) crc32(0, (void *)(header), offsetof(typeof(*(header)), checksum))

static uint64_t expansion_allowed(uint64_t file_size)
{
	return EXPANSION_FREE + EXPANSION_PER_BYTE * file_size;
}

static void write_stored(struct block_writer *writer, unsigned int kind, unsigned int flags,
			 const void *payload, size_t size)
{
	struct block_header header = {
		.marker = BLOCK_MARKER,
		.kind = kind,
		.flags = flags,
		.number = writer->number++,
		.size = size,
		.payload_checksum = crc32(0, payload, size),
	};

	header.checksum = header_checksum(&header);
	writer_bytes(writer->out, &header, sizeof(header));
	writer_bytes(writer->out, payload, size);
	writer->written += sizeof(header) + size;
}

/* Adds noise, so that a very regular profile does not look like a bomb, even once gzipped. */
static void pad(struct block_writer *writer, size_t coming)
{
	uint64_t noise[128];

	while (writer->expansion > expansion_allowed(writer->written + coming)) {
		for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
			noise[i] = hash_pair(writer->written, i);
		write_stored(writer, BLOCK_PADDING, BLOCK_OPTIONAL, noise, sizeof(noise));
	}
}

void block_write(struct block_writer *writer, unsigned int kind, unsigned int flags,
		 const void *payload, size_t size, uint64_t copied)
{
	AUTO_FREE void *packed = malloc(size + 1);

	if (size > BLOCK_MAX && !writer->out->error)
		writer->out->error = -E2BIG;
	if (!writer->written) {
		struct recording_header header = {.version = RECORDING_VERSION};

		memcpy(header.magic, MAGIC, MAGIC_SIZE);
		header.checksum = header_checksum(&header);
		writer_bytes(writer->out, &header, sizeof(header));
		writer->written = sizeof(header);
		writer->zstd = ZSTD_createCCtx();
	}
	/* What does not shrink, or finds no memory to shrink in, is stored as it is. */
	if (packed && writer->zstd) {
		size_t packed_size = ZSTD_compressCCtx(writer->zstd, packed, size, payload, size,
						       COMPRESSION_LEVEL);

		if (!ZSTD_isError(packed_size)) {
			writer->expansion += size;
			flags |= BLOCK_COMPRESSED;
			payload = packed;
			size = packed_size;
		}
	}
	writer->expansion += copied;
	pad(writer, size);
	write_stored(writer, kind, flags, payload, size);
}

void block_writer_deinit(struct block_writer *writer)
{
	ZSTD_freeCCtx(writer->zstd);
}

static bool parse_block_header(const uint8_t *bytes, struct block_header *header)
{
	memcpy(header, bytes, sizeof(*header));
	return header->marker == BLOCK_MARKER && header->size <= BLOCK_MAX &&
	       header->checksum == header_checksum(header);
}

bool block_source_is_recording(struct source *source)
{
	size_t size = source_fill(source, SNIFF_SIZE);
	const uint8_t *bytes = source_bytes(source);
	struct block_header header;

	if (size && memcmp(bytes, MAGIC, MIN(size, 4)) == 0)
		return true;
	for (size_t at = 0; at + sizeof(header) <= size; at++) {
		if (parse_block_header(bytes + at, &header))
			return true;
	}
	return false;
}

int block_find_last(const uint8_t *bytes, size_t size, enum block_kind kind)
{
	struct block_header header;

	for (size_t end = size; end >= sizeof(header); end--) {
		if (parse_block_header(bytes + end - sizeof(header), &header) &&
		    header.kind == kind)
			return (int)(end - sizeof(header));
	}
	return -ENOENT;
}

void block_reader_note(struct block_reader *reader, enum flaw flaw, uint64_t at)
{
	if (flaw > reader->flaw) {
		reader->flaw = flaw;
		reader->flaw_at = at;
	}
}

bool block_reader_expand(struct block_reader *reader, uint64_t amount)
{
	reader->expansion += amount;
	if (reader->expansion <= expansion_allowed(reader->source->file_bytes))
		return true;
	block_reader_note(reader, FLAW_BOMB, reader->block_at);
	return false;
}

void block_read_file_header(struct block_reader *reader)
{
	struct recording_header header;
	size_t size = source_fill(reader->source, sizeof(header));

	if (size < sizeof(header)) {
		block_reader_note(reader, FLAW_CUT, size);
		source_skip(reader->source, size);
		return;
	}
	memcpy(&header, source_bytes(reader->source), sizeof(header));
	if (memcmp(header.magic, MAGIC, MAGIC_SIZE) != 0 ||
	    header.checksum != header_checksum(&header)) {
		block_reader_note(reader, FLAW_DAMAGED, 0);
		return;
	}
	source_skip(reader->source, sizeof(header));
	reader->version = header.version;
	if (header.version > RECORDING_VERSION)
		block_reader_note(reader, FLAW_NEWER, 0);
}

/* Leaves the source at a sound header. */
static bool find_block_header(struct block_reader *reader, struct block_header *header)
{
	struct source *source = reader->source;
	size_t size;

	while ((size = source_fill(source, sizeof(*header))) >= sizeof(*header)) {
		if (parse_block_header(source_bytes(source), header))
			return true;
		block_reader_note(reader, FLAW_DAMAGED, source->offset);
		source_skip(source, 1);
	}
	if (size)
		block_reader_note(reader, FLAW_CUT, source->offset + size);
	return false;
}

/* Returns 1, 0 for a payload that must be passed over, or -ENOMEM. */
static int decompress(struct block_reader *reader, struct cursor *payload)
{
	unsigned long long size = ZSTD_getFrameContentSize(payload->data, payload->size);

	if (size > BLOCK_MAX) {
		block_reader_note(reader, size < ZSTD_CONTENTSIZE_ERROR ? FLAW_BOMB : FLAW_DAMAGED,
				  reader->block_at);
		return 0;
	}
	if (!block_reader_expand(reader, size))
		return 0;
	if (!reader->zstd)
		reader->zstd = ZSTD_createDCtx();
	if (!reader->zstd || vec_reserve(&reader->plain, size + 1))
		return -ENOMEM;
	if (ZSTD_decompressDCtx(reader->zstd, reader->plain.items, size, payload->data,
				payload->size) != size) {
		block_reader_note(reader, FLAW_DAMAGED, reader->block_at);
		return 0;
	}
	*payload = cursor_over(reader->plain.items, size);
	return 1;
}

int block_read(struct block_reader *reader, struct block *block)
{
	struct source *source = reader->source;
	struct block_header header;
	int found = 0;

	while (!found && reader->flaw != FLAW_BOMB && find_block_header(reader, &header)) {
		size_t whole = sizeof(header) + header.size, size = source_fill(source, whole);

		reader->block_at = source->offset;
		if (size < whole) {
			block_reader_note(reader, FLAW_CUT, source->offset + size);
			break;
		}
		if (header.number != reader->next_number)
			block_reader_note(reader, FLAW_DAMAGED, reader->block_at);
		/* Another recording's blocks would give this one's frames the wrong names. */
		if (header.number < reader->next_number)
			break;
		reader->next_number = header.number + 1ULL;
		*block = (struct block){
			header.kind, header.flags,
			cursor_over(source_bytes(source) + sizeof(header), header.size)};
		source_skip(source, whole);
		if (header.payload_checksum != crc32(0, block->payload.data, header.size))
			block_reader_note(reader, FLAW_DAMAGED, reader->block_at);
		else if (header.kind >= BLOCK_KINDS || !(header.flags & BLOCK_COMPRESSED))
			found = 1;
		else
			found = decompress(reader, &block->payload);
	}
	return found;
}

void block_reader_deinit(struct block_reader *reader)
{
	ZSTD_freeDCtx(reader->zstd);
	vec_free(&reader->plain);
}
