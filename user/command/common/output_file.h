/*
 * One file that the command writes, safely even as root in a directory that others can change.
 *
 * A regular file is written with no name, given to the user who called sudo, and then put in its
 * place. So a reader never sees half of it, a kill leaves nothing behind, and a link at its name
 * is replaced, not followed. "-", /dev/stdout and its kin, character devices and FIFOs are written
 * in place.
 */
#pragma once

#include <sys/types.h>

#include "backdraft.h"

/* A zeroed one may be passed to output_file_deinit(). */
struct output_file {
	const char *path;	/* as the user gave it */
	const char *old_ending; /* if set, the previous file is kept with this suffix */
	bool for_group; /* its directory's group may read it; otherwise only its owner may */
	bool in_place;
	int fd;		    /* from output_file_open() on */
	int directory;	    /* held from the check on, so that the path cannot be redirected */
	char temporary[32]; /* its name until it is published, if it needs one */
};

/* Finds out, before any work is done, whether `path` can be written. Changes no file. */
int output_file_init(struct output_file *file, const char *path, struct bd_error *error);
/* Sets `old_ending`, such as ".old", and checks the path with that ending as well. */
int output_file_keep_old(struct output_file *file, const char *ending, struct bd_error *error);
/* Removes what was opened and never published. */
void output_file_deinit(struct output_file *file);

/* Makes `file->fd` ready for writing. */
int output_file_open(struct output_file *file, struct bd_error *error);
/* Closes `file->fd` and gives the file its name. A duplicate of the descriptor may write on. */
int output_file_publish(struct output_file *file, struct bd_error *error);
/* Gives up on what has been written since output_file_open(). */
void output_file_discard(struct output_file *file);
/* Opens, writes and publishes the file in one call. */
int output_file_save(struct output_file *file, const void *bytes, size_t size,
		     struct bd_error *error);

/* Describes a failure to write the file, with its cure, and returns `code`. */
int output_file_fail(const struct output_file *file, int code, struct bd_error *error);

/* Of a published file; 0 where it is unknown. */
uint64_t output_file_size(const struct output_file *file);

/* Whether both lead to one regular file, by any names. The input "-" is standard input. */
bool output_path_is_input(const char *path, const char *input);

/* Whether writing one would spoil the other. */
bool output_file_collides(const struct output_file *a, const struct output_file *b);
