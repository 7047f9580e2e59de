/*
 * The thread that has the collector. Taking a snapshot can wait for names, and writing one for a
 * disk, so neither happens on the event loop: an order goes from the loop to this thread for its
 * profile, on to a pool for its work, and back to the loop.
 */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "base/pool.h"
#include "command/agent/source.h"

struct order;

struct order_type {
	/* On a thread of the pool, once there is a profile. Returns 0 or a negative errno. */
	int (*work)(struct order *order);
	/* On the event loop, also after a failure. */
	void (*finish)(struct order *order, void *context);
	/* Frees what the order points to, on any thread. May be NULL. */
	void (*deinit)(struct order *order);
};

/* The first member of something from calloc(). */
struct order {
	struct job job;
	STAILQ_ENTRY(order) link;
	const struct order_type *type;
	uint64_t from, to;	/* `to` is excluded; 0 for no bound */
	_Atomic bool abandoned; /* then it may finish with -ECANCELED, and no work done */
	bool has_no_target;	/* none was left when its profile was taken */
	struct bd_profile *profile;
	int status;
	struct bd_error error;
};

void order_destroy(struct order *order);
/* Keeps only what passes `filter` in the order's profile. */
int order_filter(struct order *order, const struct bd_filter *filter);
/* Fails with -ESRCH if every target has ended, and the filter's span of time has no samples. */
int order_expect_target(struct order *order, const struct bd_filter *filter);

struct keeper_state {
	struct presence_state targets;
	struct bd_stats stats;
	uint64_t time;		 /* at which the thread last looked */
	struct bd_error failure; /* its code is 0 while collecting works */
};

struct keeper_calls {
	void (*on_failure)(void *context, const struct bd_error *failure);
	void *context; /* for this, and for `finish`; both are called on the event loop */
};

struct keeper;

int keeper_create(struct event_base *base, const struct keeper_calls *calls, struct keeper **keeper,
		  struct bd_error *error);
/* Orders that have not finished never will. NULL is allowed. */
void keeper_destroy(struct keeper *keeper);

/* Takes the first source over, also on failure. */
int keeper_start(struct keeper *keeper, struct source *source, struct bd_error *error);
/* Takes a later one over. The orders so far get their profiles from the one before. */
void keeper_switch(struct keeper *keeper, struct source *source);

/* Takes the order over. */
void keeper_order(struct keeper *keeper, struct order *order);
bool keeper_is_idle(const struct keeper *keeper);
struct keeper_state keeper_state(struct keeper *keeper);
