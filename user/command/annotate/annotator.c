#include "command/annotate/annotator.h"

#include "command/common/message.h"
#include "command/session/account.h"
#include "command/session/privileges.h"

static int option_path_map(const char *text, void *field, struct bd_error *error)
{
	if (!strchr(text, '=') || *text == '=')
		return fail(error, -EINVAL, "'%s' is not FROM=TO, such as /build=/home/me/app",
			    text);
	return option_text_list(text, field, error);
}

const struct cli_option annotate_options[] = {
	{"annotate", 0, "FUNCTION", "show FUNCTION's source, with each line's share",
	 OPTION(single_text, struct annotate_settings, function)},
	{"asm", 0, NULL, "with --annotate, show the instructions too",
	 OPTION(flag, struct annotate_settings, instructions)},
	{"source", 0, NULL, "put the source around every sampled line into HTML outputs",
	 OPTION(flag, struct annotate_settings, into_page)},
	{"source-dir", 0, "DIR", "look for sources in DIR too; may be repeated",
	 OPTION(debug_dir, struct annotate_settings, source_dirs)},
	{"map-path", 0, "FROM=TO", "find sources and binaries of FROM in TO; may be repeated",
	 OPTION(path_map, struct annotate_settings, path_maps)},
	{0},
};

void annotate_settings_deinit(struct annotate_settings *settings)
{
	option_list_free(settings->source_dirs);
	option_list_free(settings->path_maps);
}

int annotate_check(const struct annotate_settings *settings, const struct outputs *outputs)
{
	bool has_page = false;

	vec_for_each(output, &outputs->list)
		has_page |= strcmp(output->format, "html") == 0;
	if (settings->instructions && !settings->function)
		return usage_error("report", "--asm needs --annotate FUNCTION");
	if (settings->into_page && !has_page)
		return usage_error("report", "--source needs an HTML output, such as -o "
					     "profile.html; for text, give --annotate FUNCTION");
	if ((settings->source_dirs || settings->path_maps) && !settings->function &&
	    !settings->into_page)
		return usage_error("report",
				   "--source-dir and --map-path need --annotate or --source");
	return STATUS_OK;
}

bool path_map_apply(const char *map, const char *path, char mapped[PATH_MAX])
{
	const char *to = strchr(map, '=') + 1;
	size_t length = to - 1 - map;

	while (length && map[length - 1] == '/')
		length--;
	if (strncmp(map, path, length) != 0 || (path[length] && path[length] != '/'))
		return false;
	return snprintf(mapped, PATH_MAX, "%s%s", *to ? to : ".", path + length) < PATH_MAX;
}

static void note_frame(struct annotator *annotator, uint32_t index, bool in_container)
{
	const struct profile_frame *frame = &annotator->profile->frames.items[index];

	for (size_t i = 0; i < frame->line_count; i++) {
		struct profile_line line = profile_frame_line(annotator->profile, frame, i);
		struct source_use *use = &annotator->uses[line.file];

		use->frame = index;
		use->last_line = MAX(use->last_line, line.line);
		use->in_container |= in_container;
	}
}

static int note_uses(struct annotator *annotator)
{
	const struct bd_profile *profile = annotator->profile;
	AUTO_VEC total_list totals = {0};

	if (totals_sum(profile, &totals))
		return -ENOMEM;
	vec_for_each(total, &totals) {
		const struct profile_stack *stack = &profile->stacks.items[total->stack];

		for (size_t i = 0; i < stack->depth; i++)
			note_frame(annotator, profile_stack_frames(profile, stack)[i],
				   profile->tasks.items[total->task].container_id);
	}
	return 0;
}

/* The command may also have capabilities from its file, which its caller lacks. */
static int become_caller(struct bd_error *error)
{
	struct account account;
	int err = account_find(NULL, &account, error) ?: account_enter(&account, error);

	if (err || geteuid() == 0)
		return err;
	err = privileges_drop_all();
	return err ? fail(error, err, "cannot give up capabilities: %s", errno_text(err)) : 0;
}

static int annotator_create(const struct annotate_settings *settings,
			    const struct debug_files *debug, const struct bd_profile *profile,
			    struct annotator **annotator, struct bd_error *error)
{
	int err = become_caller(error);
	struct annotator *created;

	if (err)
		return err;
	created = calloc(1, sizeof(*created));
	if (!created)
		return fail_no_memory(error);
	*created = (struct annotator){
		.settings = settings,
		.profile = profile,
		.options = debug->options,
		.log = {.write = print_log},
		.binaries = calloc(profile->modules.count, sizeof(*created->binaries)),
		.uses = calloc(strings_count(&profile->strings), sizeof(*created->uses)),
	};
	created->options.debuginfod_urls = debug_files_servers(debug);
	downloads_init(&created->downloads, &created->options, &created->log);
	if (!created->binaries || !created->uses || note_uses(created) ||
	    build_id_index_scan(&created->by_build_id, debug->options.debug_dirs, NULL)) {
		annotator_destroy(created);
		return fail_no_memory(error);
	}
	*annotator = created;
	return 0;
}

int annotate_begin(const struct annotate_settings *settings, const struct debug_files *debug,
		   struct bd_profile *profile, struct annotator **annotator)
{
	struct bd_error error;

	if (!settings->function && !settings->into_page)
		return STATUS_OK;
	if (annotator_create(settings, debug, profile, annotator, &error))
		return failure(&error);
	if (settings->into_page && annotator_excerpts(*annotator, &profile->excerpts))
		return failure_no_memory();
	return STATUS_OK;
}

void annotator_destroy(struct annotator *annotator)
{
	if (!annotator)
		return;
	for (size_t i = 0; annotator->binaries && i < annotator->profile->modules.count; i++) {
		symbolizer_destroy(annotator->binaries[i].symbolizer);
		elf_file_close(annotator->binaries[i].code);
	}
	for (size_t i = 0; annotator->uses && i < strings_count(&annotator->profile->strings); i++)
		source_file_destroy(annotator->uses[i].file);
	free(annotator->binaries);
	free(annotator->uses);
	build_id_index_deinit(&annotator->by_build_id);
	downloads_deinit(&annotator->downloads);
	free(annotator);
}
