/* Reads other tools' profiles: pprof, and the text of `perf script`. */
#pragma once

#include "profile/profile.h"
#include "recording/line_reader.h"

#define FOREIGN_EVENTS_MAX 4096
#define FOREIGN_TOTAL_MAX (1ULL << 62)

/* These two look at the start, and consume nothing. */
bool source_is_pprof(struct source *source);
bool source_is_perf_script(struct source *source);

/* These two fill an empty profile. Its tables may hold entries that no sample uses. */
int pprof_read(struct source *source, const char *name, struct bd_profile *profile,
	       struct bd_error *error);
int perf_script_read(struct line_reader *reader, const struct logger *log,
		     struct bd_profile *profile, struct bd_error *error);

/* Whether tables of this size are more than the file's bytes can account for, as only gzip can. */
static inline bool foreign_is_bomb(const struct source *source, uint64_t table_bytes)
{
	return table_bytes > 128 * MIB + KIB * source->file_bytes;
}

/* What kind of code lies at an address in a file, to judge by the two alone. */
enum frame_kind foreign_frame_kind(const char *path, uint64_t address);
