/* The tree of mappings, against an array that knows every page. */
#include "support/test.h"

#include "base/util.h"
#include "process/mappings.h"

#define PAGE 4096ULL
#define PAGES 6000
#define STEPS 12000
#define FILES 5

struct model {
	struct mappings *table;
	struct mapping pages[PAGES]; /* `version` is 0 where nothing is mapped */
};

static void assert_agrees(const struct model *model)
{
	uint64_t newest = 0, mapped = 0, last_end = 0;

	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *truth = &model->pages[page];
		const struct mapping *found =
			mappings_find(model->table, page * PAGE + page % PAGE);

		assert_int_equal(found ? found->version : 0, truth->version);
		if (!found)
			continue;
		assert_ptr_equal(found->binary, truth->binary);
		assert_int_equal(found->offset - found->start, truth->offset - truth->start);
		newest = MAX(newest, truth->version);
		mapped += PAGE;
	}
	mappings_for_each(mapping, model->table) {
		assert_true(last_end <= mapping->start && mapping->start < mapping->end);
		mapped -= mapping->end - mapping->start;
		last_end = mapping->end;
	}
	assert_int_equal(mapped, 0);
	assert_int_equal(mappings_newest(model->table), newest);
}

static void map_at_random(struct model *model, struct binary *files, uint64_t version,
			  uint64_t *seed)
{
	/* Mostly small ones, so that the tree grows tall, and now and then one over many nodes. */
	uint64_t first = random_below(seed, PAGES), file = random_below(seed, FILES + 1);
	uint64_t count = 1 + random_below(seed, random_below(seed, 1500) ? 3 : PAGES);
	uint64_t end = MIN(first + count, PAGES);
	const struct mapping mapping = {first * PAGE, end * PAGE, random_below(seed, 99) * PAGE,
					version, .binary = file < FILES ? &files[file] : NULL};

	assert_int_equal(mappings_insert(&model->table, &mapping), 0);
	for (uint64_t page = first; page < end; page++)
		model->pages[page] = mapping;
}

TEST(a_table_follows_its_mappings_and_a_shared_one_stays_as_it_was)
{
	static struct model model, earlier;
	AUTO_FREE struct binary *files = calloc(FILES, sizeof(*files));

	assert_non_null(files);
	for (uint64_t run = 0, seed = 0; run < 4; run++) {
		model = earlier = (struct model){0};
		for (uint64_t version = 1; version <= STEPS; version++) {
			map_at_random(&model, files, version, &seed);
			if (version > 100 && random_below(&seed, 500))
				continue;
			assert_agrees(&model);
			assert_agrees(&earlier);
			mappings_release(earlier.table);
			earlier = model;
			mappings_share(earlier.table);
		}
		mappings_release(model.table);
		mappings_release(earlier.table);
		for (size_t i = 0; i < FILES; i++)
			assert_int_equal(files[i].users, 0);
	}
}

/* Each reference to the file is a copy of an item, so their number tells how much was copied. */
TEST(a_new_mapping_copies_only_a_small_part_of_a_large_table)
{
	const uint64_t count = 60000;
	struct mappings *table = NULL;
	struct binary file = {0};

	for (uint64_t page = count; page; page--) {
		struct mappings *before = mappings_share(table);
		const struct mapping mapping = {2 * page * PAGE, (2 * page + 1) * PAGE,
						.version = 1, .binary = &file};

		assert_int_equal(mappings_insert(&table, &mapping), 0);
		assert_in_range(file.users - (count - page), 1, 64);
		mappings_release(before);
	}
	assert_int_equal(file.users, count);
	mappings_release(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_table_follows_its_mappings_and_a_shared_one_stays_as_it_was),
		cmocka_unit_test(a_new_mapping_copies_only_a_small_part_of_a_large_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
