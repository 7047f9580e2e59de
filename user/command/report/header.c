/* What a recording is, and how far it can be trusted. */

#include "analysis/remarks.h"
#include "command/common/aux_summary.h"
#include "command/common/quality_rows.h"
#include "command/report/report.h"
#include "profile/coverage.h"

static void print_remarks(const struct page *page, const struct remarks *remarks)
{
	for (size_t i = 0; i < remarks->count; i++) {
		const struct remark *remark = &remarks->items[i];

		page_row(page, remark->caption,
			 remark->kind == REMARK_SEVERE ? page->colours->bad
			 : remark->kind == REMARK_NOTE ? ""
						       : page->colours->warn,
			 "%s", remark->text);
	}
}

void report_print_header(const struct page *page, const struct input *input)
{
	const struct bd_profile *profile = input->profile;
	const struct profile_info *info = &profile->info, *whole = &input->whole;
	struct remarks remarks;

	page_note(page, page->colours->bold, "%s", input->name);
	if (whole->start && !whole->wall_start)
		page_row(page, "Recorded", "", "for %s",
			 show_duration(whole->end - whole->start).text);
	else if (whole->start)
		page_row(page, "Recorded", "", "%s, for %s", show_date(whole->wall_start).text,
			 show_duration(whole->end - whole->start).text);
	if (info->host || info->kernel_release)
		page_row(page, "Machine", "", "%s, Linux %s, %s, %u CPU%s",
			 profile_string(profile, info->host),
			 profile_string(profile, info->kernel_release),
			 profile_string(profile, info->architecture), info->cpu_count,
			 info->cpu_count == 1 ? "" : "s");
	if (input->filtered && input->is_merged && input->all_samples)
		page_row(page, "Filter", "", "keeps %s of the %s samples that were read%s%s",
			 show_count(profile_count_samples(profile)).text,
			 show_count(input->all_samples).text,
			 info->start == whole->start ? "" : ", from ",
			 info->start == whole->start ? "" : show_date(info->wall_start).text);
	else if (input->filtered && !input->is_merged && whole->start)
		page_row(page, "Filter", "", "keeps %s of %s samples, from %.3fs to %.3fs",
			 show_count(profile->samples.count).text,
			 show_count(input->all_samples).text,
			 (double)(info->start - whole->start) / NS_PER_S,
			 (double)(info->end - whole->start) / NS_PER_S);
	else if (input->filtered && !input->is_merged)
		page_row(page, "Filter", "", "keeps %s of %s stacks",
			 show_count(profile->samples.count).text,
			 show_count(input->all_samples).text);
	remarks_on_run(&remarks, profile);
	print_remarks(page, &remarks);
	aux_summary_print(page, profile);
}

static void print_amount(const struct view *view)
{
	const struct profile_info *info = &view->input->profile->info;
	const struct profile_event *event = view_event(view);
	uint64_t weight = view->breakdown.weight, samples = view->breakdown.samples;
	uint64_t worth = event_amount(event, weight);

	if (event_weighs_time(event) && info->start)
		page_row(view->page, "Time", "", "%s, in %s samples",
			 show_weight(event, weight).text, show_count(samples).text);
	else if (!event_counts_samples(event) || !event->period)
		page_row(view->page, "Total", "", "%s", show_weight(event, weight).text);
	else if (event->period_is_time && !profile_covered_ns(view->input->profile))
		page_row(view->page, "Samples", "", "%s at %.0f Hz: %s of CPU time",
			 show_count(weight).text, (double)NS_PER_S / (double)event->period,
			 show_duration(worth).text);
	else if (event->period_is_time)
		page_row(view->page, "Samples", "", "%s at %.0f Hz: %s of CPU time, or %.2f CPUs",
			 show_count(weight).text, (double)NS_PER_S / (double)event->period,
			 show_duration(worth).text,
			 (double)worth / (double)MAX(profile_covered_ns(view->input->profile), 1));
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
}

int report_print_event(const struct view *view)
{
	const struct bd_profile *profile = view->input->profile;
	const struct quality_rows quality = {view->page,
					     .unprivileged = event_lacked_root(view_event(view))};
	struct remarks remarks;

	if (profile->events.count > 1)
		putchar('\n');
	if (profile->events.count > 1 || !profile_is_folded(profile))
		page_row(view->page, "Event", view->page->colours->bold, "%s",
			 profile_string(profile, view_event(view)->name));
	print_amount(view);
	print_ledger(view);
	remarks_on_event(&remarks, profile, view->event);
	print_remarks(view->page, &remarks);
	return quality_rows_print(&quality, profile, view->event);
}
