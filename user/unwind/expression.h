/* Evaluates the DWARF expressions that call frame information may hold. */
#pragma once

#include "unwind/rule.h"

/*
 * `cfa`, if given, is pushed first. Each operation costs one of `walk->budget`. A failure sets
 * `walk->cut`.
 */
bool expression_evaluate(const struct unwind_column *column, const uint64_t *cfa,
			 struct unwind_walk *walk, const struct stack_copy *stack,
			 uint64_t *result);
