/* Parses numbers, durations and sizes as people type them, and formats them for reading. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "backdraft.h"

/* Decimal digits only. */
int parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
		 struct bd_error *error);
/* "30" (seconds), "1.5s", "500ms", "5m", "1h30m". Zero is a duration. */
int parse_duration(const char *text, uint64_t *ns, struct bd_error *error);
/* "4096", "512K", "1.5M", "4MiB": powers of 1024, in either case. */
int parse_size(const char *text, uint64_t *bytes, struct bd_error *error);

/* Returned by value, so that `show_size(n).text` can be an argument of printf. */
struct shown {
	char text[32];
};

/* Makes one as printf() would. */
#define SHOW(...)                                                                                  \
	({                                                                                         \
		struct shown shown_;                                                               \
		snprintf(shown_.text, sizeof(shown_.text), __VA_ARGS__);                           \
		shown_;                                                                            \
	})

struct shown show_count(uint64_t count); /* 12,345 */
struct shown show_duration(uint64_t ns); /* 250 ms, 1.50 s, 2 min 05 s */
struct shown show_size(uint64_t bytes);	 /* 1.5 MiB */
/* A time since 1970, for a file's name: 20260309T031200Z */
#define STAMP_FORMAT "%Y%m%dT%H%M%SZ"
struct shown show_stamp(uint64_t wall);
/* 12.3%. Only all is shown as 100%, and only none as 0%. */
struct shown show_share(uint64_t part, uint64_t whole);

struct profile_event;

/* A count of samples, a time or a size, as the event has it. */
struct shown show_weight(const struct profile_event *event, uint64_t weight);
