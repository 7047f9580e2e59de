/*
 * The records that flow from capture through the pipeline: samples, and the metadata that is needed
 * to understand them. Both backends decode into this one form. Each record is one allocation.
 */
#pragma once

#include <stdlib.h>

#include "base/queue.h"
#include "event/aux_description.h"
#include "event/user_context.h"
#include "shared/memory.h"

#define RECORD_COMM_SIZE 16

enum record_kind {
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_MAPPING,
	RECORD_ADOPT, /* a running process became a target, so its mappings were never sent */
	RECORD_SPACE_END,
	RECORD_ALIVE, /* a process scan found this target */
	RECORD_CGROUP,
	RECORD_MODULE_LOAD,
	RECORD_MODULE_FREE,
	RECORD_CODE_ADDED, /* code was added to the kernel, such as a BPF program */
	RECORD_CODE_REMOVED,
	RECORD_THROTTLE,
	RECORD_UNTHROTTLE,
	RECORD_CPU_MISSED, /* a CPU may have run with no event open, until `loss.end` */
	RECORD_HARDWARE_LOST,
	RECORD_METADATA_LOST,
	RECORD_UNSEEN,	 /* how much CPU time has gone without a sample so far */
	RECORD_FUNCTION, /* describes an interpreted function, and bypasses the merge */
	RECORD_FREE,	 /* of a sampled block */
	RECORD_AUX,	 /* a chunk of hardware trace, dated when the kernel handed it over */
	RECORD_SAMPLE,
};

struct file_identity {
	uint64_t device, inode, size, modified_ns;
	uint64_t volume; /* tells apart the subvolumes of one device, whose inode numbers repeat */
	uint64_t base;	 /* where an ELF file begins that lies within this one */
	uint64_t changed_ns;
	uint32_t generation; /* 0 if unknown */
};

enum mapping_backing {
	BACKING_NONE,
	BACKING_FILE,
	BACKING_VDSO,
};

struct mapping_record {
	uint64_t start, end, offset;
	enum mapping_backing backing;
	/* A size of 0 means unknown contents. They are no newer than `modified_ns`, if set. */
	struct file_identity file;
	const char *path;    /* as the process sees it */
	const char *fs_path; /* from the root of the file's own file system; may be empty */
	bool shared;	     /* it was mapped with MAP_SHARED */
	/*
	 * Anonymous memory that lies among a file's mappings may hold that file's text. Then these
	 * are the bounds of the file's next mapping, which `offset`, `file` and `path` describe.
	 */
	uint64_t neighbour, neighbour_end;
};

enum wait_half {
	WAIT_NONE,
	WAIT_BEGINS,
	WAIT_ENDS,  /* it has a tid and times, but no stack */
	WAIT_WHOLE, /* both halves in one, with the stack on which the thread resumed */
	WAIT_WAKER, /* the stack that ended the sleep of `woken_tid`; its pid is 0 unless a target's
		     */
};

enum wait_state {
	WAIT_SLEEP,
	WAIT_IO,
	WAIT_RUNNABLE,
};

struct sample_record {
	uint16_t event;
	bool has_user, is_32_bit;
	uint32_t lane; /* samples are numbered for each lane and event */
	uint64_t sequence;
	uint64_t wait_id;		/* the same in all records of one wait */
	uint64_t blocked_ns, queued_ns; /* the wait so far, before and after the wake-up */
	uint64_t weight_ns; /* of an ended wait: its length plus the waits that it stands for */
	enum wait_half wait_half;
	enum wait_state wait_state;
	uint64_t futex; /* of a waker: a number for the futex that it wakes a thread from, or 0 */
	uint32_t woken_tid;
	bool wakes_to_exit;
	bool wait_was_found; /* a sweep found it, so it used no ring and has no `sequence` */
	/* A sample that was decoded from a hardware trace has a pc and no stack. */
	bool is_decoded;
	uint16_t latency, decoded_events; /* the second has bits of enum spe_event */
	struct sampled_block block;	  /* of `alloc` and `heap`; otherwise zeros */
	bool has_returned;		  /* its pc is a return address */
	const void *fields;		  /* a tracepoint's record */
	size_t fields_size;
	uint64_t cgroup, label_cgroup; /* ids in cgroup v2, and in one v1 hierarchy */
	char process_name[RECORD_COMM_SIZE];
	const uint64_t *kernel_stack; /* innermost first */
	size_t kernel_depth;
	bool kernel_stack_cut;
	bool partly_unreadable; /* it lacks its kernel stack or its user registers */
	struct user_registers registers;
	struct stack_copy stack;
	/* May be NULL. It has been checked: all its frames follow it, and its runtime is known. */
	const struct interpreted_stack *interpreted;
	const struct sample_labels *labels; /* may be NULL; its `size` bytes do follow it */
};

struct aux_record {
	uint64_t start, end;
	unsigned int flags; /* enum bd_aux_flag bits */
	const uint8_t *bytes;
	size_t size;
	struct tick_line clock; /* for its packets; zeros if they have no times */
	uint64_t cgroup;
	char process_name[RECORD_COMM_SIZE];
};

struct record {
	struct record *next;
	size_t bytes; /* of the allocation */
	enum record_kind kind;
	uint32_t cpu;
	uint64_t time;
	uint32_t pid, tid;
	uint64_t space; /* 0 where only the pid is known */
	/*
	 * Orders the states of one address space: the generation where BPF numbers the mappings,
	 * and otherwise the time.
	 */
	uint64_t version;
	bool own_root;	 /* the process has the collector's root directory */
	bool other_root; /* it is known not to; perf's records tell neither */
	char comm[RECORD_COMM_SIZE];
	union {
		struct sample_record sample;
		struct mapping_record mapping;
		struct aux_record aux;
		struct {
			uint64_t parent_space; /* equal to `space` if they share it */
			uint32_t parent_pid, parent_tid;
		} fork;
		struct {
			const char *path; /* NULL or empty if unknown */
		} exec;
		struct {
			uint64_t address;
		} freed;
		struct {
			int status; /* as wait() gives it; negative if unknown */
		} exit;
		struct {
			bool changing; /* a mapping has been made, and has not been numbered yet */
		} alive;
		struct {
			uint64_t id;
			uint32_t hierarchy;
			const char *path;
		} cgroup;
		struct {
			uint64_t address, size;
			const char *name;
		} code; /* also for modules */
		struct {
			const void *bytes; /* struct function_metadata, unchecked */
			size_t size;
		} function;
		struct {
			uint64_t count, end;
			uint16_t event;
			bool untraceable; /* no gap in the versions will show what was lost */
		} loss;			  /* also for throttling */
		struct {
			uint64_t ns;
			uint16_t event;
			bool is_exact;
		} unseen;
	};
};

/* Returns a zeroed record followed by `extra` uninitialized bytes, to be freed, or NULL. */
struct record *record_create(enum record_kind kind, uint64_t time, size_t extra);

static inline void *record_extra(struct record *record)
{
	return record + 1;
}

/* A queue that owns its records. A zeroed one is empty. */
struct record_list {
	QUEUE(struct record);
	size_t bytes;
};

void record_list_push(struct record_list *list, struct record *record);
/* Returns NULL if the list is empty. */
struct record *record_list_pop(struct record_list *list);
/* Moves all of `from` to the end of `to`. */
void record_list_move(struct record_list *to, struct record_list *from);
void record_list_clear(struct record_list *list);
