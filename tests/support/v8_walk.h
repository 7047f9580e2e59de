/* Names the frames of a walk of V8's, which in the collector only an unwound stack can do. */
#pragma once

#include "support/image_walk.h"

/*
 * Takes each frame pointer that the walk has reported for a frame, and reads the scripts' sources.
 * Prints as walked_print() does, and returns how many frames have names.
 */
size_t v8_walk_print(struct walked *walked, struct runtime_reader *reader, FILE *file);
