/*
 * Lists the target processes, and reads from /proc the mappings of those that are not yet known.
 * The processes are listed before and after, which tells the versions of the address space that
 * each reading is valid for.
 */
#pragma once

#include "base/vec.h"
#include "capture/ring/clock.h"

struct space_reading {
	uint64_t space;
	/*
	 * The reading holds every change up to version `from`, and perhaps some up to `to`. With
	 * the later records applied on top, it is correct from `to` on.
	 */
	uint64_t from, to;
	uint32_t tid;
	struct record_list mappings;
};

struct process_scan {
	/*
	 * The link to the BPF task iterator, which the scan closes. If it is -1, the backend has
	 * already set `start` and listed the processes.
	 */
	int link;
	int (*add_to_listing)(struct record_list *listing); /* or NULL */
	struct record_clock clock;
	VEC(uint64_t) trusted; /* address spaces whose mappings are known, and are not read */

	uint64_t start, end;
	struct record_list listing; /* RECORD_ALIVE and RECORD_CGROUP */
	VEC(struct space_reading) readings;
};

/* May block. */
int process_scan_run(struct process_scan *scan);
void process_scan_deinit(struct process_scan *scan);

/* Appends the executable mappings in the text of /proc/PID/maps. */
int parse_maps(const char *text, uint64_t time, struct record_list *out);
