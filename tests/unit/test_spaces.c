/*
 * Address spaces, against a model that knows every page at every version. Records are dropped,
 * samples are late, and readings of /proc are early, late or torn: no answer may be wrong.
 */
#include "support/test.h"

#include "base/util.h"
#include "support/spaces.h"

#define PAGE 4096ULL
#define PAGES 24
#define SPACES 6
#define STEPS 400

struct page {
	uint64_t inode, offset; /* inode 0: nothing is mapped */
};

struct truth {
	struct page pages[STEPS + 1][PAGES]; /* by version */
	uint64_t first_version, version;
};

struct step {
	struct record record;
	bool dropped;
};

struct world {
	struct test_spaces test;
	uint64_t seed;
	struct truth truths[SPACES + 1]; /* by id */
	size_t space_count;
	struct step steps[STEPS];
	uint64_t seen[SPACES + 1]; /* the version that the stream has reached */
	size_t answered, unanswered;
};

static struct record mapping_record(uint64_t first, uint64_t count, struct page page)
{
	return (struct record){
		.kind = RECORD_MAPPING,
		.mapping = {first * PAGE,
			    (first + count) * PAGE,
			    page.offset,
			    BACKING_FILE,
			    {.inode = page.inode, .size = 1},
			    "/file",
			    ""},
	};
}

static struct record random_mapping(struct world *world, struct truth *truth)
{
	uint64_t first = random_below(&world->seed, PAGES);
	uint64_t count = 1 + random_below(&world->seed, MIN(6, PAGES - first));
	struct page page = {1 + random_below(&world->seed, 3),
			    (first + random_below(&world->seed, 2)) * PAGE};
	struct page *pages = truth->pages[++truth->version];

	memcpy(pages, truth->pages[truth->version - 1], sizeof(truth->pages[0]));
	for (uint64_t i = 0; i < count; i++)
		pages[first + i] = (struct page){page.inode, page.offset + i * PAGE};
	return mapping_record(first, count, page);
}

/* The child's copy may have been made some versions ago. */
static struct record random_fork(struct world *world, uint64_t parent_id, uint64_t lag_max)
{
	const struct truth *parent = &world->truths[parent_id];
	struct truth *child = &world->truths[++world->space_count];
	uint64_t lag = random_below(&world->seed, lag_max + 1);

	child->version = child->first_version =
		parent->version - MIN(lag, parent->version - parent->first_version);
	memcpy(child->pages[child->version], parent->pages[child->version],
	       sizeof(child->pages[0]));
	return (struct record){.kind = RECORD_FORK, .fork.parent_space = parent_id};
}

static void write_history(struct world *world, uint64_t drop_percent)
{
	world->space_count = 1;
	world->steps[0].record = (struct record){.kind = RECORD_EXEC, .space = 1, .time = 1};
	for (size_t i = 1; i < STEPS; i++) {
		uint64_t id = 1 + random_below(&world->seed, world->space_count);
		struct step *step = &world->steps[i];

		if (world->space_count < SPACES && !random_below(&world->seed, 40)) {
			step->record = random_fork(world, id, drop_percent ? 2 : 0);
			id = world->space_count;
		} else {
			step->record = random_mapping(world, &world->truths[id]);
		}
		step->record.space = id;
		step->record.version = world->truths[id].version;
		step->record.time = i + 1;
		step->dropped = random_below(&world->seed, 100) < drop_percent;
	}
}

static uint64_t near(struct world *world, uint64_t id, uint64_t behind, uint64_t ahead)
{
	const struct truth *truth = &world->truths[id];
	uint64_t version = world->seen[id] + random_below(&world->seed, ahead + 1);

	version -= MIN(version, behind);
	return MIN(MAX(version, truth->first_version), truth->version);
}

/* Each page is read at some version from `from` to `to`. */
static void offer_reading(struct world *world, uint64_t id, uint64_t from, uint64_t to)
{
	struct space_resync resync = {.from = from, .to = to};

	for (uint64_t i = 0; i < PAGES; i++) {
		struct page page =
			world->truths[id]
				.pages[from + random_below(&world->seed, to - from + 1)][i];
		struct record record = mapping_record(i, 1, page);
		struct mapping mapping;

		if (!page.inode)
			continue;
		assert_int_equal(mapping_of_record(&world->test.binaries, &record, to, &mapping),
				 0);
		assert_int_equal(mappings_insert(&resync.mappings, &mapping), 0);
	}
	assert_int_equal(spaces_offer_resync(&world->test.spaces, id, resync, 1), 0);
}

