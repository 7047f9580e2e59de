#include "command/history/coarsen.h"

#include "profile/label_limit.h"
#include "profile/merger.h"

/* Each of these ends a file. They bound the memory of a merge, and the time to open its result. */
#define ROWS_MAX 1000000
#define MEMORY_MAX (96 * MIB)
#define STEPS_MAX 1440
#define INPUT_BYTES_MAX (32 * MIB)
/* Its inputs and its result are on the disk together, so a merge takes a small part of the limit.
 */
#define INPUT_SHARE_OF_LIMIT 10
/* Each step but the longest may fill this part of the limit, even when the oldest files must go. */
#define STEP_SHARE_OF_LIMIT 4

static const struct level {
	uint64_t step;
	enum task_folding folding; /* only where a file would otherwise have too many rows */
} levels[] = {
	{0, FOLD_NONE},
	{10 * NS_PER_S, FOLD_NONE},
	{60 * NS_PER_S, FOLD_THREADS},
	{600 * NS_PER_S, FOLD_THREADS},
};

static size_t level_of(const struct history_file *file)
{
	size_t level = 0;

	while (level + 1 < ARRAY_SIZE(levels) && levels[level + 1].step <= file->step)
		level++;
	return level;
}

static const struct level *level_after(const struct history_file *file)
{
	return &levels[MIN(level_of(file) + 1, ARRAY_SIZE(levels) - 1)];
}

/* Whether a file that is made from `first` onwards, and from so many bytes, has room for `next`. */
static bool may_follow(const struct history_file *first, const struct history_file *next,
		       uint64_t input_bytes, uint64_t limit)
{
	return next->step == first->step && strcmp(next->host, first->host) == 0 &&
	       next->first > first->last && next->start >= first->start &&
	       next->start - first->start < STEPS_MAX * level_after(first)->step &&
	       input_bytes + next->bytes <= MIN(limit / INPUT_SHARE_OF_LIMIT, INPUT_BYTES_MAX);
}

/* At the longest step, joining two files still saves one's names and stacks. */
static int find_pair(const history_list *files, uint64_t limit)
{
	for (size_t i = files->count; i-- > 1;) {
		const struct history_file *first = &files->items[i - 1];

		if (level_of(first) + 1 == ARRAY_SIZE(levels) &&
		    may_follow(first, first + 1, first->bytes, limit))
			return (int)i - 1;
	}
	return -ENOENT;
}

int coarsen_choose(const history_list *files, uint64_t limit)
{
	uint64_t bytes[ARRAY_SIZE(levels)] = {0}, most = limit / STEP_SHARE_OF_LIMIT;
	int oldest[ARRAY_SIZE(levels)] = {0}, chosen = -ENOENT;

	for (size_t i = files->count; i-- > 0;) {
		bytes[level_of(&files->items[i])] += files->items[i].bytes;
		oldest[level_of(&files->items[i])] = (int)i;
	}
	for (size_t level = 0; level + 1 < ARRAY_SIZE(levels); level++) {
		if (bytes[level] > most) {
			most = bytes[level];
			chosen = oldest[level];
		}
	}
	/* A file goes only once it can be made no coarser. */
	if (chosen < 0 && files->count && level_of(files->items) + 1 < ARRAY_SIZE(levels))
		return 0;
	return chosen < 0 ? find_pair(files, limit) : chosen;
}

/* Neighbouring files on their way into one. */
struct run {
	const struct level *level;
	struct history_file file;
	struct profile_merger merger;
	struct usage
		usage; /* keeps the inputs' step, so a short spike shows for one level longer */
	size_t count;
	uint64_t input_bytes;
};

static void run_deinit(struct run *run)
{
	merger_deinit(&run->merger);
	usage_deinit(&run->usage);
}

static bool run_takes(const struct run *run, const struct history_file *first,
		      const struct history_file *next, uint64_t limit)
{
	const struct bd_profile *profile = run->merger.rollup.profile;

	return may_follow(first, next, run->input_bytes, limit) && next->first > run->file.last &&
	       !profile->info.incomplete && profile->samples.count < ROWS_MAX &&
	       profile_bytes(profile) < MEMORY_MAX;
}

static int run_add(struct run *run, const struct history_file *file,
		   const struct bd_profile *profile, struct bd_error *error)
{
	struct rollup *rollup = &run->merger.rollup;
	int err = merger_add(&run->merger, profile, error);

	if (err)
		return err;
	if (usage_add(&run->usage, profile, 0) ||
	    (rollup->profile->samples.count >= ROWS_MAX && rollup->folding < run->level->folding &&
	     rollup_fold(rollup, run->level->folding)))
		return fail_no_memory(error);
	run->count++;
	run->input_bytes += file->bytes;
	run->file.last = file->last;
	run->file.end = MAX(MAX(file->start, file->end), rollup->profile->info.end);
	return 0;
}

/* A damaged file joins no other, so that the others are never taken for incomplete. */
static int run_fill(struct run *run, const struct history_folder *folder,
		    const struct history_file *files, size_t count, uint64_t limit,
		    struct bd_error *error)
{
	for (size_t i = 0; i < count && (!i || run_takes(run, files, &files[i], limit)); i++) {
		struct bd_profile *profile;
		int err = history_file_read(folder->directory, &files[i], NULL, &profile, error);
		bool ends_run = i && (err || profile->info.incomplete);

		if (!err && !ends_run)
			err = run_add(run, &files[i], profile, error);
		bd_profile_destroy(profile);
		if (ends_run || err)
			return ends_run ? 0 : err;
	}
	return 0;
}

/* Each input has kept its own heaviest labels. The result keeps the heaviest of those. */
static struct bd_profile *run_finish(struct run *run)
{
	if (!run->level->step || !profile_has_many_labels(run->merger.rollup.profile))
		return merger_finish(&run->merger);
	if (rollup_limit_labels(&run->merger.rollup))
		return NULL;

	struct bd_profile *merged = merger_finish(&run->merger);
	/* The copy lacks the strings of the labels that have gone. */
	struct bd_profile *copy = profile_select(merged, NULL, NULL);

	bd_profile_destroy(merged);
	return copy;
}

/* Should we be killed between the two halves of this, the names show what was replaced. */
static int replace(const struct history_folder *folder, const struct level *level,
		   const struct history_file *files, size_t count, uint64_t limit,
		   struct bd_error *error)
{
	CLEANUP(run_deinit) struct run run = {.level = level, .file = files[0]};
	int err = merger_init(&run.merger, level->step, 0)
			  ? fail_no_memory(error)
			  : run_fill(&run, folder, files, count, limit, error);

	if (err)
		return err;

	if (run.count == 1 && files->end && files->step >= level->step)
		return fail(error, -EALREADY, "%s can be made no smaller", files->name);

	struct bd_profile *profile = run_finish(&run);

	if (!profile)
		return fail_no_memory(error);
	run.file.step = level->step;
	history_file_name(&run.file);
	err = history_folder_save(folder, &run.file, profile, &run.usage, error);
	bd_profile_destroy(profile);
	for (size_t i = 0; i < run.count && !err; i++)
		history_folder_remove(folder, &files[i]);
	return err;
}

int coarsen_files(const struct history_folder *folder, const history_list *files, size_t index,
		  uint64_t limit, struct bd_error *error)
{
	const struct history_file *first = &files->items[index];

	return replace(folder, level_after(first), first, files->count - index, limit, error);
}

int coarsen_recover(const struct history_folder *folder, const struct history_file *file,
		    struct bd_error *error)
{
	return replace(folder, &levels[level_of(file)], file, 1, 0, error);
}
