/* perf tells nothing of kernel modules, so /sys/module is watched for any change. */
#pragma once

#include <dirent.h>

#include "event/record.h"

/* A zeroed one is closed. */
struct module_watch {
	DIR *directory;
	uint64_t digest; /* of the entries at the last check */
};

/* False if the modules cannot be seen. */
bool module_watch_open(struct module_watch *watch);
void module_watch_close(struct module_watch *watch);

/*
 * If the modules have changed, appends a RECORD_METADATA_LOST from `since` on. It has a count of 0
 * and leaves address spaces alone, but makes the collector read the kernel's symbols again. Fails
 * only with -ENOMEM.
 */
int module_watch_check(struct module_watch *watch, uint64_t since, struct record_list *out);
