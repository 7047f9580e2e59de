/*
 * What the walks of all languages share: reading the process, and describing its functions.
 *
 * A walk is compiled for two hosts: the kernel (runtimes/host.bpf.h), and user space, for a thread
 * that was blocked already (user/capture/bpf/remote_walk.c). Each host supplies the functions that
 * are declared here, and `at_most`, `bpf_loop`, `find_listed_thread`, SPLIT_LOOP and
 * VERIFIED_ALONE.
 *
 * The memory that is read may hold anything. Every loop has a fixed bound.
 */
#pragma once

#include "runtimes/walk_state.h"

/* Zeroes `to` if it fails. */
static bool read_target(struct interpreter_walk *walk, void *to, __u64 size, __u64 address);
/* Whether user space has lately been sent the function with `walk->function.key`. */
static bool function_is_known(struct interpreter_walk *walk);
static void send_function(struct interpreter_walk *walk, __u64 size);

static __always_inline __u64 read_word(struct interpreter_walk *walk, __u64 address)
{
	__u64 word = 0;

	read_target(walk, &word, sizeof(word), address);
	return word;
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* Adds the first INTERPRETED_TEXT_MAX bytes to `walk->hash`. False if they cannot be read. */
VERIFIED_ALONE int hash_remote(struct interpreter_walk *walk, __u64 address, __u64 whole_size)
{
	__u64 size = at_most(whole_size, INTERPRETED_TEXT_MAX), hash;

	if (!walk)
		return false;
	walk->words[size / WORD_BYTES] = 0;
	if (!read_target(walk, walk->words, size, address))
		return false;
	hash = mix(walk->hash, whole_size);
	for (__u64 i = 0; i < INTERPRETED_TEXT_MAX / WORD_BYTES && i * WORD_BYTES < size; i++)
		hash = mix(hash, walk->words[i]);
	walk->hash = hash;
	return true;
}

VERIFIED_ALONE int describe_function(struct interpreter_walk *walk)
{
	if (!walk)
		return 0;

	struct function_metadata *function = &walk->function;
	__u64 name = at_most(walk->name.size, INTERPRETED_TEXT_MAX);
	__u64 file = at_most(walk->file.size, INTERPRETED_TEXT_MAX);
	__u64 scope = at_most(walk->scope.size, INTERPRETED_TEXT_MAX);
	__u64 lines = at_most(walk->lines.size, LINE_TABLE_MAX);
	__u8 *bytes = walk->function_bytes;

	if (!read_target(walk, bytes, name, walk->name.address) ||
	    !read_target(walk, bytes + name, file, walk->file.address) ||
	    !read_target(walk, bytes + name + file, scope, walk->scope.address))
		return 0;
	bytes += name + file + scope;
	function->lines_size = read_target(walk, bytes, lines, walk->lines.address) ? lines : 0;
	function->header.kind = METADATA_FUNCTION;
	function->runtime = walk->interpreter.runtime;
	function->version = walk->interpreter.version;
	function->name_size = name;
	function->file_size = file;
	function->scope_size = scope;
	function->scope_width = walk->scope.width;
	function->name_width = walk->name.width;
	function->file_width = walk->file.width;
	send_function(walk, sizeof(*function) + name + file + scope + lines);
	return 0;
}

/*
 * The key of the function that has `walk->name`, `file`, `scope`, `lines` and `function.kind`, or
 * 0. It is made from what they hold, since an address may be another function's a moment later. So
 * the processes of one cgroup share their keys. All but the name may be empty.
 */
static __always_inline __u64 function_key(struct interpreter_walk *walk, __u64 address,
					  __s32 first_line)
{
	__u64 cgroup = mix(mix(0, walk->function.cgroup), walk->function.label_cgroup);
	__u64 form = (__u64)walk->function.kind << 32 | walk->interpreter.runtime << 24 |
		     walk->name.width << 8 | walk->file.width;

	walk->hash = mix(mix(mix(cgroup, walk->interpreter.version), first_line), form);
	if (!hash_remote(walk, walk->name.address, walk->name.size) ||
	    !hash_remote(walk, walk->file.address, walk->file.size))
		return 0;
	if (walk->scope.size) {
		walk->hash = mix(walk->hash, walk->scope.width);
		if (!hash_remote(walk, walk->scope.address, walk->scope.size))
			return 0;
	}
	if (!hash_remote(walk, walk->lines.address, walk->lines.size))
		walk->lines.size = 0;
	/* Only the start of a long table is hashed, so its key must not be shared. */
	if (walk->lines.size > INTERPRETED_TEXT_MAX)
		walk->hash = mix(mix(walk->hash, walk->space), address);
	walk->function.key = walk->hash | 1;
	walk->function.first_line = first_line;
	if (!function_is_known(walk))
		describe_function(walk);
	return walk->function.key;
}

/* Gives the thread the name at `walk->name`, in place of the kernel's short one. */
static __always_inline void name_thread(struct interpreter_walk *walk)
{
	walk->file = walk->scope = walk->lines = (struct remote_bytes){0};
	walk->function.kind = 0;
	walk->stack.thread_name = function_key(walk, 0, 0);
}

static __always_inline struct interpreted_frame *frame_at(struct interpreter_walk *walk,
							  __u64 index)
{
	return &walk->frames[at_most(index, INTERPRETED_DEPTH_MAX - 1)];
}

/* Detects a cycle by Brent's method: true once the list returns to a remembered address. */
static __always_inline bool has_cycle(struct interpreter_walk *walk, __u32 step, __u64 address)
{
	if (step && address == walk->cycle_mark)
		return true;
	if (!(step & (step - 1)))
		walk->cycle_mark = address;
	return false;
}
