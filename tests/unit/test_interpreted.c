/* Weaving interpreted frames among native ones, and the descriptions that name them. */
#include "base/util.h"
#include "runtime/functions.h"
#include "support/test.h"

#define CODE 0x1000
#define LOOP 0x1800
#define OTHER 0x9000
#define STACK 0x70000
#define FRAME_BYTES 0x100ULL
#define DEPTH 16

/*
 * Both are innermost first. In `native`, '*' is the loop, '-' other code of the interpreter's, and
 * a letter any other code. In `interpreted`, a digit after a frame is the native one that anchors
 * it. Returns whether the result is uncertain.
 */
static bool check_interleave(const char *native, const char *interpreted, int flags, bool whole,
			     const char *expected)
{
	struct interpreted_stack stack = {CODE, CODE + 0x1000, LOOP, LOOP + 0x100, .flags = flags};
	struct interpreted_frame raw[DEPTH] = {0};
	struct native_place places[DEPTH] = {0};
	uint32_t frames[DEPTH], out[2 * DEPTH + 1];
	int names[DEPTH];
	char interleaved[2 * DEPTH + 2] = "";

	for (size_t i = 0; native[i]; i++) {
		frames[i] = (uint8_t)native[i];
		places[i].address = native[i] == '*' ? LOOP : native[i] == '-' ? CODE : OTHER;
		places[i].sp = STACK + i * FRAME_BYTES;
	}
	for (const char *at = interpreted; *at; at++) {
		if (*at <= '9' && stack.depth)
			raw[stack.depth - 1].anchor = STACK + (*at - '0') * FRAME_BYTES + 8;
		else
			names[stack.depth++] = (uint8_t)*at;
	}

	int lock_wait = flags & INTERPRETED_WAITS_FOR_LOCK ? '!' : -1;
	struct interleaving interleaving = {
		.stack = &stack, raw, names, lock_wait, frames, places, strlen(native), whole};
	size_t count = interleave_frames(&interleaving, out);

	for (size_t i = 0; i < count; i++)
		interleaved[i] = (char)out[i];
	assert_string_equal(interleaved, expected);
	return interleaving.is_uncertain;
}

TEST(anchors_place_each_run_of_frames)
{
	check_interleave("a-*-b-*-c-", "AB2CD6", 0, true, "aABbCDc-");
	/* The compiler has split a part off the loop. */
	check_interleave("a---b-*-c-", "AB2CD6", 0, true, "aABbCDc-");
	/* The innermost call of the loop has no frame yet. */
	check_interleave("*-b-*-c-", "CD4", 0, true, "bCDc-");
}

TEST(frames_without_anchors_are_matched_from_the_root)
{
	check_interleave("a*-b*-*-c-", "ABC", INTERPRETED_NO_ANCHORS, true, "aAbBCc-");
	check_interleave("*-b*-*-c-", "BC", INTERPRETED_NO_ANCHORS, true, "bBCc-");
	check_interleave("--b*-*-c-", "ABC", INTERPRETED_NO_ANCHORS, true, "AbBCc-");
}

TEST(a_cut_in_one_kind_of_frames_never_invents_a_caller)
{
	check_interleave("a*-b", "A1BC9", 0, false, "aAbBC");
	check_interleave("a*-b", "ABC", INTERPRETED_NO_ANCHORS, false, "aAbBC");
	check_interleave("a*b*d*c-", "A1B", INTERPRETED_CUT, true, "aAbB");
	check_interleave("a*b*d*c-", "AB", INTERPRETED_CUT | INTERPRETED_NO_ANCHORS, true, "aAbB");
}

TEST(frames_that_cannot_be_placed_leave_the_stack_uncertain)
{
	assert_false(check_interleave("a-*-b-*-c-", "AB2CD6", 0, true, "aABbCDc-"));
	assert_false(check_interleave("*-b*-*-c-", "BC", INTERPRETED_NO_ANCHORS, true, "bBCc-"));
	/* No native frame is known to be the interpreter's. */
	assert_true(check_interleave("abc", "A1", 0, true, "abcA"));
	/* The anchor is on another stack. */
	assert_true(check_interleave("a-bc", "A9", 0, true, "aAbc"));
	/* An outer call of the loop runs frames that were not found. */
	assert_true(check_interleave("*b*c-", "A0", 0, true, "Abc-"));
	/* The loop runs on a thread whose state was not found; or it does not run yet. */
	assert_true(check_interleave("a*-b", "", INTERPRETED_NO_THREAD, true, "a*-b"));
	assert_false(check_interleave("a--b", "", INTERPRETED_NO_THREAD, true, "a--b"));
	/* A call of the loop is missing, and may be on either side of some C code. */
	assert_true(check_interleave("--b*-*-c-", "ABC", INTERPRETED_NO_ANCHORS, true, "AbBCc-"));
}

