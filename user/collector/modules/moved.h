/* The job that finds out whether memory holds the text of the file whose place it has taken. */
#pragma once

#include "collector/modules/cache.h"

/* `module` is that of a binary with moved text. The verdict wakes its waiters. */
void module_start_comparing(struct module_cache *cache, struct module *module,
			    const struct record *sample);
