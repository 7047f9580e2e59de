/* A Ruby process chooses its frames, the tags on its native stack, and the code in its library. */
#include "fuzz/fuzz.h"
#include "runtime/frames.h"
#include "runtime/ruby/anchors.h"
#include "runtime/ruby/hidden.h"

#define FRAMES_MAX 256
/* Addresses in the input have 16 bits. The interpreter's code is the lower half of them. */
#define CODE_END 0x8000
#define STACK_START 0x100
#define UNUSED_FRAME 1000

/*
 * The input has options, flags and the two counts in a byte each. Then come the stack's own words,
 * each native frame's address and size, each frame's anchor, and the copy of the native stack.
 */
FUZZ_TARGET(ruby_anchors, .keeps_layout = true)
{
	struct cursor in = cursor_over(data, size);
	uint8_t options = cursor_u8(&in);
	struct interpreted_stack stack = {.code_start = 2, .code_end = CODE_END};
	struct interpreted_frame raw[FRAMES_MAX];
	struct native_place places[FRAMES_MAX];
	uint32_t native[FRAMES_MAX] = {0};
	int interpreted[FRAMES_MAX];
	struct stack_segment segment = {.address = STACK_START};
	struct sample_record sample = {.stack = {.segments = &segment, .count = 1}};
	struct interleaving interleaving;
	size_t native_count, next = 0;

	stack.flags = cursor_u8(&in);
	stack.depth = cursor_u8(&in);
	native_count = cursor_u8(&in);
	for (size_t i = 0; i < ARRAY_SIZE(stack.own); i++)
		stack.own[i] = cursor_u16(&in);
	for (size_t i = 0, sp = STACK_START; i < native_count; i++) {
		places[i] = (struct native_place){.address = cursor_u16(&in), .sp = sp};
		sp += cursor_u8(&in);
	}
	for (size_t i = 0; i < stack.depth; i++) {
		raw[i] = (struct interpreted_frame){.anchor = cursor_u16(&in)};
		interpreted[i] = UNUSED_FRAME + (int)i;
	}
	segment.size = cursor_left(&in);
	segment.bytes = data + size - cursor_left(&in);

	struct bd_profile *profile = profile_create();
	AUTO_FREE uint32_t *out = calloc(stack.depth + native_count + 1, sizeof(*out));

	MUST(profile && out);
	interleaving_init(&interleaving, native, places, native_count, options & 1, options & 2);
	interleaving.profile = profile;
	interleaving.sample = &sample;
	interleaving.stack = &stack;
	interleaving.raw = raw;
	interleaving.interpreted = interpreted;
	interleaving.state = -1;

	size_t count = ruby_interleave(&interleaving, out);

	/* Wherever the frames are put, none is lost and they keep their order. */
	for (size_t i = 0; i < count; i++)
		MUST(!out[i] || out[i] == UNUSED_FRAME + next++);
	MUST(next == stack.depth);
	bd_profile_destroy(profile);
	return count + !interleaving.is_uncertain + ruby_gc_flag_x86_64(data, size).mask +
	       ruby_gc_flag_arm64(data, size).mask;
}
