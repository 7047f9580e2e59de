/*
 * The code that CPython generates: its JIT compiler's, and the trampolines of `-X perf`. Both are
 * part of the interpreter, whose frames stay where the walk finds them. So such a native frame is
 * only stepped over. Code that a library has generated in the same process is left to others.
 */
#pragma once

#include "runtime/runtime.h"

int python_name_frame(struct runtime_process *process, struct runtime_step *step);
int python_unwind_frame(struct runtime_process *process, struct runtime_step *step);
