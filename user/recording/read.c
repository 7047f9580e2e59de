/* Reading a profile: telling a recording from the other formats, and saying what was wrong with it.
 */
#include "recording/read.h"
#include "profile/heap.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/totals.h"
#include "base/error.h"
#include "base/sized.h"
#include "recording/folded.h"
#include "recording/foreign.h"
#include "recording/rows.h"

/* The limit on names in all paths. No real run nears it: a sample takes at least two bytes. */
#define PATH_NAMES_FREE (64 * MIB)
#define PATH_NAMES_PER_BYTE 4096
/* A name counts once more for each so many bytes. */
#define NAME_BYTES 256

#define SAY(...) ((void)snprintf(text, size, __VA_ARGS__))

static void describe_flaw(const struct block_reader *blocks, char *text, size_t size)
{
	switch (blocks->flaw) {
	case FLAW_NONE:
		return SAY("was saved from an incomplete recording");
	case FLAW_UNFINISHED:
		return SAY("is incomplete: it was never finished (the recorder is still running, "
			   "was killed, or ran out of disk space)");
	case FLAW_CUT:
		return SAY("is incomplete: it is cut short at byte %" PRIu64
			   " (the disk filled, the recorder was killed, or a copy stopped early)",
			   blocks->flaw_at);
	case FLAW_DAMAGED:
		return SAY("is incomplete: it is damaged at byte %" PRIu64, blocks->flaw_at);
	case FLAW_NEWER:
		return SAY("was written by a newer backdraft (format version %" PRIu32
			   "; this one knows version %d): upgrade to read all of it",
			   blocks->version, RECORDING_VERSION);
	case FLAW_BOMB:
		return SAY("is damaged: the block at byte %" PRIu64
			   " expands to more than a recording of this size may",
			   blocks->flaw_at);
	}
}

/* Whatever reads a profile may count on its samples being in order and within its span. */
static void settle_times(struct bd_profile *profile)
{
	struct profile_info *info = &profile->info;

	if (profile->samples.count) {
		uint64_t first = profile->samples.items[0].time;

		if (!info->start || first < info->start) {
			if (info->start)
				info->wall_start -= MIN(info->wall_start, info->start - first);
			info->start = first;
		}
		info->end = MAX(info->end, profile->samples.items[profile->samples.count - 1].time);
	}
	info->end = MAX(info->end, info->start);
}

/* How many names each frame counts as. The caller frees the array. NULL without memory. */
static uint32_t *count_names(const struct bd_profile *profile)
{
	AUTO_FREE uint8_t *extra = malloc(strings_count(&profile->strings));
	uint32_t *names = extra ? calloc(profile->frames.count, sizeof(*names)) : NULL;

	for (string_id id = 0; names && id < strings_count(&profile->strings); id++)
		extra[id] = strlen(profile_string(profile, id)) / NAME_BYTES;
	for (size_t i = 0; names && i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.items[i];

		names[i] = MAX(frame->line_count, 1);
		for (size_t j = 0; j < frame->line_count; j++)
			names[i] += extra[profile->lines.items[frame->first_line + j].name];
	}
	return names;
}

/*
 * Outputs spell out each stack for each thread, with each frame's inlined functions. The three
 * multiply, so small tables can still make a bomb. Returns 0, -E2BIG or -ENOMEM.
 */
static int check_paths(const struct bd_profile *profile, uint64_t file_bytes)
{
	AUTO_FREE uint64_t *names = calloc(profile->stacks.count + 1, sizeof(*names));
	AUTO_FREE uint32_t *frame_names = count_names(profile);
	AUTO_VEC total_list totals = {0};
	uint64_t left = PATH_NAMES_FREE + PATH_NAMES_PER_BYTE * file_bytes;
	unsigned __int128 most = 0;

	if (!names || !frame_names)
		return -ENOMEM;
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		const uint32_t *frames = profile_stack_frames(profile, stack);

		for (size_t j = 0; j < stack->depth; j++)
			names[i] += frame_names[frames[j]];
	}
	/* Real recordings pass even if every sample is distinct, which is quicker to find out. */
	vec_for_each(sample, &profile->samples)
		most += names[sample->stack];
	if (most <= left)
		return 0;
	if (totals_sum(profile, &totals))
		return -ENOMEM;
	vec_for_each(total, &totals) {
		if (names[total->stack] > left)
			return -E2BIG;
		left -= names[total->stack];
	}
	return 0;
}

static int settle(struct bd_profile *profile, const struct source *source, const char *name,
		  struct bd_error *error)
{
	int err = check_paths(profile, source->file_bytes);

	if (err == -E2BIG)
		return fail(error, err,
			    "%s is damaged: its stacks expand to more than a recording of this "
			    "size may",
			    name);
	if (err)
		return fail_no_memory(error);
	settle_times(profile);
	return 0;
}

/* Expansion by gzip counts too, beyond the factor of two that real blocks can reach. */
static bool charge_for_gzip(struct block_reader *blocks, uint64_t *charged)
{
	const struct source *source = blocks->source;
	uint64_t due = source->offset - MIN(source->offset, 2 * source->file_bytes + *charged);

	*charged += due;
	return !due || block_reader_expand(blocks, due);
}

