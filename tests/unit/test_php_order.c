/* Putting PHP's frames among native ones, by the marks that its walk gives them. */
#include "base/util.h"
#include "runtime/php/php.h"
#include "support/test.h"

#define CODE 0x1000
#define CODE_BYTES 0x1000
#define LOOP 0x100
#define COLD_LOOP 0x200
#define CALL_FUNCTION 0x300
#define COLLECT 0x400
#define SPAN 0x100
#define DEPTH 64

struct scene {
	struct sample_record sample;
	struct interpreted_stack stack;
	struct interpreted_frame raw[DEPTH];
	struct native_place places[DEPTH];
	uint32_t native[DEPTH];
	int names[DEPTH];
	struct interleaving interleaving;
	char result[2 * DEPTH + 2];
};

/*
 * '*' is the loop, '~' its cold part, '#' the JIT's code, '>' zend_call_function(), '%' the
 * collector, '-' other code of the interpreter's, and a capital any other code.
 */
static struct native_place place_of(char code)
{
	static const char codes[] = "-*~>%";
	const char *found = strchr(codes, code);

	if (code == '#')
		return (struct native_place){8, .is_generated = true, .is_loop = true};
	return (struct native_place){.address = found ? CODE + (found - codes) * SPAN : 0x9000};
}

/* Both texts are innermost first. The signs after a frame are its marks, as `marks` lists them. */
static void set_up(struct scene *scene, const char *native, const char *frames, int flags)
{
	static const char marks[] = "*>^&?=";

	*scene = (struct scene){.stack = {CODE, CODE + CODE_BYTES, CODE + LOOP, CODE + LOOP + SPAN,
					  .flags = flags}};
	*(struct php_landmarks *)scene->stack.own =
		(struct php_landmarks){.cold_loop = {COLD_LOOP, SPAN},
				       .call_function = {CALL_FUNCTION, SPAN},
				       .collect_cycles = {COLLECT, SPAN}};
	for (size_t i = 0; native[i]; i++) {
		scene->native[i] = (uint8_t)native[i];
		scene->places[i] = place_of(native[i]);
	}
	for (const char *at = frames; *at; at++) {
		const char *mark = strchr(marks, *at);

		if (mark && scene->stack.depth)
			scene->raw[scene->stack.depth - 1].anchor |= 1ULL << (mark - marks);
		else
			scene->raw[scene->stack.depth++] =
				(struct interpreted_frame){(uint8_t)*at, .position = 1};
	}
	interleaving_init(&scene->interleaving, scene->native, scene->places, strlen(native), true,
			  false);
	scene->interleaving.sample = &scene->sample;
	scene->interleaving.stack = &scene->stack;
	scene->interleaving.raw = scene->raw;
	scene->interleaving.interpreted = scene->names;
}

/* A frame that has lost its line comes out as '0'. */
static const char *run(struct scene *scene)
{
	uint32_t out[2 * DEPTH + 1];

	php_revise(&scene->interleaving);
	for (size_t i = 0; i < scene->stack.depth; i++)
		scene->names[i] = scene->raw[i].position ? (int)scene->raw[i].function : '0';

	size_t count = php_interleave(&scene->interleaving, out);

	assert_true(count <= scene->stack.depth + scene->interleaving.native_count);
	for (size_t i = 0; i < count; i++)
		scene->result[i] = (char)out[i];
	return scene->result;
}

/* Of a main thread with a whole native stack. Returns whether the result is uncertain. */
static bool check(const char *native, const char *frames, const char *expected)
{
	struct scene scene;

	set_up(&scene, native, frames, PHP_MAIN_THREAD);
	assert_string_equal(run(&scene), expected);
	return scene.interleaving.is_uncertain;
}

TEST(each_call_from_c_is_put_at_its_own_native_frame)
{
	assert_false(check("X*>Y*--C-", "dc*ba*", "XdcYbaC-"));
	assert_false(check("X*>Y~--C-", "dc*ba*", "XdcYbaC-"));
	assert_false(check("X>Y*--C-", "c>ba*", "XcYbaC-"));
	assert_false(check("-%-*--C-", "a*", "%aC-"));
}

TEST(the_innermost_call_may_be_beginning_or_ending)
{
	assert_false(check("M->Y*--C-", "c*ba*", "McYbaC-"));
	assert_false(check("M-*>Y*--C-", "ba*", "MYbaC-"));
}

