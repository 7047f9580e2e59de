/*
 * Short names from C++'s and Rust's manglings: scopes and the function, without parameters,
 * template arguments or hashes. Time and memory are bounded, whatever the name.
 */
#pragma once

#include <stdbool.h>

#include "base/writer.h"

/* Longer names are left as they are. */
#define MANGLED_MAX 4096

/*
 * Appends the short form of a linker's name, with no terminator. A compiler's copies and pieces of
 * a function (`f.isra.0`, `f.cold`) get that function's name.
 */
void demangle(struct writer *out, const char *name);
/* The same for a name in the source's own spelling, such as `max<int>`. */
void shorten_source_name(struct writer *out, const char *name);
/* The same for Go, whose own tracebacks show type arguments as `[...]`. */
void shorten_go_name(struct writer *out, const char *name);

/* These append nothing if they return false. */
bool demangle_cxx(struct writer *out, const char *mangled);
bool demangle_rust(struct writer *out, const char *mangled);
