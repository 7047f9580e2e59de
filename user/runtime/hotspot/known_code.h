/*
 * What has been read of one JVM, and for which times it holds.
 *
 * A sample has only addresses, and the JVM reuses them. So each sample waits for a reading that
 * comes after it. A blob or a method that both this reading and an earlier one have seen was there
 * at the time of the sample. One that is seen for the first time was there if nothing can have been
 * freed since the reading before, which runtime/hotspot/counters.h tells.
 */
#pragma once

#include "runtime/hotspot/reading.h"

#define ID_MARKS 4

struct lifetime {
	uint64_t from, until; /* it was there for at least this long */
	uint64_t wanted_at;   /* the latest time at which a sample's stack pointed at it */
};

struct known_blob {
	struct blob blob;
	struct lifetime life;
	uint64_t found_at, hashed_at;
	uint32_t frame; /* of a stub, in the profile; 0 until it has been needed */
};

struct known_method {
	struct java_method *method;
	struct lifetime life;
	uint64_t ran_at; /* the latest sample that it has named */
	/* In the profile, or 0: for no line, and then for each of the method's. */
	uint32_t frames[];
};

struct blob_place {
	uint64_t start, end;
	struct known_blob *known;
};

/* A zeroed one is empty. */
struct known_code {
	struct jvm_facts facts;
	VEC(struct blob_place) blobs; /* in order */
	struct map methods;
	size_t bytes;
	uint32_t call_stub_frame;	       /* in the profile, or 0 */
	struct map wanted_pcs, wanted_methods; /* sets, for the next reading */

	/* No method and no nmethod has been freed since these times, and they never precede
	 * `since`. */
	uint64_t methods_quiet_since, code_quiet_since;
	uint64_t since;	  /* the end of the first reading; 0 if the JVM had freed nothing by then */
	uint64_t read_at; /* the start of the latest one that found the JVM alive */
	bool has_ended;
	/* The highest id of an nmethod that had been seen by each of some times, latest first. */
	struct id_mark {
		uint64_t time;
		uint32_t id;
	} marks[ID_MARKS];
};

void known_code_deinit(struct known_code *code);

/* These return 0 or -ENOMEM. */
int known_code_want_pc(struct known_code *code, uint64_t pc);
int known_code_want_method(struct known_code *code, uint64_t address);
/* Turns what is wanted into requests. */
int known_code_ask(struct known_code *code, struct jvm_reading *reading, uint64_t now);
/* Takes the answers, as far as `room` bytes allow. Returns how many are new, or -ENOMEM. */
int known_code_take(struct known_code *code, struct jvm_reading *reading, uint64_t began,
		    uint64_t ended, size_t room);

/* Forgets what no sample has pointed at since `time`. */
void known_code_prune(struct known_code *code, uint64_t time);
/* Call it when the profile is replaced. */
void known_code_forget_frames(struct known_code *code);

struct known_blob *known_blob_at(const struct known_code *code, uint64_t address);
/*
 * Whether something was there at `time`. `is_corroborated` says that the frame agrees with it in a
 * way that other code hardly would, which is all there is to go by once the JVM has ended.
 */
bool known_code_held_at(const struct known_code *code, const struct lifetime *life, uint64_t time,
			bool is_corroborated);
