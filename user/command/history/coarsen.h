/* Makes room in a history: merges its older files into ones with longer steps of time. */
#pragma once

#include "command/history/folder.h"

/*
 * The index of the file with which to begin, in a history that is too large for `limit`. If every
 * step is within its share and no files can be joined, this returns -ENOENT: it is time for the
 * oldest file to go.
 */
int coarsen_choose(const history_list *files, uint64_t limit);

/*
 * Replaces that file, and some that follow it, by one with the next longer step, if there is one.
 * Fails with -EBADMSG if that file holds nothing of use, and with -EALREADY if nothing is gained.
 */
int coarsen_files(const struct history_folder *folder, const history_list *files, size_t index,
		  uint64_t limit, struct bd_error *error);

/* Replaces a file that was left open by a finished one. It fails likewise. */
int coarsen_recover(const struct history_folder *folder, const struct history_file *file,
		    struct bd_error *error);
