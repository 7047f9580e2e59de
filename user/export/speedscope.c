/*
 * speedscope's own JSON: a "sampled" profile for each event. Threads follow each other under their
 * root levels, so "Time Order" shows each thread's history and the other views show the whole.
 */
#include <inttypes.h>

#include "analysis/frame_names.h"
#include "analysis/timeline.h"
#include "base/error.h"
#include "export/export.h"
#include "export/json.h"

/* The format spells out each sample's stack. Past this many frames, equal stacks are merged. */
#define MAX_FRAMES_IN_TIME_ORDER 4000000

static void write_frames(const struct frame_names *frame_names, struct writer *out)
{
	for (frame_name_id id = 0; id < frame_names->all.count; id++) {
		string_id file = frame_names->all.items[id].file;

		writer_text(out, id ? ",\n{\"name\":\"" : "\n{\"name\":\"");
		json_escape(out, frame_name_text(frame_names, id));
		writer_printf(out, "%s\"", frame_name_suffix(frame_names, id));
		if (file) {
			writer_text(out, ",\"file\":");
			json_quote(out, profile_string(frame_names->profile, file));
		}
		writer_char(out, '}');
	}
}

static int write_stacks(const struct frame_names *frame_names, const total_list *runs, size_t event,
			struct writer *out)
{
	AUTO_VEC frame_name_path path = {0};
	const char *separator = "\n[";

	vec_for_each(run, runs) {
		if (run->event != event)
			continue;
		if (frame_names_path(frame_names, run->task, run->stack, &path))
			return -ENOMEM;
		writer_text(out, separator);
		for (size_t i = 0; i < path.count; i++) {
			if (i)
				writer_char(out, ',');
			json_digits(out, path.items[i]);
		}
		writer_char(out, ']');
		separator = ",\n[";
	}
	return 0;
}

/* Returns their sum. */
static uint64_t write_weights(const struct bd_profile *profile, const total_list *runs,
			      size_t event, struct writer *out)
{
	const char *separator = "";
	uint64_t weight = 0;

	vec_for_each(run, runs) {
		if (run->event != event)
			continue;
		writer_text(out, separator);
		json_digits(out, event_amount(&profile->events.items[event], run->weight));
		weight += run->weight;
		separator = ",";
	}
	return event_amount(&profile->events.items[event], weight);
}

static int write_event(const struct frame_names *frame_names, const total_list *runs, size_t index,
		       bool merged, struct writer *out)
{
	const struct profile_event *event = &frame_names->profile->events.items[index];
	uint64_t sum;

	writer_printf(out, "%s\n{\"type\":\"sampled\",\"name\":\"", index ? "," : "");
	json_escape(out, frame_name_text(frame_names, frame_name_of_event(frame_names, index)));
	if (event_lost(event))
		writer_printf(out, ", %" PRIu64 " lost", event_lost(event));
	writer_printf(out, "%s\",\"unit\":\"%s\",\"samples\":[",
		      merged ? " (merged: too large for time order)" : "",
		      quantity_name_or(event_quantity(event), "none"));
	if (write_stacks(frame_names, runs, index, out))
		return -ENOMEM;
	writer_text(out, "],\n\"weights\":[");
	sum = write_weights(frame_names->profile, runs, index, out);
	writer_printf(out, "],\n\"startValue\":0,\"endValue\":%" PRIu64 "}", sum);
	return 0;
}

int export_speedscope(const struct bd_profile *profile, const struct bd_write_options *options,
		      struct writer *out, struct bd_error *error)
{
	CLEANUP(frame_names_deinit) struct frame_names frame_names = {0};
	AUTO_VEC total_list runs = {0};
	int failed = timeline_totals(profile, MAX_FRAMES_IN_TIME_ORDER, &runs);
	bool merged = failed == -E2BIG;

	if (merged) {
		runs.count = 0;
		failed = totals_sum(profile, &runs);
	}
	if (failed || frame_names_init_for(&frame_names, profile, options))
		return fail_no_memory(error);

	writer_text(out,
		    "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\n"
		    "\"exporter\":\"backdraft@" BD_VERSION "\",\"activeProfileIndex\":0,\"name\":");
	json_quote(out, options->title);
	writer_text(out, ",\n\"shared\":{\"frames\":[");
	write_frames(&frame_names, out);
	writer_text(out, "]},\n\"profiles\":[");
	for (size_t event = 0; event < profile->events.count; event++) {
		if (write_event(&frame_names, &runs, event, merged, out))
			return fail_no_memory(error);
	}
	writer_text(out, "]}\n");
	return 0;
}
