/*
 * The native frames of the code that YJIT and ZJIT generate. That code keeps Ruby's own frames as
 * the interpreter does, so it needs no names, and only has to be stepped over.
 */
#pragma once

#include "runtime/runtime.h"

/* The hooks `name_frame` and `unwind_frame`. */
int ruby_name_generated(struct runtime_process *process, struct runtime_step *step);
int ruby_unwind_generated(struct runtime_process *process, struct runtime_step *step);
