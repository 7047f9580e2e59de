#include "symbol/tables/extent.h"

/* Version 1, with the encodings that every linker uses: 32-bit offsets from the index itself. */
static const uint8_t usual_format[4] = {1, 0x1b, 0x03, 0x3b};

struct index_header {
	uint8_t format[4];
	int32_t eh_frame;
	uint32_t count;
};

struct index_entry {
	int32_t function, description;
};

struct description {
	uint32_t length, common;
	int32_t start; /* from this field */
	uint32_t size;
};

bool extent_before(struct elf_file *file, uint64_t address, struct extent *extent)
{
	uint64_t base = file->eh_frame_header.address, low = 0, high, at;
	struct index_entry entry, found = {0};
	struct description description;
	struct index_header header;

	if (!file->eh_frame_header.size ||
	    elf_file_read_address(file, base, &header, sizeof(header)) ||
	    memcmp(header.format, usual_format, sizeof(usual_format)) != 0)
		return false;
	for (high = header.count; low < high;) {
		uint64_t middle = (low + high) / 2;

		if (elf_file_read_address(file, base + sizeof(header) + middle * sizeof(entry),
					  &entry, sizeof(entry)))
			return false;
		if (base + entry.function <= address) {
			found = entry;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	at = base + found.description;
	if (!low || elf_file_read_address(file, at, &description, sizeof(description)))
		return false;
	extent->start = extent->end = base + found.function;
	/* A description in another encoding does not repeat the start, and gives no size. */
	if (at + offsetof(struct description, start) + description.start == extent->start)
		extent->end += description.size;
	return true;
}
