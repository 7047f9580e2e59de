/* Samples' memory on its way round: what comes back is large enough, clean, and used again. */
#include "support/test.h"

#include <malloc.h>

#include "base/util.h"
#include "event/free_list.h"

TEST(a_sample_has_its_room_and_no_trace_of_the_last_whatever_came_back)
{
	CLEANUP(free_list_deinit) struct free_list free_list;
	struct free_cache spent = {0};
	uint64_t seed = 1;

	free_list_init(&free_list);
	for (uint64_t time = 0; time < 5000; time++) {
		size_t extra = random_below(&seed, 2ULL << random_below(&seed, 20));
		/* Other sources' samples have sizes of their own. */
		struct record *sample =
			free_list_create_sample(time % 3 ? &free_list : NULL, time, extra);

		assert_non_null(sample);
		assert_in_range(sample->bytes, sizeof(*sample) + extra, malloc_usable_size(sample));
		assert_true(sample->bytes <= MAX(640, (sizeof(*sample) + extra) * 8 / 5));
		assert_true(sample->kind == RECORD_SAMPLE && sample->time == time);
		assert_true(!sample->pid && !sample->sample.interpreted);
		sample->pid = 7;
		memset(&sample->sample, 0xff, sizeof(sample->sample));
		free_cache_add(&spent, sample);
		if (time % 10 == 9) {
			free_list_return(&free_list, &spent);
			free_list_collect(&free_list, time * NS_PER_MS);
		}
	}
	assert_int_equal(spent.bytes, 0);
}

TEST(memory_is_used_again_and_at_last_freed)
{
	CLEANUP(free_list_deinit) struct free_list free_list;
	struct free_cache spent = {0};

	free_list_init(&free_list);

	struct record *first = free_list_create_sample(&free_list, 1, 3000), *second;

	free_cache_add(&spent, first);
	free_list_return(&free_list, &spent);
	free_list_collect(&free_list, 0);
	second = free_list_create_sample(&free_list, 2, 3000);
	assert_ptr_equal(second, first);
	free_cache_add(&spent, second);
	free_list_return(&free_list, &spent);
	free_list_collect(&free_list, NS_PER_S);
	assert_true(free_list.ready.bytes >= 3000);
	/* However seldom the rings are drained, two intervals without need are enough. */
	free_list_collect(&free_list, 2 * NS_PER_S);
	free_list_collect(&free_list, 4 * NS_PER_S);
	assert_int_equal(free_list.ready.bytes + free_list.returned.bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_has_its_room_and_no_trace_of_the_last_whatever_came_back),
		cmocka_unit_test(memory_is_used_again_and_at_last_freed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
