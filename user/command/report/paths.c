/* The hottest paths of the default view, and how precise its shares are. */
#include <math.h>

#include "analysis/hot_paths.h"
#include "base/text.h"
#include "command/report/json.h"

#define PATHS_SHOWN 3
#define STEPS_SHOWN 4
#define PATHS_IN_JSON 10
/* Of a source file's path, the text keeps so many directories. */
#define DIRECTORIES_SHOWN 2

/* Half of the 95% confidence interval of a share of one half, which is the widest. 0 if unknown. */
static double margin_of(const struct view *view)
{
	const struct profile_event *event = view_event(view);
	const struct bd_profile *profile = view->input->profile;

	if (!event_counts_samples(event) || event->period == 1 || profile_is_folded(profile))
		return 0;
	return 1.96 * 0.5 /
	       sqrt((double)(profile->info.start ? view->breakdown.samples
						 : view->breakdown.weight));
}

static const char *path_end(const char *path)
{
	size_t slashes = 0;

	for (const char *at = path + strlen(path); at > path; at--) {
		if (at[-1] == '/' && slashes++ == DIRECTORIES_SHOWN)
			return at;
	}
	return path;
}

static void print_step(const struct view *view, const struct hot_path *path, size_t index)
{
	const struct hot_step *step = &path->steps[index];
	const struct frame_names *names = view->frame_names;
	const struct page *page = view->page;
	char place[STRING_MAX] = "";
	int used = printf("%8s  %s", show_share(step->weight, view->breakdown.weight).text,
			  index ? "  " : "");

	if (step->site.file && step->site.line)
		snprintf(place, sizeof(place), "%s:%u%s",
			 path_end(profile_string(view->input->profile, step->site.file)),
			 step->site.line,
			 index || path->line_weight == step->weight
				 ? ""
				 : SHOW(" (%.8s of it)",
					show_share(path->line_weight, step->weight).text)
					   .text);

	int room = page->width - used, wanted = *place ? text_width(place) + 2 : 0;

	room -= page_name(page, frame_name_text(names, step->site.name),
			  frame_name_suffix(names, step->site.name), MAX(room - wanted, room / 2));
	if (*place) {
		printf("  %s", page->colours->dim);
		page_name(page, place, "", room - 2);
		fputs(page->colours->reset, stdout);
	}
	putchar('\n');
}

static void print_path(const struct view *view, const struct hot_path *path)
{
	print_step(view, path, 0);
	if (path->leaf != path->steps[0].site.name &&
	    2 * path->leaf_weight > path->steps[0].weight) {
		int used = printf("%12smostly in ", "");

		page_name(view->page, frame_name_text(view->frame_names, path->leaf),
			  frame_name_suffix(view->frame_names, path->leaf),
			  view->page->width - used);
		putchar('\n');
	}
	for (size_t i = 1; i < MIN(path->count, STEPS_SHOWN); i++)
		print_step(view, path, i);
}

static json_t *step_json(const struct view *view, const struct hot_step *step)
{
	return report_json_join(
		report_json_weighed(view, step->site.name, step->weight),
		json_pack("{so so}", "file",
			  report_json_string(profile_string(view->input->profile, step->site.file)),
			  "line", step->site.line ? json_integer(step->site.line) : json_null()));
}

static json_t *path_json(const struct view *view, const struct hot_path *path)
{
	return json_pack("{so sI so sI}", "steps",
			 page_list(i, path->count, step_json(view, &path->steps[i])), "line_weight",
			 (json_int_t)path->line_weight, "leaf",
			 report_json_name(view->frame_names, path->leaf), "leaf_weight",
			 (json_int_t)path->leaf_weight);
}

int report_print_paths(const struct view *view)
{
	const struct page *page = view->page;
	struct hot_path paths[PATHS_IN_JSON];
	int count = hot_paths_find(
		&view->breakdown, paths,
		MIN(view->settings->limit, view->json ? PATHS_IN_JSON : PATHS_SHOWN));
	double margin = view->breakdown.weight ? margin_of(view) : 0;

	if (count < 0)
		return count;
	if (view->json)
		return report_json_add(
			view, json_pack("{so so}", "paths",
					page_list(i, (size_t)count, path_json(view, &paths[i])),
					"share_margin", margin ? json_real(margin) : json_null()));
	if (count)
		printf("\n%s   Share  Hottest paths, then callers%s\n", page->colours->dim,
		       page->colours->reset);
	for (int i = 0; i < count; i++)
		print_path(view, &paths[i]);
	if (margin) {
		putchar('\n');
		page_note(page, page->colours->dim,
			  "Sampling alone moves a share by up to %.1f points, 95 times in 100.",
			  fmax(100 * margin, 0.1));
	}
	return 0;
}
