/* A row for each interval of time, to find a spike and say how to look at it alone. */

#include "analysis/intervals.h"
#include "base/error.h"
#include "command/report/json.h"
#include "container/names.h"
#include "profile/coverage.h"

#define ROWS 40
#define BAR_WIDTH_MAX 30

struct timeline {
	const struct view *view;
	uint64_t length, peak;
	int decimals, bar;
	bool by_date; /* in place of offsets */
	bool in_cpus, with_clock, with_root, with_lost;
};

static double offset_of(const struct timeline *layout, uint64_t time)
{
	return (double)(time - layout->view->input->whole.start) / NS_PER_S;
}

/* As --from takes it. */
static struct shown show_moment(const struct timeline *layout, uint64_t time)
{
	const struct profile_info *whole = &layout->view->input->whole;
	uint64_t wall = whole->wall_start + time - whole->start;

	if (!layout->by_date)
		return SHOW("%.*fs", layout->decimals, offset_of(layout, time));

	struct shown date = show_date(wall);

	return SHOW("%.11s%s%s", date.text, show_clock(wall, layout->decimals).text,
		    date.text + strlen("0000-00-00T00:00:00"));
}

static uint64_t covered_in(const struct timeline *layout, const struct interval *interval)
{
	if (!layout->by_date)
		return layout->length;
	return profile_covered_within(layout->view->input->profile, interval->start,
				      interval->start + layout->length);
}

static struct shown show_load(const struct timeline *layout, const struct interval *interval)
{
	const struct profile_event *event = view_event(layout->view);
	uint64_t weight = interval->weight, covered = covered_in(layout, interval);

	if (!covered && !weight)
		return SHOW("-");
	if (!layout->in_cpus)
		return show_weight(event, weight);
	return SHOW("%.2f", (double)weight * (double)event->period /
				    (double)MAX(covered, MIN(layout->length, NS_PER_S)));
}

static void print_titles(const struct timeline *layout)
{
	const struct page *page = layout->view->page;

	printf("\n%s%*s  ", page->colours->dim,
	       layout->by_date
		       ? -(int)strlen(show_moment(layout, layout->view->input->whole.start).text)
		       : 9,
	       layout->by_date ? "Time" : "Offset");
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
	int used = printf("%9s  ", show_moment(layout, interval->start).text);

	if (layout->with_clock)
		used += printf("%s  ",
			       show_clock(whole->wall_start + interval->start - whole->start,
					  layout->decimals)
				       .text);
	used += printf("%7s", show_load(layout, interval).text);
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
	if (!interval->weight && !covered_in(layout, interval))
		printf("  %*s not recorded", layout->bar, "");
	putchar('\n');
}

struct span {
	struct shown from, to; /* as --from and --to take them */
};

/* The peak, with the neighbours that are nearer to it than to the average. */
static struct span busiest_span(const struct timeline *layout, const interval_list *intervals)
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
	return (struct span){show_moment(layout, all[first].start),
			     show_moment(layout, all[end - 1].start + layout->length)};
}

struct sharpest_spike {
	const char *container; /* NULL if there is no spike */
	double cpus, mean_cpus;
	struct span span;
};

/* The rows of a long span are too long to show it. Spikes are those of the first timer. */
static struct sharpest_spike sharpest_spike(const struct view *view)
{
	const struct spikes *spikes = &view->input->spikes;
	uint64_t covered = profile_covered_ns(view->input->profile);
	int index = spikes_sharpest(spikes, covered);

	for (size_t i = 0; i <= view->event; i++) {
		if (event_is_timer(&view->input->profile->events.items[i]) != (i == view->event))
			index = -1;
	}
	if (index < 0)
		return (struct sharpest_spike){0};

	const struct spike *spike = &spikes->by_container.items[index];
	string_id name = spikes->all.containers.items[index].name;

	return (struct sharpest_spike){name ? strings_get(&spikes->all.strings, name)
					    : NO_CONTAINER,
				       spike->cpus,
				       spike->total_ns / (double)MAX(covered, 1),
				       {show_date(spike->start), show_date(spike->end)}};
}

