/*
 * What user/runtime/v8/ and the walk agree on: where V8 keeps things, and what the walk sends.
 *
 * V8's collector moves functions, names and code at any time. So the walk reads all that names a
 * frame at the instant of the sample, and sends it as descriptions. Only a script's source is read
 * later, to turn positions into lines.
 */
#pragma once

#include "shared/interpreter.h"
#include "shared/machine.h"

/* These are the same in all versions. Offsets count from an object's start. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINE_OFFSET 24
#define V8_SCRIPT_ID 64

#define V8_STRING_LENGTH 12
#define V8_STRING_DATA 16   /* the characters, or the first string that this one refers to */
#define V8_STRING_SECOND 24 /* the second half, a slice's offset, or external characters */
#define V8_STRING_BYTES 32
/* The bits of a string's type. */
#define V8_STRING_TYPES 128
#define V8_STRING_FORM 7
#define V8_STRING_ONE_BYTE 8
#define V8_STRING_UNCACHED 16 /* only a virtual call gives these external characters */

enum v8_string_form {
	V8_SEQUENTIAL = 0,
	V8_CONS = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_THIN = 5,
};

/* From the frame pointer. A frame with no function has its type, times two, for a context. */
#define V8_FRAME_CONTEXT (-8)
#define V8_FRAME_FUNCTION (-16)
#define V8_FRAME_BYTECODE (-32)
#define V8_FRAME_BYTECODE_OFFSET (-40)

static inline int v8_is_object(__u64 word)
{
	return (word & 7) == 1;
}

/* The value of a small integer, or Smi. */
static inline __s32 v8_integer(__u64 word)
{
	return (__s32)(word >> 32);
}

/* One build of V8. It lies in an interpreter's `own`. user/runtime/v8/layouts.c fills it in. */
struct __attribute__((may_alias)) v8_layout {
	__u16 first_function_type, shared_type, scope_type, script_type, bytecode_type, code_type;
	__u16 byte_array_type, trusted_byte_array_type;
	__u16 function_shared;
	__u16 shared_name, shared_script, shared_literal_id;
	__u16 scope_first_variable; /* a slot */
	__u16 scope_start;	    /* a slot; 0 if it follows the names */
	__u16 script_url;
	__u16 bytecode_positions, bytecode_data;
	/* Where a page tells its first object's address: in its header, or in its metadata. */
	__u16 page_start, metadata_start;
	__u16 code_header; /* the bytes before the instructions */
	__u16 code_start;  /* 0 if the header is the Code itself */
	__u16 code_data, code_table, code_flags, code_size;
	__u16 regexp_kind, baseline_kind; /* Maglev's and TurboFan's follow the latter */
	/* Indexes in a Code's deoptimization data. */
	__u16 deopt_literals, deopt_id, deopt_shared, deopt_inlining;
	__u16 wraps_shared;  /* `deopt_shared` leads to a SharedFunctionInfoWrapper */
	__u16 has_bare_code; /* Maglev keeps no positions, except those of its calls */
	__u16 wasm_frame;    /* the type of such a frame */
	/* V8's table of the size of each bytecode, from the interpreter's `base`. It may be empty.
	 */
	__u16 sizes_size;
	__u64 sizes;
};
_Static_assert(sizeof(struct v8_layout) <= sizeof((struct interpreter){0}.own), "it fits");

#define v8_of(interpreter) ((struct v8_layout *)(interpreter)->own)

/*
 * The walk reports facts about the stack, which user space matches with the frames that it unwinds.
 * Some may be about stale words. Each is a struct interpreted_frame whose `anchor` is a frame
 * pointer plus one of these. They come in the order of their frame pointers.
 */
enum v8_fact {
	/* The frame's function has the key `function`. */
	V8_INTERPRETED, /* `position` is an offset in its bytecode, or -1 */
	V8_BASELINE,	/* `position` is an offset in its baseline code, or -1 */
	V8_OPTIMIZED,
	V8_BUILTIN, /* the frame's function has no script, and no key */
	/* The address in `position` lies in code, and is the frame's pc or a word near it. */
	V8_IN_OWN_CODE, /* optimized code of the frame's function, with the key `function` */
	V8_IN_OPTIMIZED_CODE,
	V8_IN_REGEXP,
	V8_IN_OTHER_CODE,
};
#define V8_FACT_MASK 7ULL

/* A description's `kind`. Its bytes travel in the place of a line table. */
enum v8_description {
	V8_FUNCTION, /* a struct v8_function, then pieces of text */
	V8_CODE,     /* a struct v8_code, without its unused keys */
	V8_PIECE,    /* of a table */
};

/* The tables of a function or of optimized code are sent as they are, in pieces. */
enum v8_table {
	V8_POSITIONS,
	/* Of a function in baseline code. */
	V8_OFFSETS = 1, /* the size of the code for each bytecode */
	V8_BYTECODES,
	V8_SIZES, /* the layout's `sizes` */
	/* Of optimized code. The last two stand in for positions: see `has_bare_code`. */
	V8_INLINING = 1, /* where each inlined function was called */
	V8_SAFEPOINTS,
	V8_RELOCATIONS,
	V8_TABLES,
};
#define V8_PIECES_MAX 8
#define V8_TABLE_BYTES_MAX (V8_PIECES_MAX * LINE_TABLE_MAX)

struct v8_tables {
	__u64 key;
	__u32 sizes[V8_TABLES];
};

static inline __u64 v8_piece_key(__u64 key, __u64 table, __u64 piece)
{
	return (key + (table * V8_PIECES_MAX + piece + 1) * 0x9e3779b97f4a7c15) | 1;
}

struct __attribute__((may_alias)) v8_function {
	struct v8_tables tables;
	__u64 script;
	__s32 script_id, source_length;
	__s32 line_offset;
	__s32 start; /* in the source; -1 if unknown */
};

/* A string may be made of several others. Each piece's characters follow it. */
struct __attribute__((may_alias, packed)) v8_text {
	__u16 size;
	__u8 width;
	__u8 is_file; /* else it is part of the name */
};

#define V8_INLINED_MAX 255

struct v8_code {
	struct v8_tables tables;
	__u64 start;
	__u64 inlined_count;
	__u64 functions[1 + V8_INLINED_MAX]; /* its own, then those inlined; 0 if unreadable */
};
