/* Changes a running collector's targets and rates. Each call blocks until the change has effect. */
#pragma once

#include "collector/pipeline/pipeline.h"

/* The pipeline reads `list`, so these two change it on the pipeline's thread. */
int change_add_target(struct pipeline *pipeline, struct target_list *list,
		      const struct bd_target *given, struct bd_error *error);
int change_remove_target(struct pipeline *pipeline, struct target_list *list,
			 const struct bd_target *given, struct bd_error *error);

/* `spec` describes the event with the index `event`. */
int change_frequency(struct pipeline *pipeline, const struct event_spec *spec, size_t event,
		     uint32_t frequency, struct bd_error *error);
