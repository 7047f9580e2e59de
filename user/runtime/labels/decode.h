/* Turns a sample's copy of its labels into a set, with what has been read of the process. */
#pragma once

#include "base/map.h"
#include "profile/labels.h"
#include "runtime/labels/process_context.h"
#include "shared/labels.h"

#define ABSENT_STRINGS_MAX (2 * LABEL_PAIRS_MAX)

/* A constant of Go's that lies in a page which the program has yet to touch. */
struct absent_string {
	uint64_t address;
	uint32_t size;
	bool is_read;
	char bytes[LABEL_STRING_MAX];
};

/* What only a reading can tell. A zeroed one knows nothing. */
struct label_knowledge {
	struct attribute_keys keys;
	uint64_t constants, constants_size; /* no other string can be read later: it may change */
	VEC(struct absent_string) strings;  /* labels_decode() adds those that it wants */
	bool wants_keys;
};

void label_knowledge_deinit(struct label_knowledge *known);

/* Returns false if it has left out a label that a reading might supply. */
bool labels_decode(const struct sample_labels *labels, struct label_knowledge *known,
		   struct label_set *set);
