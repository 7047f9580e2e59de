#include <sys/sysmacros.h>

#include "base/hash.h"
#include "base/util.h"
#include "binary/binary.h"
#include "capture/ring/decode.h"
#include "shared/events.h"

#define PATH_CUT "..."
/* What a path needs beyond the size of its names. */
#define PATH_EXTRA (sizeof(PATH_CUT) + 1)

/* Joins names that come innermost first. Returns whether the path is whole. */
static bool join_path(char *out, const char *names, size_t size)
{
	bool whole = size && !names[size - 1] && (size == 1 || !names[size - 2]);
	size_t end = whole ? size - 1 : size;
	char *at = whole || !size ? out : stpcpy(out, PATH_CUT);

	while (end) {
		const char *before = memrchr(names, 0, end - 1);
		size_t start = before ? (size_t)(before - names) + 1 : 0;

		*at++ = '/';
		at = mempcpy(at, names + start, end - 1 - start);
		end = start;
	}
	if (whole && at == out)
		*at++ = '/';
	*at = 0;
	return whole;
}

static void decode_mapping(struct record *record, const struct mapping_metadata *raw, size_t room)
{
	size_t path_size = MIN(raw->path_size, room);
	char *path = record_extra(record), *fs_path = path + path_size + PATH_EXTRA;
	struct mapping_record *mapping = &record->mapping;

	join_path(path, raw->paths, path_size);
	if (!join_path(fs_path, raw->paths + path_size, MIN(raw->fs_path_size, room - path_size)))
		*fs_path = 0;
	*mapping = (struct mapping_record){
		.start = raw->start,
		.end = raw->end,
		.offset = raw->offset,
		.path = path,
		.fs_path = fs_path,
	};
	if (raw->header.flags & METADATA_VDSO)
		mapping->backing = BACKING_VDSO;
	mapping->shared = raw->header.flags & METADATA_SHARED;
	if (!(raw->header.flags & METADATA_FILE))
		return;
	if ((raw->header.flags & METADATA_HUGE) || mapping_is_memory(mapping)) {
		mapping->offset = 0;
		return;
	}
	mapping->backing = BACKING_FILE;
	mapping->file = (struct file_identity){
		.device = makedev(raw->device >> KERNEL_MINOR_BITS,
				  raw->device & ((1U << KERNEL_MINOR_BITS) - 1)),
		.inode = raw->inode,
		.size = raw->file_size,
		.modified_ns = raw->modified_ns,
		.changed_ns = raw->changed_ns,
		.generation = raw->inode_generation,
	};
	/* The path from the root of the file system leads through the subvolume. */
	if (raw->header.flags & METADATA_SUBVOLUMES)
		mapping->file.volume = hash_bytes(fs_path, strlen(fs_path));
}

/* `room` is the number of bytes after the fixed part. */
static void decode_body(struct record *record, const void *bytes, size_t room)
{
	const struct fork_metadata *fork = bytes;
	const struct cgroup_metadata *cgroup = bytes;
	const struct module_metadata *module = bytes;
	char *text = record_extra(record);

	switch (record->kind) {
	case RECORD_FORK:
		record->fork.parent_space = fork->parent_space;
		record->fork.parent_pid = fork->parent_pid;
		record->fork.parent_tid = fork->parent_tid;
		break;
	case RECORD_EXEC:
		join_path(text, (const char *)bytes + sizeof(struct metadata), room);
		record->exec.path = text;
		break;
	case RECORD_EXIT:
		record->exit.status = (int)((const struct exit_metadata *)bytes)->status;
		break;
	case RECORD_FREE:
		record->freed.address = ((const struct free_metadata *)bytes)->address;
		break;
	case RECORD_MAPPING:
		decode_mapping(record, bytes, room);
		break;
	case RECORD_ALIVE:
		record->alive.changing = fork->header.flags & METADATA_CHANGING;
		break;
	case RECORD_CGROUP:
		join_path(text, cgroup->path, room);
		record->cgroup.id = cgroup->key.id;
		record->cgroup.hierarchy = cgroup->key.hierarchy;
		record->cgroup.path = text;
		break;
	case RECORD_MODULE_LOAD:
	case RECORD_MODULE_FREE:
		*(char *)mempcpy(text, module->name, sizeof(module->name)) = 0;
		record->code.name = text;
		break;
	default:
		break;
	}
}

static int decode_function(const struct metadata *raw, size_t size, struct record_list *out)
{
	struct record *record = record_create(RECORD_FUNCTION, raw->time, size);

	if (!record)
		return -ENOMEM;
	record->function.bytes = memcpy(record_extra(record), raw, size);
	record->function.size = size;
	record_list_push(out, record);
	return 0;
}

int decode_metadata(const void *bytes, size_t size, struct record_list *out)
{
	static const struct {
		enum record_kind kind;
		size_t size;
	} layouts[] = {
		[METADATA_FORK] = {RECORD_FORK, sizeof(struct fork_metadata)},
		[METADATA_EXEC] = {RECORD_EXEC, sizeof(struct metadata)},
		[METADATA_EXIT] = {RECORD_EXIT, sizeof(struct exit_metadata)},
		[METADATA_MAPPING] = {RECORD_MAPPING, sizeof(struct mapping_metadata)},
		[METADATA_ADOPT] = {RECORD_ADOPT, sizeof(struct metadata)},
		[METADATA_SPACE_END] = {RECORD_SPACE_END, sizeof(struct metadata)},
		[METADATA_CGROUP] = {RECORD_CGROUP, sizeof(struct cgroup_metadata)},
		[METADATA_MODULE_LOAD] = {RECORD_MODULE_LOAD, sizeof(struct module_metadata)},
		[METADATA_MODULE_FREE] = {RECORD_MODULE_FREE, sizeof(struct module_metadata)},
		[METADATA_FREE] = {RECORD_FREE, sizeof(struct free_metadata)},
		[METADATA_ALIVE] = {RECORD_ALIVE, sizeof(struct metadata)},
	};
	const struct metadata *raw = bytes;

	if (size >= sizeof(*raw) && raw->kind == METADATA_FUNCTION)
		return decode_function(raw, size, out);
	if (size < sizeof(*raw) || raw->kind >= ARRAY_SIZE(layouts) ||
	    size < layouts[raw->kind].size)
		return 0;

	struct record *record = record_create(layouts[raw->kind].kind, raw->time,
					      size - sizeof(*raw) + 2 * PATH_EXTRA);

	if (!record)
		return -ENOMEM;
	record->cpu = raw->cpu;
	record->pid = raw->pid;
	record->tid = raw->tid;
	record->space = raw->space;
	record->version = raw->generation;
	record->own_root = raw->flags & METADATA_OWN_ROOT;
	record->other_root =
		!record->own_root && (raw->kind == METADATA_FORK || raw->kind == METADATA_EXEC ||
				      raw->kind == METADATA_ALIVE);
	memcpy(record->comm, raw->comm, RECORD_COMM_SIZE - 1);
	decode_body(record, bytes, size - layouts[raw->kind].size);
	record_list_push(out, record);
	return 0;
}