static void print_timeline(const struct timeline *layout, const interval_list *intervals)
{
	const struct page *page = layout->view->page;
	const struct span busiest = busiest_span(layout, intervals);
	const struct sharpest_spike spike = sharpest_spike(layout->view);

	print_titles(layout);
	vec_for_each(interval, intervals)
		print_interval(layout, interval);
	putchar('\n');
	page_note(page, "", "The busiest span: --from %s --to %s", busiest.from.text,
		  busiest.to.text);
	if (spike.container)
		page_note(page, "",
			  "The sharpest spike, %.2f CPUs against %.2f on average: --container %s "
			  "--from %s "
			  "--to %s",
			  spike.cpus, spike.mean_cpus,
			  strcmp(spike.container, NO_CONTAINER) ? spike.container
								: "'" NO_CONTAINER "'",
			  spike.span.from.text, spike.span.to.text);
}

static json_t *heaviest_json(const struct view *view, const struct heaviest_name *heaviest)
{
	return heaviest->weight ? report_json_weighed(view, heaviest->frame_name, heaviest->weight)
				: json_null();
}

static json_t *interval_json(const struct timeline *layout, const struct interval *interval)
{
	return json_pack("{ss sI sI sI so so}", "from", show_moment(layout, interval->start).text,
			 "covered_ns", (json_int_t)covered_in(layout, interval), "weight",
			 (json_int_t)interval->weight, "lost", (json_int_t)interval->lost, "root",
			 heaviest_json(layout->view, &interval->root), "function",
			 heaviest_json(layout->view, &interval->function));
}

static json_t *timeline_json(const struct timeline *layout, const interval_list *intervals)
{
	const struct sharpest_spike spike = sharpest_spike(layout->view);
	const struct span busiest =
		layout->peak ? busiest_span(layout, intervals) : (struct span){0};

	return json_pack(
		"{sI so so so}", "interval_ns", (json_int_t)layout->length, "intervals",
		page_list(i, intervals->count, interval_json(layout, &intervals->items[i])),
		"busiest",
		layout->peak
			? json_pack("{ss ss}", "from", busiest.from.text, "to", busiest.to.text)
			: json_null(),
		"spike",
		spike.container ? json_pack("{ss sf sf ss ss}", "container", spike.container,
					    "cpus", spike.cpus, "mean_cpus", spike.mean_cpus,
					    "from", spike.span.from.text, "to", spike.span.to.text)
				: json_null());
}

/* A row cannot be finer than the steps over which samples were summed. */
static uint64_t choose_length(const struct view *view)
{
	const struct bd_profile *profile = view->input->profile;
	uint64_t step = MAX(profile_coarsest_step(profile), 1);
	uint64_t length =
		view->settings->interval
			?: intervals_round_length(profile->info.end - profile->info.start, ROWS);

	return length + (step - length % step) % step;
}

int report_print_timeline(const struct view *view, struct bd_error *error)
{
	const struct profile_info *whole = &view->input->whole;
	const struct profile_event *event = view_event(view);
	const bool by_date = view->input->is_merged && whole->wall_start;
	AUTO_VEC interval_list intervals = {0};
	struct timeline layout = {
		.view = view,
		.length = choose_length(view),
		.by_date = by_date,
		.bar = MIN(view->page->width / 5, BAR_WIDTH_MAX),
		.in_cpus = event_is_timer(event),
		.with_clock = !by_date && whole->wall_start && view->page->width >= 70,
	};
	int err = intervals_fill(&intervals, view->frame_names, view->event,
				 by_date ? 0 : whole->start, layout.length);

	if (err == -E2BIG)
		return fail(error, err, "that would be over %d rows: give a longer --interval",
			    INTERVALS_MAX);
	if (err)
		return fail_no_memory(error);
	for (uint64_t unit = NS_PER_S; layout.length % unit && (!by_date || layout.decimals < 5);
	     unit /= 10)
		layout.decimals++;
	vec_for_each(interval, &intervals) {
		layout.peak = MAX(layout.peak, interval->weight);
		layout.with_lost |= interval->lost > 0;
		layout.with_root |= view->page->width >= 70 && interval->weight &&
				    view->breakdown.of_name[interval->root.frame_name].total <
					    view->breakdown.weight;
	}
	if (view->json)
		return report_json_add(view, timeline_json(&layout, &intervals))
			       ? fail_no_memory(error)
			       : 0;
	print_timeline(&layout, &intervals);
	return 0;
}
