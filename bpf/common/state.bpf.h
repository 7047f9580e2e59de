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

/* A global function takes only numbers. Copying a pointer turns it into one. */
static __always_inline __u64 as_number(__u64 pointer)
{
	__u64 number = 0;

	bpf_probe_read_kernel(&number, sizeof(number), &pointer);
	return number;
}

/* The kernel offers its tracing helpers only to programs that declare a compatible licence. */
char program_license[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings;
struct shared_state shared;

struct tracked_space {
	__u64 id;
	/* It is incremented before each attempt to send a mapping, so a lost one leaves a gap. */
	__u64 generation;
	/* What has changed under the mmap lock that is being held; empty if `dirty_end` is 0. */
	__u64 dirty_start, dirty_end;
	/* The mm_struct that the latest fork copied from this one, and the generation then. */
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
 * Long records are built in per-CPU buffers. Programs can preempt each other but not themselves, so
 * each program has a buffer of its own.
 */
enum buffer_owner {
	BUFFER_MAPPING,
	BUFFER_FORK,
	BUFFER_EXEC,
	BUFFER_MOVE,
	BUFFER_NEW_CGROUP,
	BUFFER_PROCESS_SCAN,
	BUFFER_SWEEP,
	BUFFER_OWNERS,
};

#define BUFFER_BYTES (3 * PATH_BYTES_MAX)
#define NAME_BYTES_MAX 256

struct record_buffer {
	/* Loops keep their state here, where the verifier does not try to follow it. */
	__u64 used, path_end;
	__u64 owner, holders; /* set only in the compatible object */
	__u64 cursor, cursor_end;
	struct dentry *dentry, *root_dentry;
	struct vfsmount *mount, *root_mount;
	struct cgroup *cgroup;
	union {
		struct metadata header;
		struct mapping_metadata mapping;
		struct cgroup_metadata cgroup_record;
		struct blocked_thread blocked;
		char bytes[BUFFER_BYTES + NAME_BYTES_MAX];
	};
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, BUFFER_OWNERS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct record_buffer));
} record_buffers SEC(".maps");

static __always_inline struct record_buffer *record_buffer_of(__u32 owner)
{
	struct record_buffer *buffer = bpf_map_lookup_elem(&record_buffers, &owner);

	if (COMPATIBLE && buffer)
		buffer->owner = owner;
	return buffer;
}

typedef struct record_buffer *buffer_context;

static __always_inline __u32 buffer_handle(const buffer_context *context)
{
	return (*context)->owner;
}

static __always_inline bool buffer_restore(buffer_context *context, __u32 handle)
{
	*context = bpf_map_lookup_elem(&record_buffers, &handle);
	return *context;
}

/* The mapping hooks run for every process. This lets them return without calling a helper. */
static __always_inline __u8 *ever_tracked(const struct mm_struct *mm)
{
	__u32 half;

	/* The verifier lets nothing multiply a pointer, but half of one is a number. */
	asm volatile("%0 = %1" : "=w"(half) : "w"((__u32)(__u64)mm));
	return &shared.ever_tracked[half * 0x9e3779b9U >> (32 - EVER_TRACKED_BITS)];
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

	*ever_tracked((const struct mm_struct *)key) = true;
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

/* The reader is woken before its timer only for an `urgent` record or a filling ringbuf. */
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

static __always_inline bool send_buffer(struct record_buffer *buffer, bool urgent)
{
	return send_metadata(&buffer->header, at_most(buffer->used, sizeof(buffer->bytes)), urgent);
}
