/* Prints the summary at the end of `record`: what was lost or cut, and the hottest functions. */

#include "analysis/remarks.h"
#include "base/text.h"
#include "command/common/aux_summary.h"
#include "command/common/quality_rows.h"
#include "command/common/waiting.h"
#include "command/record/record.h"

#define HOTTEST_SHOWN 8
#define WAKERS_SHOWN 4
/* In a shorter run, starting and stopping look like waiting. */
#define WAITING_MIN_NS (200 * NS_PER_MS)

static void print_heading(const struct page *page, const struct session *session)
{
	const struct launch *launch = &session->launch;

	fprintf(stderr, "\n%sRecorded %s%s for %s%s\n\n", page->colours->bold, session->subject,
		page->colours->reset, show_duration(session->stopped_at - session->started_at).text,
		chosen_events_rate(&session->settings->events,
				   session->settings->collector.frequency)
			.text);
	if (session->end != SESSION_EXITED || !launch->status)
		return;
	if (launch->signal)
		page_row(page, "Command", page->colours->bad, "ended by signal %d (%s)",
			 launch->signal, strsignal(launch->signal));
	else
		page_row(page, "Command", page->colours->bad, "exited with status %d",
			 launch->status);
}

/* Skips two remarks: the heading shows the command's status, and the Time row the lost time. */
static void print_remarks(const struct page *page, const struct remarks *remarks)
{
	for (size_t i = 0; i < remarks->count; i++) {
		const struct remark *remark = &remarks->items[i];

		if (strcmp(remark->caption, "Command") != 0 && strcmp(remark->caption, "Lost") != 0)
			page_row(page, remark->caption,
				 remark->kind == REMARK_NOTE ? "" : page->colours->warn, "%s",
				 remark->text);
	}
}

/* Records of waits differ widely in weight, so what counts is the time that is missing. */
static void print_time(const struct page *page, const struct bd_profile *profile,
		       unsigned int index, const char *name)
{
	const struct profile_event *event = &profile->events.items[index];
	uint64_t kept_ns = 0, samples = 0, all;
	char loss[128];

	vec_for_each(sample, &profile->samples) {
		kept_ns += sample->event == index ? sample->weight * NS_PER_US : 0;
		samples += sample->event == index && sample->weight;
	}
	all = kept_ns + event->lost_ns;
	if (event->lost_ns)
		snprintf(loss, sizeof(loss), "and %s lost (%s)", show_duration(event->lost_ns).text,
			 show_share(event->lost_ns, all).text);
	else
		snprintf(loss, sizeof(loss), "%s lost", event_lost(event) ? "no time" : "none");
	page_row(page, "Time", shortfall_colour(page, event->lost_ns, all),
		 "%s%s, summed over threads; %s samples, %s", show_duration(kept_ns).text, name,
		 show_count(samples).text, loss);
}

static void print_ledger(const struct page *page, const struct bd_profile *profile,
			 unsigned int index, bool is_one_of_several)
{
	const struct profile_event *event = &profile->events.items[index];
	const char *event_name = profile_string(profile, event->name);
	uint64_t lost = event_lost(event), all = event->ledger.delivered + lost;
	char name[256] = "", share[80] = "", loss[128] = "none lost";

	if (is_one_of_several || strcmp(event_name, "cpu-clock") != 0)
		snprintf(name, sizeof(name), " of %s", event_name);
	if (event_weighs_bytes(event))
		snprintf(share, sizeof(share), " (%s %s)",
			 show_weight(event, profile_event_weight(profile, index)).text,
			 event_is_heap(event) ? "still held" : "allocated");
	else if (!event->period_is_time && event->period > 1)
		snprintf(share, sizeof(share), " (1 in %s)", show_count(event->period).text);
	if (lost)
		snprintf(loss, sizeof(loss), "and %s lost (%s)", show_count(lost).text,
			 show_share(lost, all).text);
	if (event_weighs_time(event))
		print_time(page, profile, index, name);
	else
		page_row(page, "Samples", shortfall_colour(page, lost, all), "%s%s%s, %s",
			 show_count(event->ledger.delivered).text, name, share, loss);
}

static void print_hottest(const struct page *page, const struct bd_profile *profile,
			  unsigned int event, const char *name)
{
	struct bd_function functions[HOTTEST_SHOWN];
	size_t room = page->width - strlen("   100.0%  100.0%  ...");
	uint64_t weight = 0;
	int count = bd_profile_hottest(profile, event, functions, HOTTEST_SHOWN, &weight);

	if (count > 0)
		fprintf(stderr, "\n%s     Self   Total  Hottest functions%s%s%s\n",
			page->colours->dim, name ? " in " : "", name ?: "", page->colours->reset);
	for (int i = 0; i < count; i++) {
		const struct bd_function *function = &functions[i];
		char fitted[sizeof(function->name)];
		size_t length = strlen(function->name);
		bool cut = text_clean(fitted, MIN(sizeof(fitted), room), function->name, length) <
			   length;

		fprintf(stderr, "  %7s %7s  %s%s\n", show_share(function->self, weight).text,
			show_share(function->total, weight).text, fitted, cut ? "..." : "");
	}
}

