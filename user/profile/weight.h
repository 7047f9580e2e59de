/*
 * What a sample's weight means. Each event has a unit for its weights. A weight, multiplied by the
 * event's scale, is an amount of some quantity: 3 samples of a 100 Hz timer are 30 million
 * nanoseconds.
 *
 * Outputs and views ask the functions below, and never test for a unit themselves. A new unit is
 * therefore a value here and a row in weight.c, and likewise a new quantity.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct profile_event;

/* Recordings store these values. */
enum event_unit {
	UNIT_SAMPLES,	   /* a sample weighs 1, and stands for the event's period */
	UNIT_MICROSECONDS, /* a sample weighs the time that it lasted, and is dated at its end */
	UNIT_BYTES,	   /* a sample weighs the allocated bytes that it stands for */
	UNIT_HELD_BYTES,   /* the same, of a block that is still held: see heap.h */
	UNIT_NANOSECONDS,  /* these two are for amounts that another tool measured */
	UNIT_EVENTS,
	UNIT_COUNT,
};

enum quantity {
	QUANTITY_SAMPLES, /* it is not known what a sample stands for */
	QUANTITY_EVENTS,  /* up to here, quantities are plain counts */
	QUANTITY_NANOSECONDS,
	QUANTITY_BYTES,
};

struct weight_unit {
	const char *singular, *plural;
	const char *title; /* of a column of weights */
	/* One of this unit is `scale` of `quantity`. For samples, the event's period gives both. */
	enum quantity quantity;
	uint64_t scale;
};

const struct weight_unit *event_unit(const struct profile_event *event);
enum quantity event_quantity(const struct profile_event *event);
/* The amount that a weight of 1 stands for. It is at least 1. */
uint64_t event_scale(const struct profile_event *event);
/* The amount that a weight stands for. It saturates at INT64_MAX. */
uint64_t event_amount(const struct profile_event *event, uint64_t weight);

/* Whether weights are numbers of samples. Otherwise each sample was given a weight of its own. */
bool event_counts_samples(const struct profile_event *event);
/* Whether each sample weighs the microseconds that it lasted, as a wait does. */
bool event_weighs_time(const struct profile_event *event);
/* Whether its weights are bytes. Its period is then the mean distance between samples. */
bool event_weighs_bytes(const struct profile_event *event);
/* Whether its samples are the blocks that are held at the profile's end. */
bool event_is_heap(const struct profile_event *event);
/* Whether its weights are nanoseconds or occurrences, as another tool measured them. */
bool event_is_plain_amount(const struct profile_event *event);
/* Whether its samples are the ticks of a clock with a known period, and so stand for CPU time. */
bool event_is_timer(const struct profile_event *event);
/* Whether its amounts are nanoseconds: it weighs time, or is a timer. */
bool event_measures_time(const struct profile_event *event);

/* A plural noun, such as "events". */
const char *quantity_name(enum quantity quantity);
/* The same, unless the quantity is a plain count, for which each file format has its own word. */
const char *quantity_name_or(enum quantity quantity, const char *word_for_count);
