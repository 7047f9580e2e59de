#include "unwind/v8.h"

#include "base/util.h"

/* The block is over a megabyte. The assembly that such a program also has is far smaller. */
#define BLOCK_BYTES_MIN (256 * KIB)
#define NAMES_SEARCHED_MAX (8 * MIB)
#define V8_PREFIX "_ZN2v8"

/* Its interface is exported, for add-ons, so this holds for a stripped file too. */
static bool exports_v8(struct elf_file *file)
{
	size_t size = MIN(elf_file_dynamic(file, DT_STRSZ), NAMES_SEARCHED_MAX);
	AUTO_FREE char *names = malloc(size + 1);
	struct elf_section section;

	return names && elf_file_dynamic_table(file, DT_STRTAB, size, &section) &&
	       !elf_file_read_once(file, section.offset, names, size) &&
	       memmem(names, size, V8_PREFIX, strlen(V8_PREFIX));
}

bool v8_is_builtin(struct v8_builtins *builtins, struct cfi_section *eh_frame, uint64_t address)
{
	CLEANUP(fde_release) struct fde before = {0};

	if (cfi_section_find(eh_frame, address, &before) != -ENOENT ||
	    before.next - (before.start + before.size) < BLOCK_BYTES_MIN)
		return false;
	if (!builtins->searched)
		*builtins = (struct v8_builtins){true, exports_v8(eh_frame->file)};
	return builtins->file_has_v8;
}
