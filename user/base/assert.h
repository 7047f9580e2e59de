/*
 * Assertions state what the code itself guarantees. They never check input, and their conditions
 * have no side effects.
 *
 * They are on in a build with sanitizers, in the C tests, and in the command if the environment has
 * BACKDRAFT_ASSERTIONS, as it does in all tests. Otherwise each costs one branch that is never
 * taken. The installed library holds no code that turns them on, prints or aborts.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>

typedef void (*assertion_handler_fn)(const char *file, int line, const char *condition)
	__attribute__((noreturn));

/* NULL while assertions are off. */
extern assertion_handler_fn assertion_handler __attribute__((visibility("hidden")));

#define ASSERT(condition)                                                                          \
	(__builtin_expect(!!assertion_handler, 0) && !(condition)                                  \
		 ? assertion_handler(__FILE__, __LINE__, #condition)                               \
		 : (void)0)

/* These two are inline so that only a program that calls assertions_enable() contains them. */
__attribute__((noreturn)) static inline void assertion_abort(const char *file, int line,
							     const char *condition)
{
	fprintf(stderr, "backdraft: %s:%d: assertion failed: %s\n", file, line, condition);
	abort();
}

/* Call it before any thread has been started. */
static inline void assertions_enable(void)
{
	assertion_handler = assertion_abort;
}
