#include "capture/interpreters.h"

#include <bpf/bpf.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/util.h"
#include "capture/decode.h"

/* What the walk has from its surroundings in the kernel. */
#define VERIFIED_ALONE static
#define SPLIT_LOOP(step, kind)
#define at_most(value, limit) MIN((uint64_t)(value), (uint64_t)(limit))
#define bpf_loop(count, body, context, flags)                                                      \
	for (uint32_t step = 0; step < (count) && !body(step, context); step++)

#include "runtimes.h"

struct outside_walk {
	struct interpreter_walk walk;
	struct outside_reader *reader;
	pid_t tid;
};

void interpreter_tables_add_file(const struct interpreter_tables *tables,
				 const struct file_identity *file, uint64_t offset,
				 const struct interpreter *interpreter)
{
	const struct interpreter_file key = {
		.inode = file->inode,
		.file_size = file->size,
		.modified_ns = file->modified_ns,
		.offset = offset,
		.device = major(file->device) << KERNEL_MINOR_BITS | minor(file->device),
	};

	*tables->in_use = true;
	bpf_map_update_elem(tables->files_fd, &key, interpreter, BPF_ANY);
}

void interpreter_tables_attach(const struct interpreter_tables *tables, uint64_t space,
			       const struct interpreter *interpreter)
{
	*tables->in_use = true;
	bpf_map_update_elem(tables->spaces_fd, &space, interpreter, BPF_ANY);
}

void interpreter_tables_detach(const struct interpreter_tables *tables, uint64_t space)
{
	bpf_map_delete_elem(tables->spaces_fd, &space);
}

static bool read_target(struct interpreter_walk *walk, void *to, __u64 size, __u64 address)
{
	const struct iovec ours = {to, size};
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct iovec theirs = {(void *)(uintptr_t)address, size};

	if (process_vm_readv(((struct outside_walk *)walk)->tid, &ours, 1, &theirs, 1, 0) ==
	    (ssize_t)size)
		return true;
	memset(to, 0, size);
	return false;
}

static bool function_is_known(struct interpreter_walk *walk)
{
	return map_get(&((struct outside_walk *)walk)->reader->described, walk->function.key);
}

/* Without memory the function stays unnamed. */
static void send_function(struct interpreter_walk *walk, __u64 size)
{
	struct outside_reader *reader = ((struct outside_walk *)walk)->reader;

	if (reader->functions.bytes < 32 * MIB &&
	    !decode_metadata(&walk->function, size, &reader->functions))
		map_put(&reader->described, walk->function.key, reader);
}

uint8_t *outside_reader_add(struct outside_reader *reader, const struct ring_record *record,
			    uint64_t thread_pointer, uint8_t *end)
{
	struct interpreter interpreter;

	if (bpf_map_lookup_elem(reader->spaces_fd, &record->space, &interpreter))
		return end;
	reader->walk = reader->walk ?: calloc(1, sizeof(*reader->walk));
	if (!reader->walk)
		return end;

	struct interpreter_walk *walk = &reader->walk->walk;

	reader->walk->reader = reader;
	reader->walk->tid = (pid_t)record->tid;
	walk->interpreter = interpreter;
	walk->thread_pointer = thread_pointer;
	walk->hint = (struct thread_hint){0};

	const struct ring_section section = {SECTION_INTERPRETED, walk_interpreter(walk, record),
					     0};

	if (!section.size)
		return end;
	end = mempcpy(end, &section, sizeof(section));
	end = mempcpy(end, &walk->stack, sizeof(walk->stack));
	return mempcpy(end, walk->frames, section.size - sizeof(walk->stack));
}

void outside_reader_deinit(struct outside_reader *reader)
{
	close_fd(&reader->spaces_fd);
	free(TAKE(reader->walk));
	map_deinit(&reader->described);
	record_list_clear(&reader->functions);
}
