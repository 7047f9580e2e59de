/* Decodes the line table of a CPython function, in each of its three encodings. */
#pragma once

#include "runtime/interpreter.h"

uint32_t python_line_at(const struct interpreted_function *function, int64_t position);
