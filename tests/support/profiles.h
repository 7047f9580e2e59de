/* Profiles made to order, for tests. Whatever goes wrong here fails the running test. */
#pragma once

#include "profile/profile.h"

#define BUILT_START 1000000000000ULL /* the time at which every built profile starts */

/*
 * One or more like samples. Only `stack` is needed.
 *
 * `stack` is "outermost;...;innermost", without the thread's name. A frame may be:
 *	[truncated]	first: the stack is cut
 *	name		in /usr/bin/app
 *	libm.so!name	in /usr/lib/libm.so
 *	libm.so!0x1a40	there, with no symbol
 *	[unknown]
 *	name_[k]	in the kernel
 *	name_[j]	generated code
 *	[ruby]!name_[j]	read from that language's runtime
 *	name_[i]	inlined into the frame before it
 * Each name in a file has the source file "name.c", and a line.
 */
struct built_sample {
	const char *stack;
	unsigned int count; /* 1 by default */
	uint64_t weight;    /* of each; 1 by default */
	uint64_t time;	    /* of the first; by default, and between them, 1 ms after the last */
	uint16_t event, cpu;
	uint32_t pid;		  /* 100 by default */
	uint32_t tid;		  /* `pid` by default */
	const char *comm;	  /* "app" by default */
	const char *process_name; /* `comm` by default */
	const char *container, *pod, *pod_namespace;
};

/* An empty profile with one event: cpu-clock, with a period of 1 ms. */
struct bd_profile *build_profile(void);
/* Returns the event's index. In UNIT_SAMPLES, a sample stands for one occurrence. */
uint16_t build_event(struct bd_profile *profile, const char *name, enum event_unit unit);
/* Keeps the profile's end and the event's ledger in step. Add samples in order of time. */
void build_add(struct bd_profile *profile, const struct built_sample *sample);

/* build_samples(profile, "main;work", .count = 3, .comm = "worker") */
#define build_samples(profile, ...) build_add(profile, &(struct built_sample){.stack = __VA_ARGS__})

struct random_shape {
	size_t samples;
	size_t stacks; /* about how many are distinct */
	size_t events; /* 1 by default; up to 3: cpu-clock, page-faults and off-cpu */
	bool hostile;  /* functions, files, threads and containers get hostile_names too */
};

/* A branching call tree with every kind of frame, several processes, containers and losses. */
struct bd_profile *build_random_profile(uint64_t seed, const struct random_shape *shape);

/* Markup, quotes, separators, escapes, invalid UTF-8 and the like. Ends with NULL. */
extern const char *const hostile_names[];

/* What bd_profile_write() gives, terminated, for the caller to free. `size` may be NULL. */
char *written_profile(const struct bd_profile *profile, struct bd_write_options options,
		      size_t *size);
