#include "capture/kernel_code.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/util.h"

void kernel_files_read(struct kernel_files *files)
{
	*files = (struct kernel_files){0};
	read_file_at(AT_FDCWD, "/proc/kallsyms", 256 * MIB, &files->kallsyms, NULL);
	read_file_at(AT_FDCWD, "/proc/modules", 4 * MIB, &files->modules, NULL);
	read_file_at(AT_FDCWD, "/sys/kernel/notes", MIB, &files->notes, &files->notes_size);
}

void kernel_files_deinit(struct kernel_files *files)
{
	free(files->kallsyms);
	free(files->modules);
	free(files->notes);
}
