/*
 * Trace Event JSON: a flame chart for each thread. A function that is on the stack in successive
 * samples becomes one slice. Times are whole microseconds, so that no reader's rounding can make a
 * slice outlast its parent.
 */
#include <ctype.h>
#include <inttypes.h>

#include "analysis/frame_names.h"
#include "analysis/timeline.h"
#include "base/error.h"
#include "export/export.h"
#include "export/json.h"

/* About 100 MB, which browsers still load. Past it, the briefest calls are left out. */
#define MAX_SLICES 1000000
/* A further event's track takes its thread's id plus a multiple of this. */
#define EVENT_TRACK_STEP 10000000ULL
/* An occurrence has no length. Those that follow each other this closely are drawn as a burst. */
#define BURST_GAP_US 100

/* A sample, placed on its track. */
struct step {
	uint64_t start, end;
	uint32_t shared; /* how many slices go on from the step before */
};

struct flame_chart {
	const struct bd_profile *profile;
	struct frame_names frame_names;
	struct writer *out;
	uint32_t *order;
	struct step *steps; /* one for each of `order`, and one that ends every slice */
	size_t min_samples; /* of a slice that is written */
	frame_name_path path, previous;
};

/* Every task has as many root levels. They are never left out. */
static size_t count_roots(const struct flame_chart *chart)
{
	return frame_names_of_task(&chart->frame_names, 0).count;
}

static void flame_chart_deinit(struct flame_chart *chart)
{
	frame_names_deinit(&chart->frame_names);
	free(chart->order);
	free(chart->steps);
	vec_free(&chart->path);
	vec_free(&chart->previous);
}

static const struct profile_sample *sample_at(const struct flame_chart *chart, size_t at)
{
	return &chart->profile->samples.items[chart->order[at]];
}

static bool starts_track(const struct flame_chart *chart, size_t at)
{
	return !at ||
	       !timeline_same_track(chart->profile, sample_at(chart, at - 1), sample_at(chart, at));
}

static int load_path(struct flame_chart *chart, size_t at)
{
	const struct profile_sample *sample = sample_at(chart, at);

	return frame_names_path(&chart->frame_names, sample->task, sample->stack, &chart->path);
}

static uint64_t since_start_us(const struct bd_profile *profile, uint64_t time)
{
	return (time - MIN(time, profile->info.start)) / NS_PER_US;
}

static uint64_t length_us(const struct bd_profile *profile, const struct profile_sample *sample)
{
	const struct profile_event *event = &profile->events.items[sample->event];
	uint64_t amount = event_amount(event, sample->weight);

	if (event_measures_time(event))
		return MAX(amount / NS_PER_US, 1);
	/* A number of samples can stand for a length. Another weight, such as bytes, cannot. */
	return event_counts_samples(event) ? MAX(sample->weight, 1) : 1;
}

/* The longest silence that does not mean that the thread stopped. Timers are a little late. */
static uint64_t slack_us(const struct profile_event *event)
{
	if (!event_measures_time(event))
		return BURST_GAP_US;
	return event->period_is_time ? event->period / NS_PER_US / 2 : 0;
}

static uint32_t shared_prefix(const frame_name_path *a, const frame_name_path *b)
{
	size_t count = 0;

	while (count < MIN(a->count, b->count) && a->items[count] == b->items[count])
		count++;
	return count;
}

/* Steps on a track never overlap. Samples without times, or at one instant, go end to end. */
static int place_steps(struct flame_chart *chart)
{
	const struct bd_profile *profile = chart->profile;

	for (size_t at = 0; at < profile->samples.count; at++) {
		const struct profile_sample *sample = sample_at(chart, at);
		struct step *step = &chart->steps[at];
		frame_name_path reused = chart->previous;

		chart->previous = chart->path;
		chart->path = reused;
		if (load_path(chart, at))
			return -ENOMEM;

		uint64_t time = since_start_us(profile, sample->time);
		uint64_t length = length_us(profile, sample);
		/* A sample that weighs its own length is dated at its end. */
		bool dated_at_end =
			event_weighs_time(&profile->events.items[sample->event]) && sample->time;

		step->start = dated_at_end ? time - MIN(time, length) : time;
		if (!starts_track(chart, at)) {
			struct step *before = step - 1;

			if (step->start <= before->start)
				step->start = before->end;
			if (step->start <=
			    before->end + slack_us(&profile->events.items[sample->event])) {
				before->end = step->start;
				step->shared = shared_prefix(&chart->previous, &chart->path);
			}
		}
		step->end = step->start + length;
	}
	return 0;
}

