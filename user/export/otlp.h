/*
 * A profile of one event and one program as an OTLP ExportProfilesServiceRequest: one resource,
 * with a sample for each thread and stack.
 */
#pragma once

#include "base/writer.h"
#include "profile/profile.h"

struct otlp_label {
	const char *name, *value;
};

/* What is said of the resource, beside the labels of the profile's first task. */
struct otlp_origin {
	const char *service;	/* NULL: otlp_service_name() */
	const char *executable; /* its base name, or empty */
	const struct otlp_label *labels;
	size_t label_count;
};

/* The name of the task's container, or else of its process; 0 if it has neither. */
static inline string_id otlp_service_name(const struct profile_task *task)
{
	if (task->container_name)
		return task->container_name;
	return task->process_name ? task->process_name : task->comm;
}

/* The name of an event as a type of profile: letters, digits and underscores only. */
void otlp_type_name(char *out, size_t capacity, const char *event);

/* Uncompressed. `profile` has at least one sample. Returns 0 or -ENOMEM. */
int otlp_write(const struct bd_profile *profile, const struct otlp_origin *origin,
	       struct writer *out);
