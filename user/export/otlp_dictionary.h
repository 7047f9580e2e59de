/*
 * The tables that all the profiles of an OTLP request share. Entries are made on first use and
 * interned by their encoding, so none is repeated or unused. Entry 0 of each is its empty value.
 */
#pragma once

#include "analysis/frame_names.h"
#include "analysis/modules.h"
#include "export/otlp_fields.h"
#include "export/protobuf.h"
#include "profile/labels.h"
#include "profile/language.h"

struct otlp_entry {
	size_t start, size; /* in `encoded` */
};

struct otlp_table {
	struct writer encoded; /* as fields of the dictionary */
	VEC(struct otlp_entry) entries;
	struct hash_index index;
};

struct otlp_dictionary {
	const struct bd_profile *profile;
	struct frame_names frame_names;
	struct otlp_table tables[OTLP_TABLE_STACKS + 1]; /* by field number */
	/* The index of each of the profile's modules and frames, or 0 before its first use. */
	uint32_t *mappings, *locations;
	struct module_range *ranges;	  /* by module */
	enum language generated_language; /* of the generated frames that do not tell their own */
	bool failed;			  /* for want of memory */
};

/* Returns 0 or -ENOMEM. Call otlp_dictionary_deinit() either way. */
int otlp_dictionary_init(struct otlp_dictionary *dictionary, const struct bd_profile *profile);
void otlp_dictionary_deinit(struct otlp_dictionary *dictionary);

/* These return an index in the dictionary. */
uint32_t otlp_string(struct otlp_dictionary *dictionary, const char *text);
uint32_t otlp_stack(struct otlp_dictionary *dictionary, uint32_t stack);
uint32_t otlp_link(struct otlp_dictionary *dictionary, struct span_link link);

/* Writes a list of one attribute's index as `field`, unless `text` is empty. */
void otlp_add_attribute(struct otlp_dictionary *dictionary, struct writer *out, unsigned int field,
			const char *key, const char *text);
/* Writes the value of a key-value pair. */
void otlp_value(struct writer *out, const char *text);

/* Writes it as a field of the request. Returns 0, or -ENOMEM if anything above has failed. */
int otlp_dictionary_write(struct otlp_dictionary *dictionary, struct writer *out);
