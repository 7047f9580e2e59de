#include "analysis/modules.h"

#include "base/text.h"
#include "base/util.h"

bool module_is_program(const struct bd_profile *profile, uint32_t module)
{
	const char *path = profile_module_path(profile, module);

	return *path == '/' && !strstr(path_base(path), ".so");
}

static void cover(struct module_range *range, uint64_t address, uint64_t size)
{
	range->start = range->limit ? MIN(range->start, address) : address;
	range->limit = MAX(range->limit, address + size);
}

static void cover_text(const struct bd_profile *profile, struct module_range *range)
{
	const struct profile_module *module = &profile->modules.items[range->module];

	if (module->text_size) {
		cover(range, module->text_address, module->text_size);
		range->file_offset = module->text_offset -
				     MIN(module->text_offset, module->text_address - range->start);
	} else if (*profile_string(profile, module->path) == '/') {
		range->start = 0; /* its frames' addresses are offsets in the file */
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct module_range *a = left, *b = right;

	/* Module 0 wraps around to the end. */
	return COMPARE(b->samples, a->samples) ?: COMPARE(a->module - 1, b->module - 1);
}

struct module_range *module_ranges(const struct bd_profile *profile)
{
	struct module_range *ranges = calloc(profile->modules.count, sizeof(*ranges));

	if (!ranges)
		return NULL;
	vec_for_each(frame, &profile->frames) {
		cover(&ranges[frame->module], frame->address, 1);
		ranges[frame->module].has_lines |=
			frame->line_count && profile->lines.items[frame->first_line].line;
	}
	for (uint32_t module = 1; module < profile->modules.count; module++) {
		ranges[module].module = module;
		cover_text(profile, &ranges[module]);
	}
	return ranges;
}

void module_ranges_sort(const struct bd_profile *profile, const total_list *totals,
			struct module_range *ranges)
{
	vec_for_each(total, totals) {
		const struct profile_stack *stack = &profile->stacks.items[total->stack];

		for (size_t i = stack->depth; i-- > 0;) {
			uint32_t module = profile_stack_frame(profile, stack, i)->module;

			if (module_is_program(profile, module)) {
				ranges[module].samples += total->samples;
				break;
			}
		}
	}
	qsort(ranges, profile->modules.count, sizeof(*ranges), compare_ranges);
}
