/* What the files of this folder keep for each process that holds a runtime. */
#pragma once

#include "collector/runtimes/runtimes.h"

/* One runtime in one process. The runtime's state follows it. */
struct instance {
	struct instance *next;
	struct runtime_process process;
	struct interpreter interpreter; /* once `process.interpreter` points here */
	struct thread_names thread_names;
	struct wait_queue waiters;
	uint64_t waiting_since; /* when a sample first waited for the next reading, or 0 */
	bool is_lost;		/* a reading has been discarded, and there will be no other */
};

struct process_runtimes {
	struct instance *first;	       /* in the order in which they are asked */
	struct runtime_process common; /* what each instance starts with */
	uint64_t added_at;
	bool is_searched;   /* the mappings that it began with have been looked through */
	bool has_had_space; /* a runtime may be recognised before the merge reaches its process */
	bool is_sampled, generates_code;
	int memory; /* reads this very address space, whatever the process does later; or -1 */
};

/* Starts a reading, if the runtime has one to do. `space` is NULL if it has been forgotten. */
void readings_start(struct runtimes *runtimes, struct process_runtimes *process,
		    struct instance *instance, const struct space *space);
/* Ends the readings that were held until the merge had passed them. */
void readings_release(struct runtimes *runtimes);
void readings_close_memory(struct runtimes *runtimes, struct process_runtimes *process);
void readings_deinit(struct runtimes *runtimes);
