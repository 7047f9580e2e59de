/* The records that flow from capture through the pipeline. Each is one allocation. */
#pragma once

#include <stdlib.h>

#include "base/queue.h"
#include "event/aux_description.h"
#include "event/user_context.h"

#define RECORD_COMM_SIZE 16

enum record_kind {
	RECORD_FORK,
	RECORD_EXEC,
	RECORD_EXIT,
	RECORD_MAPPING,
	RECORD_ADOPT, /* a process became a target with mappings that were never sent */
	RECORD_SPACE_END,
	RECORD_ALIVE, /* a process scan found this target */
	RECORD_CGROUP,
	RECORD_MODULE_LOAD,
	RECORD_MODULE_FREE,
	RECORD_CODE_ADDED, /* to the kernel: a BPF program, say */
	RECORD_CODE_REMOVED,
	RECORD_THROTTLE,
	RECORD_UNTHROTTLE,
	RECORD_CPU_MISSED, /* it may have run with no event open, until `loss.end` */
	RECORD_HARDWARE_LOST,
	RECORD_METADATA_LOST,
	RECORD_UNSEEN,	 /* a reading of the CPU time that has got no sample so far */
	RECORD_FUNCTION, /* an interpreted one; it needs no place in the merge */
	RECORD_AUX,	 /* a chunk of hardware trace, dated when the kernel gave it up */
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
	/* With a size of 0 the contents are unknown, but no newer than `modified_ns`, if set. */
	struct file_identity file;
	const char *path;    /* as the process sees it */
	const char *fs_path; /* from the root of the file's own file system; may be empty */
	bool shared;	     /* it was mapped with MAP_SHARED */
	/*
	 * For memory without a backing that lies among a file's mappings, and so may hold its text:
	 * the next of these begins at `neighbour`. The offset, the file and the path are that
	 * one's.
	 */
	uint64_t neighbour, neighbour_end;
};

enum wait_half {
	WAIT_NONE,
	WAIT_BEGINS,
	WAIT_ENDS,  /* only a tid and its times */
	WAIT_WHOLE, /* both in one, with the stack that the thread came back to */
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
	uint64_t blocked_ns, queued_ns; /* its length so far, before and after its wake-up */
	uint64_t weight_ns; /* at its end: that length, with the waits that it stands for */
	enum wait_half wait_half;
	enum wait_state wait_state;
	bool wait_was_found; /* by a sweep: it came through no ring, and has no number */
	/* Of a sample decoded from hardware trace, which has a pc and no stack. */
	bool is_decoded;
	uint16_t latency, decoded_events; /* the second has bits of enum spe_event */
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
	/* NULL, or whole: its frames follow it, and its runtime is a known one. */
	const struct interpreted_stack *interpreted;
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
	bool own_root; /* the process has the collector's root directory */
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
			int status; /* as wait() gives it; negative if unknown */
		} exit;
		struct {
			bool changing; /* a mapping is in place whose version is still to come */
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

/* Zeroed, with `extra` bytes after it that are not. The caller frees it. NULL without memory. */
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
/* NULL if it is empty. */
struct record *record_list_pop(struct record_list *list);
/* Moves all of `from` to the end of `to`. */
void record_list_move(struct record_list *to, struct record_list *from);
void record_list_clear(struct record_list *list);

/* `item` is a name to declare. NOLINTBEGIN(bugprone-macro-parentheses) */
#define list_for_each(item, list)                                                                  \
	for (const struct record *item = (list)->first; item; item = item->next)
/* NOLINTEND(bugprone-macro-parentheses) */
