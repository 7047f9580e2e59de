/*
 * Adds the rows of a recording's blocks to a profile, trusting none of them. What refers to a lost
 * row keeps as much as is still certain: a frame loses its name, and a stack its outer frames.
 */
#pragma once

#include "profile/profile.h"
#include "recording/block.h"

struct row_run {
	uint64_t first; /* in the file's numbering */
	size_t at;	/* in `values` */
};

/* From the file's row numbers, which have gaps after damage, to the profile's indexes. */
struct row_map {
	VEC(struct row_run) runs;
	VEC(uint64_t) values;
	uint64_t next;
};

struct row_decoder {
	struct bd_profile *profile;
	struct block_reader *blocks;
	struct row_map maps[BLOCK_KINDS];
	VEC(uint32_t) frames;
	uint64_t weight;
	int error;
};

/* Notes damage in `blocks`. Returns 0 or -ENOMEM. */
int row_decoder_add(struct row_decoder *decoder, const struct block *block);
void row_decoder_deinit(struct row_decoder *decoder);
