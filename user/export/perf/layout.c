#include "export/perf/layout.h"

#include <stdio.h>

#include "base/text.h"
#include "base/writer.h"

/* Generated code keeps its real addresses, which are below this; files lie above, a slot each. */
#define FILES_START (1ULL << 48)
#define SLOT_SIZE (1ULL << 34)
#define JIT_START (4 * KIB)
#define SYMBOLS_START 0xffff900000000000

static int hex_digit(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

void perf_parse_build_id(const char *hex, struct perf_mapping *mapping)
{
	mapping->build_id_size = MIN(strspn(hex, "0123456789abcdef") / 2, PERF_BUILD_ID_MAX);
	for (size_t i = 0; i < mapping->build_id_size; i++)
		mapping->build_id[i] = hex_digit(hex[2 * i]) * 16 + hex_digit(hex[2 * i + 1]);
}

/*
 * perf keeps one file for each path, so it would name a second container's libc from the first
 * one's. Each further file gets another spelling of the path: its number's bits, as "/." and "/./".
 */
static char *spell_path(const char *path, uint32_t earlier_files)
{
	struct writer text = writer_to_memory();

	for (; *path == '/' && earlier_files; earlier_files >>= 1)
		writer_text(&text, earlier_files & 1 ? "/." : "/./");
	writer_bytes(&text, path, strlen(path) + 1);
	if (writer_flush(&text))
		writer_deinit(&text);
	return text.buffer.items;
}

static int add_mappings(struct perf_layout *layout, const struct bd_profile *profile)
{
	AUTO_FREE uint32_t *files_at = calloc(strings_count(&profile->strings), sizeof(*files_at));

	if (!files_at || vec_reserve(&layout->mappings, profile->modules.count))
		return -ENOMEM;
	for (size_t i = 0; i < profile->modules.count; i++) {
		const struct profile_module *module = &profile->modules.items[i];
		struct perf_mapping mapping = {.start = FILES_START + i * SLOT_SIZE,
					       .file_offset = module->text_offset};

		/* This name makes perf look for /tmp/perf-PID.map. */
		mapping.path = i ? spell_path(profile_string(profile, module->path),
					      files_at[module->path]++)
				 : strdup("//anon");
		if (!mapping.path)
			return -ENOMEM;
		if (!i)
			mapping.start = JIT_START;
		perf_parse_build_id(profile_string(profile, module->build_id), &mapping);
		layout->mappings.items[layout->mappings.count++] = mapping;
	}
	return 0;
}

static uint32_t mapping_of(const struct profile_frame *frame)
{
	return frame->kind == FRAME_JIT ? 0 : frame->module;
}

static int mark_containers_files(struct perf_layout *layout, const struct bd_profile *profile)
{
	AUTO_FREE bool *stack_seen = calloc(profile->stacks.count + 1, sizeof(bool));

	if (!stack_seen)
		return -ENOMEM;
	vec_for_each(sample, &profile->samples) {
		const struct profile_stack *stack = &profile->stacks.items[sample->stack];

		if (stack_seen[sample->stack] || !profile->tasks.items[sample->task].container_id)
			continue;
		stack_seen[sample->stack] = true;
		for (size_t i = 0; i < stack->depth; i++) {
			const struct profile_frame *frame = profile_stack_frame(profile, stack, i);

			if (frame->kind != FRAME_UNKNOWN)
				layout->mappings.items[mapping_of(frame)].in_container = true;
		}
	}
	return 0;
}

/* Fails for a frame that perf could not find in a file, or in a map of generated code. */
static bool place_in_mapping(struct perf_layout *layout, const struct profile_frame *frame,
			     struct perf_frame *placed)
{
	const struct profile_module *module =
		&layout->frame_names.profile->modules.items[frame->module];
	uint64_t offset = frame->address - module->text_address;
	uint64_t room = module->text_size ? MIN(module->text_size, SLOT_SIZE) : SLOT_SIZE;
	uint32_t index = mapping_of(frame);
	struct perf_mapping *mapping;

	if (frame->kind == FRAME_JIT) {
		/* Its one mapping would hide the real ones, which a trace needs. */
		if (layout->frame_names.profile->aux.mappings.count)
			return false;
		offset = frame->address - JIT_START;
		room = FILES_START - JIT_START;
	} else if (frame->kind != FRAME_NATIVE || !module->path) {
		return false;
	}
	/* Samples without times come from folded text, whose addresses mean nothing. */
	if (offset >= room || !layout->frame_names.profile->info.end)
		return false;
	mapping = &layout->mappings.items[index];
	/* With no build id to check, perf would take names from the host's file or process. */
	if (mapping->in_container && !mapping->build_id_size)
		return false;
	mapping->size = MAX(mapping->size, index && module->text_size ? room : offset + 1);
	*placed = (struct perf_frame){mapping->start + offset, index, PERF_IN_MAPPING};
	return true;
}

/* In brackets, or perf would run addr2line on a file of that name. */
static int intern_object(struct perf_layout *layout, const struct frame_name *frame_name)
{
	const char *path = profile_module_path(layout->frame_names.profile, frame_name->module);
	const char *file = *path ? path_base(path) : "other";
	char name[256];

	snprintf(name, sizeof(name), *file == '[' ? "%.200s" : "[%.200s]", file);
	return strings_intern(&layout->objects, name);
}

/* Places the symbols that have been given any size. */
static int place_symbols(struct perf_layout *layout)
{
	const struct frame_names *frame_names = &layout->frame_names;
	AUTO_FREE uint32_t *count_in =
		calloc(frame_names->profile->modules.count + 1, sizeof(*count_in));
	uint64_t start = SYMBOLS_START;

	for (frame_name_id id = 0; id < frame_names->all.count; id++) {
		int object;

		if (!layout->symbols[id].size)
			continue;
		object = intern_object(layout, &frame_names->all.items[id]);
		if (!count_in || object < 0)
			return -ENOMEM;
		layout->symbols[id] = (struct perf_symbol){start, ++count_in[object], object};
		start += count_in[object];
	}
	return 0;
}

int perf_layout_init(struct perf_layout *layout, const struct bd_profile *profile,
		     bool all_by_symbol, bool no_inline)
{
	*layout = (struct perf_layout){.all_by_symbol = all_by_symbol};
	if (frame_names_init(&layout->frame_names, profile, 0, no_inline) ||
	    add_mappings(layout, profile) || mark_containers_files(layout, profile))
		return -ENOMEM;
	layout->frames = calloc(profile->frames.count, sizeof(*layout->frames));
	layout->symbols = calloc(layout->frame_names.all.count, sizeof(*layout->symbols));
	if (!layout->frames || !layout->symbols)
		return -ENOMEM;

	layout->symbols[FRAME_NAME_TRUNCATED].size = 1;
	for (uint32_t index = 0; index < profile->frames.count; index++) {
		const struct profile_frame *frame = &profile->frames.items[index];
		struct frame_name_span span = frame_names_of_frame(&layout->frame_names, index);

		if (!all_by_symbol && (frame->kind == FRAME_UNKNOWN ||
				       place_in_mapping(layout, frame, &layout->frames[index])))
			continue;
		layout->frames[index].place = PERF_BY_SYMBOL;
		for (size_t i = 0; i < span.count; i++)
			layout->symbols[span.items[i]].size = 1;
	}
	return place_symbols(layout);
}

void perf_layout_deinit(struct perf_layout *layout)
{
	frame_names_deinit(&layout->frame_names);
	vec_for_each(mapping, &layout->mappings)
		free(mapping->path);
	vec_free(&layout->mappings);
	free(layout->frames);
	free(layout->symbols);
	strings_deinit(&layout->objects);
}
