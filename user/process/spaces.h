/*
 * Tracks address spaces over time. Each change to one has a version. A lost mapping may have
 * replaced any older one, so after a gap in the versions only newer mappings are trusted, until a
 * resync replaces them all from /proc. Whatever is lost or late, a view never gives a mapping that
 * was not true at its version.
 */
#pragma once

#include "base/vec.h"
#include "process/mappings.h"

struct space {
	uint64_t id;
	struct mappings *mappings;
	uint64_t version;      /* the latest that has been applied */
	uint64_t trusted_from; /* older mappings may have been replaced unseen */
	uint64_t read_at;      /* the version of the mappings from the last resync */
	bool complete;	       /* no mapping is missing */
	bool suspect;	       /* a sample did not fit, so a resync is wanted */
	bool other_root;    /* its process has been seen under another root than the collector's */
	uint64_t last_seen; /* this and the next three are times */
	uint64_t ended;	    /* 0 while it lives */
	uint64_t no_resync_before, no_suspect_before;
	/* Mappings that were read from /proc, and wait for the records to reach version `from`. */
	struct space_resync {
		struct mappings *mappings;
		uint64_t from, to;
		bool pending;
	} resync;
};

struct spaces {
	bool versions_by_time; /* as with perf; BPF numbers the mappings instead */
	struct map by_id;
	struct map by_pid;	   /* to an id; kept only where mappings come with just a pid */
	uint64_t distrusted_until; /* a resync that was begun before this time is of no use */
	uint64_t resync_count;	   /* of those that brought missing mappings */
};

void spaces_init(struct spaces *spaces, bool versions_by_time);
void spaces_deinit(struct spaces *spaces);

static inline struct space *spaces_find(const struct spaces *spaces, uint64_t id)
{
	return map_get(&spaces->by_id, id);
}

/* Returns the id of a mapping record's address space, or 0 if it belongs to no target. */
uint64_t spaces_owner(const struct spaces *spaces, const struct record *mapping);

/* Takes any record, in order of time. Fails only with -ENOMEM. */
int spaces_apply(struct spaces *spaces, const struct record *record, struct binaries *binaries);
/* Takes `resync.mappings` over, even on failure. struct space_reading explains the versions. */
int spaces_offer_resync(struct spaces *spaces, uint64_t id, struct space_resync resync,
			uint64_t time);

/* Marks as ended the spaces that a process scan from `start` to `end` did not find alive. */
void spaces_end_unseen(struct spaces *spaces, uint64_t start, uint64_t end);
/* Frees the spaces that ended before `time`. */
void spaces_forget(struct spaces *spaces, uint64_t time);

/* An address space as it was at one version. It stays so until it is released. */
struct space_view {
	struct mappings *mappings;
	uint64_t oldest, newest; /* the versions of the mappings that count */
	bool complete;
};

struct space_view spaces_view(struct spaces *spaces, uint64_t id, uint64_t version, uint64_t time);
/*
 * Like spaces_view(), but only reads. It returns false unless all mappings up to `version` are
 * known to be there. The view must not be released, and lasts until the spaces next change.
 */
bool spaces_peek(const struct spaces *spaces, uint64_t id, uint64_t version,
		 struct space_view *view);

static inline void space_view_release(struct space_view *view)
{
	mappings_release(view->mappings);
	view->mappings = NULL;
}

/* If it returns NULL, `lost` tells whether lost metadata may be the cause. */
const struct mapping *space_view_find(const struct space_view *view, uint64_t address, bool *lost);
