#include "export/pprof_mappings.h"

#include "base/text.h"
#include "base/util.h"

bool module_is_program(const struct bd_profile *profile, uint32_t module)
{
	const char *path = profile_string(profile, profile->modules.items[module].path);

	return *path == '/' && !strstr(path_base(path), ".so");
}

static void count_programs(const struct bd_profile *profile, const total_list *totals,
			   struct pprof_mapping *mappings)
{
	vec_for_each(total, totals) {
		const struct profile_stack *stack = &profile->stacks.items[total->stack];
		const uint32_t *frames = profile_stack_frames(profile, stack);

		for (size_t i = stack->depth; i-- > 0;) {
			uint32_t module = profile->frames.items[frames[i]].module;

			if (module_is_program(profile, module)) {
				mappings[module].samples += total->samples;
				break;
			}
		}
	}
}

static void cover_frame(const struct bd_profile *profile, const struct profile_frame *frame,
			struct pprof_mapping *mapping)
{
	mapping->start = mapping->limit ? MIN(mapping->start, frame->address) : frame->address;
	mapping->limit = MAX(mapping->limit, frame->address + 1);
	mapping->has_lines |= frame->line_count && profile->lines.items[frame->first_line].line;
}

static void cover_text(const struct bd_profile *profile, struct pprof_mapping *mapping)
{
	const struct profile_module *module = &profile->modules.items[mapping->module];

	if (module->text_size) {
		mapping->start = mapping->limit ? MIN(mapping->start, module->text_address)
						: module->text_address;
		mapping->limit = MAX(mapping->limit, module->text_address + module->text_size);
		mapping->file_offset =
			module->text_offset -
			MIN(module->text_offset, module->text_address - mapping->start);
	} else if (*profile_string(profile, module->path) == '/') {
		mapping->start = 0; /* its frames' addresses are offsets in the file */
	}
}

static int compare_mappings(const void *left, const void *right)
{
	const struct pprof_mapping *a = left, *b = right;

	/* Module 0 wraps around to the end. */
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->module - 1, b->module - 1);
}

struct pprof_mapping *pprof_mappings(const struct bd_profile *profile, const total_list *totals)
{
	struct pprof_mapping *mappings = calloc(profile->modules.count, sizeof(*mappings));

	if (!mappings)
		return NULL;
	vec_for_each(frame, &profile->frames)
		cover_frame(profile, frame, &mappings[frame->module]);
	for (uint32_t module = 1; module < profile->modules.count; module++) {
		mappings[module].module = module;
		cover_text(profile, &mappings[module]);
	}
	count_programs(profile, totals, mappings);
	qsort(mappings, profile->modules.count, sizeof(*mappings), compare_mappings);
	return mappings;
}
