/* The vector, the map, the index and the string table, each against a plain array. */
#include <stdio.h>

#include "base/map.h"
#include "base/strings.h"
#include "base/util.h"
#include "support/test.h"

#define KEYS 300

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(a_vector_keeps_what_is_pushed_and_appended)
{
	VEC(uint64_t) vec = {0};
	uint64_t model[4096], seed = 1;
	size_t count = 0, seen = 0;

	while (count < ARRAY_SIZE(model) - 64) {
		size_t length = random_below(&seed, 64);

		for (size_t i = 0; i <= length; i++)
			model[count + i] = random_below(&seed, 1000);
		assert_int_equal(vec_append(&vec, model + count, length), 0);
		assert_int_equal(vec_push(&vec, model[count + length]), 0);
		count += length + 1;
		assert_int_equal(vec.count, count);
		assert_true(vec.capacity >= count);
	}
	vec_for_each(item, &vec)
		assert_int_equal(*item, model[seen++]);
	assert_int_equal(seen, count);

	vec_sort(&vec, compare_numbers);
	qsort(model, count, sizeof(*model), compare_numbers);
	assert_memory_equal(vec.items, model, count * sizeof(*model));
	vec_free(&vec);
	assert_true(!vec.items && !vec.count && !vec.capacity);
}

TEST(a_vector_can_push_its_own_item_while_it_grows)
{
	VEC(uint64_t) vec = {0};

	assert_int_equal(vec_reserve(&vec, 1), 0);
	for (int i = 0; i < 1000; i++)
		assert_int_equal(vec_push(&vec, vec.count ? vec.items[vec.count - 1] + 1 : 0), 0);
	vec_for_each(item, &vec)
		assert_int_equal(*item, item - vec.items);
	vec_free(&vec);
}

TEST(a_vector_refuses_a_size_that_wraps_and_stays_whole)
{
	VEC(uint64_t) vec = {0};

	assert_int_equal(vec_push(&vec, 7), 0);
	assert_int_equal(vec_reserve(&vec, SIZE_MAX), -ENOMEM);
	assert_int_equal(vec.count, 1);
	vec_for_each(item, &vec)
		assert_int_equal(*item, 7);
	vec_free(&vec);
}

/* Keys 0 and UINT64_MAX are among them, and many differ only in their high bits. */
static uint64_t key_at(size_t index)
{
	return index % 3 ? (uint64_t)index << 40 : 0 - index / 3;
}

static void assert_map_is(const struct map *map, void *const *model)
{
	size_t count = 0, visited = 0;

	for (size_t i = 0; i < KEYS; i++) {
		assert_ptr_equal(map_get(map, key_at(i)), model[i]);
		count += model[i] != NULL;
	}
	map_for_each(entry, map)
		visited++;
	assert_int_equal(map->count, count);
	assert_int_equal(visited, count);
}

static bool lies_before(void *value, void *limit)
{
	return (char *)value < (char *)limit;
}

static void change_map(struct map *map, void **model, size_t keys, uint64_t *seed)
{
	static char values[100];
	size_t at = random_below(seed, keys), choice = random_below(seed, 100);
	void *value = &values[random_below(seed, sizeof(values))];

	if (choice < 65) {
		assert_int_equal(map_put(map, key_at(at), value), 0);
		model[at] = value;
	} else if (choice < 99) {
		assert_ptr_equal(map_remove(map, key_at(at)), model[at]);
		model[at] = NULL;
	} else {
		map_remove_if(map, lies_before, value);
		for (size_t i = 0; i < keys; i++)
			model[i] = model[i] && lies_before(model[i], value) ? NULL : model[i];
	}
}

TEST(a_map_agrees_with_an_array_through_random_changes)
{
	uint64_t seed = 2;

	/* In the small tables, runs of entries often wrap around the end. */
	for (size_t keys = 3; keys <= KEYS; keys += keys / 2) {
		void *model[KEYS] = {0};
		struct map map = {0};

		for (int step = 0; step < 2000; step++) {
			assert_map_is(&map, model);
			change_map(&map, model, keys, &seed);
		}
		map_deinit(&map);
	}
}

