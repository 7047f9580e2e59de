/* MiniDebugInfo: an ELF file with the symbols that .dynsym lacks, compressed with xz. */
#include <lzma.h>

#include "symbol/debug_file.h"

#define STORED_MAX (64 * MIB)
#define DECODER_MAX (256 * MIB)
/* Real ones inflate about tenfold. */
#define INFLATED_MAX(stored) MIN(4 * MIB + 100 * (stored), 512 * MIB)

int mini_debug_open(struct elf_file *binary, struct elf_file **embedded)
{
	AUTO_FREE void *stored = NULL;
	AUTO_FREE void *image = NULL;
	size_t stored_size, read = 0, written = 0;
	uint64_t decoder_limit = DECODER_MAX;
	struct elf_section section;
	int err;

	if (!elf_file_section(binary, ".gnu_debugdata", &section))
		return -ENOENT;
	err = elf_file_load_section(binary, &section, STORED_MAX, &stored, &stored_size);
	if (err)
		return err;
	/* Only the pages that are written to take memory. */
	image = malloc(INFLATED_MAX(stored_size));
	if (!image)
		return -ENOMEM;
	if (lzma_stream_buffer_decode(&decoder_limit, 0, NULL, stored, &read, stored_size, image,
				      &written, INFLATED_MAX(stored_size)) != LZMA_OK)
		return -ENOEXEC;
	return elf_file_open_memory(image, written, embedded, NULL);
}
