/* The settings, shared state and record layouts that the BPF programs and user space agree on. */
#pragma once

#include <linux/types.h>

#include "shared/machine.h"
#include "shared/memory.h"
#include "shared/thinning.h"

#define EVENT_MAX 16
#define COMM_SIZE 16
#define KERNEL_DEPTH_MAX 127
#define PATH_BYTES_MAX 4096
#define TARGET_HIERARCHIES_MAX 4
#define LANES_PER_CPU_MAX 4
#define FIELDS_BYTES_MAX 2048
/* How much to copy of a stack whose top is unknown: a coroutine's, say. */
#define FOREIGN_STACK_BYTES (64 * 1024ULL)
/* A stack top further than this above the stack pointer is taken to belong to another stack. */
#define STACK_DEPTH_BYTES_MAX (1ULL << 30)
/* A perf record's size has 16 bits. */
#define PAYLOAD_MAX (60 * 1024)

/* ---- Settings and shared state ---- */

/* If the sampler sees every hit, it keeps one about every `interval_ns`, or one in `period`. */
struct event_settings {
	__u64 period, interval_ns;
	__u32 fields_size;
	__u32 no_stack;
};

enum idle_mode {
	IDLE_NONE,
	IDLE_INTERRUPTS,
	IDLE_ALL,
};

/* Fixed at load time, so that the verifier removes what is not used. */
struct settings {
	__u32 stack_limit;
	__u32 payload_limit; /* of one ring record */
	__u32 page_size;
	__u32 cpus; /* possible ones */
	__u32 lanes_per_cpu;
	__u32 label_hierarchy; /* the cgroup v1 hierarchy that labels samples, or 0 */
	__u32 wake_bytes;      /* this much unread metadata wakes the reader */
	/* The cgroup hierarchies that hold targets. */
	__u32 target_hierarchies[TARGET_HIERARCHIES_MAX];
	__u8 target_hierarchy_count;
	__u8 target_machine;
	__u8 target_processes;
	__u8 watch_cgroups; /* report every cgroup, since its name may make it a target */
	__u8 exec_paths;
	__u8 idle;
	__u8 has_wakers;
	__u8 has_waits, wait_event; /* the one that off-CPU samples belong to */
	struct memory_settings memory;
	struct event_settings events[EVENT_MAX];
};

/* Mapped by user space. */
#define EVER_TRACKED_BITS 12

struct shared_state {
	__u32 active_ring; /* which twin the sampler tries first */
	__u8 tracking;	   /* the hooks follow the targets */
	__u8 sampling;
	__u8 sweep_wanted;	 /* some open wait may lack a stack */
	__u8 machine_excluded;	 /* `target_machine` is off for now */
	__u8 seeding;		 /* the process scan turns wanted pids into targets */
	__u8 mappings_elsewhere; /* the mapping hook failed its check: perf reports them */
	__u8 has_interpreters;	 /* samples look for an interpreter only if this is set */
	__u8 label_controller;	 /* 1 + a controller of the labels' hierarchy, once one is known */
	__u8 forks_missed;	 /* some descendant of a target may not be among the processes */
	__u8 has_label_sources;	 /* like `has_interpreters`, for LABELS_SLOT */
	/* The process scan drops the processes that are targets only because of this pid. */
	__u32 leaving_pid;
	/* The collector's own pid namespace and root directory, which the probe fills in. */
	__u32 pid_level;
	__u64 pid_namespace, root_mount, root_dentry;
	__u64 registers_offset; /* in a kernel stack; only the compatible object needs it */
	__u64 last_space;
	/* Waits count between these times. They can still end after sampling has stopped. */
	__u64 waits_start, waits_end;
	__u8 timing_waits, before_first_sweep;
	__u8 has_resume_hook; /* a wait's stack can be copied when it ends */
	__u64 wait_epoch;     /* a sweep lists open waits of earlier epochs again */
	/* A sweep numbers the waits that it lists. User space sets the range that it has read. */
	__u64 last_serial, first_serial_read, last_serial_read;
	__u64 untracked_waits; /* waits for which the latest sweep found no room */
	__u64 open_wait_ns;    /* the time of the waits still open at the end */
	__u64 metadata_dropped;
	__u64 lost_frees; /* of sampled blocks: their records were refused, or no probe saw them */
	__u64 unfollowed_blocks;	/* samples of the heap that were dropped for want of room */
	__u64 untracked;		/* forks and execs that found no room in a table */
	__u64 no_lane[EVENT_MAX];	/* samples taken and dropped for want of a lane */
	__u32 discard_share[EVENT_MAX]; /* see thinning.h */
	__u64 tick_ns[EVENT_MAX]; /* the kernel's period, for a clock that sees all of a thread */
	__u64 skipped[EVENT_MAX]; /* samples for which the kernel skipped the sampler */
	/* By a hash of the mm_struct: whether any such address space has ever been a target's. */
	__u8 ever_tracked[1 << EVER_TRACKED_BITS];
};

