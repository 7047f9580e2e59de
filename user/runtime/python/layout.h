/*
 * Where each build of CPython keeps what the walk reads. From 3.13 the interpreter says so itself,
 * in the table _Py_DebugOffsets with which _PyRuntime begins. tests/unit/test_python_layouts.py
 * compares the results with each build's own headers.
 */
#pragma once

#include <stdbool.h>

#include "base/util.h"
#include "runtimes/python/layout.h"

/* As much of the table as is used. */
#define PYTHON_TABLE_WORDS 96

/* The version is a PYTHON_VERSION(). */
bool python_is_known(uint32_t version);
/*
 * Fills in the layout and the sizes, for the known version whose PY_VERSION_HEX is `hex`. Returns
 * false if it should have a table, and `table` is not that version's or cannot be true.
 */
bool python_lay_out(struct python_interpreter *python, uint32_t hex,
		    const uint64_t table[PYTHON_TABLE_WORDS]);
