/* The jobs that load, compare and close binaries, for the module cache. */
#pragma once

#include "collector/modules/cache.h"

/* `locator` names a thread that had the binary mapped. Returns false without memory. */
bool module_source_init(struct module_source *source, const struct module_cache *cache,
			const struct binary *binary, struct file_locator locator);
/* Opens the file if need be, and looks up the wanted sites. False without memory. */
bool module_start_loading(struct module_cache *cache, struct module *module);
/* Compares moved text, which `module` stands for, with its file. Wakes its waiters at the end. */
void module_start_comparing(struct module_cache *cache, struct module *module,
			    const struct record *sample);
/* Closes the module's files in a job, since even that can block. */
void module_start_closing(struct module_cache *cache, struct module *module);
/* Closes only the root directory that the reader holds. */
void module_start_closing_root(struct module_cache *cache, struct module *module);
/* Warns that the module's frames are left unnamed, at most once for each module. */
void module_warn(struct module_cache *cache, struct module *module, const char *reason);
/* The ELF file within this one that has code at an offset, or NULL if none has been found. */
const struct embedded_elf *module_embedded_at(const struct module *module, uint64_t offset);
