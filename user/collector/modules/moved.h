/*
 * Some programs replace their file's text by a copy in anonymous memory, such as huge pages. This
 * job compares the memory with the file, so that the file's rules and names can still be used.
 */
#pragma once

#include "collector/modules/cache.h"

/* `module` belongs to the binary that stands for the memory. Its waiters are woken at the end. */
void module_start_comparing(struct module_cache *cache, struct module *module,
			    const struct record *sample);
