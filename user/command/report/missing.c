/* The files whose frames have no names, by the build ids that would find their debug files. */
#include <math.h>

#include "command/common/message.h"
#include "command/report/json.h"
#include "profile/language.h"

/* Unless all are wanted, list at most this many, and only those in 1% of the samples or more. */
#define MAIN_FILES 5
/* A sample of its event's mean weight counts as this many parts. */
#define SAMPLE_PARTS 65536

struct missing_file {
	uint32_t module;
	uint64_t parts;
	size_t last_stack_plus_one;
};

struct event_sum {
	double samples, weight;
};

static int compare_files(const void *left, const void *right)
{
	const struct missing_file *a = left, *b = right;

	return COMPARE(b->parts, a->parts) ?: COMPARE(a->module, b->module);
}

/*
 * Adds up the samples of each stack, and returns their sum. Within an event they count by weight,
 * since one long wait may be most of it.
 */
static uint64_t weigh_stacks(const struct bd_profile *profile, uint64_t *uses,
			     struct event_sum *events)
{
	uint64_t all = 0;

	vec_for_each(sample, &profile->samples) {
		events[sample->event].samples++;
		events[sample->event].weight += (double)sample->weight;
	}
	vec_for_each(sample, &profile->samples) {
		const struct event_sum *event = &events[sample->event];
		uint64_t parts = sample->weight
					 ? (uint64_t)ceil(SAMPLE_PARTS * event->samples /
							  event->weight * (double)sample->weight)
					 : 0;

		uses[sample->stack] += parts;
		all += parts;
	}
	return all;
}

/* By build id, since one file may be several modules. */
static int weigh_files(const struct bd_profile *profile, struct missing_file *files,
		       uint64_t *all_parts)
{
	AUTO_FREE uint64_t *uses = calloc(profile->stacks.count + 1, sizeof(*uses));
	AUTO_FREE struct event_sum *events = calloc(profile->events.count + 1, sizeof(*events));

	if (!uses || !events)
		return -ENOMEM;
	*all_parts = weigh_stacks(profile, uses, events);
	for (size_t i = 0; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];

		for (size_t j = 0; j < stack->depth; j++) {
			const struct profile_frame *frame =
				&profile->frames.items[profile_stack_frames(profile, stack)[j]];
			string_id build_id = profile->modules.items[frame->module].build_id;
			struct missing_file *file = &files[build_id];

			if (build_id && !frame->line_count && file->last_stack_plus_one != i + 1)
				*file = (struct missing_file){frame->module, file->parts + uses[i],
							      i + 1};
		}
	}
	return 0;
}

static void print_file(const struct page *page, const struct bd_profile *profile,
		       const struct missing_file *file, uint64_t all_parts)
{
	const struct profile_module *module = &profile->modules.items[file->module];
	const char *build_id = profile_string(profile, module->build_id);
	const char *path = profile_string(profile, module->path);
	struct shown share = show_share(file->parts, all_parts);
	const char *limit =
		language_of_file(path)
			? "; its symbols name the runtime's own functions, and not the program's"
			: "";

	if (page) {
		int used = printf("%8s  %s  ", share.text, build_id);

		page_name(page, path, "", MAX(page->width - used, 20));
		putchar('\n');
		if (*limit)
			page_row(page, "", page->colours->dim, "%s", limit + strlen("; "));
	} else {
		print_notice("symbols are missing for build id %s (%s), in %s of the samples%s",
			     build_id, path, share.text, limit);
	}
}

/* The most sampled first, and then one with no parts. The caller frees it. NULL without memory. */
static struct missing_file *rank_files(const struct bd_profile *profile, uint64_t *all_parts)
{
	size_t room = strings_count(&profile->strings);
	AUTO_FREE struct missing_file *files = calloc(room, sizeof(*files));

	if (!files || weigh_files(profile, files, all_parts))
		return NULL;
	qsort(files, room, sizeof(*files), compare_files);
	return TAKE(files);
}

json_t *report_json_missing(const struct bd_profile *profile)
{
	uint64_t all_parts;
	AUTO_FREE struct missing_file *files = rank_files(profile, &all_parts);
	json_t *list = files ? json_array() : NULL;

	for (const struct missing_file *file = files; list && file->parts; file++) {
		const struct profile_module *module = &profile->modules.items[file->module];

		page_append(&list, json_pack("{ss ss sf}", "build_id",
					     profile_string(profile, module->build_id), "binary",
					     profile_string(profile, module->path), "share",
					     (double)file->parts / (double)all_parts));
	}
	return json_pack("{so}", "missing", list);
}

int report_print_missing(const struct page *page, const struct bd_profile *profile, bool all)
{
	uint64_t all_parts;
	AUTO_FREE struct missing_file *files = rank_files(profile, &all_parts);
	size_t count = 0, shown = 0;

	if (!files)
		return -ENOMEM;
	for (; files[count].parts; count++)
		shown += all || (count < MAIN_FILES && files[count].parts * 100 >= all_parts);
	if (page && shown) {
		putchar('\n');
		page_note(page, "",
			  "Missing symbols, which --debug-dir or DEBUGINFOD_URLS can supply:");
		printf("%s Samples  Build id and file%s\n", page->colours->dim,
		       page->colours->reset);
	}
	for (size_t i = 0; i < shown; i++)
		print_file(page, profile, &files[i], all_parts);
	if (shown && shown < count && page)
		printf("%10s%sand %zu more (--missing)%s\n", "", page->colours->dim, count - shown,
		       page->colours->reset);
	else if (shown && shown < count)
		print_notice("and for %zu more, which --missing lists", count - shown);
	return (int)count;
}