/*
 * One writer at a time holds a lane, so its counts need no atomics, and its samples are numbered
 * in order of time even where programs nest or are preempted.
 */
struct lane {
	struct lane_counts {
		__u64 taken, dropped;
		__u64 written;	/* also the next sample's sequence number */
		__u64 next_due; /* the earliest time for the next sample */
		struct thinning thinning;
	} events[EVENT_MAX];
	__u64 holders;
	__u64 wait_records; /* those of the event's `taken` that belong to waits */
	__u64 waited_ns;    /* in a CPU's first lane: the weights of all waits that ended there */
	__u64 padding[5];   /* to a whole cache line */
};

enum process_flags {
	PROCESS_WITH_CHILDREN = 1 << 0,
	PROCESS_FROM_EXEC = 1 << 1, /* not a target until it execs */
};

struct cgroup_key {
	__u64 id;
	__u64 hierarchy; /* 0 is cgroup v2 */
};

enum probe_command {
	PROBE_TRACK_SELF,
	PROBE_FORGET_SELF,
};

/* ---- The sample rings ---- */

enum ring_record_kind {
	RING_SAMPLE,
	RING_CHUNK, /* sections of the sample that follows with the same lane and time */
};

enum sample_flags {
	SAMPLE_USER = 1 << 0,	 /* it has user registers */
	SAMPLE_LIMITED = 1 << 1, /* the copy stopped short of the stack's top */
	SAMPLE_32_BIT = 1 << 2,
	SAMPLE_IN_KERNEL = 1 << 3,
	SAMPLE_WAIT_BEGIN = 1 << 4,
	SAMPLE_WAIT_END = 1 << 5, /* only a tid and its times, unless the wait begins too */
	SAMPLE_WAIT_IO = 1 << 6,
	SAMPLE_WAIT_RUNNABLE = 1 << 7,
	SAMPLE_WAIT_FOUND = 1 << 8, /* by a sweep, in the middle of its wait */
	SAMPLE_UNREADABLE = 1 << 9, /* its kernel stack or its user registers could not be had */
	/* It ends a sleep. `weight_ns` is the sleeper's tid, and `queued_ns` its futex; or 0. */
	SAMPLE_WAKER = 1 << 10,
	SAMPLE_WAKES_TO_EXIT = 1 << 11, /* the sleeper's process is ending */
	SAMPLE_OTHER_STACK = 1 << 15,	/* not the stack that the thread began on: a fiber's, say */
	SAMPLE_BLOCK = 1 << 24,		/* it has a `block` */
	SAMPLE_RETURNED = 1 << 25,	/* its pc is the return address of an allocator's call */
};

/* What follows a perf record's header. Sections come after it. */
struct ring_record {
	__u32 raw_size; /* the kernel's: the bytes after this field */
	__u8 kind;
	__u8 event;
	__u16 chunks; /* how many were written before this record */
	__u32 lane;
	__u32 flags;
	__u64 sequence;
	__u64 time;
	union {
		struct {
			/* Of a wait: see struct sample_record. */
			__u64 wait_id, blocked_ns, queued_ns, weight_ns;
		};
		struct sampled_block block;
	};
	__u32 pid, tid;
	__u64 space; /* 0 if the address space is not tracked */
	__u64 generation;
	__u64 cgroup, label_cgroup;
	__u64 initial_sp;
	char comm[COMM_SIZE], process_name[COMM_SIZE];
	__u64 registers[REGISTER_COUNT]; /* by DWARF number */
};

enum section_kind {
	SECTION_USER_STACK,
	SECTION_KERNEL_STACK, /* addresses, innermost first */
	SECTION_FIELDS,	      /* a tracepoint's record */
	SECTION_GO_STACKS,
	SECTION_INTERPRETED, /* see interpreter.h */
	SECTION_CODE,	     /* the instructions that the thread was about to run */
	SECTION_LABELS,	     /* see labels.h */
};

