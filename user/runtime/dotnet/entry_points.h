/*
 * Decodes the two tables of a ReadyToRun image that say at which function each method begins.
 * Anyone may have crafted them.
 */
#pragma once

#include "base/cursor.h"

/* For a method that another assembly defines, and for a function that several methods claim. */
#define METHOD_UNKNOWN UINT32_MAX

/* For each function of the image: 0, or the MethodDef row of the method that begins there. */
struct entry_points {
	uint32_t *methods;
	size_t count;
};

/* These return false if the table is malformed, so that methods may have been missed. */
bool entry_points_add_plain(struct entry_points *points, struct cursor table);
bool entry_points_add_generic(struct entry_points *points, struct cursor table);
