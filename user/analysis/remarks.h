/*
 * What a reader must know before trusting a profile, and what to do about it. The summary,
 * `report`, `top`, the figure and the viewer all show these lists, so a new fact is added here
 * once.
 */
#pragma once

#include "profile/profile.h"

#define REMARKS_MAX 16

/* The viewer relies on these values. */
enum remark_kind {
	REMARK_NOTE,	    /* information only: the figures are right for what was asked for */
	REMARK_FEW_SAMPLES, /* the event has no samples, or too few to be of use */
	REMARK_LOSS,	    /* samples were lost, and the ledger counts them */
	REMARK_SEVERE,	    /* any other gap or failure that may distort the results */
};

struct remark {
	enum remark_kind kind;
	const char *caption; /* one word before a row; empty if it continues the event's ledger */
	char brief[80];	     /* a few words for a status line; empty if it deserves none */
	char text[448];	     /* a phrase without a full stop, with the cure where there is one */
};

struct remarks {
	struct remark items[REMARKS_MAX];
	size_t count;
};

/* Whether the recording is known to have been made without root, as profile_advise() asks. */
static inline bool event_lacked_root(const struct profile_event *event)
{
	return event->unseen & (BD_UNSEEN_KERNEL | BD_UNSEEN_THREADS);
}

/* "Caption: text", for a view that has no column of captions. */
struct remark_line {
	char text[480];
};

struct remark_line remark_line(const struct remark *remark);

/* These replace the list's contents. The first gives what concerns all events. */
void remarks_on_run(struct remarks *remarks, const struct bd_profile *profile);
void remarks_on_event(struct remarks *remarks, const struct bd_profile *profile, size_t event);
