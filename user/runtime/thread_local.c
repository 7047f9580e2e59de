#include "runtime/thread_local.h"

#include "base/util.h"

#define PROGRAM_HEADERS_MAX 256
#define DYNAMIC_ENTRIES_MAX 1024
#define RELOCATIONS_MAX (1 << 18)
#define BLOCK_BYTES_MAX (16 * MIB)
/* On arm64 the thread pointer points to this many bytes, and the blocks follow them. */
#define ARM64_CONTROL_BYTES 16

/* Alpine calls its C library libc.musl-x86_64.so.1, and other builds of musl libc.so. */
static bool needs_musl(struct elf_file *file)
{
	uint64_t strings = elf_file_dynamic(file, DT_STRTAB);
	char name[sizeof("libc.musl")] = "";
	Elf64_Dyn entry;

	for (size_t i = 0; i < MIN(file->dynamic.size / sizeof(entry), DYNAMIC_ENTRIES_MAX); i++) {
		if (elf_file_read(file, file->dynamic.offset + i * sizeof(entry), &entry,
				  sizeof(entry)) ||
		    entry.d_tag == DT_NULL)
			break;
		if (entry.d_tag == DT_NEEDED &&
		    !elf_file_read_address(file, strings + entry.d_un.d_val, name,
					   sizeof(name) - 1) &&
		    (strcmp(name, "libc.musl") == 0 || strcmp(name, "libc.so") == 0))
			return true;
	}
	return false;
}

static bool find_segment(struct elf_file *file, uint32_t type, Elf64_Phdr *segment)
{
	for (size_t i = 0; i < MIN(file->header.e_phnum, PROGRAM_HEADERS_MAX); i++) {
		if (elf_file_read(file, file->header.e_phoff + i * sizeof(*segment), segment,
				  sizeof(*segment)))
			break;
		if (segment->p_type == type)
			return true;
	}
	return false;
}

static bool is_program(struct elf_file *file)
{
	return file->header.e_type == ET_EXEC || (elf_file_dynamic(file, DT_FLAGS_1) & DF_1_PIE) ||
	       find_segment(file, PT_INTERP, &(Elf64_Phdr){0});
}

/* A program's block is the nearest to the thread pointer, and is aligned as it is in the file. */
static int32_t fixed_offset(const struct elf_file *file, const Elf64_Phdr *block)
{
	uint64_t mask = MAX(block->p_align, 1) - 1;

	if (file->header.e_machine == EM_AARCH64)
		return (int32_t)(ARM64_CONTROL_BYTES +
				 ((block->p_vaddr - ARM64_CONTROL_BYTES) & mask));
	return -(int32_t)(block->p_memsz + ((-block->p_vaddr - block->p_memsz) & mask));
}

static enum thread_locals_model model_of(const struct elf_file *file, uint32_t type)
{
	bool is_arm64 = file->header.e_machine == EM_AARCH64;

	if (type == (is_arm64 ? R_AARCH64_TLS_TPREL : R_X86_64_TPOFF64))
		return THREAD_LOCALS_OFFSET;
	if (type == (is_arm64 ? R_AARCH64_TLS_DTPMOD : R_X86_64_DTPMOD64))
		return THREAD_LOCALS_MODULE;
	if (type == (is_arm64 ? R_AARCH64_TLSDESC : R_X86_64_TLSDESC))
		return THREAD_LOCALS_DESCRIPTOR;
	return THREAD_LOCALS_NONE;
}

/* Takes the relocation if it is for one of the file's own thread-local variables. */
static bool take_relocation(struct elf_file *file, const Elf64_Rela *relocation,
			    struct thread_locals *locals)
{
	enum thread_locals_model model = model_of(file, ELF64_R_TYPE(relocation->r_info));
	uint64_t index = ELF64_R_SYM(relocation->r_info);
	Elf64_Sym symbol = {0};

	if (!model)
		return false;
	if (index &&
	    (elf_file_read_address(file, elf_file_dynamic(file, DT_SYMTAB) + index * sizeof(symbol),
				   &symbol, sizeof(symbol)) ||
	     symbol.st_shndx == SHN_UNDEF))
		return false;

	uint64_t variable = symbol.st_value + (uint64_t)relocation->r_addend;

	if (variable > locals->size)
		return false;
	locals->model = model;
	locals->slot = relocation->r_offset;
	locals->offset = -(int32_t)variable;
	return true;
}

static bool search_relocations(struct elf_file *file, uint64_t table_tag, uint64_t size_tag,
			       uint64_t first, struct thread_locals *locals)
{
	uint64_t table = elf_file_dynamic(file, table_tag);
	uint64_t count = elf_file_dynamic(file, size_tag) / sizeof(Elf64_Rela);
	Elf64_Rela relocation;

	for (uint64_t i = first; i < count && i - first < RELOCATIONS_MAX; i++) {
		if (elf_file_read_address(file, table + i * sizeof(relocation), &relocation,
					  sizeof(relocation)))
			break;
		if (take_relocation(file, &relocation, locals))
			return true;
	}
	return false;
}

bool runtime_thread_locals(struct elf_file *file, uint64_t origin, struct thread_locals *locals)
{
	Elf64_Phdr block;

	*locals = (struct thread_locals){0};
	if (!find_segment(file, PT_TLS, &block) || block.p_memsz > BLOCK_BYTES_MAX ||
	    block.p_align > BLOCK_BYTES_MAX)
		return false;
	locals->size = block.p_memsz;
	locals->is_musl = needs_musl(file);
	if (is_program(file)) {
		locals->model = THREAD_LOCALS_FIXED;
		locals->offset = fixed_offset(file, &block);
		return true;
	}
	/* The relative relocations come first, and are most of them. */
	if (!search_relocations(file, DT_RELA, DT_RELASZ, elf_file_dynamic(file, DT_RELACOUNT),
				locals) &&
	    !search_relocations(file, DT_JMPREL, DT_PLTRELSZ, 0, locals))
		return false;
	locals->slot -= origin;
	return true;
}
