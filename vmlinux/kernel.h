/*
 * The kernel's types, with only the fields that the programs use. CO-RE finds each field by name
 * when the programs load. A `___suffix` marks another spelling of the same type.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_KTHREAD 0x00200000
#define TASK_DEAD 0x80
#define SIGKILL 9
#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80
#define PROT_EXEC 0x4
#define READ_IMPLIES_EXEC 0x0400000
#define RWSEM_WRITER_LOCKED 1
#define OVERLAYFS_SUPER_MAGIC 0x794c7630
#define FUSE_SUPER_MAGIC 0x65735546
#define BTRFS_SUPER_MAGIC 0x9123683e
#define HUGETLBFS_MAGIC 0x958458f6

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifdef BD_ARM64
#include "arm64.h"
#else
#include "x86_64.h"
#endif

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic_long_t;

struct list_head {
	struct list_head *next;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

/* ---- Files ---- */

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
};

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	__s64 i_size;
	__s64 i_mtime_sec, i_ctime_sec;
	__u32 i_mtime_nsec, i_ctime_nsec;
	__u32 i_generation;
	struct hlist_head i_dentry;
};

struct inode___before_6_6 {
	struct timespec64 i_ctime;
};

struct inode___before_6_7 {
	struct timespec64 i_mtime;
};

struct inode___before_6_11 {
	struct timespec64 __i_mtime, __i_ctime;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
	struct hlist_node d_alias;
};

struct dentry___named_union {
	union {
		struct hlist_node d_alias;
	} d_u;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct backing_file {
	struct path user_path;
};

struct fs_struct {
	struct path root;
};

/* ---- Memory ---- */

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	void *slot[16];
};

struct maple_arange_64 {
	void *slot[10];
};

struct ma_state {
	struct maple_tree *tree;
	unsigned long index, last;
};

struct rw_semaphore {
	atomic_long_t count;
};

struct rw_semaphore___realtime {
	struct {
		atomic_t readers;
	} rwbase;
};

struct mm_struct {
	struct maple_tree mm_mt;
	atomic_t mm_users;
	struct rw_semaphore mmap_lock;
	unsigned long start_stack;
	struct file *exe_file;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	struct mm_struct *vm_mm;
	unsigned long vm_flags;
	unsigned long vm_pgoff;
	struct file *vm_file;
	void *vm_private_data;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct mm_struct___before_6_1 {
	struct rb_root mm_rb;
};

struct vm_area_struct___before_6_1 {
	struct rb_node vm_rb;
};

struct vm_special_mapping {
	const char *name;
};

struct trace_event_raw_mmap_lock {
	__u32 __data_loc_memcg_path;
};

/* ---- Control groups ---- */

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_root {
	unsigned int subsys_mask;
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

/* It begins with `self`, whose parent is the parent cgroup's `self`. */
struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1]; /* by controller */
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

/* ---- Tasks ---- */

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	atomic_t live;
};

typedef struct {
	unsigned long sig[1];
} sigset_t;

struct sigpending {
	sigset_t signal;
};

struct task_struct {
	unsigned int flags;
	struct mm_struct *mm;
	unsigned int personality;
	unsigned int __state;
	void *stack;
	unsigned int on_cpu;
	int exit_code;
	unsigned long nvcsw, nivcsw;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	__u64 start_time;
	char comm[16];
	struct fs_struct *fs;
	struct signal_struct *signal;
	struct sigpending pending;
	unsigned long sas_ss_sp, sas_ss_size;
	struct css_set *cgroups;
	struct thread_struct thread;
};

struct task_struct___before_5_14 {
	long state;
};

struct module {
	char name[56];
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct bpf_prog_aux {
	__u32 func_cnt;
	struct bpf_prog **func;
};

struct bpf_prog {
	__u32 jited_len;
	void *bpf_func;
	struct bpf_prog_aux *aux;
};

struct bpf_iter__bpf_prog {
	struct bpf_iter_meta *meta;
	struct bpf_prog *prog;
};

#pragma clang attribute pop
