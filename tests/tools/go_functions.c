/*
 * go_functions FILE < ADDRESSES: for each hexadecimal address that Go's table knows, prints it, its
 * function's entry, flags and id, and the frame's size there.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "binary/go_table.h"

int main(int argc, char **argv)
{
	struct go_function function;
	struct go_table table;
	struct elf_file *file;
	char line[64];
	uint32_t size;

	if (argc != 2 || elf_file_open(open_regular_in_root(-1, argv[1]), &file, NULL) ||
	    !go_table_init(&table, file))
		return 1;
	while (fgets(line, sizeof(line), stdin)) {
		uint64_t pc = strtoull(line, NULL, 16);

		if (go_table_function(&table, pc, &function) &&
		    go_table_frame_size(&table, &function, pc, &size))
			printf("%" PRIu64 " %" PRIu64 " %u %u %" PRIu32 "\n", pc, function.entry,
			       function.flags, function.id, size);
	}
	elf_file_close(file);
	return 0;
}
