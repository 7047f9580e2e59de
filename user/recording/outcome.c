#include "recording/outcome.h"

#include <signal.h>

#include "recording/rows.h"

/* These signals mean that a user or a reader stopped the command, and not that it failed. */
static bool command_failed(const struct profile_info *info)
{
	return info->command_status && info->command_signal != SIGINT &&
	       info->command_signal != SIGTERM && info->command_signal != SIGPIPE;
}

bool recording_is_of_failed_run(int fd)
{
	CLEANUP(source_deinit) struct source source = source_from_fd(fd);
	CLEANUP(block_reader_deinit) struct block_reader blocks = {.source = &source};
	CLEANUP(row_decoder_deinit)
	struct row_decoder rows = {.profile = profile_create(), .blocks = &blocks};
	bool has_samples = false, has_failed;
	struct block block = {0};

	if (!rows.profile)
		return false;
	block_read_file_header(&blocks);
	while (block.kind != BLOCK_END && block_read(&blocks, &block) > 0) {
		has_samples |= block.kind == BLOCK_SAMPLES || block.kind == BLOCK_CHUNKS;
		if (block.kind == BLOCK_DESCRIPTION)
			row_decoder_add(&rows, &block);
	}
	has_failed = block.kind != BLOCK_END || !has_samples || command_failed(&rows.profile->info);
	bd_profile_destroy(rows.profile);
	return has_failed;
}
