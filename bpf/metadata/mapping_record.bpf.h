/* Describes one executable mapping of the current task, and sends it under a new generation. */
#pragma once

#include "common/task.bpf.h"
#include "runtimes/interpreters.bpf.h"

/* A file's first few mappings wake the reader, so that it can open the file before it is gone. */
#define URGENT_MAPPINGS 3
/* A mapping wakes the reader again after this long, since the reader closes idle files. */
#define URGENT_AGAIN_NS (5 * NS_PER_S)

/* From 6.13 on, the top bit of the nanoseconds says that someone has read the time. */
#define CTIME_NSEC_MASK 0x7fffffff

struct mapping_count {
	__u64 since, count;
};

/* By a hash of the file's identity; a collision costs only a prompt wake-up. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1 << 12);
	__type(key, __u64);
	__type(value, struct mapping_count);
} seen_files SEC(".maps");

static __always_inline bool file_is_new(const struct mapping_metadata *record)
{
	__u64 key = record->inode * 0x9e3779b97f4a7c15 + record->changed_ns + record->device;
	struct mapping_count *seen = bpf_map_lookup_elem(&seen_files, &key);
	struct mapping_count first = {record->header.time, 1};

	if (!seen) {
		bpf_map_update_elem(&seen_files, &key, &first, BPF_ANY);
		return true;
	}
	if (first.since - seen->since < URGENT_AGAIN_NS)
		return ++seen->count <= URGENT_MAPPINGS;
	seen->since = first.since;
	return true;
}

static __always_inline __u64 modified_ns(const struct inode *inode)
{
	const struct inode___before_6_7 *oldest = (const void *)inode;
	const struct inode___before_6_11 *older = (const void *)inode;

	if (bpf_core_field_exists(inode->i_mtime_sec))
		return BPF_CORE_READ(inode, i_mtime_sec) * NS_PER_S +
		       BPF_CORE_READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(older->__i_mtime))
		return BPF_CORE_READ(older, __i_mtime.tv_sec) * NS_PER_S +
		       BPF_CORE_READ(older, __i_mtime.tv_nsec);
	return BPF_CORE_READ(oldest, i_mtime.tv_sec) * NS_PER_S +
	       BPF_CORE_READ(oldest, i_mtime.tv_nsec);
}

static __always_inline __u64 changed_ns(const struct inode *inode)
{
	const struct inode___before_6_6 *oldest = (const void *)inode;
	const struct inode___before_6_11 *older = (const void *)inode;

	if (bpf_core_field_exists(inode->i_ctime_sec))
		return BPF_CORE_READ(inode, i_ctime_sec) * NS_PER_S +
		       (BPF_CORE_READ(inode, i_ctime_nsec) & CTIME_NSEC_MASK);
	if (bpf_core_field_exists(older->__i_ctime))
		return BPF_CORE_READ(older, __i_ctime.tv_sec) * NS_PER_S +
		       BPF_CORE_READ(older, __i_ctime.tv_nsec);
	return BPF_CORE_READ(oldest, i_ctime.tv_sec) * NS_PER_S +
	       BPF_CORE_READ(oldest, i_ctime.tv_nsec);
}

static __always_inline struct dentry *any_dentry(const struct inode *inode)
{
	void *alias = BPF_CORE_READ(inode, i_dentry.first);

	if (!alias)
		return NULL;
	if (bpf_core_field_exists(struct dentry___named_union, d_u.d_alias))
		return alias - bpf_core_field_offset(struct dentry___named_union, d_u.d_alias);
	return alias - bpf_core_field_offset(struct dentry, d_alias);
}

static __always_inline void describe_file(struct record_buffer *buffer, const struct file *file)
{
	const struct task_struct *task = current_task();
	const struct inode *inode = BPF_CORE_READ(file, f_inode);
	struct dentry *real = BPF_CORE_READ(file, f_path.dentry);
	struct mapping_metadata *record = &buffer->mapping;
	__u32 magic = BPF_CORE_READ(inode, i_sb, s_magic);
	bool stacked;

	record->header.flags = METADATA_FILE | root_flag(task);
	record->device = BPF_CORE_READ(inode, i_sb, s_dev);
	record->inode = BPF_CORE_READ(inode, i_ino);
	record->inode_generation = BPF_CORE_READ(inode, i_generation);
	record->file_size = BPF_CORE_READ(inode, i_size);
	record->modified_ns = modified_ns(inode);
	record->changed_ns = changed_ns(inode);
	if (magic == HUGETLBFS_MAGIC)
		record->header.flags |= METADATA_HUGE;
	if (magic == BTRFS_SUPER_MAGIC)
		record->header.flags |= METADATA_SUBVOLUMES;

	if (BPF_CORE_READ(real, d_inode) != inode)
		real = any_dentry(inode);
	record->path_size = append_visible_path(buffer, file, &stacked);
	/* This second path stays valid after the container and its mounts are gone. */
	if (real &&
	    (stacked || magic == BTRFS_SUPER_MAGIC || !(record->header.flags & METADATA_OWN_ROOT)))
		record->fs_path_size = append_file_path(buffer, NULL, real);
}

