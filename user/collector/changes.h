/* Changing what a running collector samples, and how often. Each call blocks until it is so. */
#pragma once

#include "collector/pipeline/pipeline.h"

/* The pipeline reads `list` meanwhile, and so these change it on the pipeline's thread. */
int change_add_target(struct pipeline *pipeline, struct target_list *list,
		      const struct bd_target *given, struct bd_error *error);
int change_remove_target(struct pipeline *pipeline, struct target_list *list,
			 const struct bd_target *given, struct bd_error *error);

/* `spec` is the pipeline's event of that number. */
int change_frequency(struct pipeline *pipeline, const struct event_spec *spec, size_t event,
		     uint32_t frequency, struct bd_error *error);
