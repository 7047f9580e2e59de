/* The settings, the maps that several programs share, and sending metadata. */
#pragma once

#include "common/compatible.bpf.h"
#include "shared/events.h"

#define NS_PER_S 1000000000ULL
/* The smallest page of any kernel, so a read within these bounds stays within one page. */
#define PAGE_BYTES 4096ULL

/* Keeps the compiler from merging two loads into one through a computed address. */
#define opaque(value) asm volatile("" : "+r"(value))

/* The lesser of a value and a constant, in a form that the verifier can follow. */
#define at_most(value, limit)                                                                      \
	({                                                                                         \
		__u64 bounded_ = (value);                                                          \
		asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(bounded_) : "i"(limit));        \
		bounded_;                                                                          \
	})

/* The kernel offers its tracing helpers only to programs that declare a compatible licence. */
char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings;
struct shared_state shared;

struct tracked_space {
	__u64 id;
	/* Raised before each attempt to send a mapping, so that a lost one shows. */
	__u64 generation;
	/* What has changed under the mmap lock that is being held; empty if `dirty_end` is 0. */
	__u64 dirty_start, dirty_end;
	/* The latest copy that a fork has made, and the generation at that instant. */
	__u64 copy, copy_generation;
	bool loading; /* an exec is filling it, and the registers are still the old program's */
};

/* By mm_struct: the address spaces of the targets. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 15);
	__type(key, __u64);
	__type(value, struct tracked_space);
} spaces SEC(".maps");

#if COMPATIBLE
struct owned_space {
	const struct mm_struct *mm;
	__u64 id;
};

/* By pid in the initial namespace: the address space that was last noted for a process. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct owned_space));
} owned_spaces SEC(".maps");
#endif

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} metadata SEC(".maps");

/*
 * A draft is the buffer in which a long record is built. Programs can preempt each other but not
 * themselves, so each has a draft of its own.
 */
enum draft_owner {
	DRAFT_MAPPING,
	DRAFT_FORK,
	DRAFT_EXEC,
	DRAFT_MOVE,
	DRAFT_NEW_CGROUP,
	DRAFT_PROCESS_SCAN,
	DRAFT_SWEEP,
	DRAFT_OWNERS,
};

#define DRAFT_BYTES (3 * PATH_BYTES_MAX)
#define NAME_BYTES_MAX 256

struct draft {
	/* Loops keep their state here, where the verifier does not try to follow it. */
	__u64 used, path_end;
	__u64 owner; /* set only in the compatible object */
	__u64 cursor, cursor_end;
	struct dentry *dentry, *root_dentry;
	struct vfsmount *mount, *root_mount;
	struct cgroup *cgroup;
	union {
		struct metadata header;
		struct mapping_metadata mapping;
		struct cgroup_metadata cgroup_record;
		struct blocked_thread blocked;
		char bytes[DRAFT_BYTES + NAME_BYTES_MAX];
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, DRAFT_OWNERS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct draft));
} drafts SEC(".maps");

static __always_inline struct draft *draft_of(__u32 owner)
{
	struct draft *draft = bpf_map_lookup_elem(&drafts, &owner);

	if (COMPATIBLE && draft)
		draft->owner = owner;
	return draft;
}

typedef struct draft *draft_context;

static __always_inline __u32 draft_handle(const draft_context *context)
{
	return (*context)->owner;
}

static __always_inline bool draft_restore(draft_context *context, __u32 handle)
{
	*context = bpf_map_lookup_elem(&drafts, &handle);
	return *context;
}

static __always_inline struct tracked_space *find_space(const struct mm_struct *mm)
{
	__u64 key = (__u64)mm;

	return bpf_map_lookup_elem(&spaces, &key);
}

static __always_inline void forget_space(const struct mm_struct *mm)
{
	__u64 key = (__u64)mm;

	bpf_map_delete_elem(&spaces, &key);
}

/* `how` is BPF_ANY for a new mm_struct, and BPF_NOEXIST for one that may be tracked already. */
static __noinline __attribute__((unused)) struct tracked_space *
insert_space(const struct task_struct *task, __u64 generation, __u64 how, bool loading)
{
	struct tracked_space space = {0}, *inserted;
	__u64 key = (__u64)FIELD(task, mm);

	space.id = next_number(&shared.last_space);
	space.generation = generation;
	space.loading = loading;
#if COMPATIBLE
	struct owned_space owned = {(const struct mm_struct *)key, space.id};
	__u32 pid = FIELD(task, tgid);

	if (!space.id && how == BPF_ANY)
		bpf_map_delete_elem(&spaces, &key);
	else if (space.id && !bpf_map_update_elem(&spaces, &key, &space, how))
		bpf_map_update_elem(&owned_spaces, &pid, &owned, BPF_ANY);
#else
	bpf_map_update_elem(&spaces, &key, &space, how);
#endif
	inserted = bpf_map_lookup_elem(&spaces, &key);
	if (!inserted && how == BPF_ANY)
		atomic_add(&shared.untracked, 1);
	return inserted;
}

/* Set while this CPU may be taking the ringbuf's lock. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} sending SEC(".maps");

static __always_inline __u64 *sending_here(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&sending, &only);
}

static __always_inline bool write_metadata(void *record, __u64 size, bool urgent)
{
	__u64 *busy = sending_here();
	long refused;

	if (!busy)
		return false;
	*busy = true;
	refused = bpf_ringbuf_output(&metadata, record, size,
				     urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	*busy = false;
	return !refused;
}

/* Only what is `urgent`, or a ringbuf that is filling up, wakes the reader before its timer. */
static __always_inline bool send_metadata(struct metadata *record, __u64 size, bool urgent)
{
	if (bpf_ringbuf_query(&metadata, BPF_RB_AVAIL_DATA) >= settings.wake_bytes)
		urgent = true;
	record->size = size;
	if (write_metadata(record, size, urgent))
		return true;
	atomic_add(&shared.metadata_dropped, 1);
	return false;
}

static __always_inline bool send_draft(struct draft *draft, bool urgent)
{
	return send_metadata(&draft->header, at_most(draft->used, sizeof(draft->bytes)), urgent);
}