static __always_inline bool is_vdso(const struct vm_area_struct *vma)
{
	const struct vm_special_mapping *special = BPF_CORE_READ(vma, vm_private_data);
	char name[8] = "";

	if (!special)
		return false;
	bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(special, name));
	return name[0] == '[' && name[1] == 'v' && name[2] == 'd' && name[3] == 's';
}

/* A global function, so that the verifier does not follow each of its paths through the caller. */
__noinline int attach_interpreter(__u32 for_labels)
{
	const struct record_buffer *buffer = record_buffer_of(BUFFER_MAPPING);

	if (!buffer)
		return 0;

	const struct mapping_metadata *mapping = &buffer->mapping;
	struct interpreter_file file = {mapping->inode, mapping->file_size, mapping->modified_ns,
					mapping->offset + (for_labels ? LABELS_FILE_MARK : 0),
					mapping->device};
	const struct interpreter *known = bpf_map_lookup_elem(&interpreter_files, &file), *first;
	struct interpreter mapped;

	if (!known)
		return 0;
	copy_bytes(&mapped, known, sizeof(mapped));
	mapped.base = mapping->start;
	first = find_interpreter(mapping->header.space, 0);
	add_interpreter(mapping->header.space,
			for_labels ? LABELS_SLOT : first && first->runtime != mapped.runtime,
			&mapped);
	return 0;
}

/* Leaves a gap in the generations, so that the older mappings are no longer trusted. */
static __always_inline void lose_mapping(struct tracked_space *space)
{
	space->generation++;
	atomic_add(&shared.metadata_dropped, 1);
}

/* Sends a range that has, or is about to have, the file and the flags of the VMA at `address`. */
__noinline int send_range(__u64 address, __u64 start, __u64 end, __u64 page_offset)
{
	const struct vm_area_struct *vma = (const struct vm_area_struct *)address;
	const struct task_struct *task = current_task();
	const struct file *file = BPF_CORE_READ(vma, vm_file);
	struct record_buffer *buffer = record_buffer_of(BUFFER_MAPPING);
	struct tracked_space *space = find_space(FIELD(task, mm));
	struct mapping_metadata *record;

	if (!buffer || !space)
		return 0;
	/* Three programs of the compatible object share the buffer, and may preempt each other. */
	if (COMPATIBLE && !try_lock(&buffer->holders)) {
		lose_mapping(space);
		return 0;
	}
	record = &buffer->mapping;
	__builtin_memset(record, 0, sizeof(*record));
	/* The time is read first, so that no sample with the new generation is older than this. */
	describe(&record->header, METADATA_MAPPING, task, space);
	record->header.generation = ++space->generation;
	record->start = start;
	record->end = end;
	buffer->used = sizeof(*record);
	if (file) {
		record->offset = page_offset * settings.page_size;
		describe_file(buffer, file);
		if (BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE)
			record->header.flags |= METADATA_SHARED;
		if (shared.has_interpreters && record->end - record->start >= INTERPRETER_BYTES_MIN)
			attach_interpreter(false);
		if (shared.has_label_sources)
			attach_interpreter(true);
	} else if (is_vdso(vma)) {
		record->header.flags = METADATA_VDSO;
		record->offset = page_offset * settings.page_size;
	}
	send_buffer(buffer, file && file_is_new(record));
	if (COMPATIBLE)
		unlock(&buffer->holders);
	return 0;
}

static __always_inline void send_mapping(__u64 address)
{
	const struct vm_area_struct *vma = (const struct vm_area_struct *)address;

	send_range(address, BPF_CORE_READ(vma, vm_start), BPF_CORE_READ(vma, vm_end),
		   BPF_CORE_READ(vma, vm_pgoff));
}

/* Call it while a fork holds the parent's mmap lock. */
static __always_inline void note_copy(struct tracked_space *space, const struct mm_struct *copy)
{
	space->copy = (__u64)copy;
	space->copy_generation = space->generation;
}
