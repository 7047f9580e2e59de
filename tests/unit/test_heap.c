/* The weights of sampled blocks, and a heap's way through filters, windows and recordings. */
#include "support/test.h"

#include <math.h>

#include "profile/heap.h"
#include "profile/merger.h"
#include "shared/memory.h"
#include "support/profiles.h"
#include "support/recordings.h"

#define MEAN 4096
#define KINDS 4
#define BLOCKS 300

/* Each is gone through again and again, by threads that may end before their first point. */
static const uint64_t patterns[][KINDS] = {
	{MEAN / 4, MEAN / 4, MEAN / 4, MEAN / 4},
	{MEAN - 1, 1, MEAN - 1, 1},
	{16, 24, 48, 64},
	{100, MEAN, 3000, 1 << 20},
};

TEST(each_kind_of_block_gets_its_own_bytes)
{
	uint64_t seed = 0;

	for (size_t pattern = 0; pattern < ARRAY_SIZE(patterns); pattern++) {
		double truth[KINDS] = {0}, estimate[KINDS] = {0};

		for (int thread = 0; thread < 20000; thread++) {
			struct thinning thinning = {0};

			for (uint64_t i = 0, count = random_below(&seed, 60); i < count; i++) {
				uint64_t size = patterns[pattern][i % KINDS];

				truth[i % KINDS] += (double)size;
				estimate[i % KINDS] += (double)block_weight(
					&thinning, size, MEAN, random_below(&seed, UINT64_MAX));
			}
		}
		for (size_t kind = 0; kind < KINDS; kind++)
			assert_true(fabs(estimate[kind] - truth[kind]) <=
				    (patterns[pattern][kind] >= MEAN
					     ? 0
					     : 4 * sqrt(truth[kind] * MEAN)));
	}
}

/* A heap as a collector has it: every block is in `blocks`, and some are marked as freed. */
static struct bd_profile *build_heap(uint64_t seed)
{
	struct bd_profile *profile = build_profile();
	uint16_t event = build_event(profile, "heap", UNIT_HELD_BYTES);

	for (int i = 0; i < BLOCKS; i++)
		build_samples(profile, i % 3 ? "main;cache" : "main;parse", .event = event,
			      .weight = 1 + random_below(&seed, MEAN));
	vec_for_each(sample, &profile->samples) {
		uint64_t freed = sample->time + random_below(&seed, 200 * NS_PER_MS);
		struct profile_block block = {*sample, freed < profile->info.end ? freed : 0};

		assert_int_equal(vec_push(&profile->blocks, block), 0);
	}
	profile->samples.count = 0;
	return profile;
}

static uint64_t held(const struct bd_profile *heap, uint64_t from, uint64_t to)
{
	uint64_t bytes = 0;

	vec_for_each(block, &heap->blocks) {
		if (block->sample.time >= from && block->sample.time < to &&
		    (!block->freed || block->freed >= to))
			bytes += block->sample.weight;
	}
	return bytes;
}

static struct bd_profile *saved_and_read(const struct bd_profile *profile)
{
	size_t size;
	AUTO_FREE char *bytes =
		written_profile(profile, (struct bd_write_options){.format = "bdr"}, &size);
	struct read_result result = read_bytes(bytes, size);

	assert_int_equal(result.code, 0);
	assert_sound_profile(result.profile);
	return result.profile;
}

static struct bd_profile *merged(const struct bd_profile *profile)
{
	CLEANUP(merger_deinit) struct profile_merger merger;

	assert_int_equal(merger_init(&merger, 0, 0) ?: merger_add(&merger, profile, NULL), 0);
	return merger_finish(&merger);
}

TEST(a_span_has_what_it_allocated_and_held_at_its_end)
{
	for (uint64_t seed = 0; seed < 20000; seed += 1000) {
		struct bd_profile *heap = build_heap(seed), *first = saved_and_read(heap);
		struct bd_profile *second = saved_and_read(first), *last = merged(second), *span;
		uint64_t draw = seed, from = random_below(&draw, 150 * NS_PER_MS);
		uint64_t to = from + 1 + random_below(&draw, 140 * NS_PER_MS);
		const struct bd_filter filter = {.size = sizeof(filter),
						 .from = last->info.start + from,
						 .to = last->info.start + to,
						 .event = "heap"};

		assert_int_equal(profile_event_weight(last, 1), held(heap, 0, UINT64_MAX));
		assert_int_equal(last->samples.count + last->blocks.count, BLOCKS);
		assert_int_equal(bd_profile_filter(last, &filter, &span, NULL), 0);
		assert_int_equal(profile_event_weight(span, 0),
				 held(heap, BUILT_START + from, BUILT_START + to));
		bd_profile_destroy(span);
		bd_profile_destroy(last);
		bd_profile_destroy(second);
		bd_profile_destroy(first);
		bd_profile_destroy(heap);
	}
}

TEST(a_window_keeps_the_older_blocks_that_are_held)
{
	struct bd_profile *heap = build_heap(1);
	uint64_t start = BUILT_START + 150 * NS_PER_MS, end = start + 20 * NS_PER_MS;
	uint64_t all = held(heap, 0, end);

	assert_true(held(heap, start, end) < all);
	profile_carry_blocks(heap, start);
	assert_int_equal(held(heap, start, end), all);
	bd_profile_destroy(heap);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_kind_of_block_gets_its_own_bytes),
		cmocka_unit_test(a_span_has_what_it_allocated_and_held_at_its_end),
		cmocka_unit_test(a_window_keeps_the_older_blocks_that_are_held),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
