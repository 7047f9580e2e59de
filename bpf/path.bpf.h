/* Paths of files and cgroups, appended to a draft. No helper gives them in a tracepoint. */
#pragma once

#include "state.bpf.h"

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

static __always_inline void append_cgroup_path(struct draft *draft, struct cgroup *cgroup)
{
	draft->path_end = draft->used + PATH_BYTES_MAX;
	draft->cgroup = cgroup;
	bpf_loop(PATH_DEPTH_MAX, climb_cgroup, &draft, 0);
}