static int read_blocks(struct block_reader *blocks, struct bd_profile *profile)
{
	CLEANUP(row_decoder_deinit)
	struct row_decoder rows = {.profile = profile, .blocks = blocks};
	struct block block;
	uint64_t charged = 0;
	int err;

	block_read_file_header(blocks);
	while ((err = block_read(blocks, &block)) > 0) {
		if (block.kind == BLOCK_END || !charge_for_gzip(blocks, &charged))
			return 0;
		err = row_decoder_add(&rows, &block);
		if (err)
			return err;
	}
	block_reader_note(blocks, FLAW_UNFINISHED, 0);
	return err;
}

enum {
	READ_FOR_MERGING = 1 << 0,
	READ_MAY_BE_OPEN = 1 << 1,
};

static int read_recording(struct source *source, const char *name, unsigned int flags,
			  const struct logger *log, struct bd_profile **profile,
			  struct bd_error *error)
{
	CLEANUP(block_reader_deinit) struct block_reader blocks = {.source = source};
	struct bd_profile *raw = *profile;
	char cause[256];
	int err;

	if (read_blocks(&blocks, raw) || profile_settle_heap(raw, UINT64_MAX))
		return fail_no_memory(error);
	if (flags & READ_FOR_MERGING) {
		profile_sort_samples(raw);
	} else {
		*profile = profile_select(raw, NULL, NULL);
		bd_profile_destroy(raw);
		if (!*profile)
			return fail_no_memory(error);
	}
	if (source->error == -E2BIG)
		return fail(error, source->error, GZIP_BOMB, name);
	err = settle(*profile, source, name, error);
	if (err)
		return err;
	if (!blocks.flaw && source_fill(source, 1))
		log_warning(log,
			    "%s goes on after the recording's end, at byte %" PRIu64
			    "; the rest was not read",
			    name, source->offset);
	if ((flags & READ_MAY_BE_OPEN) && blocks.flaw <= FLAW_CUT && !source->error)
		blocks.flaw = FLAW_NONE;
	if (!blocks.flaw && !(*profile)->info.incomplete)
		return 0;

	(*profile)->info.incomplete = true;
	describe_flaw(&blocks, cause, sizeof(cause));
	if (source->error && source->error != -EBADMSG)
		snprintf(cause, sizeof(cause),
			 "is incomplete: reading failed at byte %" PRIu64 ": %s",
			 source->file_bytes, errno_text(source->error));
	if (blocks.flaw && !(*profile)->samples.count && !(*profile)->aux.chunks.count)
		return fail(error, blocks.flaw == FLAW_NEWER ? -EPROTONOSUPPORT : -EBADMSG,
			    "%s %s; no samples could be read", name, cause);
	log_warning(log, "%s %s; %" PRIu64 " samples were read", name, cause,
		    profile_count_samples(*profile));
	return 0;
}

int recording_read(int fd, const char *name, bool may_be_open, const struct logger *log,
		   struct bd_profile **profile, struct bd_error *error)
{
	CLEANUP(source_deinit) struct source source = source_from_fd(fd);
	unsigned int flags = READ_FOR_MERGING | (may_be_open ? READ_MAY_BE_OPEN : 0);

	*profile = profile_create();

	int err = *profile ? read_recording(&source, name, flags, log, profile, error)
			   : fail_no_memory(error);

	/* Without its description, nothing dates a recording's samples. */
	if (!err && !(*profile)->info.wall_start)
		err = fail(error, -EBADMSG, "%s does not say when it was recorded", name);
	if (source.error && source.error != -EBADMSG && source.error != -E2BIG)
		err = fail(error, source.error, "cannot read %s: %s", name,
			   errno_text(source.error));
	if (err)
		bd_profile_destroy(TAKE(*profile));
	return err;
}

static int read_other_format(struct source *source, const char *name, const struct logger *log,
			     struct bd_profile **profile, struct bd_error *error)
{
	CLEANUP(line_reader_deinit) struct line_reader lines = {0};
	struct bd_profile *raw = *profile;
	int err;

	if (source_is_pprof(source)) {
		err = pprof_read(source, name, raw, error);
	} else {
		err = line_reader_init(&lines, source, name, error);
		if (!err && !source_is_perf_script(source))
			return folded_read(&lines, log, raw, error);
		err = err ?: perf_script_read(&lines, log, raw, error);
	}
	if (err)
		return err;
	*profile = profile_select(raw, NULL, NULL);
	bd_profile_destroy(raw);
	return *profile ? settle(*profile, source, name, error) : fail_no_memory(error);
}

int bd_profile_read(int fd, const struct bd_read_options *options, struct bd_profile **profile,
		    struct bd_error *error)
{
	CLEANUP(source_deinit) struct source source = source_from_fd(fd);
	struct bd_read_options ours;
	int err = sized_read(&ours, sizeof(ours), options, error);

	*profile = NULL;
	if (err)
		return err;

	const struct logger log = {ours.on_log, ours.context};
	const char *name = ours.name ? ours.name : "the input";

	if (!source_fill(&source, 1)) {
		if (source.error == -EBADMSG)
			return fail(error, source.error, "%s is a damaged gzip file", name);
		if (source.error)
			return fail(error, source.error, "cannot read %s: %s", name,
				    errno_text(source.error));
		return fail(error, -ENODATA, "%s is empty", name);
	}
	*profile = profile_create();
	if (!*profile)
		return fail_no_memory(error);
	if (block_source_is_recording(&source))
		err = read_recording(&source, name, 0, &log, profile, error);
	else
		err = read_other_format(&source, name, &log, profile, error);
	if (err)
		bd_profile_destroy(TAKE(*profile));
	return err;
}
