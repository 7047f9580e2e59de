/* A row for each interval of time, to find a spike and say how to look at it alone. */

#include "analysis/intervals.h"
#include "base/error.h"
#include "command/report/report.h"

#define ROWS 40
#define BAR_WIDTH_MAX 30

struct timeline {
	const struct view *view;
	uint64_t length, peak;
	int decimals, bar;
	bool in_cpus, with_clock, with_root, with_lost;
};

static double offset_of(const struct timeline *layout, uint64_t time)
{
	return (double)(time - layout->view->input->whole.start) / NS_PER_S;
}

static struct shown show_load(const struct timeline *layout, uint64_t weight)
{
	const struct profile_event *event = view_event(layout->view);

	if (!layout->in_cpus)
		return show_weight(event, weight);
	return SHOW("%.2f", (double)weight * (double)event->period / (double)layout->length);
}

static void print_titles(const struct timeline *layout)
{
	const struct page *page = layout->view->page;

	printf("\n%s%9s  ", page->colours->dim, "Offset");
	if (layout->with_clock)
		printf("%-*s  ", (int)strlen(show_clock(0, layout->decimals).text), "Clock");
	printf("%7s  %s%*s %s%s\n",
	       layout->in_cpus ? "CPUs" : event_unit(view_event(layout->view))->title,
	       layout->with_lost ? "   Lost  " : "", layout->bar, "", "Hottest",
	       page->colours->reset);
}

static void print_interval(const struct timeline *layout, const struct interval *interval)
{
	const struct view *view = layout->view;
	const struct profile_info *whole = &view->input->whole;
	const struct page *page = view->page;
	int used = printf("%8.*fs  ", layout->decimals, offset_of(layout, interval->start));

	if (layout->with_clock)
		used += printf("%s  ",
			       show_clock(whole->wall_start + interval->start - whole->start,
					  layout->decimals)
				       .text);
	used += printf("%7s", show_load(layout, interval->weight).text);
	if (layout->with_lost)
		used += printf("  %7s", interval->lost ? show_count(interval->lost).text : "-");
	if (interval->weight) {
		printf("  %s", interval->weight == layout->peak ? page->colours->warn : "");
		page_bar(page, (double)interval->weight / (double)layout->peak, layout->bar);
		printf("%s ", page->colours->reset);
		used += layout->bar + 3;
		if (layout->with_root)
			used += page_name(
				page, frame_name_text(view->frame_names, interval->root.frame_name),
				": ", (page->width - used) / 2);
		page_name(page, frame_name_text(view->frame_names, interval->function.frame_name),
			  frame_name_suffix(view->frame_names, interval->function.frame_name),
			  page->width - used);
	}
	putchar('\n');
}

/* The peak, with the neighbours that are nearer to it than to the average. */
static void print_peak(const struct timeline *layout, const interval_list *intervals)
{
	const struct interval *all = intervals->items;
	uint64_t average = layout->view->breakdown.weight / intervals->count;
	uint64_t high = average + (layout->peak - average) / 2;
	size_t first = 0, end;

	while (all[first].weight != layout->peak)
		first++;
	for (end = first + 1; end < intervals->count && all[end].weight > high;)
		end++;
	while (first && all[first - 1].weight > high)
		first--;
	putchar('\n');
	page_note(layout->view->page, "", "The busiest span: --from %.*fs --to %.*fs",
		  layout->decimals, offset_of(layout, all[first].start), layout->decimals,
		  offset_of(layout, all[end - 1].start + layout->length));
}

int report_print_timeline(const struct view *view, struct bd_error *error)
{
	const struct profile_info *info = &view->input->profile->info;
	const struct profile_event *event = view_event(view);
	AUTO_VEC interval_list intervals = {0};
	struct timeline layout = {
		.view = view,
		.length = view->settings->interval
				  ?: intervals_round_length(info->end - info->start, ROWS),
		.bar = MIN(view->page->width / 5, BAR_WIDTH_MAX),
		.in_cpus = event_is_timer(event),
		.with_clock = view->input->whole.wall_start && view->page->width >= 70,
	};
	int err = intervals_fill(&intervals, view->frame_names, view->event,
				 view->input->whole.start, layout.length);

	if (err == -E2BIG)
		return fail(error, err, "that would be over %d rows: give a longer --interval",
			    INTERVALS_MAX);
	if (err)
		return fail_no_memory(error);
	for (uint64_t unit = NS_PER_S; layout.length % unit; unit /= 10)
		layout.decimals++;
	vec_for_each(interval, &intervals) {
		layout.peak = MAX(layout.peak, interval->weight);
		layout.with_lost |= interval->lost > 0;
		layout.with_root |= view->page->width >= 70 && interval->weight &&
				    view->breakdown.of_name[interval->root.frame_name].total <
					    view->breakdown.weight;
	}
	print_titles(&layout);
	vec_for_each(interval, &intervals)
		print_interval(&layout, interval);
	print_peak(&layout, &intervals);
	return 0;
}
