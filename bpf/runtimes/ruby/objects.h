/* Reads Ruby's strings, arrays, symbols and line tables, for the walk. */
#pragma once

#include "runtimes/ruby/layout.h"
#include "runtimes/walk.h"

/* The same in all versions. */
#define RUBY_OBJECT_BYTES 40 /* no object is smaller */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_TYPE_CLASS 2
#define RUBY_TYPE_MODULE 3
#define RUBY_TYPE_STRING 5
#define RUBY_TYPE_ARRAY 7
#define RUBY_TYPE_INTERNAL 0x1a
#define RUBY_USER_FLAG_SHIFT 12
#define RUBY_INTERNAL_SVAR 2
#define RUBY_INTERNAL_METHOD 6
#define RUBY_INTERNAL_ISEQ 7
#define RUBY_STRING_ON_HEAP 0x2000
#define RUBY_STRING_LENGTH 16
#define RUBY_STRING_POINTER 24
#define RUBY_ARRAY_EMBEDDED 0x2000
#define RUBY_ARRAY_LENGTH 16
#define RUBY_ARRAY_POINTER 32
#define RUBY_SYMBOLS_IDS 16
#define RUBY_ID_SCOPE_BITS 4
#define RUBY_IDS_PER_ROW 512
#define RUBY_BODY_SIZE 4
#define RUBY_BODY_INSTRUCTIONS 8
#define RUBY_BODY_BYTES 176 /* every field that is used lies within these */
#define RUBY_LINE_ENTRY_BYTES 12

static __always_inline const struct ruby_layout *ruby_layout(struct interpreter_walk *walk)
{
	return &ruby_of(&walk->interpreter)->layout;
}

/* These two pick a field from what has been read into `walk->words`. */
static __always_inline __u64 ruby_word(struct interpreter_walk *walk, __u64 offset)
{
	return walk->words[at_most(offset, RUBY_BODY_BYTES) / WORD_BYTES];
}

static __always_inline __u32 ruby_u32(struct interpreter_walk *walk, __u64 offset)
{
	return ruby_word(walk, offset) >> offset % WORD_BYTES * 8;
}

/* Reads the start of an object into `walk->words`. Returns its type, or 0. */
static __always_inline __u64 ruby_read_object(struct interpreter_walk *walk, __u64 object)
{
	read_target(walk, walk->words, RUBY_OBJECT_BYTES, object);
	return walk->words[0] & RUBY_TYPE_MASK;
}

/* Whether the object that has been read is the VM's own, of this `enum imemo_type`. */
static __always_inline bool ruby_is_internal(struct interpreter_walk *walk, __u64 type)
{
	return (walk->words[0] & (0xfULL << RUBY_USER_FLAG_SHIFT | RUBY_TYPE_MASK)) ==
	       (type << RUBY_USER_FLAG_SHIFT | RUBY_TYPE_INTERNAL);
}

/* Finds the bytes of a string. False, and no bytes, for any other value. */
static __always_inline bool ruby_text(struct interpreter_walk *walk, __u64 string,
				      struct remote_bytes *text)
{
	__u64 embedded = ruby_layout(walk)->string_embedded;

	*text = (struct remote_bytes){0};
	if (ruby_read_object(walk, string) != RUBY_TYPE_STRING)
		return false;
	text->address = ruby_word(walk, RUBY_STRING_POINTER);
	text->size = ruby_word(walk, RUBY_STRING_LENGTH);
	if (walk->words[0] & RUBY_STRING_ON_HEAP)
		return true;
	text->address = string + embedded;
	/* In 3.1 the bytes take the place of the length, which is then among the flags. */
	if (embedded == RUBY_STRING_LENGTH)
		text->size = walk->words[0] >> (RUBY_USER_FLAG_SHIFT + 2) & 0x1f;
	return true;
}

/* An element of an array, or 0. */
static __always_inline __u64 ruby_element(struct interpreter_walk *walk, __u64 array, __u64 index)
{
	__u64 elements = array + RUBY_ARRAY_LENGTH, length;

	if (ruby_read_object(walk, array) != RUBY_TYPE_ARRAY)
		return 0;
	length = walk->words[0] >> (RUBY_USER_FLAG_SHIFT + 3) & 0x7f;
	if (!(walk->words[0] & RUBY_ARRAY_EMBEDDED)) {
		elements = ruby_word(walk, RUBY_ARRAY_POINTER);
		length = ruby_word(walk, RUBY_ARRAY_LENGTH);
	}
	return index < length ? read_word(walk, elements + index * WORD_BYTES) : 0;
}

/* Sets `walk->name` to that of an ID. The table has rows of pairs: a string and a symbol. */
VERIFIED_ALONE int ruby_name_id(struct interpreter_walk *walk, __u64 table, __u64 id)
{
	if (!walk)
		return false;

	__u32 serial = id > ruby_layout(walk)->last_operator ? id >> RUBY_ID_SCOPE_BITS : id;
	__u64 rows = read_word(walk, table + RUBY_SYMBOLS_IDS);
	__u64 row = ruby_element(walk, rows, serial / RUBY_IDS_PER_ROW);

	return ruby_text(walk, ruby_element(walk, row, serial % RUBY_IDS_PER_ROW * 2ULL),
			 &walk->name);
}

static __always_inline __u64 ruby_count_bits(__u64 bits)
{
	bits -= bits >> 1 & 0x5555555555555555;
	bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
	return ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/*
 * How many entries of a line table begin at or before a position. A `succ_index_table` has that
 * rank itself for the first positions, in 7 bits each. Blocks of 512 positions follow. Each has the
 * rank before it, 9 bits of rank for each further 64 positions, and a bit for each position.
 */
static __always_inline __u64 ruby_rank(struct interpreter_walk *walk, __u64 table, __u64 position)
{
	const __u64 per_word = 9, direct_words = 6, block_bytes = 10 * WORD_BYTES;
	__u64 rest = position - per_word * direct_words, word = rest % 512 / 64, rank;

	if (position < per_word * direct_words)
		return read_word(walk, table + position / per_word * WORD_BYTES) >>
			       position % per_word * 7 &
		       0x7f;
	if (!read_target(walk, walk->words, block_bytes,
			 table + direct_words * WORD_BYTES + rest / 512 * block_bytes))
		return 0;
	rank = (__u32)walk->words[0] + (word ? walk->words[1] >> (word - 1) * 9 & 0x1ff : 0);
	return rank + ruby_count_bits(walk->words[2 + word] << (63 - rest % 64));
}

/* The line at `pc` in the body that has been read into `walk->words`, or 0. */
VERIFIED_ALONE int ruby_line(struct interpreter_walk *walk, __u64 pc)
{
	if (!walk)
		return 0;

	const struct ruby_layout *layout = ruby_layout(walk);
	__u64 position = (pc - ruby_word(walk, RUBY_BODY_INSTRUCTIONS)) / WORD_BYTES;
	__u64 entries = ruby_word(walk, layout->body_lines);
	__u64 count = ruby_u32(walk, layout->body_line_count), rank = 1;

	if (position > ruby_u32(walk, RUBY_BODY_SIZE))
		return 0;
	/* The pc is already past the instruction that is running. */
	if (count > 1 && position)
		rank = ruby_rank(walk, ruby_word(walk, layout->body_line_ranks), position - 1);
	if (rank - 1 >= count)
		return 0;
	return (__s32)read_word(walk, entries + (rank - 1) * RUBY_LINE_ENTRY_BYTES);
}
