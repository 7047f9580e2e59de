/* The linked queue, against a plain array. */
#include "base/queue.h"
#include "base/util.h"
#include "support/test.h"

struct item {
	struct item *next;
};

TEST(items_leave_in_the_order_in_which_they_came)
{
	static struct item items[4096];
	QUEUE(struct item) front = {0}, back = {0};
	size_t pushed = 0, moved = 0, popped = 0;
	uint64_t seed = 1;

	while (pushed < ARRAY_SIZE(items)) {
		uint64_t choice = random_below(&seed, 5);

		if (choice < 2) {
			queue_push(&back, &items[pushed++]);
		} else if (choice < 4) {
			assert_ptr_equal(queue_pop(&front), popped < moved ? &items[popped] : NULL);
			popped += popped < moved;
		} else {
			queue_move(&front, &back);
			assert_null(back.first);
			moved = pushed;
		}
	}
	queue_for_each(item, &back)
		assert_ptr_equal(item, &items[moved++]);
	assert_int_equal(moved, pushed);
	queue_move(&front, &back);
	queue_drain(item, &front) {
		assert_ptr_equal(item, &items[popped++]);
		queue_push(&back, item);
	}
	assert_int_equal(popped, pushed);
	assert_null(front.first);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(items_leave_in_the_order_in_which_they_came),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