static void check_view(struct world *world, uint64_t id, const struct space_view *view,
		       uint64_t version)
{
	for (uint64_t i = 0; i < PAGES; i++) {
		struct page page = world->truths[id].pages[version][i];
		bool lost = false;
		const struct mapping *mapping = space_view_find(view, i * PAGE + 8, &lost);

		if (mapping) {
			assert_int_equal(mapping->binary->identity.inode, page.inode);
			assert_int_equal(mapping->offset + i * PAGE - mapping->start, page.offset);
			world->answered++;
		} else if (page.inode) {
			assert_true(lost);
			world->unanswered++;
		}
	}
}

/* Views are checked a step after they were taken, since they must not change meanwhile. */
static void replay(struct world *world, bool disturbed)
{
	struct spaces *spaces = &world->test.spaces;

	for (const struct step *step = world->steps; step < world->steps + STEPS; step++) {
		uint64_t id = step->record.space;
		uint64_t version =
			near(world, id, disturbed ? random_below(&world->seed, 3) : 0, 0);
		struct space_view view = spaces_view(spaces, id, version, step->record.time);

		if (!step->dropped)
			assert_int_equal(spaces_apply(spaces, &step->record, &world->test.binaries),
					 0);
		if (step->record.kind == RECORD_MAPPING)
			check_view(world, id, &view, version);
		space_view_release(&view);
		world->seen[id] = step->record.version;
		if (disturbed && !random_below(&world->seed, 8)) {
			uint64_t from = near(world, id, 2, 4);
			uint64_t to = from + random_below(&world->seed, 3);

			offer_reading(world, id, from, MIN(to, world->truths[id].version));
		}
	}
}

static void check_latest(struct world *world, uint64_t id)
{
	uint64_t version = world->truths[id].version;
	struct space_view view = spaces_view(&world->test.spaces, id, version, STEPS);

	check_view(world, id, &view, version);
	space_view_release(&view);
}

static struct world *run(uint64_t seed, uint64_t drop_percent)
{
	struct world *world = calloc(1, sizeof(*world));

	assert_non_null(world);
	world->seed = seed << 32;
	write_history(world, drop_percent);
	replay(world, drop_percent);
	assert_true(world->answered > 0);
	return world;
}

static void end(struct world *world)
{
	test_spaces_deinit(&world->test);
	free(world);
}

TEST(with_every_record_each_page_is_known_at_each_version)
{
	for (uint64_t seed = 1; seed <= 30; seed++) {
		struct world *world = run(seed, 0);

		assert_int_equal(world->unanswered, 0);
		end(world);
	}
}

TEST(lost_records_never_give_a_wrong_file_and_a_reading_resync_them)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		struct world *world = run(seed, 1 + seed % 30);

		assert_true(world->unanswered > 0);
		for (uint64_t id = 1; id <= world->space_count; id++) {
			check_latest(world, id);
			/* As a sample does that finds its space behind it. */
			spaces_find(&world->test.spaces, id)->suspect = true;
			offer_reading(world, id, world->truths[id].version,
				      world->truths[id].version);
			world->unanswered = 0;
			check_latest(world, id);
			assert_int_equal(world->unanswered, 0);
		}
		end(world);
	}
}

TEST(a_loss_that_leaves_no_gap_makes_every_space_untrusted)
{
	struct world *world = run(1, 0);
	const struct record loss = {
		.kind = RECORD_METADATA_LOST, .time = STEPS, .loss = {1, STEPS, 0, true}};

	assert_int_equal(spaces_apply(&world->test.spaces, &loss, NULL), 0);
	world->answered = 0;
	for (uint64_t id = 1; id <= world->space_count; id++)
		check_latest(world, id);
	assert_int_equal(world->answered, 0);
	end(world);
}

TEST(a_space_is_freed_only_some_time_after_it_has_ended)
{
	struct world *world = run(1, 0);
	struct spaces *spaces = &world->test.spaces;
	const struct record ended = {.kind = RECORD_SPACE_END, .time = 1000, .space = 1};
	const struct record alive = {.kind = RECORD_ALIVE, .time = 1500, .space = 2};

	assert_int_equal(spaces_apply(spaces, &ended, NULL), 0);
	spaces_forget(spaces, 1000);
	assert_non_null(spaces_find(spaces, 1));
	spaces_forget(spaces, 1001);
	assert_null(spaces_find(spaces, 1));
	/* The others' ends were lost, and a process scan finds only one of them. */
	assert_int_equal(spaces_apply(spaces, &alive, NULL), 0);
	spaces_end_unseen(spaces, 1400, 1600);
	spaces_forget(spaces, 2000);
	assert_int_equal(spaces->by_id.count, 1);
	assert_non_null(spaces_find(spaces, 2));
	end(world);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(with_every_record_each_page_is_known_at_each_version),
		cmocka_unit_test(lost_records_never_give_a_wrong_file_and_a_reading_resync_them),
		cmocka_unit_test(a_loss_that_leaves_no_gap_makes_every_space_untrusted),
		cmocka_unit_test(a_space_is_freed_only_some_time_after_it_has_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
