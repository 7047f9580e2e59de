#include "cli/summary.h"

#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/aux_account.h"
#include "cli/help.h"
#include "cli/terminal.h"
#include "cli/units.h"
#include "export/caveats.h"
#include "profile/advice.h"

#define HOTTEST_SHOWN 8
#define LABEL_WIDTH 11
#define FEW_SAMPLES 100
/* In a shorter run, starting and stopping look like waiting. */
#define WAITING_MIN_NS (200 * NS_PER_MS)

static const struct palette *colours(void)
{
	return terminal_palette(STDERR_FILENO);
}

/* An empty label continues the row before. */
PRINTF_LIKE(3) static void print_row(const char *label, const char *colour, const char *format, ...)
{
	char text[PATH_MAX + 256], clean[sizeof(text)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_clean(clean, sizeof(clean), text, strlen(text));
	fprintf(stderr, "  %-*s%s", LABEL_WIDTH - 2, label, colour);
	print_wrapped(stderr, clean, LABEL_WIDTH, terminal_text_width(STDERR_FILENO));
	if (*colour)
		fputs(colours()->reset, stderr);
}

/* For a shortfall: one in a thousand is ordinary, and one in twenty bends the picture. */
static const char *colour_for(uint64_t missing, uint64_t all)
{
	if (missing <= all / 1000)
		return colours()->good;
	return missing <= all / 20 ? colours()->warn : colours()->bad;
}

static void print_heading(const struct session *session)
{
	const struct launch *launch = &session->launch;

	fprintf(stderr, "\n%sRecorded %s%s for %s%s\n\n", colours()->bold, session->subject,
		colours()->reset, show_duration(session->stopped_at - session->started_at).text,
		chosen_events_rate(&session->settings->events,
				   session->settings->collector.frequency)
			.text);
	if (session->end != SESSION_EXITED || !launch->status)
		return;
	if (launch->signal)
		print_row("Command", colours()->bad, "ended by signal %d (%s)", launch->signal,
			  strsignal(launch->signal));
	else
		print_row("Command", colours()->bad, "exited with status %d", launch->status);
}

static void print_loss(uint64_t lost, const char *cause_and_cure, const char *slower)
{
	if (lost)
		print_row("", "", "%s %s%s", show_count(lost).text, cause_and_cure, slower);
}

static uint64_t total_weight(const struct bd_profile *profile, unsigned int event)
{
	uint64_t weight = 0;

	bd_profile_hottest(profile, event, NULL, 0, &weight);
	return weight;
}

static bool counts_occurrences(const struct bd_event_info *event)
{
	return event->period && !event->period_is_time && !event->in_microseconds;
}

/* Records of waits differ widely in weight, so what counts is the time that is missing. */
static void print_time(const struct bd_profile *profile, unsigned int index,
		       const struct bd_event_info *event, const char *name)
{
	uint64_t kept_ns = total_weight(profile, index) * NS_PER_US, all = kept_ns + event->lost_ns;
	const struct bd_ledger *ledger = &event->ledger;
	char loss[128];

	if (event->lost_ns)
		snprintf(loss, sizeof(loss), "and %s lost (%s)", show_duration(event->lost_ns).text,
			 show_share(event->lost_ns, all).text);
	else
		snprintf(loss, sizeof(loss), "%s lost",
			 ledger->overwritten || ledger->dropped ? "no time" : "none");
	print_row("Time", colour_for(event->lost_ns, all),
		  "%s%s, summed over threads; %s samples, %s", show_duration(kept_ns).text, name,
		  show_count(ledger->delivered).text, loss);
}

static void print_ledger(const struct bd_profile *profile, unsigned int index,
			 const struct bd_event_info *event, bool is_one_of_several)
{
	const struct bd_ledger *ledger = &event->ledger;
	uint64_t lost = ledger->overwritten + ledger->dropped + ledger->hardware_lost;
	uint64_t all = ledger->delivered + lost;
	const char *slower = counts_occurrences(event) ? "raise -c" : "lower -F";
	char name[256] = "", share[64] = "", loss[128] = "none lost";

	if (is_one_of_several || strcmp(event->name, "cpu-clock") != 0)
		snprintf(name, sizeof(name), " of %s", event->name);
	if (counts_occurrences(event) && event->period > 1)
		snprintf(share, sizeof(share), " (1 in %s)", show_count(event->period).text);
	if (lost)
		snprintf(loss, sizeof(loss), "and %s lost (%s)", show_count(lost).text,
			 show_share(lost, all).text);
	if (event->in_microseconds)
		print_time(profile, index, event, name);
	else
		print_row("Samples", colour_for(lost, all), "%s%s%s, %s",
			  show_count(ledger->delivered).text, name, share, loss);
	print_loss(ledger->overwritten,
		   "overwritten before they were read: raise --buffer-size, or ", slower);
	print_loss(ledger->dropped - event->unkept - event->skipped,
		   "dropped because no ring could take them: raise --buffer-size, or ", slower);
	print_loss(event->unkept,
		   "read but not kept, for want of memory: allow more, use --last, or ", slower);
	print_loss(event->skipped,
		   "or more skipped by the kernel within the target's bpf() calls: ",
		   "cpu-clock with --backend perf sees those");
	print_loss(ledger->hardware_lost, "discarded by the processor: ", slower);
	if (event->hotplug_ns)
		print_row("", colours()->warn, "CPUs that came online went unsampled for up to %s",
			  show_duration(event->hotplug_ns).text);
	if (ledger->throttled_ns > event->hotplug_ns)
		print_row("", colours()->warn, "the kernel held sampling back for %s: %s",
			  show_duration(ledger->throttled_ns - event->hotplug_ns).text, slower);
}

static void print_unseen(const struct bd_profile *profile, unsigned int event)
{
	struct caveat unseen = caveat_unseen(profile, event);

	if (*unseen.text)
		print_row("Unseen", unseen.is_grave ? colours()->warn : "", "%s", unseen.text);
}

static void print_stacks(const struct bd_quality *quality, const struct advice *advice)
{
	uint64_t whole = quality->stacks[BD_CUT_NONE];

	print_row("Stacks", colour_for(quality->samples - whole, quality->samples), "%s whole",
		  show_share(whole, quality->samples).text);
	for (enum bd_cut cut = BD_CUT_NONE + 1; bd_cut_name(cut); cut++) {
		if (quality->stacks[cut])
			print_row("", "", "%s cut: %s%s%s", show_count(quality->stacks[cut]).text,
				  bd_cut_description(cut), *advice->cuts[cut] ? "; " : "",
				  advice->cuts[cut]);
	}
}

static void print_frames(const struct bd_quality *quality, const struct advice *advice)
{
	uint64_t nameless = quality->frames_unnamed + quality->frames_unmapped;
	uint64_t all = quality->frames_named + nameless;
	uint64_t in_files = quality->frames_unnamed - quality->frames_generated;

	print_row("Frames", colour_for(nameless, all), "%s named",
		  show_share(quality->frames_named, all).text);
	if (*advice->unnamed_in_files)
		print_row("", "", "%s in files without symbols: %s", show_share(in_files, all).text,
			  advice->unnamed_in_files);
	if (*advice->unnamed_generated)
		print_row("", "", "%s in generated code that no perf map or jitdump file names: %s",
			  show_share(quality->frames_generated, all).text,
			  advice->unnamed_generated);
	if (quality->frames_unmapped)
		print_row("", "", "%s in no known mapping",
			  show_share(quality->frames_unmapped, all).text);
}

static void print_metadata(const struct bd_stats *stats)
{
	if (stats->metadata_dropped)
		print_row("Metadata", colours()->warn,
			  "%s records dropped, %s repairs from /proc: raise --metadata-size",
			  show_count(stats->metadata_dropped).text,
			  show_count(stats->metadata_resyncs).text);
}

static void print_hottest(const struct bd_profile *profile, unsigned int event, const char *name)
{
	struct bd_function functions[HOTTEST_SHOWN];
	size_t room = terminal_text_width(STDERR_FILENO) - strlen("   100.0%  100.0%  ...");
	uint64_t weight = 0;
	int count = bd_profile_hottest(profile, event, functions, HOTTEST_SHOWN, &weight);

	if (count > 0)
		fprintf(stderr, "\n%s     Self   Total  Hottest functions%s%s%s\n", colours()->dim,
			name ? " in " : "", name ?: "", colours()->reset);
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

static void print_scarcity(const struct bd_event_info *event)
{
	uint64_t samples = event->ledger.taken;

	if (event->in_microseconds || (samples && event->period == 1))
		return;
	if (!samples && !event->period_is_time)
		print_row("", colours()->warn, "the target caused too few of these, or none");
	else if (!samples && event->unseen_ns < 2 * event->period)
		print_row("", colours()->warn,
			  "the target used too little CPU time to be sampled: put it under load, "
			  "record for longer, or raise -F");
	else if (samples && samples < FEW_SAMPLES)
		print_row("", "", "too few for exact shares: record for longer, or %s",
			  counts_occurrences(event) ? "lower -c" : "raise -F");
}

/* Otherwise what the event could not see would pass for waiting. */
static bool knows_cpu_time(const struct bd_event_info *event)
{
	unsigned int measured =
		event->unseen_is_measured ? BD_UNSEEN_KERNEL | BD_UNSEEN_SHORT_RUNS : 0;

	return !event->ledger.throttled_ns &&
	       !(event->unseen & ~(measured | BD_UNSEEN_CHILDREN_AS_ASKED));
}

/* A machine or a container that is mostly idle is nothing to remark on; a program is. */
static void print_waiting(const struct session *session, const struct bd_profile *profile)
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
		print_row("Waiting", "",
			  "the target ran for only %s of the time: -e wall shows where it waited",
			  show_share(running, elapsed).text);
}

static void print_window(const struct window_report *window)
{
	struct shown held = show_duration(window->held_ns), asked = show_duration(window->asked_ns);
	struct shown samples = show_count(window->samples);

	if (window->trigger)
		print_row("Trigger", colours()->warn, "%s", window->trigger);
	if (!window->short_of)
		print_row("Window", "", "the last %s, with %s of the samples", held.text,
			  samples.text);
	else if (strcmp(window->short_of, "start") == 0)
		print_row("Window", "", "all %s since the start, of the %s asked for", held.text,
			  asked.text);
	else if (strcmp(window->short_of, "memory") == 0)
		print_row("Window", colours()->bad,
			  "only the last %s of the %s asked for, with %s of the samples: no more "
			  "fit in %s; raise --window-size, or lower -F",
			  held.text, asked.text, samples.text, show_size(window->limit_bytes).text);
	else
		print_row("Window", colours()->warn,
			  "only the last %s of the %s asked for, with %s of the samples: the save "
			  "began late",
			  held.text, asked.text, samples.text);
}

static void print_trace_row(const void *context, const char *label, bool is_loss, const char *text)
{
	(void)context;
	print_row(label, is_loss ? colours()->warn : "", "%s", text);
}

void summary_print(const struct session *session, const struct bd_stats *stats,
		   const struct bd_profile *profile, const struct window_report *window)
{
	struct bd_event_info event = {.size = sizeof(event)};
	struct bd_quality quality = {.size = sizeof(quality)};
	bool several = bd_profile_event(profile, 1, &event) == 0;
	struct advice advice;

	print_heading(session);
	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++) {
		if (aux_account_covers(profile, event.name))
			continue;
		print_ledger(profile, i, &event, several);
		if (stats->overwritten_is_estimate && event.ledger.overwritten)
			print_row("", "",
				  "the perf backend can only estimate what was overwritten");
		print_scarcity(&event);
		print_unseen(profile, i);
	}
	aux_account_print(profile, print_trace_row, NULL);
	if (window)
		print_window(window);
	if (stats->unpaired_waits)
		print_row("Waits", colour_for(stats->unpaired_waits, stats->samples.taken),
			  "%s left out or cut short, for want of a start or an end",
			  show_count(stats->unpaired_waits).text);
	print_waiting(session, profile);
	print_metadata(stats);
	if (bd_profile_quality(profile, &quality) == 0 && quality.samples &&
	    profile_advise(profile, ADVICE_ALL_EVENTS, geteuid() != 0, &advice) == 0) {
		print_stacks(&quality, &advice);
		print_frames(&quality, &advice);
	}
	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++)
		print_hottest(profile, i, several ? event.name : NULL);
	fputc('\n', stderr);
}

static void print_output(const char *label, const struct output *output)
{
	const char *path = strcmp(output->path, "-") == 0 ? "standard output" : output->path;
	struct shown size = show_size(output_file_size(&output->file));

	if (output->file.in_place)
		print_row(label, "", "%s", path);
	else if (output_is_recording(output))
		print_row(label, "", "%s (%s), for `backdraft report`", path, size.text);
	else if (strcmp(output->format, "html") == 0)
		print_row(label, "", "%s (%s), to open in a browser", path, size.text);
	else
		print_row(label, "", "%s (%s)", path, size.text);
}

void summary_print_outputs(const struct outputs *outputs)
{
	const char *label = "Wrote";

	vec_for_each(output, &outputs->list) {
		if (output->written) {
			print_output(label, output);
			label = "";
		}
	}
}
