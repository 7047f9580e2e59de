/* A profile's large tables, as numbers for user/viewer/profile.js. */
#pragma once

#include "analysis/frame_names.h"
#include "base/writer.h"

/* Microseconds from the profile's start. A time outside the profile moves to its nearest end. */
uint64_t html_offset(const struct bd_profile *profile, uint64_t time);

/*
 * Writes the kinds of the frame names, and then the sites, stacks and samples. The paths of files
 * are interned in `paths`. Returns 0 or -ENOMEM.
 */
int html_write_tables(const struct frame_names *frame_names, struct strings *paths,
		      struct writer *out);
