/* Writes the file of --stats: the ledger and the profile's quality, as JSON for scripts. */
#include <jansson.h>

#include "base/error.h"
#include "command/common/aux_summary.h"
#include "command/common/proc_status.h"
#include "command/record/record.h"
#include "profile/profile.h"

/* Jansson's constructors pass a NULL on, so a lack of memory is noticed once, at the end. */
static json_t *count(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static json_t *seconds(uint64_t ns)
{
	return json_real((double)ns / NS_PER_S);
}

static json_t *ledger_json(const struct bd_ledger *ledger, const struct bd_stats *stats)
{
	bool exact = !stats->overwritten_is_estimate || !ledger->overwritten;

	return json_pack(
		"{so so so so so so so*}", "taken", exact ? count(ledger->taken) : json_null(),
		"delivered", count(ledger->delivered), "overwritten",
		exact ? count(ledger->overwritten) : json_null(), "dropped", count(ledger->dropped),
		"late", count(ledger->late), "hardware_lost", count(ledger->hardware_lost),
		"overwritten_estimate", exact ? NULL : count(ledger->overwritten));
}

static json_t *total_json(const struct bd_profile *profile, unsigned int event)
{
	uint64_t weight;

	return bd_profile_hottest(profile, event, NULL, 0, &weight) < 0 ? NULL : count(weight);
}

static json_t *events_json(const struct bd_profile *profile, const struct bd_stats *stats)
{
	struct bd_event_info event = {.size = sizeof(event)};
	json_auto_t *events = json_array();

	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++)
		if (json_array_append_new(
			    events,
			    json_pack("{ss ss so so so so so so so so so so}", "name", event.name,
				      "unit", event_unit(&profile->events.items[i])->plural,
				      "total", total_json(profile, i), "period",
				      event.period ? count(event.period) : json_null(), "samples",
				      ledger_json(&event.ledger, stats), "throttled_ns",
				      count(event.ledger.throttled_ns), "unkept",
				      count(event.unkept), "skipped", count(event.skipped),
				      "hotplug_ns", count(event.hotplug_ns), "lost_ns",
				      count(event.lost_ns), "unfollowed", count(event.unfollowed),
				      "lost_frees", count(event.lost_frees))))
			return NULL;
	return json_incref(events);
}

static json_t *stacks_json(const struct bd_quality *quality)
{
	uint64_t whole = quality->stacks[BD_CUT_NONE];
	json_auto_t *causes = json_object();

	for (enum bd_cut cut = BD_CUT_NONE + 1; bd_cut_name(cut); cut++)
		if (json_object_set_new(causes, bd_cut_name(cut), count(quality->stacks[cut])))
			return NULL;
	return json_pack("{so so sO}", "whole", count(whole), "truncated",
			 count(quality->samples - whole), "cut_by", causes);
}

/* getrusage() would give the peak of whatever program forked us, if that was greater. */
static json_t *peak_resident_json(void)
{
	uint64_t peak = proc_status_number(getpid(), "VmHWM") * KIB;

	return peak ? count(peak) : json_null();
}

static json_t *collector_json(const struct bd_stats *stats)
{
	return json_pack("{ss? ss? so so so so}", "backend", stats->backend, "mapping_source",
			 stats->mapping_source, "cpu_seconds",
			 seconds(clock_ns(CLOCK_PROCESS_CPUTIME_ID)), "collecting_cpu_seconds",
			 seconds(stats->cpu_ns), "peak_rss_bytes", peak_resident_json(),
			 "ring_bytes", count(stats->ring_bytes));
}

static json_t *stats_json(const struct bd_stats *stats, const struct bd_profile *profile)
{
	struct bd_profile_info info = {.size = sizeof(info)};
	struct bd_quality quality = {.size = sizeof(quality)};

	if (bd_profile_info(profile, &info) || bd_profile_quality(profile, &quality))
		return NULL;
	return json_pack("{so so s{so so so} so s{so so so} so so so}", "samples",
			 ledger_json(&stats->samples, stats), "events", events_json(profile, stats),
			 "metadata", "delivered", count(stats->metadata_delivered), "dropped",
			 count(stats->metadata_dropped), "resyncs", count(stats->metadata_resyncs),
			 "stacks", stacks_json(&quality), "frames", "named",
			 count(quality.frames_named), "unnamed", count(quality.frames_unnamed),
			 "unmapped", count(quality.frames_unmapped), "collector",
			 collector_json(stats), "duration_seconds", seconds(info.end - info.start),
			 "unpaired_waits", count(stats->unpaired_waits));
}

static json_t *window_json(const struct window_report *window, const struct bd_stats *stats)
{
	return json_pack("{so so ss? so so so so ss?}", "asked_seconds", seconds(window->asked_ns),
			 "held_seconds", seconds(window->held_ns), "short_of", window->short_of,
			 "samples", count(window->samples), "evicted", count(stats->window_evicted),
			 "bytes", count(stats->profile_bytes), "limit_bytes",
			 count(window->limit_bytes), "trigger", window->trigger);
}

static json_t *aux_json(const struct bd_profile *profile, const struct bd_aux_info *aux)
{
	return json_pack("{ss so so so so so so so so so so so}", "event", aux->event, "written",
			 count(aux->written), "attributed", count(aux->attributed), "unattributed",
			 count(aux->unattributed), "padding", count(aux->padding), "overwritten",
			 count(aux->overwritten), "unkept", count(aux->unkept), "truncations",
			 count(aux->truncations), "stopped_ns",
			 count(aux_summary_ledger(profile, aux->event).throttled_ns), "partials",
			 count(aux->partials), "collisions", count(aux->collisions), "lost_records",
			 count(aux->lost_records));
}

int run_stats_save(struct output_file *file, const struct bd_stats *stats,
		   const struct bd_profile *profile, const struct window_report *window,
		   struct bd_error *error)
{
	json_auto_t *root = stats_json(stats, profile);
	struct bd_aux_info aux = {.size = sizeof(aux)};
	bool has_aux = bd_profile_aux(profile, &aux) == 0;
	AUTO_FREE char *text = NULL;
	size_t length;

	if (root && (!has_aux || json_object_set_new(root, "aux", aux_json(profile, &aux)) == 0) &&
	    (!window || json_object_set_new(root, "window", window_json(window, stats)) == 0))
		text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
	if (!text)
		return fail_no_memory(error);
	length = strlen(text);
	text[length] = '\n';
	return output_file_save(file, text, length + 1, error);
}
