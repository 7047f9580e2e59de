#include "runtime/dotnet/pe.h"

#include "base/util.h"
#include "runtime/dotnet/metadata.h"

#define DOS_MAGIC 0x5a4d
#define PE_HEADER_AT 0x3c
#define PE_MAGIC 0x4550
#define PE32_PLUS 0x20b
/* From the optional header. Assemblies that suit any processor have the 32-bit form. */
#define CLI_DIRECTORY_32 208
#define CLI_DIRECTORY_64 224

struct file_header {
	uint32_t magic;
	uint16_t machine, section_count;
	uint32_t unused[3];
	uint16_t optional_size, characteristics;
};

struct section_header {
	char name[8];
	uint32_t virtual_size, rva, size, offset, unused[4];
};

struct cli_header {
	uint32_t size, version;
	struct pe_range metadata, unused[6], managed_native_header;
};

uint64_t pe_locate(const struct pe_image *image, struct pe_range range)
{
	for (size_t i = 0; i < image->section_count; i++) {
		const struct pe_section *section = &image->sections[i];
		uint64_t into = (uint64_t)range.rva - section->rva;

		if (into < section->size && range.size <= section->size - into)
			return image->base +
			       (image->is_mapped ? range.rva : section->offset + into);
	}
	return 0;
}

uint32_t pe_rva_at(const struct pe_image *image, uint64_t offset)
{
	for (size_t i = 0; i < image->section_count; i++) {
		const struct pe_section *section = &image->sections[i];

		if (offset - section->offset < section->size)
			return section->rva + (offset - section->offset);
	}
	return 0;
}

static bool read_cli_header(const struct byte_source *source, struct pe_image *image, uint32_t rva)
{
	struct cli_header header;
	uint64_t at = pe_locate(image, (struct pe_range){rva, sizeof(header)});

	if (!at || !source_read(source, at, &header, sizeof(header)) ||
	    header.size != sizeof(header))
		return false;
	image->metadata = header.metadata;
	image->ready_to_run = header.managed_native_header;
	at = pe_locate(image, header.metadata);
	return at && source_uint(source, at, 4) == METADATA_MAGIC;
}

bool pe_open(const struct byte_source *source, uint64_t base, struct pe_image *image)
{
	struct section_header sections[PE_SECTIONS_MAX];
	struct file_header header;

	if (source_uint(source, base, 2) != DOS_MAGIC)
		return false;

	uint64_t at = base + source_uint(source, base + PE_HEADER_AT, 4);
	uint64_t optional = at + sizeof(header);

	if (!source_read(source, at, &header, sizeof(header)) || header.magic != PE_MAGIC ||
	    header.section_count > PE_SECTIONS_MAX ||
	    !source_read(source, optional + header.optional_size, sections,
			 header.section_count * sizeof(*sections)))
		return false;
	*image = (struct pe_image){base, .machine = header.machine, header.section_count};
	for (size_t i = 0; i < header.section_count; i++)
		image->sections[i] =
			(struct pe_section){sections[i].rva, sections[i].offset,
					    MIN(sections[i].size, sections[i].virtual_size)};
	at = optional +
	     (source_uint(source, optional, 2) == PE32_PLUS ? CLI_DIRECTORY_64 : CLI_DIRECTORY_32);

	uint32_t rva = source_uint(source, at, 4);

	/* The runtime maps the sections of some assemblies, and uses others as they are. */
	image->is_mapped = source->reader;
	if (read_cli_header(source, image, rva))
		return true;
	image->is_mapped = false;
	return source->reader && read_cli_header(source, image, rva);
}
