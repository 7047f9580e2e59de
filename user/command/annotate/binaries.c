/* Finds a recorded binary and its debug information. */
#include "base/file.h"
#include "command/annotate/annotator.h"
#include "symbol/debug_file.h"

struct binary_search {
	struct annotator *annotator;
	struct recorded_binary *binary;
	const struct profile_module *module;
	const char *recorded, *build_id;
	char path[PATH_MAX]; /* where the binary was found, if that was by a path */
};

/* Takes `file` over. A separate debug file has the binary's build id too, but not its code. */
static bool keep_code(struct recorded_binary *binary, struct elf_file *file)
{
	struct elf_section text;

	if (file && (!elf_file_has_sections(file) || elf_file_section(file, ".text", &text)))
		binary->code = TAKE(file);
	elf_file_close(file);
	return binary->code;
}

/* Go links without a build id before 1.24. Then the code's place and size must do. */
static bool fits_layout(const struct profile_module *module, const struct elf_file *file)
{
	const struct elf_segment *text = elf_file_segment_at(file, module->text_address);

	return text && text->address == module->text_address &&
	       text->offset == module->text_offset && text->size == module->text_size;
}

static bool try_path(struct binary_search *search, const char *path)
{
	int fd = open_regular_in_root(-1, path);
	struct elf_file *file = open_with_build_id(fd, search->build_id);

	if (file && !*search->build_id && !fits_layout(search->module, file))
		elf_file_close(TAKE(file));
	if (keep_code(search->binary, file))
		snprintf(search->path, sizeof(search->path), "%s", path);
	else
		search->binary->found_another |= fd >= 0;
	return search->binary->is_local = search->binary->code;
}

static bool find_local_code(struct binary_search *search)
{
	struct annotator *annotator = search->annotator;
	char mapped[PATH_MAX];

	option_list_for_each(map, annotator->settings->path_maps) {
		if (path_map_apply(*map, search->recorded, mapped) && try_path(search, mapped))
			return true;
	}
	return try_path(search, search->recorded) ||
	       (*search->build_id &&
		keep_code(search->binary,
			  build_id_index_open(&annotator->by_build_id, search->build_id)));
}

static struct elf_file *open_by_build_id(void *context, const char *build_id)
{
	struct binary_search *search = context;
	struct elf_file *file = build_id_index_open(&search->annotator->by_build_id, build_id);

	if (file && debug_level(file) == DEBUG_DWARF)
		return file;

	struct elf_file *fetched =
		downloads_fetch(&search->annotator->downloads, build_id, search->recorded);

	if (fetched)
		elf_file_close(file);
	return fetched ?: file;
}

static void open_symbols(struct binary_search *search)
{
	struct recorded_binary *binary = search->binary;
	struct debug_file debug = {0};
	struct symbol_search where = {
		.path = *search->path ? search->path : NULL,
		.root = -1,
		.debug_dirs = search->annotator->options.debug_dirs,
		.open_shared = open_by_build_id,
		.context = search,
	};
	struct bd_error problem = {0};
	struct elf_file *file;

	if (binary->code)
		debug_file_find(binary->code, &where, &debug, &problem);
	else if (*search->build_id)
		debug_file_find_by_id(search->build_id, where.debug_dirs, &debug, &problem);
	file = debug.elf ?: binary->code;
	if (*search->build_id && (!file || debug_level(file) != DEBUG_DWARF)) {
		file = open_by_build_id(search, search->build_id);
		if (file) {
			elf_file_close(debug.elf);
			debug = (struct debug_file){.elf = file, .root = -1};
		}
	}
	if (!binary->code && !debug.elf)
		return;
	file = elf_file_duplicate(binary->code ?: debug.elf);
	where.found = &debug;
	symbolizer_destroy(TAKE(binary->symbolizer));
	if (!file || symbolizer_create(file, &where, &binary->symbolizer))
		binary->symbolizer = NULL;
	elf_file_close(debug.elf);
}

const struct recorded_binary *annotator_binary(struct annotator *annotator, uint32_t module,
					       bool wants_code)
{
	const struct bd_profile *profile = annotator->profile;
	struct recorded_binary *binary = &annotator->binaries[module];
	struct binary_search search = {
		annotator, binary, &profile->modules.items[module],
		profile_module_path(profile, module),
		.build_id = profile_string(profile, profile->modules.items[module].build_id)};
	bool is_new = !binary->sought;

	if (*search.build_id && !is_build_id(search.build_id))
		return binary;
	if (is_new)
		find_local_code(&search);
	binary->sought = true;
	if (wants_code && *search.build_id && !binary->code && !binary->sought_download) {
		binary->sought_download = true;
		is_new |=
			keep_code(binary, downloads_fetch_binary(&annotator->downloads,
								 search.build_id, search.recorded));
	}
	if (is_new)
		open_symbols(&search);
	return binary;
}
