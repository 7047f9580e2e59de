/* The layouts that BPF and user space agree on for interpreters, their frames and functions. */
#pragma once

#include "shared/events.h"
#include "shared/labels.h"

#define INTERPRETED_DEPTH_MAX 1024
#define INTERPRETED_TEXT_MAX 512
#define LINE_TABLE_MAX (16 * 1024)
/* Smaller mappings are looked at only for labels. */
#define INTERPRETER_BYTES_MIN (1 << 20)
/* A function that is still being sampled is sent again after 2^33 ns, about 9 s. */
#define FUNCTION_EPOCH_SHIFT 33

/* The languages that have a walk: each one's kind, and the name of its folder in runtimes/. */
#define FOR_EACH_WALK(entry)                                                                       \
	entry(RUNTIME_PYTHON, python) entry(RUNTIME_PHP, php) entry(RUNTIME_V8, v8)                \
		entry(RUNTIME_RUBY, ruby) entry(RUNTIME_LABELS, labels)

#define RUNTIME_KIND(kind, name) kind,
enum runtime_kind {
	FOR_EACH_WALK(RUNTIME_KIND) RUNTIME_KINDS,
};

/* An interpreter as it is mapped. All other addresses count from `base`, one mapping's start. */
struct interpreter {
	__u64 base;
	__u64 origin;		 /* the link-time address of `base` */
	__u64 code, code_size;	 /* all its executable segments, and whatever lies between them */
	__u64 loop, loop_size;	 /* the function that runs interpreted code */
	__u64 entry, entry_size; /* one that does little but call it; or zeros */
	__u32 runtime, version;
	__u64 own[24]; /* the language's own part: see layout.h in its folder */
};

/*
 * The sampler knows this many interpreters of an address space, each of another kind. They fill its
 * slots in order, so a process with none costs one lookup however many languages there are.
 */
#define INTERPRETER_SLOTS 3
/* The file that holds a process's labels is kept like an interpreter, in a slot after those. */
#define LABELS_SLOT INTERPRETER_SLOTS
/* It is added to the `offset` of such a file, since a mapping may hold an interpreter too. */
#define LABELS_FILE_MARK 1

/* Tells apart the slots of all address spaces, or their kinds of interpreter. */
static inline __u64 interpreter_key(__u64 space, __u32 slot_or_kind)
{
	return space * (RUNTIME_KINDS + INTERPRETER_SLOTS) + slot_or_kind;
}

/* One executable mapping of a file. */
struct interpreter_file {
	__u64 inode, file_size, modified_ns, offset;
	__u64 device; /* as the kernel encodes it */
};

struct interpreted_frame {
	__u64 function; /* a key; 0 if it could not be read */
	/*
	 * For the outermost of the frames that one call of the loop runs: an address in that
	 * call's native frame. Otherwise 0.
	 */
	__u64 anchor;
	__s64 position; /* in the function's instructions */
};

enum interpreted_flags {
	INTERPRETED_CUT = 1 << 0,
	INTERPRETED_WAITS_FOR_LOCK = 1 << 1, /* the runtime's global one */
	INTERPRETED_NO_ANCHORS = 1 << 2,     /* each call of the loop runs one frame */
	INTERPRETED_NO_THREAD = 1 << 3,	     /* a main thread with no thread state found */
	INTERPRETED_COLLECTS = 1 << 4,	     /* the thread is collecting garbage */
	INTERPRETED_OWN_FLAGS = 1 << 8,	     /* this bit and those above it are the language's */
};

/* A sample's SECTION_INTERPRETED, all pieces joined. The frames follow, innermost first. */
struct interpreted_stack {
	__u64 code_start, code_end, loop_start, loop_end;
	__u16 runtime, flags;
	__u32 depth;
	__u64 thread_name; /* the key of a description that has only a name, or 0 */
	__u64 own[5];	   /* for the language's part in user space; zeros at first */
};

/* The name, the file, the scope and the line table follow. */
struct function_metadata {
	struct metadata header;
	__u64 key;
	__u64 cgroup, label_cgroup; /* it names only samples from these cgroups */
	__u32 runtime, version;
	__s32 first_line;
	__u16 name_size, file_size, lines_size;
	__u8 name_width, file_width; /* the bytes of each code point; 0 for UTF-8 */
	__u16 scope_size;
	__u8 scope_width;
	__u8 kind; /* of function, in the language's own terms */
};
