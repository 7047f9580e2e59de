/* bd_profile_symbolize(): names for a finished profile, from debug files found by build id. */
#include "base/sized.h"
#include "symbol/build_id_index.h"
#include "symbol/debug_file.h"
#include "symbol/downloads.h"

/* The frames of one module. */
struct module_frames {
	uint32_t module;
	VEC(uint32_t) frames;
	size_t unnamed;
	bool has_lines;
};

struct symbolize_run {
	struct bd_profile *profile;
	struct bd_symbol_options options;
	struct logger log;
	const char *display_name; /* of the module at hand */
	struct debuginfod_session downloads;
	struct build_id_index by_build_id; /* scanned when it is first needed */
	bool scanned;
	int error;
};

static struct elf_file *open_indexed(struct symbolize_run *run, const char *build_id)
{
	if (!run->scanned &&
	    build_id_index_scan(&run->by_build_id, run->options.debug_dirs, &run->log))
		run->error = -ENOMEM;
	run->scanned = true;
	return build_id_index_open(&run->by_build_id, build_id);
}

static struct elf_file *open_shared(void *context, const char *build_id)
{
	struct symbolize_run *run = context;

	return open_indexed(run, build_id)
		       ?: downloads_fetch(&run->downloads, build_id, run->display_name);
}

static bool is_enough(const struct debug_file *best)
{
	return best->elf && debug_level(best->elf) == DEBUG_DWARF;
}

static void keep_better(struct debug_file *best, struct elf_file *file)
{
	if (file && (!best->elf || debug_level(file) > debug_level(best->elf))) {
		elf_file_close(best->elf);
		best->elf = TAKE(file);
		best->path[0] = '\0';
	}
	elf_file_close(file);
}

static bool has_line(const struct bd_profile *profile, const struct profile_frame *frame)
{
	return frame->line_count &&
	       profile->lines.items[frame->first_line + frame->line_count - 1].line;
}

static int name_frames(struct symbolize_run *run, const struct module_frames *group,
		       struct symbolizer *symbolizer)
{
	vec_for_each(index, &group->frames) {
		const struct profile_frame *frame = &run->profile->frames.items[*index];
		const struct source_line *lines;
		int count;

		if (has_line(run->profile, frame))
			continue;
		count = symbolizer_find(symbolizer, frame->address, &lines);
		if (count < 0)
			return count;
		if (count && (!frame->line_count || lines[count - 1].line) &&
		    profile_name_frame(run->profile, *index, lines, count))
			return -ENOMEM;
	}
	symbolizer_warn(symbolizer, &run->log);
	return 0;
}

static int name_group(struct symbolize_run *run, const struct module_frames *group)
{
	const struct profile_module *module = &run->profile->modules.items[group->module];
	const char *build_id = profile_string(run->profile, module->build_id);
	struct symbol_search search = {
		.root = -1,
		.debug_dirs = run->options.debug_dirs,
		.log = &run->log,
		.display_name = profile_string(run->profile, module->path),
		.open_shared = open_shared,
		.context = run,
	};
	struct bd_error problem = {0};
	struct symbolizer *symbolizer;
	struct debug_file best;
	int err;

	if (!group->frames.count || (group->has_lines && !group->unnamed) || !is_build_id(build_id))
		return 0;
	run->display_name = search.display_name;
	debug_file_find_by_id(build_id, search.debug_dirs, &best, &problem);
	if (!is_enough(&best))
		keep_better(&best, open_indexed(run, build_id));
	if (!is_enough(&best))
		keep_better(&best, downloads_fetch(&run->downloads, build_id, run->display_name));
	if (!best.elf) {
		if (problem.code)
			log_warning(&run->log, "%s: %s", run->display_name, problem.message);
		return 0;
	}
	search.path = best.path[0] ? best.path : NULL;
	err = symbolizer_create(best.elf, &search, &symbolizer);
	if (err)
		return err;
	err = name_frames(run, group, symbolizer);
	symbolizer_destroy(symbolizer);
	return err;
}

/* Where time runs out, it should have gone to the files that lack the most. */
static int compare_groups(const void *left, const void *right)
{
	const struct module_frames *a = left, *b = right;

	return a->unnamed != b->unnamed ? COMPARE(b->unnamed, a->unnamed)
					: COMPARE(a->module, b->module);
}

static int gather(const struct bd_profile *profile, struct module_frames *groups)
{
	for (uint32_t i = 0; i < profile->frames.count; i++) {
		const struct profile_frame *frame = &profile->frames.items[i];
		struct module_frames *group = &groups[frame->module];

		if (frame->kind != FRAME_NATIVE)
			continue;
		group->module = frame->module;
		group->unnamed += !frame->line_count;
		group->has_lines |= has_line(profile, frame);
		if (vec_push(&group->frames, i))
			return -ENOMEM;
	}
	qsort(groups, profile->modules.count, sizeof(*groups), compare_groups);
	return 0;
}

int bd_profile_symbolize(struct bd_profile *profile, const struct bd_symbol_options *options,
			 struct bd_error *error)
{
	struct symbolize_run run = {.profile = profile};
	AUTO_FREE struct module_frames *groups = NULL;
	int err = sized_read(&run.options, sizeof(run.options), options, error);

	if (err)
		return err;
	run.log = (struct logger){run.options.on_log, run.options.context};
	groups = calloc(profile->modules.count, sizeof(*groups));
	if (!groups)
		return fail_no_memory(error);
	downloads_init(&run.downloads, &run.options, &run.log);
	err = gather(profile, groups);
	for (size_t i = 0; i < profile->modules.count; i++) {
		err = err ?: name_group(&run, &groups[i]);
		vec_free(&groups[i].frames);
	}
	downloads_deinit(&run.downloads);
	build_id_index_deinit(&run.by_build_id);
	return err || run.error ? fail_no_memory(error) : 0;
}
