/* Adds a runtime's frames to the profile, either by their names or by their addresses. */
#pragma once

#include "profile/language.h"

/* A frame with more lines than this is left unnamed. */
#define RUNTIME_LINES_MAX 256

/*
 * Returns the index of the frame with these `count` lines, or -ENOMEM. The innermost inlined
 * function comes first and the real one last; without lines the frame is unnamed. `module` is what
 * the frame is filed under, such as MODULE_PYTHON. Equal names give one frame in all processes.
 */
int runtime_frame(struct bd_profile *profile, const char *module, const struct source_line *lines,
		  size_t count);
/*
 * Returns the index of the frame at `address`, or -ENOMEM. The caller may name it later. `identity`
 * tells apart the modules of one name, such as those of two processes.
 */
int runtime_frame_at(struct bd_profile *profile, const char *module, uint64_t identity,
		     uint64_t address);
