/* What every C test includes: cmocka, and a seeded source of random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka's fail() would clash with the one in base/error.h. Tests use fail_msg(). */
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#pragma pop_macro("fail")
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

#include "base/hash.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* A number below `bound`. The same seed always gives the same run. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
	return hash_pair(++*seed, 1) % bound;
}