TEST(the_wait_for_the_lock_lies_under_whoever_asked_for_it)
{
	check_interleave("a--b-*c-", "A5", INTERPRETED_WAITS_FOR_LOCK, true, "a!bAc-");
	check_interleave("a--b", "", INTERPRETED_WAITS_FOR_LOCK, true, "a!--b");
}

struct description {
	struct function_metadata header;
	char bytes[8];
};

static const struct description described = {
	{.key = 7,
	 .version = 0x309,
	 .first_line = 40,
	 .name_size = 1,
	 .file_size = 4,
	 .lines_size = 2,
	 .name_width = 1,
	 .file_width = 1},
	"\xe9"
	"m.py\0\2",
};

static void add(struct functions *functions, const struct description *description, size_t size)
{
	const struct record record = {.function = {description, size}};

	assert_int_equal(functions_add(functions, &record, 0), 0);
}

/* What a frame of the described function is called; NULL if it is unnamed. */
static const char *name_in(struct functions *functions, struct bd_profile *profile)
{
	const struct {
		struct interpreted_stack stack;
		struct interpreted_frame frame;
	} section = {{.depth = 1}, {.function = 7}};

	assert_int_equal(
		functions_interleave(functions, profile,
				     &(struct sample_record){.interpreted = &section.stack},
				     &(struct interleaving){0}),
		0);
	assert_int_equal(functions->interleaved.count, 1);
	assert_in_range(functions->interleaved.items[0], 1, profile->frames.count - 1);

	const struct profile_frame *frame = &profile->frames.items[functions->interleaved.items[0]];

	return frame->line_count
		       ? profile_string(profile, profile->lines.items[frame->first_line].name)
		       : NULL;
}

TEST(a_function_is_named_only_while_it_is_described)
{
	struct bd_profile *profile = profile_create(), *next = profile_create();
	struct functions functions = {0};

	assert_null(name_in(&functions, profile));
	add(&functions, &described, sizeof(described));
	assert_string_equal(name_in(&functions, profile), "é (m.py)");
	assert_int_equal(profile->lines.items[0].line, 42);
	functions_forget_frames(&functions);
	functions_prune(&functions, 2ULL << FUNCTION_EPOCH_SHIFT);
	assert_string_equal(name_in(&functions, next), "é (m.py)");
	functions_prune(&functions, 60 * NS_PER_S);
	assert_null(name_in(&functions, next));
	assert_int_equal(functions.bytes, 0);

	struct description foreign = described;

	foreign.header.cgroup = 9;
	add(&functions, &foreign, sizeof(foreign));
	assert_null(name_in(&functions, next));
	functions_deinit(&functions);
	bd_profile_destroy(profile);
	bd_profile_destroy(next);
}

TEST(a_damaged_description_does_no_harm)
{
	struct bd_profile *profile = profile_create();
	struct functions functions = {0};

	for (size_t size = 0; size < sizeof(described) - 1; size++) {
		add(&functions, &described, size);
		assert_null(name_in(&functions, profile));
	}
	for (size_t bit = 0; bit < 8 * sizeof(described); bit++) {
		struct description damaged = described;

		((uint8_t *)&damaged)[bit / 8] ^= 1 << bit % 8;
		add(&functions, &damaged, sizeof(damaged));

		const char *name = name_in(&functions, profile);

		assert_true(!name || strlen(name) < 32);
		functions_prune(&functions, UINT64_MAX);
	}
	functions_deinit(&functions);
	bd_profile_destroy(profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(anchors_place_each_run_of_frames),
		cmocka_unit_test(frames_without_anchors_are_matched_from_the_root),
		cmocka_unit_test(a_cut_in_one_kind_of_frames_never_invents_a_caller),
		cmocka_unit_test(frames_that_cannot_be_placed_leave_the_stack_uncertain),
		cmocka_unit_test(the_wait_for_the_lock_lies_under_whoever_asked_for_it),
		cmocka_unit_test(a_function_is_named_only_while_it_is_described),
		cmocka_unit_test(a_damaged_description_does_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