static void print_wakers(const struct page *page, const struct bd_profile *profile)
{
	CLEANUP(frame_names_deinit) struct frame_names frame_names = {0};

	if (frame_names_init(&frame_names, profile, 0, false))
		return;
	for (size_t event = 0; event < profile->events.count; event++)
		waiting_print_blame(page, &frame_names, event, WAKERS_SHOWN, 0);
}

/* If it does not, CPU time that the event could not see would be mistaken for waiting. */
static bool knows_cpu_time(const struct bd_event_info *event)
{
	unsigned int measured =
		event->unseen_is_measured ? BD_UNSEEN_KERNEL | BD_UNSEEN_SHORT_RUNS : 0;

	return !event->ledger.throttled_ns &&
	       !(event->unseen & ~(measured | BD_UNSEEN_CHILDREN_AS_ASKED));
}

/* A machine or a container that is mostly idle is nothing to remark on; a program is. */
static void print_waiting(const struct page *page, const struct session *session,
			  const struct bd_profile *profile)
{
	const struct targets *targets = &session->settings->targets;
	uint64_t elapsed = session->stopped_at - session->started_at, running = elapsed;
	struct bd_event_info event = {.size = sizeof(event)};

	if (elapsed < WAITING_MIN_NS ||
	    (targets_are_given(targets) && !targets_are_processes(targets)))
		return;
	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++) {
		/* The ledger counts from the start, and the unseen time only within a window. */
		if (event.in_microseconds ||
		    (event.unseen && session->settings->collector.window_ns))
			return;
		if (strcmp(event.name, "cpu-clock") == 0 && knows_cpu_time(&event))
			running = event.ledger.taken * event.period + event.unseen_ns;
	}
	if (running < elapsed / 2)
		page_row(page, "Waiting", "",
			 "the target ran for only %s of the time: -e wall shows where it waited",
			 show_share(running, elapsed).text);
}

static void print_window(const struct page *page, const struct window_report *window)
{
	struct shown held = show_duration(window->held_ns), asked = show_duration(window->asked_ns);
	struct shown samples = show_count(window->samples);

	if (window->trigger)
		page_row(page, "Trigger", page->colours->warn, "%s", window->trigger);
	if (!window->short_of)
		page_row(page, "Window", "", "the last %s, with %s of the samples", held.text,
			 samples.text);
	else if (strcmp(window->short_of, "start") == 0)
		page_row(page, "Window", "", "all %s since the start, of the %s asked for",
			 held.text, asked.text);
	else if (strcmp(window->short_of, "memory") == 0)
		page_row(page, "Window", page->colours->bad,
			 "only the last %s of the %s asked for, with %s of the samples: no more "
			 "fit in %s; raise --window-size, or lower -F",
			 held.text, asked.text, samples.text, show_size(window->limit_bytes).text);
	else
		page_row(page, "Window", page->colours->warn,
			 "only the last %s of the %s asked for, with %s of the samples: the save "
			 "began late",
			 held.text, asked.text, samples.text);
}

void summary_print(const struct session *session, const struct bd_stats *stats,
		   const struct bd_profile *profile, const struct window_report *window)
{
	struct bd_event_info event = {.size = sizeof(event)};
	bool several = bd_profile_event(profile, 1, &event) == 0;
	const struct page on_stderr = page_on(stderr), *page = &on_stderr;
	const struct quality_rows quality = {page, true, several, geteuid() != 0};
	struct remarks remarks;

	print_heading(page, session);
	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++) {
		if (aux_summary_covers(profile, event.name))
			continue;
		print_ledger(page, profile, i, several);
		remarks_on_event(&remarks, profile, i);
		print_remarks(page, &remarks);
		waiting_print_idle(page, profile, i);
		if (stats->overwritten_is_estimate && event.ledger.overwritten)
			page_row(page, "", "",
				 "the perf backend can only estimate what was overwritten");
	}
	aux_summary_print(page, profile);
	if (window)
		print_window(page, window);
	if (stats->unpaired_waits)
		page_row(page, "Waits",
			 shortfall_colour(page, stats->unpaired_waits, stats->samples.taken),
			 "%s left out or cut short, for want of a start or an end",
			 show_count(stats->unpaired_waits).text);
	print_waiting(page, session, profile);
	remarks_on_run(&remarks, profile);
	print_remarks(page, &remarks);
	for (size_t i = 0; i < profile->events.count; i++)
		quality_rows_print(&quality, profile, i);
	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++)
		print_hottest(page, profile, i, several ? event.name : NULL);
	if (session->settings->collector.wakers)
		print_wakers(page, profile);
	fputc('\n', stderr);
}

static void print_output(const struct page *page, const char *caption, const struct output *output)
{
	const char *path = strcmp(output->path, "-") == 0 ? "standard output" : output->path;
	struct shown size = show_size(output_file_size(&output->file));

	if (output->file.in_place)
		page_row(page, caption, "", "%s", path);
	else if (output_is_recording(output))
		page_row(page, caption, "", "%s (%s), for `backdraft report`", path, size.text);
	else if (strcmp(output->format, "html") == 0)
		page_row(page, caption, "", "%s (%s), to open in a browser", path, size.text);
	else
		page_row(page, caption, "", "%s (%s)", path, size.text);
}

void summary_print_outputs(const struct outputs *outputs)
{
	const struct page page = page_on(stderr);
	const char *caption = "Wrote";

	vec_for_each(output, &outputs->list) {
		if (output->written) {
			print_output(&page, caption, output);
			caption = "";
		}
	}
}
