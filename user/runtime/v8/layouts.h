/* Recognises V8 in a file, and works out where that build keeps things. */
#pragma once

#include "runtime/interpreter.h"
#include "runtimes/v8/layout.h"

/* An interpreter's `version` is V8's. */
#define V8_VERSION(major, minor) ((major) << 8 | (minor))

/* Whether the file holds any version of V8. */
bool v8_is_in(struct elf_file *file);
/* See struct interpreter_type. */
int v8_recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		 struct bd_error *error);
/* The part of a layout that the version alone decides. False for one that is not known. */
bool v8_layout_of(uint32_t version, struct v8_layout *layout);
