#include "binary/elf_headers.h"

#include <errno.h>

#include "base/cursor.h"

/* Linked programs have a few dozen. */
#define SECTIONS_MAX 4096
#define SEGMENTS_MAX 1024

const char *elf_read_header(struct elf_file *file)
{
	GElf_Ehdr *header = &file->header;
	uint8_t bytes[sizeof(*header)];
	struct cursor in = cursor_over(bytes + EI_NIDENT, sizeof(bytes) - EI_NIDENT);

	if (elf_file_read(file, 0, bytes, sizeof(bytes)) || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return "not an ELF file";
	if (bytes[EI_DATA] != ELFDATA2LSB)
		return "not a little-endian ELF file";
	if ((bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64) ||
	    bytes[EI_VERSION] != EV_CURRENT)
		return "a damaged ELF file";
	memcpy(header->e_ident, bytes, EI_NIDENT);

	size_t word = elf_file_word_size(file);

	header->e_type = cursor_u16(&in);
	header->e_machine = cursor_u16(&in);
	header->e_version = cursor_u32(&in);
	header->e_entry = cursor_uint(&in, word);
	header->e_phoff = cursor_uint(&in, word);
	header->e_shoff = cursor_uint(&in, word);
	header->e_flags = cursor_u32(&in);
	header->e_ehsize = cursor_u16(&in);
	header->e_phentsize = cursor_u16(&in);
	header->e_phnum = cursor_u16(&in);
	header->e_shentsize = cursor_u16(&in);
	header->e_shnum = cursor_u16(&in);
	header->e_shstrndx = cursor_u16(&in);
	/* A count of 0 beside an offset means that the true count is too large for the field. */
	if (header->e_shnum > SECTIONS_MAX || header->e_phnum > SEGMENTS_MAX ||
	    (!header->e_shnum && header->e_shoff))
		return "an ELF file with too many headers";
	return NULL;
}

static GElf_Shdr parse_section_header(struct cursor in, size_t word)
{
	GElf_Shdr header;

	header.sh_name = cursor_u32(&in);
	header.sh_type = cursor_u32(&in);
	header.sh_flags = cursor_uint(&in, word);
	header.sh_addr = cursor_uint(&in, word);
	header.sh_offset = cursor_uint(&in, word);
	header.sh_size = cursor_uint(&in, word);
	header.sh_link = cursor_u32(&in);
	header.sh_info = cursor_u32(&in);
	header.sh_addralign = cursor_uint(&in, word);
	header.sh_entsize = cursor_uint(&in, word);
	return header;
}

int elf_read_section_headers(struct elf_file *file)
{
	size_t word = elf_file_word_size(file),
	       count = file->header.e_shoff ? file->header.e_shnum : 0;
	size_t size = word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	uint8_t bytes[sizeof(Elf64_Shdr)];

	if (vec_reserve(&file->sections, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		int err = elf_file_read(file, file->header.e_shoff + i * size, bytes, size);

		if (err)
			return err == -ENOMEM ? err : 0;
		file->sections.items[i] = parse_section_header(cursor_over(bytes, size), word);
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
