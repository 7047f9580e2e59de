/* Appends paths of files and cgroups to a record buffer. Tracepoints have no helper for that. */
#pragma once

#include "common/state.bpf.h"

#define PATH_DEPTH_MAX 256

static __always_inline bool append_name(struct record_buffer *buffer, const void *name)
{
	__u64 at = at_most(buffer->used, BUFFER_BYTES);
	long size;

	if (at >= buffer->path_end)
		return false;
	size = bpf_probe_read_kernel_str(buffer->bytes + at, NAME_BYTES_MAX, name);
	if (size <= 1)
		return false;
	buffer->used = at + size;
	return true;
}

/* Returns 1, to end a loop. */
static __always_inline long end_path(struct record_buffer *buffer)
{
	buffer->bytes[at_most(buffer->used++, BUFFER_BYTES)] = 0;
	return 1;
}

static __always_inline struct mount *mount_of(const struct vfsmount *mount)
{
	return (void *)mount - bpf_core_field_offset(struct mount, mnt);
}

static long climb_dentry(__u32 step, struct record_buffer **context)
{
	struct record_buffer *buffer = *context;
	struct dentry *dentry = buffer->dentry, *parent;
	struct vfsmount *visible = buffer->mount;

	if (dentry == buffer->root_dentry && visible == buffer->root_mount)
		return end_path(buffer);
	if (visible && dentry == BPF_CORE_READ(visible, mnt_root)) {
		struct mount *mount = mount_of(visible), *outer = BPF_CORE_READ(mount, mnt_parent);

		if (outer == mount)
			return end_path(buffer);
		buffer->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		buffer->mount = (void *)outer + bpf_core_field_offset(struct mount, mnt);
		return 0;
	}
	parent = BPF_CORE_READ(dentry, d_parent);
	if (parent == dentry) {
		/* A memfd has a name but no directory. */
		if (step == 0)
			append_name(buffer, BPF_CORE_READ(dentry, d_name.name));
		return end_path(buffer);
	}
	buffer->dentry = parent;
	return !append_name(buffer, BPF_CORE_READ(dentry, d_name.name));
}
SPLIT_LOOP(climb_dentry, buffer)

/* Without a mount, the path is from the root of the dentry's file system. Returns its size. */
static __noinline __u32 append_file_path(struct record_buffer *buffer, struct vfsmount *mount,
					 struct dentry *dentry)
{
	__u64 start = buffer->used;

	buffer->path_end = start + PATH_BYTES_MAX;
	buffer->mount = mount;
	buffer->dentry = dentry;
	bpf_loop(PATH_DEPTH_MAX, climb_dentry, &buffer, 0);
	return buffer->used - start;
}

/*
 * Under overlayfs the mapped file is the layer's. Since 6.7 its path is the layer's too, and the
 * process's path lies in an enclosing struct. The flag that says so has changed its value between
 * releases, so this goes by what is found there.
 */
static __always_inline bool stacked_path(const struct file *file, struct vfsmount **mount,
					 struct dentry **dentry)
{
	const struct backing_file *backing = (const void *)file;
	const struct super_block *super;
	struct vfsmount *user_mount;
	struct dentry *user_dentry;
	unsigned long magic;

	if (!bpf_core_field_exists(backing->user_path))
		return false;
	user_mount = BPF_CORE_READ(backing, user_path.mnt);
	user_dentry = BPF_CORE_READ(backing, user_path.dentry);
	super = BPF_CORE_READ(user_dentry, d_sb);
	magic = BPF_CORE_READ(super, s_magic);
	if (super != BPF_CORE_READ(user_mount, mnt_sb) ||
	    (magic != OVERLAYFS_SUPER_MAGIC && magic != FUSE_SUPER_MAGIC))
		return false;
	*mount = user_mount;
	*dentry = user_dentry;
	return true;
}

/* Appends the path that the current task sees. Sets `stacked` if the real file lies elsewhere. */
static __noinline __u32 append_visible_path(struct record_buffer *buffer, const struct file *file,
					    bool *stacked)
{
	const struct task_struct *task = current_task();
	struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	*stacked = BPF_CORE_READ(dentry, d_inode) != BPF_CORE_READ(file, f_inode) ||
		   stacked_path(file, &mount, &dentry);
	buffer->root_mount = BPF_CORE_READ(task, fs, root.mnt);
	buffer->root_dentry = BPF_CORE_READ(task, fs, root.dentry);
	return append_file_path(buffer, mount, dentry);
}

static __always_inline struct cgroup *cgroup_parent(const struct cgroup *cgroup)
{
	return (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
}

static long climb_cgroup(__u32 step, struct record_buffer **context)
{
	struct record_buffer *buffer = *context;
	struct cgroup *cgroup = buffer->cgroup, *parent = cgroup_parent(cgroup);

	if (!parent)
		return end_path(buffer);
	buffer->cgroup = parent;
	return !append_name(buffer, BPF_CORE_READ(cgroup, kn, name));
}
SPLIT_LOOP(climb_cgroup, buffer)

static __always_inline void append_cgroup_path(struct record_buffer *buffer, struct cgroup *cgroup)
{
	buffer->path_end = buffer->used + PATH_BYTES_MAX;
	buffer->cgroup = cgroup;
	bpf_loop(PATH_DEPTH_MAX, climb_cgroup, &buffer, 0);
}