TEST(an_index_finds_every_position_of_a_hash_and_no_other)
{
	struct hash_index index = {0};
	uint64_t hashes[2000], seed = 3;
	size_t found = 0;

	/* These collide in their low bits, and outright. */
	for (size_t i = 0; i < ARRAY_SIZE(hashes); i++) {
		hashes[i] = random_below(&seed, 100) << 10;
		assert_int_equal(index_add(&index, hashes[i], i), 0);
	}
	for (uint64_t hash = 0; hash < 200 << 10; hash += 1 << 10) {
		struct index_probe probe = index_probe(&index, hash);
		uint32_t position;

		for (; index_next(&probe, &position); found++) {
			assert_int_equal(hashes[position], hash);
			hashes[position] = UINT64_MAX;
		}
	}
	assert_int_equal(found, ARRAY_SIZE(hashes));
	assert_int_equal(index_add(&index, 0, INT32_MAX), -ENOMEM);
	index_deinit(&index);
}

/* The next number whose hash has a place among the first 1,024 of any table up to 2^17. */
static uint64_t next_crowding_key(uint64_t key)
{
	while (hash_u64(++key) % (1 << 17) >= 1024)
		continue;
	return key;
}

TEST(keys_that_were_chosen_to_collide_are_spread_out)
{
	const size_t count = 50000;
	struct hash_index index = {0};
	struct map map = {0};
	size_t steps = 0;
	uint64_t key = 0;

	for (size_t i = 0; i < count; i++) {
		key = next_crowding_key(key);
		assert_int_equal(map_put(&map, key, &map), 0);
		assert_int_equal(index_add(&index, hash_u64(key), i), 0);
	}
	key = 0;
	for (size_t i = 0; i < count; i++) {
		key = next_crowding_key(key);

		struct index_probe probe = index_probe(&index, hash_u64(key));
		size_t home = probe.at;
		uint32_t position = 0;

		do
			assert_true(index_next(&probe, &position));
		while (position != i);
		steps += probe.at - home;
		steps += (map_slot(&map, key) - map.entries - map_home(&map, key)) % map.capacity;
		assert_ptr_equal(map_remove(&map, key), &map);
	}
	assert_in_range(steps, count, 10 * count);
	index_deinit(&index);
	map_deinit(&map);
}

TEST(equal_strings_share_an_id_and_ids_are_dense)
{
	struct strings strings = {0};
	int ids[KEYS] = {0}, highest = 0;
	uint64_t seed = 4;

	for (int step = 0; step < 5000; step++) {
		size_t at = random_below(&seed, KEYS);
		char text[32];

		snprintf(text, sizeof(text), "name %zu", at);
		ids[at] = ids[at] ? ids[at] : ++highest;
		assert_int_equal(strings_intern(&strings, text), ids[at]);
		assert_string_equal(strings_get(&strings, ids[at]), text);
	}
	assert_int_equal(strings_count(&strings), highest + 1);
	assert_int_equal(strings_intern(&strings, ""), 0);
	assert_int_equal(strings_intern(&strings, NULL), 0);
	assert_string_equal(strings_get(&strings, 0), "");
	strings_deinit(&strings);
}

TEST(strings_are_cleaned_and_cut_before_they_are_compared)
{
	struct strings strings = {0};
	char huge[2 * STRING_MAX];
	int id = strings_intern_bytes(&strings, "a\0b\n", 4);

	assert_string_equal(strings_get(&strings, id), "a\\x00b\\x0a");
	assert_int_equal(strings_intern(&strings, "a\\x00b\\x0a"), id);

	memset(huge, 'x', sizeof(huge));
	id = strings_intern_bytes(&strings, huge, sizeof(huge));
	assert_int_equal(strlen(strings_get(&strings, id)), STRING_MAX - 1);
	assert_int_equal(strings_intern_bytes(&strings, huge, sizeof(huge) - 1), id);
	strings_deinit(&strings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_vector_keeps_what_is_pushed_and_appended),
		cmocka_unit_test(a_vector_can_push_its_own_item_while_it_grows),
		cmocka_unit_test(a_vector_refuses_a_size_that_wraps_and_stays_whole),
		cmocka_unit_test(a_map_agrees_with_an_array_through_random_changes),
		cmocka_unit_test(an_index_finds_every_position_of_a_hash_and_no_other),
		cmocka_unit_test(keys_that_were_chosen_to_collide_are_spread_out),
		cmocka_unit_test(equal_strings_share_an_id_and_ids_are_dense),
		cmocka_unit_test(strings_are_cleaned_and_cut_before_they_are_compared),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
