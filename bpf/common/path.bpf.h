/* Paths of files and cgroups, appended to a draft. No helper gives them in a tracepoint. */
#pragma once

#include "common/state.bpf.h"

#define PATH_DEPTH_MAX 256

static __always_inline bool append_name(struct draft *draft, const void *name)
{
	__u64 at = at_most(draft->used, DRAFT_BYTES);
	long size;

	if (at >= draft->path_end)
		return false;
	size = bpf_probe_read_kernel_str(draft->bytes + at, NAME_BYTES_MAX, name);
	if (size <= 1)
		return false;
	draft->used = at + size;
	return true;
}

/* Returns 1, to end a loop. */
static __always_inline long end_path(struct draft *draft)
{
	draft->bytes[at_most(draft->used++, DRAFT_BYTES)] = 0;
	return 1;
}

static __always_inline struct mount *mount_of(const struct vfsmount *mount)
{
	return (void *)mount - bpf_core_field_offset(struct mount, mnt);
}

static long climb_dentry(__u32 step, struct draft **context)
{
	struct draft *draft = *context;
	struct dentry *dentry = draft->dentry, *parent;
	struct vfsmount *visible = draft->mount;

	if (dentry == draft->root_dentry && visible == draft->root_mount)
		return end_path(draft);
	if (visible && dentry == BPF_CORE_READ(visible, mnt_root)) {
		struct mount *mount = mount_of(visible), *outer = BPF_CORE_READ(mount, mnt_parent);

		if (outer == mount)
			return end_path(draft);
		draft->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		draft->mount = (void *)outer + bpf_core_field_offset(struct mount, mnt);
		return 0;
	}
	parent = BPF_CORE_READ(dentry, d_parent);
	if (parent == dentry) {
		/* A memfd has a name but no directory. */
		if (step == 0)
			append_name(draft, BPF_CORE_READ(dentry, d_name.name));
		return end_path(draft);
	}
	draft->dentry = parent;
	return !append_name(draft, BPF_CORE_READ(dentry, d_name.name));
}
SPLIT_LOOP(climb_dentry, draft)

/* Without a mount, the path is from the root of the dentry's file system. Returns its size. */
static __noinline __u32 append_file_path(struct draft *draft, struct vfsmount *mount,
					 struct dentry *dentry)
{
	__u64 start = draft->used;

	draft->path_end = start + PATH_BYTES_MAX;
	draft->mount = mount;
	draft->dentry = dentry;
	bpf_loop(PATH_DEPTH_MAX, climb_dentry, &draft, 0);
	return draft->used - start;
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

/* As the current task sees it. `stacked` tells whether that is not where the file really lies. */
static __noinline __u32 append_visible_path(struct draft *draft, const struct file *file,
					    bool *stacked)
{
	const struct task_struct *task = current_task();
	struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	*stacked = BPF_CORE_READ(dentry, d_inode) != BPF_CORE_READ(file, f_inode) ||
		   stacked_path(file, &mount, &dentry);
	draft->root_mount = BPF_CORE_READ(task, fs, root.mnt);
	draft->root_dentry = BPF_CORE_READ(task, fs, root.dentry);
	return append_file_path(draft, mount, dentry);
}

static __always_inline struct cgroup *cgroup_parent(const struct cgroup *cgroup)
{
	return (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
}

static long climb_cgroup(__u32 step, struct draft **context)
{
	struct draft *draft = *context;
	struct cgroup *cgroup = draft->cgroup, *parent = cgroup_parent(cgroup);

	if (!parent)
		return end_path(draft);
	draft->cgroup = parent;
	return !append_name(draft, BPF_CORE_READ(cgroup, kn, name));
}
SPLIT_LOOP(climb_cgroup, draft)

static __always_inline void append_cgroup_path(struct draft *draft, struct cgroup *cgroup)
{
	draft->path_end = draft->used + PATH_BYTES_MAX;
	draft->cgroup = cgroup;
	bpf_loop(PATH_DEPTH_MAX, climb_cgroup, &draft, 0);
}
