/*
 * The parts of reading pprof's profile.proto. Its tables may come in any order, so the file is held
 * whole, and each table is a pass over it.
 */
#pragma once

#include "base/intern.h"
#include "base/protobuf_fields.h"
#include "recording/foreign.h"
#include "recording/pprof_fields.h"

/* The fields of a small message by number. Of a repeated field, it has the last. */
struct pprof_row {
	uint64_t at[MAPPING_HAS_INLINES + 1];
};

/* Rows that are found by the id in their field 1. */
struct pprof_table {
	VEC(struct pprof_row) rows;
	struct hash_index index;
};

/* One of the values that every sample has. */
struct pprof_column {
	const char *name, *unit;
	uint64_t sum;
	/* If each value is the same multiple of the one in the column before, that multiple. */
	uint64_t ratio;
	bool has_no_ratio;
	uint64_t common_divisor; /* of all its values */
	/* A value, divided by `divisor` and multiplied by `factor`, is a weight of `event`. */
	struct profile_event as_event;
	int event; /* its index, or negative if another column stands for this one */
	uint64_t divisor, factor;
};

struct pprof_reader {
	struct source *source;
	struct cursor file;
	struct bd_profile *profile;
	uint64_t period, default_type;
	VEC(string_id) strings;
	struct pprof_table mappings, functions, locations;
	VEC(struct pprof_column) columns;
	VEC(uint64_t) numbers; /* of the current sample: see pprof_read_numbers() */
	VEC(uint32_t) frames;
	string_id program;
	int error;	   /* the first failure, which ends every pass */
	const char *cause; /* of -EBADMSG, to follow the file's name */
};

/* These note a failure, unless there was one before. The second takes an index or -ENOMEM. */
void pprof_refuse(struct pprof_reader *reader, const char *cause);
uint32_t pprof_checked(struct pprof_reader *reader, int result);

/* Steps to the next nested message or string with this number. False at the end or on failure. */
bool pprof_next(struct pprof_reader *reader, struct cursor *message, unsigned int number,
		struct cursor *value);
struct pprof_row pprof_read_row(struct pprof_reader *reader, struct cursor message);
/* Replaces `numbers` with a repeated field, whether or not it is packed. */
void pprof_read_numbers(struct pprof_reader *reader, struct cursor message, unsigned int number);
/* The profile's string for an index in the file's table. */
string_id pprof_string(struct pprof_reader *reader, uint64_t index);

static inline const char *pprof_text(struct pprof_reader *reader, uint64_t index)
{
	return profile_string(reader->profile, pprof_string(reader, index));
}

/* Fills `columns`, and adds the profile's events. */
void pprof_read_events(struct pprof_reader *reader);
