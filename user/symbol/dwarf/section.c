#include "symbol/dwarf/section.h"

#include <endian.h>
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#define SECTION_MAX (16 * GIB)
#define SPARSENESS_MAX 64
#define PAGE_BYTES (4 * KIB)
#define INFLATE_STEP (32 * KIB)
#define SHORT_STRING 256
#define LONG_STRING (64 * KIB)

struct inflater {
	z_stream zlib;
	ZSTD_DStream *zstd;
	size_t used, filled;
	uint8_t input[16 * KIB];
};

static void read_compression_header(struct debug_section *section, bool gnu_style)
{
	size_t word = elf_file_word_size(section->file);
	uint8_t bytes[sizeof(Elf64_Chdr)];
	struct cursor in = cursor_over(bytes, MIN(sizeof(bytes), section->size));

	if (elf_file_read(section->file, section->offset, bytes, in.size))
		cursor_fail(&in);
	if (gnu_style) {
		cursor_take(&in, strlen("ZLIB"));
		section->compression = ELFCOMPRESS_ZLIB;
		section->size = be64toh(cursor_u64(&in));
	} else {
		section->compression = cursor_uint(&in, word);
		section->size = cursor_uint(&in, word);
		cursor_take(&in, word);
	}
	section->offset += in.at;
	section->broken = in.failed || (section->compression != ELFCOMPRESS_ZLIB &&
					section->compression != ELFCOMPRESS_ZSTD);
}

void debug_section_init(struct debug_section *section, struct elf_file *file, const char *name,
			struct budget *budget)
{
	char plain[32], gnu[32];
	struct elf_section found;
	bool gnu_style;

	*section = (struct debug_section){.file = file, .budget = budget};
	snprintf(plain, sizeof(plain), ".debug_%s", name);
	snprintf(gnu, sizeof(gnu), ".zdebug_%s", name);
	gnu_style = !elf_file_section(file, plain, &found);
	if (gnu_style && !elf_file_section(file, gnu, &found))
		return;
	section->size = found.size;
	section->offset = found.offset;
	section->end = found.offset + found.size;
	if (found.compressed || gnu_style)
		read_compression_header(section, gnu_style);
	/*
	 * Room is reserved for all of it, so a claim must be in proportion to the file. A
	 * compressed one is read from its start, and so never beyond the budget.
	 */
	if (section->compression)
		section->size = MIN(section->size, (uint64_t)budget->bytes);
	else if (section->size > (uint64_t)budget->bytes &&
		 section->size > MIN(SECTION_MAX, SPARSENESS_MAX * elf_file_stored_size(file)))
		section->broken = true;
	section->size = MIN(section->size, SECTION_MAX);
}

static void end_inflating(struct debug_section *section)
{
	if (!section->inflater)
		return;
	if (section->inflater->zstd)
		ZSTD_freeDStream(section->inflater->zstd);
	else
		inflateEnd(&section->inflater->zlib);
	free(TAKE(section->inflater));
}

void debug_section_deinit(struct debug_section *section)
{
	end_inflating(section);
	free(section->bytes);
	free(section->page_is_in);
}

static bool allocate(struct debug_section *section)
{
	size_t pages = section->size / PAGE_BYTES + 1;

	section->bytes = malloc(section->size);
	if (!section->bytes)
		return false;
	if (!section->compression)
		return budget_take(section->budget, pages) &&
		       (section->page_is_in = calloc(pages, 1));
	section->inflater = calloc(1, sizeof(*section->inflater));
	if (!section->inflater)
		return false;
	if (section->compression == ELFCOMPRESS_ZSTD)
		return (section->inflater->zstd = ZSTD_createDStream());
	return inflateInit(&section->inflater->zlib) == Z_OK;
}

/* Inflates some of the input into at most `room` bytes. */
static bool inflate_some(struct debug_section *section, size_t room)
{
	struct inflater *inflater = section->inflater;
	ZSTD_inBuffer in = {inflater->input, inflater->filled, inflater->used};
	ZSTD_outBuffer out = {section->bytes + section->inflated, room, 0};
	z_stream *zlib = &inflater->zlib;
	bool good;

	if (inflater->zstd) {
		good = !ZSTD_isError(ZSTD_decompressStream(inflater->zstd, &out, &in));
	} else {
		zlib->next_in = inflater->input + in.pos;
		zlib->avail_in = in.size - in.pos;
		zlib->next_out = out.dst;
		zlib->avail_out = room;
		good = inflate(zlib, Z_NO_FLUSH) >= Z_OK;
		in.pos = in.size - zlib->avail_in;
		out.pos = room - zlib->avail_out;
	}
	good = good && (out.pos || in.pos > inflater->used);
	inflater->used = in.pos;
	section->inflated += good ? out.pos : 0;
	return good && budget_take(section->budget, MAX(out.pos, PAGE_BYTES / 4));
}

static bool inflate_to(struct debug_section *section, uint64_t end)
{
	struct inflater *inflater = section->inflater;

	while (section->inflated < end) {
		if (inflater->used == inflater->filled) {
			inflater->used = 0;
			inflater->filled =
				MIN(sizeof(inflater->input), section->end - section->offset);
			if (elf_file_read(section->file, section->offset, inflater->input,
					  inflater->filled))
				return false;
			section->offset += inflater->filled;
		}
		if (!inflate_some(section, MIN(INFLATE_STEP, section->size - section->inflated)))
			return false;
	}
	if (section->inflated == section->size)
		end_inflating(section);
	return true;
}

static bool read_pages(struct debug_section *section, uint64_t start, uint64_t end)
{
	uint64_t last = (end - 1) / PAGE_BYTES;

	section->budget->steps -= (int64_t)((end - start) / PAGE_BYTES);
	for (uint64_t page = start / PAGE_BYTES; page <= last; page++) {
		uint64_t first = page, from = page * PAGE_BYTES, size;

		while (page <= last && !section->page_is_in[page])
			page++;
		if (page == first)
			continue;
		size = MIN(page * PAGE_BYTES, section->size) - from;
		if (!budget_take(section->budget, size) ||
		    elf_file_read_once(section->file, section->offset + from, section->bytes + from,
				       size))
			return false;
		memset(section->page_is_in + first, 1, page - first);
	}
	return true;
}

struct cursor debug_section_view(struct debug_section *section, uint64_t offset, uint64_t size)
{
	if (section->broken || offset >= section->size || !size)
		return (struct cursor){.failed = true};
	size = MIN(size, section->size - offset);
	section->broken = (!section->bytes && !allocate(section)) ||
			  !(section->compression ? inflate_to(section, offset + size)
						 : read_pages(section, offset, offset + size));
	return section->broken ? (struct cursor){.failed = true}
			       : cursor_over(section->bytes + offset, size);
}

const char *debug_section_string(struct debug_section *section, uint64_t offset)
{
	for (size_t size = SHORT_STRING; size <= LONG_STRING; size *= 16) {
		struct cursor in = debug_section_view(section, offset, size);
		const char *text = cursor_string(&in);

		if (!in.failed)
			return text;
	}
	return NULL;
}