/* The stacks of a Go thread. All fields but `system_sp` are 0 if it has no goroutine. */
struct go_stacks {
	__u64 low, high;	  /* of the goroutine's stack */
	__u64 saved_sp, saved_pc; /* where the goroutine last left it */
	__u64 system_sp;	  /* where the next call on the system stack begins */
	__u64 saved_link;	  /* the goroutine's link register, where there is one */
};

/* `size` bytes follow; it is a multiple of 8. */
struct ring_section {
	__u32 kind;
	__u32 size;
	__u64 address;
};

/* ---- The sweep for blocked threads ---- */

/* A listed wait that is still open. */
struct adopted_wait {
	__u64 serial, time;
	__u64 wait_id, blocked_ns, queued_ns;
};

/* A thread that a sweep lists. The record ends after `kernel_stack_size` bytes of the stack. */
struct blocked_thread {
	struct ring_record record;
	__u64 serial;
	__u64 thread_pointer;
	__u64 kernel_stack_size;
	__u64 kernel_stack[KERNEL_DEPTH_MAX];
};

/* ---- The listing of BPF programs ---- */

/* The verifier allows no more in one program. */
#define PROGRAM_FUNCTIONS_MAX 256

struct program_extent {
	__u64 address, size;
};

/* ---- The metadata ringbuf, and the process scan ---- */

enum metadata_kind {
	METADATA_FORK,	    /* struct fork_metadata */
	METADATA_EXEC,	    /* a new, empty address space; the program's path may follow */
	METADATA_EXIT,	    /* struct exit_metadata, from one or more of the last threads */
	METADATA_MAPPING,   /* struct mapping_metadata */
	METADATA_ADOPT,	    /* a process became a target with mappings that were never sent */
	METADATA_SPACE_END, /* nothing uses the address space any more */
	METADATA_CGROUP,    /* struct cgroup_metadata */
	METADATA_MODULE_LOAD,
	METADATA_MODULE_FREE, /* struct module_metadata, both */
	METADATA_ALIVE,	      /* from the process scan: a target, as it is now */
	METADATA_FUNCTION,    /* struct function_metadata, in interpreter.h */
	METADATA_FREE,	      /* struct free_metadata */
};

enum metadata_flags {
	METADATA_OWN_ROOT = 1 << 0, /* the process has the collector's root directory */
	METADATA_FILE = 1 << 1,
	METADATA_VDSO = 1 << 2,
	METADATA_CHANGING = 1 << 3,   /* a new mapping has not yet raised the generation */
	METADATA_SHARED = 1 << 4,     /* the file was mapped with MAP_SHARED */
	METADATA_HUGE = 1 << 5,	      /* the file is on hugetlbfs */
	METADATA_SUBVOLUMES = 1 << 6, /* inode numbers repeat within the file system */
};

struct metadata {
	__u8 kind;
	__u8 flags;
	__u16 size; /* of the whole record, before padding to 8 */
	__u32 cpu;
	__u64 time;
	__u32 pid, tid;
	__u64 space;
	__u64 generation;
	char comm[COMM_SIZE];
};

/* A new process starts at the generation that its parent had when the mappings were copied. */
struct fork_metadata {
	struct metadata header;
	__u64 parent_space; /* equal to `space` if they share it */
	__u32 parent_pid, parent_tid;
};

struct exit_metadata {
	struct metadata header;
	__u64 status;	  /* as wait() gives it */
	__u64 start_time; /* of the process */
};

/*
 * A path is sent as its names, each with a terminator, innermost first. A whole one ends with an
 * empty name.
 */
struct mapping_metadata {
	struct metadata header;
	__u64 start, end, offset;
	__u64 inode, file_size, modified_ns, changed_ns;
	__u32 device, inode_generation;
	__u32 path_size;    /* as the process sees it */
	__u32 fs_path_size; /* from the root of the file system that really holds it */
	char paths[];
};

struct free_metadata {
	struct metadata header;
	__u64 address;
};

struct cgroup_metadata {
	struct metadata header;
	struct cgroup_key key;
	char path[];
};

struct module_metadata {
	struct metadata header;
	char name[56];
};
