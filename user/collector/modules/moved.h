/* The job that finds out whether memory holds the text of the file whose place it has taken. */
#pragma once

#include "collector/modules/cache.h"

/* `code` is that of a binary with moved text. The verdict wakes its waiters. */
void code_start_comparing(struct code_cache *cache, struct code *code, const struct record *sample);
