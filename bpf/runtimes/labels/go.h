/*
 * Copies the pprof labels of the goroutine that a thread is running. They are a slice of keys and
 * values since Go 1.24, and were a map before. Neither changes once a goroutine points to it.
 */
#pragma once

#include "runtimes/walk.h"
#include "shared/goroutine.h"

/* Anything less is no address. */
#define GO_ADDRESS_MIN 4096
#define GO_BUCKET_SLOTS 8
/* A slot with a lower `tophash` is empty, or has been moved to the new buckets. */
#define GO_TOP_HASH_MIN 5
/* A map with more than 2^3 buckets has more labels than are kept. */
#define GO_BUCKET_BITS_MAX 3
#define GO_MAP_SAME_SIZE_GROW 8
/* Enough for those buckets, the old ones of a map that is growing, and their overflow buckets. */
#define GO_LABEL_STEPS (24 * (GO_BUCKET_SLOTS + 1))

struct go_string {
	__u64 address, size;
};

struct go_map {
	__u64 count;
	__u8 flags, bucket_bits;
	__u64 buckets, old_buckets;
};

struct go_bucket {
	__u8 top_hashes[GO_BUCKET_SLOTS];
	struct go_string keys[GO_BUCKET_SLOTS], values[GO_BUCKET_SLOTS];
	__u64 overflow;
};

struct go_labels_state {
	struct go_g g;
	__u64 goroutine;
	__u64 left; /* labels */
	__u64 item; /* the next of a slice; 0 for a map */
	struct go_map map;
	__u64 next_bucket, bucket, slot;
};

static __always_inline const struct label_source *
label_source_of(const struct interpreter *interpreter)
{
	return (const struct label_source *)interpreter->own;
}

static __always_inline struct go_labels_state *go_state(struct interpreter_walk *walk)
{
	_Static_assert(sizeof(struct go_labels_state) <= sizeof(walk->scratch), "it must fit");
	return (struct go_labels_state *)walk->scratch;
}

static __always_inline bool go_read_g(struct interpreter_walk *walk, __u64 address)
{
	return address >= GO_ADDRESS_MIN && address % WORD_BYTES == 0 &&
	       read_target(walk, &go_state(walk)->g, sizeof(struct go_g), address);
}

static __always_inline bool go_is_on_stack(struct interpreter_walk *walk)
{
	const struct go_g *g = &go_state(walk)->g;

	return walk->registers[REGISTER_SP] >= g->low && walk->registers[REGISTER_SP] <= g->high;
}

/* Go's code keeps the current G in a register. In C it is only in a thread-local word. */
static __always_inline __u64 go_g_candidate(struct interpreter_walk *walk, __u64 step)
{
	if (!step)
		return walk->registers[GO_REGISTER_G];
#ifdef BD_ARM64
	return read_word(walk, walk->thread_pointer + TLS_HEADER_BYTES + WORD_BYTES * (step - 1));
#else
	return read_word(walk, walk->thread_pointer - WORD_BYTES * step);
#endif
}

/* Reads the G that a field of the M points to. Returns its address, or 0 if it is not that M's. */
static __always_inline __u64 go_g_of(struct interpreter_walk *walk, __u64 m, __u64 field)
{
	__u64 address = read_word(walk, m + field);

	return go_read_g(walk, address) && go_state(walk)->g.m == m ? address : 0;
}

/* As in the sampler, an M counts only if its Gs point back to it, and the thread is on one. */
static long go_find_goroutine(__u32 step, struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	struct go_labels_state *state = go_state(walk);
	__u64 m, goroutine;
	bool is_ours;

	if (!go_read_g(walk, go_g_candidate(walk, step)))
		return 0;
	m = state->g.m;
	is_ours = go_is_on_stack(walk);
	if (!go_g_of(walk, m, 0))
		return 0;
	is_ours |= go_is_on_stack(walk);
	/* As a loop, this compiles to one whose end the verifiers of older kernels cannot see. */
	goroutine = go_g_of(walk, m, GO_M_CURRENT) ?: go_g_of(walk, m, GO_M_CURRENT + WORD_BYTES);
	if (!is_ours && !(goroutine && go_is_on_stack(walk)))
		return 0;
	state->goroutine = goroutine;
	return 1;
}
SPLIT_LOOP(go_find_goroutine, walk)

