#include "capture/bpf/interpreters.h"

#include <bpf/bpf.h>
#include <sys/sysmacros.h>

#include "capture/bpf/programs.h"
#include "capture/ring/decode.h"

bool interpreter_tables_load_walk(const struct interpreter_tables *tables, enum runtime_kind kind,
				  const struct logger *log)
{
	return programs_load_walk(tables->programs, kind, log);
}

void interpreter_tables_load_walks(const struct interpreter_tables *tables,
				   const struct logger *log)
{
	for (uint32_t kind = 0; tables && kind < RUNTIME_KINDS; kind++)
		programs_load_walk(tables->programs, kind, log);
}

static void alert_sampler(const struct interpreter_tables *tables,
			  const struct interpreter *interpreter)
{
	if (interpreter->runtime == RUNTIME_LABELS)
		tables->programs->shared->has_label_sources = true;
	else
		tables->programs->shared->has_interpreters = true;
}

void interpreter_tables_add_file(const struct interpreter_tables *tables,
				 const struct file_identity *file, uint64_t offset,
				 const struct interpreter *interpreter)
{
	const struct interpreter_file key = {
		.inode = file->inode,
		.file_size = file->size,
		.modified_ns = file->modified_ns,
		.offset = offset + (interpreter->runtime == RUNTIME_LABELS ? LABELS_FILE_MARK : 0),
		.device = major(file->device) << KERNEL_MINOR_BITS | minor(file->device),
	};

	alert_sampler(tables, interpreter);
	bpf_map_update_elem(tables->files_fd, &key, interpreter, BPF_ANY);
}

void interpreter_tables_attach(const struct interpreter_tables *tables, uint64_t space,
			       const struct interpreter *interpreter)
{
	alert_sampler(tables, interpreter);
	if (interpreter->runtime == RUNTIME_LABELS) {
		bpf_map_update_elem(tables->spaces_fd,
				    &(__u64){interpreter_key(space, LABELS_SLOT)}, interpreter,
				    BPF_ANY);
		return;
	}
	for (uint32_t slot = 0; slot < INTERPRETER_SLOTS; slot++) {
		__u64 key = interpreter_key(space, slot);
		struct interpreter known;

		/* The hooks may be filling the same slots. */
		if (!bpf_map_update_elem(tables->spaces_fd, &key, interpreter, BPF_NOEXIST) ||
		    bpf_map_lookup_elem(tables->spaces_fd, &key, &known))
			return;
		if (known.runtime == interpreter->runtime) {
			bpf_map_update_elem(tables->spaces_fd, &key, interpreter, BPF_EXIST);
			return;
		}
	}
}

void interpreter_tables_detach(const struct interpreter_tables *tables, uint64_t space)
{
	for (uint32_t slot = 0; slot <= LABELS_SLOT; slot++)
		bpf_map_delete_elem(tables->spaces_fd, &(__u64){interpreter_key(space, slot)});
}
