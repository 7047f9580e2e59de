/* The headers of the PE file that holds an assembly. Anyone may have crafted them. */
#pragma once

#include "runtime/dotnet/source.h"

#define PE_SECTIONS_MAX 16

/* An RVA is an address that counts from the start of the loaded image. */
struct pe_range {
	uint32_t rva, size;
};

struct pe_image {
	uint64_t base;	/* where it begins in its source */
	bool is_mapped; /* its sections lie at their RVAs, and not as they do in the file */
	uint16_t machine;
	size_t section_count;
	struct pe_section {
		uint32_t rva, offset, size;
	} sections[PE_SECTIONS_MAX];
	struct pe_range metadata, ready_to_run;
};

/* False unless an assembly begins at `base`. */
bool pe_open(const struct byte_source *source, uint64_t base, struct pe_image *image);
/* Where a range lies in the source, or 0 unless it is within one section. */
uint64_t pe_locate(const struct pe_image *image, struct pe_range range);
/* The RVA of what is at an offset in the file, or 0. */
uint32_t pe_rva_at(const struct pe_image *image, uint64_t offset);