/* The first step after `at` in which the slice at `depth` does not go on. */
static size_t slice_limit(const struct flame_chart *chart, size_t at, size_t depth)
{
	do
		at++;
	while (chart->steps[at].shared > depth);
	return at;
}

/* Doubles `min_samples` until at most MAX_SLICES slices are that long. */
static int choose_min_samples(struct flame_chart *chart)
{
	uint64_t by_log2[32] = {0}, count = 0;

	for (size_t at = 0; at < chart->profile->samples.count; at++) {
		if (load_path(chart, at))
			return -ENOMEM;
		for (size_t depth = MAX(chart->steps[at].shared, count_roots(chart));
		     depth < chart->path.count; depth++, count++)
			by_log2[31 - __builtin_clz(slice_limit(chart, at, depth) - at)]++;
	}
	chart->min_samples = 1;
	for (size_t i = 0; i < ARRAY_SIZE(by_log2) && count > MAX_SLICES; i++) {
		count -= by_log2[i];
		chart->min_samples *= 2;
	}
	return 0;
}

static void begin_event(const struct flame_chart *chart, const char *phase,
			const struct profile_sample *sample)
{
	struct writer *out = chart->out;

	writer_text(out, ",\n{\"ph\":\"");
	writer_text(out, phase);
	writer_text(out, "\",\"pid\":");
	json_digits(out, chart->profile->tasks.items[sample->task].pid);
	writer_text(out, ",\"tid\":");
	json_digits(out,
		    timeline_thread(chart->profile, sample) + sample->event * EVENT_TRACK_STEP);
}

static void begin_name(const struct flame_chart *chart, const char *what,
		       const struct profile_sample *sample)
{
	begin_event(chart, "M", sample);
	writer_printf(chart->out,
		      ",\"ts\":0,\"cat\":\"__metadata\",\"name\":\"%s\",\"args\":{\"name\":\"",
		      what);
}

/* Called with a track's last sample, since a thread takes its real name after it has started. */
static void write_track_names(const struct flame_chart *chart, const struct profile_sample *sample)
{
	const struct bd_profile *profile = chart->profile;
	const struct profile_task *task = &profile->tasks.items[sample->task];
	/* Folded text has neither times nor ids, so all its threads share a track. */
	const char *thread = profile->info.end || task->tid ? profile_string(profile, task->comm)
							    : "all threads";
	struct writer *out = chart->out;

	begin_name(chart, "process_name", sample);
	json_escape(out, task->pid && task->process_name
				 ? profile_string(profile, task->process_name)
				 : thread);
	if (task->container_name) {
		writer_text(out, " in ");
		json_escape(out, profile_string(profile, task->container_name));
	}
	writer_text(out, "\"}}");

	begin_name(chart, "thread_name", sample);
	json_escape(out, thread);
	if (profile->events.count > 1) {
		writer_text(out, ": ");
		json_escape(out, frame_name_text(
					 &chart->frame_names,
					 frame_name_of_event(&chart->frame_names, sample->event)));
	}
	if (chart->min_samples > 1)
		writer_printf(out, " (calls of %zu samples or more)", chart->min_samples);
	writer_text(out, "\"}}");
}

/*
 * Chrome takes a slice called "Paint" or "ParseHTML" for one of its own, and fails to load the
 * trace for want of its arguments. So a capitalised word gets a space after it.
 */
static const char *slice_suffix(const struct frame_names *frame_names, frame_name_id frame_name)
{
	const char *name = frame_name_text(frame_names, frame_name),
		   *suffix = frame_name_suffix(frame_names, frame_name);
	const char *rest = name;

	if (*suffix || *name < 'A' || *name > 'Z')
		return suffix;
	while (isascii(*rest) && isalpha(*rest))
		rest++;
	return *rest ? "" : " ";
}

