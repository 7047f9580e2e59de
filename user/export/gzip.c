#include "export/gzip.h"

#define CHUNK (32 * KIB)
/* Added to the window's size, this asks zlib for gzip's header and trailer. */
#define GZIP_FRAMING 16
/* On profiles, the default level takes twice as long to save a few percent. */
#define LEVEL 4
#define MEMORY_LEVEL 8

int gzip_init(struct gzip *gzip, struct writer *out)
{
	*gzip = (struct gzip){.plain = writer_to_memory(), .out = out};
	if (deflateInit2(&gzip->stream, LEVEL, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	return 0;
}

void gzip_deinit(struct gzip *gzip)
{
	deflateEnd(&gzip->stream);
	writer_deinit(&gzip->plain);
}

static void compress_pending(struct gzip *gzip, int flush)
{
	unsigned char packed[CHUNK];

	gzip->stream.next_in = (unsigned char *)gzip->plain.buffer.items;
	gzip->stream.avail_in = gzip->plain.buffer.count;
	do {
		gzip->stream.next_out = packed;
		gzip->stream.avail_out = sizeof(packed);
		deflate(&gzip->stream, flush);
		writer_bytes(gzip->out, packed, sizeof(packed) - gzip->stream.avail_out);
	} while (!gzip->stream.avail_out);
	gzip->stream.next_out = NULL;
	gzip->plain.buffer.count = 0;
}

void gzip_step(struct gzip *gzip)
{
	if (gzip->plain.buffer.count >= CHUNK)
		compress_pending(gzip, Z_NO_FLUSH);
}

int gzip_finish(struct gzip *gzip)
{
	if (!gzip->plain.error)
		compress_pending(gzip, Z_FINISH);
	return gzip->plain.error;
}
