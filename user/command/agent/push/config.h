/* Checks push settings and copies them, with the defaults filled in and each URL resolved. */
#pragma once

#include "command/agent/push/push.h"
#include "export/otlp.h"

/* The most labels that any receiver is sent for the user. See also `max_labels` of a backend. */
#define PUSH_MAX_LABELS 20
#define PUSH_MAX_LABEL_NAME 128
#define PUSH_MAX_LABEL_VALUE 2048
#define PUSH_MAX_URL 1024

struct push_endpoint {
	const struct backend *backend;
	char url[PUSH_MAX_URL]; /* what is posted to; it holds no secret, and needs no escaping */
	bool is_loopback;
};

struct push_config {
	struct push_settings settings; /* without its lists */
	struct push_endpoint endpoints[PUSH_MAX_RECEIVERS];
	struct otlp_label labels[PUSH_MAX_LABELS];
	size_t endpoint_count, label_count;
	bool has_host_label;
	VEC(char *) texts; /* owns the strings that the other members point to */
};

int push_config_create(const struct push_settings *settings, struct push_config **config,
		       struct bd_error *error);
/* NULL is allowed. */
void push_config_destroy(struct push_config *config);
/* Whether a series may have a label of this name already. */
bool push_label_is_taken(const struct push_config *config, const char *name);
