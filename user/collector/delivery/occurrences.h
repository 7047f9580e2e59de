/*
 * An occurrence is a live sample, process event or loss, as the embedder's callback sees it. The
 * pipeline's thread builds it and posts it to the mailbox.
 */
#pragma once

#include "base/vec.h"
#include "capture/events/spec.h"
#include "collector/context/mailbox.h"

/* It owns all that `shown` points to. */
struct occurrence {
	struct mail mail;
	struct bd_occurrence shown;
	struct bd_task task;
	const struct event_spec *spec; /* decodes `bytes`; may be NULL */
	VEC(struct bd_field) fields;
	VEC(struct bd_frame) frames;
	VEC(char *) texts;

	/* Only live.c uses these, until it posts the occurrence. */
	struct occurrence *next;
	bool walking; /* it is a sample whose walk has not ended */
	bool walked;  /* the walk has given `stack_index` and `task_index` */
	uint32_t stack_index, task_index;
	uint64_t space;

	size_t size;
	uint8_t bytes[];
};

/* Copies `bytes`, which are a tracepoint's record. Returns NULL without memory. */
struct occurrence *occurrence_create(const void *bytes, size_t size);
void occurrence_destroy(void *self);
/* Returns a cleaned copy of `text` that lives as long as the occurrence, or "" without memory. */
const char *occurrence_text(struct occurrence *occurrence, const char *text);
/* Gives it a copy of `task` and its strings. */
void occurrence_set_task(struct occurrence *occurrence, struct bd_task task);

/* Shows the posted occurrences, and then one loss for any that found the queue full. */
void occurrences_deliver(struct mailbox *mailbox, bd_occurrence_fn *callback, void *context);