TEST(frames_and_calls_that_do_not_match_are_uncertain)
{
	assert_true(check("Y*--C-", "c*b*a*", "YcbaC-"));
	assert_true(check("*>X*>Y*--C-", "a*", "XYaC-"));
}

TEST(delegating_generators_are_turned_round)
{
	assert_false(check("*-Y*--C-", "e*b&c&d&a*", "edcbYaC-"));
}

TEST(a_fiber_has_the_php_frames_of_what_resumed_it)
{
	struct scene scene;

	set_up(&scene, "*>Y*>--", "e*dc*b^a*", PHP_MAIN_THREAD);
	scene.sample.stack.is_fibers = true;
	assert_string_equal(run(&scene), "eYdcba");
	assert_false(scene.interleaving.is_uncertain);
}

TEST(the_jit_s_last_opline_is_not_believed)
{
	assert_false(check("#--C-", "ba*", "0aC-"));
	assert_false(check("#--C-", "c?ba*", "0aC-"));
	assert_false(check("-#--C-", "c?=ba*", "0aC-"));
	assert_false(check("-#--C-", "c?ba*", "cbaC-"));
	assert_false(check("*>#--C-", "c*ba*", "cbaC-"));
}

TEST(cut_stacks_are_matched_from_the_innermost_frame)
{
	struct scene scene;

	set_up(&scene, "X*>Y*>Z*--C-", "dc*b", PHP_MAIN_THREAD | INTERPRETED_CUT);
	assert_string_equal(run(&scene), "XdcYb");
	set_up(&scene, "*-*--C-", "e*b&c&", PHP_MAIN_THREAD | INTERPRETED_CUT);
	assert_string_equal(run(&scene), "e");
	set_up(&scene, "X*>Y", "dc*ba*", PHP_MAIN_THREAD);
	scene.interleaving.native_is_whole = false;
	assert_string_equal(run(&scene), "XdcYba");
}

TEST(only_the_thread_that_runs_php_has_its_frames)
{
	struct scene scene;

	set_up(&scene, "X-YT", "ba*", 0);
	assert_string_equal(run(&scene), "X-YT");
	set_up(&scene, "X*-YT", "ba*", 0);
	assert_string_equal(run(&scene), "XbaYT");
	assert_false(check("XYZ", "ba*", "XYZ"));
}

static void fill(char *text, size_t size, const char *choices, uint64_t *seed)
{
	size_t length = random_below(seed, size);

	for (size_t i = 0; i < length; i++)
		text[i] = choices[random_below(seed, strlen(choices))];
	text[length] = 0;
}

TEST(whatever_the_marks_no_other_native_frame_is_lost_from_a_whole_stack)
{
	for (uint64_t round = 0, seed = 1; round < 20000; round++) {
		char native[24], frames[32];
		struct scene scene;
		size_t expected = 0, found = 0;

		fill(native, sizeof(native), "*~#>%-XXX", &seed);
		fill(frames, sizeof(frames), "aaaa**>^&&?=", &seed);
		set_up(&scene, native, frames,
		       (round & 1 ? PHP_MAIN_THREAD : 0) | (round & 2 ? INTERPRETED_CUT : 0));
		scene.interleaving.native_is_whole = round & 4;
		scene.sample.stack.is_fibers = round & 8;
		for (const char *at = native; *at; at++)
			expected += *at == 'X';
		for (const char *at = run(&scene); *at; at++)
			found += *at == 'X';
		assert_true(scene.stack.flags & INTERPRETED_CUT ? found <= expected
								: found == expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_call_from_c_is_put_at_its_own_native_frame),
		cmocka_unit_test(the_innermost_call_may_be_beginning_or_ending),
		cmocka_unit_test(frames_and_calls_that_do_not_match_are_uncertain),
		cmocka_unit_test(delegating_generators_are_turned_round),
		cmocka_unit_test(a_fiber_has_the_php_frames_of_what_resumed_it),
		cmocka_unit_test(the_jit_s_last_opline_is_not_believed),
		cmocka_unit_test(cut_stacks_are_matched_from_the_innermost_frame),
		cmocka_unit_test(only_the_thread_that_runs_php_has_its_frames),
		cmocka_unit_test(
			whatever_the_marks_no_other_native_frame_is_lost_from_a_whole_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
