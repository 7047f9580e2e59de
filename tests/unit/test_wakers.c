/* Charging sleeps to their wakers, on scripted wake-ups. Times are in milliseconds. */
#include "support/test.h"

#include "collector/stacks/wakers.h"
#include "profile/wait_stack.h"
#include "support/profiles.h"

#define THREADS 8
#define LOCK 1

struct scene {
	struct context context;
	struct wait_samples samples;
	struct wakers wakers;
	uint32_t waiting, reading; /* two stacks that wait in different ways */
	uint64_t slept_us;
};

static uint32_t stack_of(struct bd_profile *profile, const char *text)
{
	build_samples(profile, text);
	return profile->samples.items[--profile->samples.count].stack;
}

static void scene_init(struct scene *scene)
{
	struct bd_profile *profile = build_profile();

	*scene = (struct scene){.context.profile = profile};
	scene->samples.context = &scene->context;
	scene->samples.event = build_event(profile, "off-cpu", UNIT_MICROSECONDS);
	scene->waiting = stack_of(profile, "main;libc.so.6!pthread_mutex_lock");
	scene->reading = stack_of(profile, "main;libc.so.6!read");
	assert_int_equal(wakers_start(&scene->wakers, &scene->samples), 0);
}

static void scene_deinit(struct scene *scene)
{
	wakers_deinit(&scene->wakers);
	wait_samples_deinit(&scene->samples);
	bd_profile_destroy(scene->context.profile);
}

/* Thread 0 as the waker is a timer, and as the sleeper is nobody. */
static void wake(struct scene *scene, uint32_t sleeper, uint32_t stack, uint64_t futex,
		 uint64_t from, uint64_t to, uint32_t waker)
{
	uint64_t began = from * NS_PER_MS, length = (to - from) * NS_PER_MS;
	enum waker_kind kind = waker ? WAKER_THREAD : WAKER_TIMER;
	struct record record = {.time = began + length,
				.tid = waker,
				.sample = {.wait_id = began,
					   .blocked_ns = length,
					   .futex = futex,
					   .woken_tid = sleeper}};
	const struct sleep sleep = {{.stack = stack}, .from = began, .weight_ns = length};
	wakeup_id id = wakers_add(&scene->wakers, &record, began);
	uint32_t frames[2];

	wakers_resolve(&scene->wakers, id, kind,
		       waker_stack_intern(scene->context.profile, kind,
					  (char[]){(char)('0' + waker), 0}, frames, 0, false));
	if (!sleeper)
		return;
	record.tid = sleeper;
	assert_int_equal(wakers_end(&scene->wakers, &record, began), id);
	assert_true(wakers_take(&scene->wakers, id, sleep));
	scene->slept_us += length / NS_PER_US;
}

static uint64_t blamed_on(struct scene *scene, const char *mark)
{
	struct bd_profile *profile = scene->context.profile;
	uint32_t frame = profile_intern_mark(profile, mark);
	uint64_t sum = 0;

	wakers_settle(&scene->wakers, UINT64_MAX);
	wakers_release(&scene->wakers, UINT64_MAX);
	assert_int_equal(profile_event_weight(profile, scene->samples.event), scene->slept_us);
	vec_for_each(sample, &profile->samples) {
		if (*profile_stack_frames(profile, &profile->stacks.items[sample->stack]) == frame)
			sum += sample->weight;
	}
	return sum / 1000;
}

TEST(a_queue_is_charged_to_each_holder_for_its_turn)
{
	/* All wait on one futex, and then each on its own. */
	for (uint64_t step = 0; step <= 1; step++) {
		CLEANUP(scene_deinit) struct scene scene;

		scene_init(&scene);
		wake(&scene, 2, scene.waiting, LOCK, 10, 100, 1);
		wake(&scene, 3, scene.waiting, LOCK + step, 20, 105, 2);
		wake(&scene, 4, scene.waiting, LOCK + 2 * step, 30, 112, 3);
		assert_int_equal(blamed_on(&scene, "[woken by 1]"), 90 + 80 + 70);
		assert_int_equal(blamed_on(&scene, "[woken by 2]"), 5 + 5);
		assert_int_equal(blamed_on(&scene, "[woken by 3]"), 7);
	}
}

TEST(a_holder_that_waits_for_something_else_keeps_the_blame)
{
	CLEANUP(scene_deinit) struct scene scene;

	scene_init(&scene);
	wake(&scene, 1, scene.reading, 0, 5, 99, 7);
	wake(&scene, 2, scene.waiting, LOCK, 10, 100, 1);
	assert_int_equal(blamed_on(&scene, "[woken by 1]"), 90);
	assert_int_equal(blamed_on(&scene, "[woken by 7]"), 94);
}

TEST(time_outs_in_a_row_go_to_the_release_that_ends_them)
{
	CLEANUP(scene_deinit) struct scene scene;

	scene_init(&scene);
	wake(&scene, 2, scene.waiting, LOCK, 1, 6, 0);
	wake(&scene, 2, scene.waiting, LOCK, 50, 55, 0);
	wake(&scene, 2, scene.waiting, LOCK, 55, 60, 0);
	wake(&scene, 2, scene.waiting, LOCK, 60, 62, 1);
	wake(&scene, 2, scene.waiting, LOCK, 90, 97, 0);
	wake(&scene, 0, 0, LOCK, 98, 98, 3);
	assert_int_equal(blamed_on(&scene, MARK_TIMER), 5);
	assert_int_equal(blamed_on(&scene, "[woken by 1]"), 12);
	assert_int_equal(blamed_on(&scene, "[woken by 3]"), 7);
}

TEST(no_time_is_lost_or_made_up_even_when_the_ring_wraps)
{
	CLEANUP(scene_deinit) struct scene scene;
	uint64_t seed = 21, awake_since[THREADS] = {0}, now = 0;

	scene_init(&scene);
	for (size_t i = 0; i < WAKEUPS_KEPT + 5000; i++) {
		uint32_t sleeper = random_below(&seed, THREADS);
		uint64_t began = awake_since[sleeper] + random_below(&seed, 4);

		now = MAX(now, began) + 1;
		wake(&scene, sleeper, random_below(&seed, 4) ? scene.waiting : scene.reading,
		     random_below(&seed, 3), began, now, random_below(&seed, THREADS));
		awake_since[sleeper] = now;
	}
	wakers_prune(&scene.wakers, now * NS_PER_MS);
	assert_true(blamed_on(&scene, MARK_TIMER) > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_queue_is_charged_to_each_holder_for_its_turn),
		cmocka_unit_test(a_holder_that_waits_for_something_else_keeps_the_blame),
		cmocka_unit_test(time_outs_in_a_row_go_to_the_release_that_ends_them),
		cmocka_unit_test(no_time_is_lost_or_made_up_even_when_the_ring_wraps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
