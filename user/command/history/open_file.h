/* The newest file of a history, to which slices are appended as they come. */
#pragma once

#include "command/history/folder.h"
#include "profile/merger.h"
#include "recording/encoder.h"

/* A zeroed one stands for no file. */
struct open_file {
	struct recording_encoder *encoder; /* NULL if there is no file */
	int fd;
	struct history_file file;
	uint64_t size;		      /* up to the end of the last slice that was written whole */
	struct profile_merger merger; /* holds the file's tables, but none of its samples */
	struct usage usage;
};

/* Begins file `number` with a slice. A failure leaves no file. */
int open_file_begin(struct open_file *open, const struct history_folder *folder, uint64_t number,
		    const struct bd_profile *slice, struct bd_error *error);
/* Whether the slice goes on where the file ends, and the file has room for it. */
bool open_file_takes(const struct open_file *open, const struct bd_profile *slice,
		     uint64_t most_bytes);
/* After a failure the file ends with the slice before, and is left unfinished. */
int open_file_append(struct open_file *open, const struct bd_profile *slice,
		     struct bd_error *error);
/* Marks the file complete and gives it its final name, or else leaves it unfinished. */
void open_file_finish(struct open_file *open, const struct history_folder *folder);
void open_file_deinit(struct open_file *open);
