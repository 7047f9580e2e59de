#include "capture/bpf/kernel_types.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/map.h"
#include "base/util.h"

#define VOID_POINTER 1

struct type_selection {
	const struct btf *kernel;
	struct btf *chosen;
	uint32_t *new_ids; /* by the kernel's */
	bool failed;
};

/* A hash of the name without its "___flavour"; 0 for a type that no relocation starts from. */
static uint64_t root_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off || btf_is_func(type) || btf_is_var(type) || btf_is_datasec(type) ||
	    btf_is_decl_tag(type))
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off);
	const char *flavour = *name ? strstr(name + 1, "___") : NULL;

	return hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name)) | 1;
}

/* Turns one of the kernel's ids into the selection's, and copies the type if it is new. */
static uint32_t keep(struct type_selection *selection, uint32_t id)
{
	if (id && !selection->new_ids[id]) {
		int added = btf__add_type(selection->chosen, selection->kernel,
					  btf__type_by_id(selection->kernel, id));

		selection->failed |= added < 0;
		selection->new_ids[id] = MAX(added, 0);
	}
	return selection->new_ids[id];
}

/* Where a type holds its `index`th reference to another, or NULL. */
static uint32_t *reference(struct btf *btf, uint32_t id, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	if (btf_is_func_proto(type) && index)
		return index <= btf_vlen(type) ? &btf_params(type)[index - 1].type : NULL;
	if (btf_is_func_proto(type) || btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type))
		return index ? NULL : &type->type;
	return NULL;
}

static bool is_pointer(const struct btf *btf, uint32_t id)
{
	int resolved = btf__resolve_type(btf, id);

	return resolved > 0 && btf_is_ptr(btf__type_by_id(btf, resolved));
}

/* Renumbers the ids within the copied types. That appends types, and may move all in memory. */
static void keep_references(struct type_selection *selection)
{
	struct btf *chosen = selection->chosen;

	for (uint32_t id = VOID_POINTER + 1; id < btf__type_cnt(chosen); id++) {
		bool has_members = btf_is_composite(btf__type_by_id(chosen, id));

		for (uint32_t i = 0; reference(chosen, id, i); i++) {
			uint32_t old = *reference(chosen, id, i);
			uint32_t new = has_members &&is_pointer(selection->kernel, old)
					       ? VOID_POINTER
					       : keep(selection, old);

			*reference(chosen, id, i) = new;
		}
	}
}

static void keep_same_names(struct type_selection *selection, const struct btf *programs)
{
	CLEANUP(map_deinit) struct map wanted = {0};

	for (uint32_t id = 1; id < btf__type_cnt(programs); id++) {
		uint64_t name = root_name(programs, id);

		selection->failed |= name && map_put(&wanted, name, selection);
	}
	for (uint32_t id = 1; id < btf__type_cnt(selection->kernel); id++) {
		uint64_t name = root_name(selection->kernel, id);

		if (name && map_get(&wanted, name))
			keep(selection, id);
	}
}

struct btf *kernel_types_select(const struct btf *kernel, const struct btf *programs)
{
	AUTO_FREE uint32_t *new_ids = calloc(btf__type_cnt(kernel), sizeof(*new_ids));
	struct type_selection selection = {kernel, btf__new_empty(), new_ids, false};

	if (new_ids && selection.chosen && btf__add_ptr(selection.chosen, 0) == VOID_POINTER) {
		keep_same_names(&selection, programs);
		keep_references(&selection);
		if (!selection.failed)
			return selection.chosen;
	}
	btf__free(selection.chosen);
	return NULL;
}

const char *kernel_types_file_init(struct kernel_types_file *file)
{
	struct rlimit size;

	file->fd = -1;
	/* A limit on the size of files holds for this one too, and passing it raises a signal. */
	if (getrlimit(RLIMIT_FSIZE, &size) || size.rlim_cur != RLIM_INFINITY)
		return NULL;
	file->fd = memfd_create("backdraft-types", MFD_CLOEXEC);
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
	if (file->fd >= 0 && access(file->path, R_OK))
		close_fd(&file->fd);
	return file->fd < 0 ? NULL : file->path;
}

int kernel_types_file_fill(const struct kernel_types_file *file, const struct btf *kernel,
			   const struct btf *programs)
{
	if (file->fd < 0)
		return 0;

	struct btf *chosen = kernel_types_select(kernel, programs);
	uint32_t size = 0;
	const void *bytes = btf__raw_data(chosen ?: kernel, &size);
	int status = bytes ? write_all(file->fd, bytes, size) : -ENOMEM;

	btf__free(chosen);
	return status;
}

void kernel_types_file_deinit(struct kernel_types_file *file)
{
	close_fd(&file->fd);
}
