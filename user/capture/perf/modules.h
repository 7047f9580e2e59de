/* perf tells nothing of kernel modules, so /sys/module is watched for any change. */
#pragma once

#include "event/record.h"

/* A zeroed one is closed. */
struct module_watch {
	bool is_open;
	int directory;
	uint64_t digest; /* of the entries at the last check */
};

/* False if the modules cannot be seen. */
bool module_watch_open(struct module_watch *watch);
void module_watch_close(struct module_watch *watch);

/*
 * After a change, appends a loss from `since` on: it counts no record and spares the address
 * spaces, but has the kernel's symbols read again. Fails only with -ENOMEM.
 */
int module_watch_check(struct module_watch *watch, uint64_t since, struct record_list *out);
