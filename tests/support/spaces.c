#include "support/spaces.h"

#include "support/test.h"

static bool is_unused(struct binary *binary, void *context)
{
	(void)context;
	assert_int_equal(binary->users, 0);
	return true;
}

void test_spaces_deinit(struct test_spaces *test)
{
	spaces_deinit(&test->spaces);
	binaries_sweep(&test->binaries, is_unused, NULL);
	binaries_deinit(&test->binaries);
}
