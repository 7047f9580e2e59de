#include "binary/elf_headers.h"

/* Linked programs have a few dozen. */
#define SECTIONS_MAX 4096
#define SEGMENTS_MAX 1024

const char *elf_read_header(struct elf_file *file)
{
	GElf_Ehdr *header = &file->header;
	const uint8_t *ident = header->e_ident;
	Elf32_Ehdr narrow;

	if (elf_file_read(file, 0, header, sizeof(*header)) || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return "not an ELF file";
	if (ident[EI_DATA] != ELFDATA2LSB)
		return "not a little-endian ELF file";
	if ((ident[EI_CLASS] != ELFCLASS32 && ident[EI_CLASS] != ELFCLASS64) ||
	    ident[EI_VERSION] != EV_CURRENT)
		return "a damaged ELF file";
	/* The two forms differ only in the width of three fields. */
	if (ident[EI_CLASS] == ELFCLASS32) {
		memcpy(&narrow, header, sizeof(narrow));
		header->e_entry = narrow.e_entry;
		header->e_phoff = narrow.e_phoff;
		header->e_shoff = narrow.e_shoff;
		memcpy((char *)header + offsetof(GElf_Ehdr, e_flags),
		       (char *)&narrow + offsetof(Elf32_Ehdr, e_flags),
		       sizeof(narrow) - offsetof(Elf32_Ehdr, e_flags));
	}
	/* A count of 0 beside an offset means that the true count is too large for the field. */
	if (header->e_shnum > SECTIONS_MAX || header->e_phnum > SEGMENTS_MAX ||
	    (!header->e_shnum && header->e_shoff))
		return "an ELF file with too many headers";
	return NULL;
}

int elf_read_section_headers(struct elf_file *file)
{
	bool wide = elf_file_word_size(file) == 8;
	size_t count = file->header.e_shoff ? file->header.e_shnum : 0;
	Elf32_Shdr narrow;
	size_t size = wide ? sizeof(GElf_Shdr) : sizeof(narrow);

	if (vec_reserve(&file->sections, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		GElf_Shdr *header = &file->sections.items[i];
		int err = elf_file_read(file, file->header.e_shoff + i * size,
					wide ? (void *)header : &narrow, size);

		if (err)
			return err == -ENOMEM ? err : 0;
		if (!wide)
			*header =
				(GElf_Shdr){narrow.sh_name,   narrow.sh_type,	narrow.sh_flags,
					    narrow.sh_addr,   narrow.sh_offset, narrow.sh_size,
					    narrow.sh_link,   narrow.sh_info,	narrow.sh_addralign,
					    narrow.sh_entsize};
	}
	file->sections.count = count;
	return 0;
}

bool elf_read_segment_header(struct elf_file *file, size_t index, GElf_Phdr *header)
{
	bool wide = elf_file_word_size(file) == 8;
	Elf32_Phdr narrow;
	size_t size = wide ? sizeof(*header) : sizeof(narrow);

	if (index >= file->header.e_phnum || !file->header.e_phoff ||
	    elf_file_read(file, file->header.e_phoff + index * size,
			  wide ? (void *)header : &narrow, size))
		return false;
	if (!wide)
		*header = (GElf_Phdr){narrow.p_type,  narrow.p_flags, narrow.p_offset,
				      narrow.p_vaddr, narrow.p_paddr, narrow.p_filesz,
				      narrow.p_memsz, narrow.p_align};
	return true;
}
