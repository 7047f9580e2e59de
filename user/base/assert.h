/*
 * Assertions state what the code itself guarantees. They never check input, and their conditions
 * have no side effects.
 *
 * They are off unless a program turns them on, and then cost one branch that is never taken. The
 * installed library exports no way to turn them on, so it never aborts an embedder's process.
 */
#pragma once

#include <stdbool.h>

/*
 * True in a build with sanitizers, in the C tests, and in the command if BACKDRAFT_ASSERTIONS is
 * set, as it is for all tests. It may change only before any thread has been started.
 */
extern bool assertions_enabled __attribute__((visibility("hidden")));

/* Prints the condition and its place to standard error, and aborts. */
void assertion_failed(const char *file, int line, const char *condition)
	__attribute__((noreturn, cold));

#define ASSERT(condition)                                                                          \
	(__builtin_expect(assertions_enabled, 0) && !(condition)                                   \
		 ? assertion_failed(__FILE__, __LINE__, #condition)                                \
		 : (void)0)