/* Appends the string whose header is at `at`. */
VERIFIED_ALONE int go_copy_string(struct interpreter_walk *walk, __u64 at)
{
	struct go_string string;

	if (!walk || !read_target(walk, &string, sizeof(string), at))
		return false;

	__u8 *out = walk->label_bytes + at_most(walk->labels.size, LABEL_BYTES_MAX);
	__u64 size = at_most(string.size, LABEL_STRING_MAX);
	__u16 header = size;

	if (size && !read_target(walk, out + sizeof(header), size, string.address)) {
		header |= LABEL_STRING_ABSENT;
		size = sizeof(string.address);
		copy_bytes(out + sizeof(header), &string.address, sizeof(string.address));
	}
	copy_bytes(out, &header, sizeof(header));
	walk->labels.size += sizeof(header) + size;
	return walk->labels.size <= LABEL_BYTES_MAX;
}

/* Returns whether more labels are wanted. */
static __always_inline bool go_copy_label(struct interpreter_walk *walk, __u64 key, __u64 value)
{
	__u32 before = walk->labels.size;

	if (go_copy_string(walk, key) && go_copy_string(walk, value))
		walk->has_labels = true;
	else
		walk->labels.size = before;
	return --go_state(walk)->left;
}

/* The old buckets follow the new ones. Returns 0 after the last. */
static __always_inline __u64 go_next_bucket(struct go_labels_state *state)
{
	__u64 count = 1ULL << at_most(state->map.bucket_bits, GO_BUCKET_BITS_MAX);
	__u64 old_count = state->map.flags & GO_MAP_SAME_SIZE_GROW ? count : count / 2;
	__u64 index = state->next_bucket++;

	if (index < count)
		return state->map.buckets + index * sizeof(struct go_bucket);
	if (!state->map.old_buckets || index - count >= old_count)
		return 0;
	return state->map.old_buckets + (index - count) * sizeof(struct go_bucket);
}

static long go_next_label(__u32 step __attribute__((unused)), struct interpreter_walk **context)
{
	struct interpreter_walk *walk = *context;
	struct go_labels_state *state = go_state(walk);
	__u64 key = state->item, distance = sizeof(struct go_string);

	if (key) {
		state->item += 2 * sizeof(struct go_string);
	} else if (state->slot < GO_BUCKET_SLOTS) {
		__u64 slot = state->slot++;

		if ((__u8)read_word(walk, state->bucket + slot) < GO_TOP_HASH_MIN)
			return 0;
		key = state->bucket + GO_BUCKET_SLOTS + slot * sizeof(struct go_string);
		distance *= GO_BUCKET_SLOTS;
	} else {
		state->slot = 0;
		state->bucket =
			read_word(walk, state->bucket + sizeof(struct go_bucket) - WORD_BYTES)
				?: go_next_bucket(state);
		return !state->bucket;
	}
	return !go_copy_label(walk, key, key + distance);
}
SPLIT_LOOP(go_next_label, walk)

static __always_inline void read_go_labels(struct interpreter_walk *walk)
{
	struct go_labels_state *state = go_state(walk);
	struct interpreter_walk *context = walk;
	struct go_string list;
	__u64 labels;

	state->goroutine = 0;
	bpf_loop(GO_TLS_WORDS + 1, go_find_goroutine, &context, 0);
	if (!state->goroutine)
		return;
	labels = read_word(walk,
			   state->goroutine + label_source_of(&walk->interpreter)->go_labels_at);
	list.address = labels ? read_word(walk, labels) : 0;
	if (!list.address || !read_target(walk, &state->map, sizeof(state->map), list.address))
		return;
	/* A map begins with its count, and a slice's first item with the address of a key. */
	if (state->map.count >= GO_ADDRESS_MIN) {
		state->item = list.address;
		list.size = read_word(walk, labels + WORD_BYTES);
	} else {
		state->item = state->next_bucket = state->slot = 0;
		state->bucket = go_next_bucket(state);
		list.size = state->map.count;
	}
	state->left = at_most(list.size, LABEL_PAIRS_MAX);
	if (state->left)
		bpf_loop(GO_LABEL_STEPS, go_next_label, &context, 0);
}
