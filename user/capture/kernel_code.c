#include "capture/kernel_code.h"

#include <bpf/bpf.h>

#include "base/kernel_fs.h"
#include "capture/iterator.h"

void kernel_files_read(struct kernel_files *files)
{
	*files = (struct kernel_files){0};
	kernel_fs_read("/proc/kallsyms", 256 * MIB, &files->kallsyms, NULL);
	kernel_fs_read("/proc/modules", 4 * MIB, &files->modules, NULL);
	kernel_fs_read("/sys/kernel/notes", MIB, &files->notes, &files->notes_size);
}

void kernel_files_deinit(struct kernel_files *files)
{
	free(files->kallsyms);
	free(files->modules);
	free(files->notes);
}

static void ask_about_each(struct program_extents *extents)
{
	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);) {
		AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);
		uint64_t addresses[PROGRAM_FUNCTIONS_MAX] = {0};
		uint32_t sizes[PROGRAM_FUNCTIONS_MAX] = {0};
		struct bpf_prog_info info = {
			.nr_jited_ksyms = PROGRAM_FUNCTIONS_MAX,
			.jited_ksyms = (uintptr_t)addresses,
			.nr_jited_func_lens = PROGRAM_FUNCTIONS_MAX,
			.jited_func_lens = (uintptr_t)sizes,
		};
		uint32_t size = sizeof(info);

		if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size))
			continue;
		for (size_t i = 0; i < PROGRAM_FUNCTIONS_MAX && addresses[i]; i++) {
			if (vec_push(&extents->functions,
				     (struct program_extent){addresses[i], sizes[i]}))
				return;
		}
	}
}

void program_extents_read(struct program_extents *extents, int link)
{
	AUTO_VEC iterator_output output = {0};

	if (link < 0 || iterator_run(link, &output)) {
		ask_about_each(extents);
		return;
	}

	struct cursor listing = iterator_cursor(&output);

	for (const struct program_extent *extent;
	     (extent = cursor_take(&listing, sizeof(*extent)));) {
		if (extent->size && vec_push(&extents->functions, *extent))
			return;
	}
}
