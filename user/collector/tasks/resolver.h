/*
 * The embedding program's callback for container names. A job that calls it may outlive its
 * collector, so it is reference-counted, and the collector closes it to prevent any later call.
 */
#pragma once

#include "container/names.h"

struct resolver;

/* NULL without memory. The functions below allow NULL, which never has an answer. */
struct resolver *resolver_create(bd_resolver_fn *resolve, void *context);
struct resolver *resolver_share(struct resolver *resolver);
void resolver_release(struct resolver *resolver);
/* Waits for a call that is under way, allows no more, and releases it. */
void resolver_close(struct resolver *resolver);

/* It may block. `labels` changes only if the result is BD_RESOLVED. */
enum bd_resolution resolver_ask(struct resolver *resolver, const char *cgroup_path,
				struct container_labels *labels);