static void write_slice(const struct flame_chart *chart, frame_name_id frame_name, size_t first,
			size_t limit)
{
	static const char *const categories[] = {
		[NAME_USER] = "user",	    [NAME_KERNEL] = "kernel",
		[NAME_JIT] = "jit",	    [NAME_INLINED] = "inlined",
		[NAME_UNKNOWN] = "unknown", [NAME_TRUNCATED] = "unknown",
	};
	const struct profile_sample *sample = sample_at(chart, first);
	const struct profile_event *event = &chart->profile->events.items[sample->event];
	uint8_t kind = chart->frame_names.all.items[frame_name].kind;
	struct writer *out = chart->out;
	uint64_t weight = 0;

	for (size_t at = first; at < limit; at++)
		weight += sample_at(chart, at)->weight;
	begin_event(chart, "X", sample);
	writer_text(out, ",\"ts\":");
	json_digits(out, chart->steps[first].start);
	writer_text(out, ",\"dur\":");
	json_digits(out, chart->steps[limit - 1].end - chart->steps[first].start);
	writer_text(out, ",\"cat\":\"");
	writer_text(out, kind < ARRAY_SIZE(categories) ? categories[kind] : "task");
	writer_text(out, "\",\"name\":\"");
	json_escape(out, frame_name_text(&chart->frame_names, frame_name));
	writer_text(out, slice_suffix(&chart->frame_names, frame_name));
	writer_text(out, "\",\"args\":{\"");
	writer_text(out, event_weighs_time(event) ? "us" : event_unit(event)->plural);
	writer_text(out, "\":");
	json_digits(out, weight);
	writer_text(out, "}}");
}

/* Callers come before callees: readers nest slices of equal span in the order of the file. */
static int write_slices(struct flame_chart *chart)
{
	size_t count = chart->profile->samples.count;

	for (size_t at = 0; at < count && !chart->out->error; at++) {
		if (load_path(chart, at))
			return -ENOMEM;
		for (size_t depth = chart->steps[at].shared; depth < chart->path.count; depth++) {
			size_t limit = slice_limit(chart, at, depth);

			if (depth >= count_roots(chart) && limit - at < chart->min_samples)
				break;
			write_slice(chart, chart->path.items[depth], at, limit);
		}
		if (at + 1 == count || starts_track(chart, at + 1))
			write_track_names(chart, sample_at(chart, at));
	}
	return 0;
}

static void write_losses(const struct bd_profile *profile, struct writer *out)
{
	static const char *const names[] = {
		[LOSS_OVERWRITTEN] = "samples overwritten",
		[LOSS_DROPPED] = "samples dropped",
		[LOSS_HARDWARE] = "samples lost by the hardware",
		[LOSS_THROTTLED] = "sampling throttled",
		[LOSS_METADATA] = "metadata dropped",
	};

	vec_for_each(loss, &profile->losses) {
		writer_printf(out,
			      ",\n{\"ph\":\"I\",\"s\":\"g\",\"pid\":0,\"tid\":0,\"ts\":%" PRIu64
			      ",\"cat\":\"loss\",\"name\":\"%s\",\"args\":{\"count\":%" PRIu64
			      ",\"until_us\":%" PRIu64,
			      since_start_us(profile, loss->start),
			      loss->kind < ARRAY_SIZE(names) ? names[loss->kind] : "loss",
			      loss->count, since_start_us(profile, loss->end));
		if (loss->kind != LOSS_METADATA && loss->event < profile->events.count) {
			writer_text(out, ",\"event\":");
			json_quote(out, profile_string(profile,
						       profile->events.items[loss->event].name));
		}
		writer_text(out, "}}");
	}
}

int export_trace(const struct bd_profile *profile, const struct bd_write_options *options,
		 struct writer *out, struct bd_error *error)
{
	CLEANUP(flame_chart_deinit)
	struct flame_chart chart = {
		.profile = profile,
		.out = out,
		.order = timeline_order(profile),
		.steps = calloc(profile->samples.count + 1, sizeof(struct step)),
	};

	if (!chart.order || !chart.steps ||
	    frame_names_init_for(&chart.frame_names, profile, options) || place_steps(&chart) ||
	    choose_min_samples(&chart))
		return fail_no_memory(error);

	/* Process 0 holds the losses. Naming it also spares readers a trace with no events. */
	writer_text(out, "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,"
			 "\"cat\":\"__metadata\",\"name\":\"process_name\","
			 "\"args\":{\"name\":\"machine\"}}");
	write_losses(profile, out);
	if (write_slices(&chart))
		return fail_no_memory(error);
	writer_text(out, "\n],\n\"displayTimeUnit\":\"ms\",\"otherData\":{\"version\":"
			 "\"backdraft " BD_VERSION "\",\"title\":");
	json_quote(out, options->title);
	writer_text(out, ",\"host\":");
	json_quote(out, profile_string(profile, profile->info.host));
	writer_printf(out,
		      ",\"monotonic_start_ns\":\"%" PRIu64 "\",\"unix_start_ns\":\"%" PRIu64
		      "\"}}\n",
		      profile->info.start, profile->info.wall_start);
	return 0;
}
