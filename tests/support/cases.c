/*
 * Lets the test runner treat each cmocka case as a test. The linker sends every call of
 * cmocka_run_group_tests() here.
 *
 *   BACKDRAFT_TEST_LIST=1      print the cases' names and run none
 *   BACKDRAFT_TEST_CASE=NAME   run only that case
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/assert.h"
#include "support/test.h"

__typeof__(_cmocka_run_group_tests) __real__cmocka_run_group_tests, __wrap__cmocka_run_group_tests;

int __wrap__cmocka_run_group_tests(const char *group_name, const struct CMUnitTest *const tests,
				   const size_t num_tests, CMFixtureFunction group_setup,
				   CMFixtureFunction group_teardown)
{
	const char *only = getenv("BACKDRAFT_TEST_CASE");
	int failed = 0;

	assertions_enable();
	if (getenv("BACKDRAFT_TEST_LIST")) {
		for (size_t i = 0; i < num_tests; i++)
			printf("case %s\n", tests[i].name);
		return 0;
	}
	if (!only)
		return __real__cmocka_run_group_tests(group_name, tests, num_tests, group_setup,
						      group_teardown);
	for (size_t i = 0; i < num_tests; i++) {
		if (strcmp(tests[i].name, only) == 0)
			failed |= __real__cmocka_run_group_tests(group_name, &tests[i], 1,
								 group_setup, group_teardown);
	}
	return failed;
}
