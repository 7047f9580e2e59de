/* A history's directory, for the one agent that writes to it. */
#pragma once

#include "command/common/output_file.h"
#include "command/history/files.h"

struct history_folder {
	char *path;    /* owned */
	int directory; /* holds the lock; negative until then */
};

/* An output that owns its path. A zeroed one may be passed to history_output_deinit(). */
struct history_output {
	struct output_file file;
	char *path;
};

/*
 * Makes the directory if it is missing, and locks it. Fails with -EWOULDBLOCK while another agent
 * has the lock.
 */
int history_folder_lock(struct history_folder *folder, struct bd_error *error);
/* Whether the locked directory is still the one at its path. */
bool history_folder_is_there(const struct history_folder *folder);

/* The file has no name until `output->file` is published. */
int history_output_open(struct history_output *output, const struct history_folder *folder,
			const struct history_file *file, struct bd_error *error);
void history_output_deinit(struct history_output *output);

/* Writes a whole file or nothing. Once this returns, the file would survive a power cut. */
int history_folder_save(const struct history_folder *folder, const struct history_file *file,
			const struct bd_profile *profile, const struct usage *usage,
			struct bd_error *error);
/* Returns 0 or a negative errno. */
int history_folder_remove(const struct history_folder *folder, const struct history_file *file);
