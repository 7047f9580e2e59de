#include "command/common/quality_rows.h"

#include "analysis/advice.h"
#include "analysis/breakdown.h"
#include "command/common/units.h"

/* One in a thousand is ordinary, and one in twenty distorts the profile. */
const char *shortfall_colour(const struct page *page, uint64_t missing, uint64_t all)
{
	if (missing <= all / 1000)
		return page->colours->good;
	return missing <= all / 20 ? page->colours->warn : page->colours->bad;
}

static void print_share(const struct quality_rows *rows, const char *caption, uint64_t part,
			uint64_t all, const char *what, const char *event)
{
	const char *colour =
		rows->coloured && all ? shortfall_colour(rows->page, all - part, all) : "";

	page_row(rows->page, caption, colour, "%s %s%s%s", show_share(part, all).text, what,
		 rows->names_event ? " in " : "", rows->names_event ? event : "");
}

static void print_stacks(const struct quality_rows *rows, const struct bd_quality *quality,
			 const struct advice *advice, const char *event)
{
	print_share(rows, "Stacks", quality->stacks[BD_CUT_NONE], quality->samples, "whole", event);
	for (enum bd_cut cut = BD_CUT_NONE + 1; bd_cut_name(cut); cut++) {
		if (quality->stacks[cut])
			page_row(rows->page, "", "", "%s cut: %s%s%s",
				 show_share(quality->stacks[cut], quality->samples).text,
				 bd_cut_description(cut), *advice->cuts[cut] ? "; " : "",
				 advice->cuts[cut]);
	}
}

static void print_frames(const struct quality_rows *rows, const struct bd_quality *quality,
			 const struct advice *advice, const char *event)
{
	uint64_t all = quality->frames_named + quality->frames_unnamed + quality->frames_unmapped;
	uint64_t in_files = quality->frames_unnamed - quality->frames_generated;

	if (!all)
		return;
	print_share(rows, "Frames", quality->frames_named, all, "named", event);
	if (*advice->unnamed_in_files)
		page_row(rows->page, "", "", "%s in files without symbols: %s",
			 show_share(in_files, all).text, advice->unnamed_in_files);
	if (*advice->unnamed_generated)
		page_row(rows->page, "", "",
			 "%s in generated code that no perf map or jitdump file names: %s",
			 show_share(quality->frames_generated, all).text,
			 advice->unnamed_generated);
	if (quality->frames_unmapped)
		page_row(rows->page, "", "", "%s in no known mapping",
			 show_share(quality->frames_unmapped, all).text);
}

int quality_rows_print(const struct quality_rows *rows, const struct bd_profile *profile,
		       uint16_t event)
{
	const char *name = profile_string(profile, profile->events.items[event].name);
	const bool is_ours = event_has_ledger(&profile->events.items[event]);
	struct advice advice = {0};
	struct bd_quality quality;

	if (breakdown_quality(profile, event, NULL, &quality) ||
	    (is_ours && profile_advise(profile, event, rows->unprivileged, &advice)))
		return -ENOMEM;
	/* Another tool's stacks may be cut with no mark. */
	if (quality.stacks[BD_CUT_NONE] < quality.samples || (quality.samples && is_ours))
		print_stacks(rows, &quality, &advice, name);
	print_frames(rows, &quality, &advice, name);
	return 0;
}
