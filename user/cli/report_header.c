/* What a recording is, and how far it can be trusted. */
#include <stdio.h>

#include "cli/report.h"
#include "export/measure.h"

struct shown show_weight(const struct profile_event *event, uint64_t weight)
{
	if (event->unit == UNIT_MICROSECONDS)
		return show_duration(event_amount(event, weight));
	return show_count(weight);
}

void report_print_header(const struct page *page, const struct input *input)
{
	const struct bd_profile *profile = input->profile;
	const struct profile_info *info = &profile->info, *whole = &input->whole;

	page_note(page, page->colours->bold, "%s", input->name);
	if (whole->start)
		page_row(page, "Recorded", "", "%s, for %s", show_date(whole->wall_start).text,
			 show_duration(whole->end - whole->start).text);
	if (info->host || info->kernel_release)
		page_row(page, "Machine", "", "%s, Linux %s, %s, %u CPU%s",
			 profile_string(profile, info->host),
			 profile_string(profile, info->kernel_release),
			 profile_string(profile, info->architecture), info->cpu_count,
			 info->cpu_count == 1 ? "" : "s");
	if (info->incomplete)
		page_row(page, "State", page->colours->bad, "incomplete: some of it is missing");
	if (input->filtered && whole->start)
		page_row(page, "Filter", "", "keeps %s of %s samples, from %.3fs to %.3fs",
			 show_count(profile->samples.count).text,
			 show_count(input->all_samples).text,
			 (double)(info->start - whole->start) / NS_PER_S,
			 (double)(info->end - whole->start) / NS_PER_S);
	if (info->metadata_dropped)
		page_row(page, "Metadata", page->colours->warn,
			 "%s records dropped, %s repairs from /proc",
			 show_count(info->metadata_dropped).text,
			 show_count(info->metadata_resyncs).text);
	report_print_aux_ledger(page, profile);
}

static void print_amount(const struct view *view)
{
	const struct profile_info *info = &view->input->profile->info;
	const struct profile_event *event = view_event(view);
	uint64_t weight = view->breakdown.weight, samples = view->breakdown.samples;
	uint64_t worth = event_amount(event, weight);

	if (event->unit == UNIT_MICROSECONDS && info->start)
		page_row(view->page, "Time", "", "%s, in %s samples",
			 show_weight(event, weight).text, show_count(samples).text);
	else if (event->unit == UNIT_MICROSECONDS || !event->period)
		page_row(view->page, "Total", "", "%s", show_weight(event, weight).text);
	else if (event->period_is_time)
		page_row(view->page, "Samples", "", "%s at %.0f Hz: %s of CPU time, or %.2f CPUs",
			 show_count(weight).text, (double)NS_PER_S / (double)event->period,
			 show_duration(worth).text,
			 (double)worth / (double)MAX(info->end - info->start, 1));
	else
		page_row(view->page, "Samples", "", "%s, one in %s: about %s events",
			 show_count(weight).text, show_count(event->period).text,
			 show_count(worth).text);
}

static void print_ledger(const struct view *view)
{
	const struct bd_ledger *ledger = &view_event(view)->ledger;
	const struct page *page = view->page;

	if (!ledger->taken && !ledger->delivered)
		return;
	page_row(page, "Ledger", ledger->overwritten || ledger->dropped ? page->colours->warn : "",
		 "%s taken, %s delivered, %s overwritten, %s dropped%s",
		 show_count(ledger->taken).text, show_count(ledger->delivered).text,
		 show_count(ledger->overwritten).text, show_count(ledger->dropped).text,
		 view->input->filtered ? ", before filtering" : "");
	if (ledger->hardware_lost)
		page_row(page, "", page->colours->warn, "%s more discarded by the processor",
			 show_count(ledger->hardware_lost).text);
	if (ledger->throttled_ns)
		page_row(page, "", page->colours->warn, "the kernel held sampling back for %s",
			 show_duration(ledger->throttled_ns).text);
}

static void print_quality(const struct view *view)
{
	const struct bd_quality *quality = &view->breakdown.quality;
	uint64_t frames =
		quality->frames_named + quality->frames_unnamed + quality->frames_unmapped;

	/* Another tool's stacks may be cut with no mark. */
	if (view->input->profile->info.start || quality->stacks[BD_CUT_NONE] < quality->samples)
		page_row(view->page, "Stacks", "", "%s whole",
			 show_share(quality->stacks[BD_CUT_NONE], quality->samples).text);
	for (enum bd_cut cut = BD_CUT_NONE + 1; bd_cut_name(cut); cut++) {
		if (quality->stacks[cut])
			page_row(view->page, "", "", "%s cut: %s",
				 show_share(quality->stacks[cut], quality->samples).text,
				 bd_cut_description(cut));
	}
	if (frames)
		page_row(view->page, "Frames", "", "%s named",
			 show_share(quality->frames_named, frames).text);
}

void report_print_event(const struct view *view)
{
	const struct bd_profile *profile = view->input->profile;

	if (profile->events.count > 1)
		putchar('\n');
	if (profile->events.count > 1 || profile->info.start)
		page_row(view->page, "Event", view->page->colours->bold, "%s",
			 profile_string(profile, view_event(view)->name));
	print_amount(view);
	print_ledger(view);
	if (view->breakdown.weight)
		print_quality(view);
}
