/* Address spaces with the binaries that they map, for tests. */
#pragma once

#include "process/spaces.h"

/* A zeroed one is empty. */
struct test_spaces {
	struct spaces spaces;
	struct binaries binaries;
};

/* Fails the test if a binary is still in use once the spaces are gone. */
void test_spaces_deinit(struct test_spaces *test);
