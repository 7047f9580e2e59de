/* The parts of PHP's runtime, which php.c puts together. */
#pragma once

#include "runtime/interpreter.h"
#include "runtime/runtime.h"
#include "runtimes/php/layout.h"

static inline bool php_span_holds(struct php_span span, uint64_t offset)
{
	return offset - span.start < span.size;
}

/* landmarks.c: finds the loop and the native functions around it. False if there is no loop. */
bool php_find_landmarks(struct elf_file *file, uint64_t origin, struct interpreter *interpreter);

/* order.c: the hooks `revise` and `interleave` of struct interpreter_type. */
void php_revise(struct interleaving *interleaving);
size_t php_interleave(struct interleaving *interleaving, uint32_t *out);

/* generated.c: the hooks `name_frame` and `unwind_frame` of struct runtime. */
int php_name_frame(struct runtime_process *process, struct runtime_step *step);
int php_unwind_frame(struct runtime_process *process, struct runtime_step *step);
