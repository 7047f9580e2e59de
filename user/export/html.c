/* The page for one profile. Its header is ProfileHeader, in user/viewer/profile.js. */
#include "export/html.h"

#include "analysis/advice.h"
#include "analysis/breakdown.h"
#include "analysis/remarks.h"
#include "base/error.h"
#include "base/text.h"
#include "export/html_page.h"
#include "export/html_tables.h"
#include "profile/idle.h"
#include "profile/labels.h"
#include "profile/language.h"

/* Every level is named, since the reader can group by any. This is their order in a task's span. */
enum {
	AT_CONTAINER,
	AT_PROCESS,
	AT_THREAD,
	AT_THREAD_NAME
};
#define EVERY_GROUP (BD_GROUP_CONTAINER | BD_GROUP_PROCESS | BD_GROUP_THREAD | BD_GROUP_THREAD_NAME)

static json_t *list_remarks(const struct remarks *remarks)
{
	const struct remark *all = remarks->items;

	return page_list(i, remarks->count,
			 json_pack("{si ss ss ss}", "kind", all[i].kind, "caption", all[i].caption,
				   "brief", all[i].brief, "text", all[i].text));
}

/* Advice may end within a character of a file's name. */
static json_t *clean_string(const char *text)
{
	char clean[2 * ADVICE_MAX];

	text_clean(clean, sizeof(clean), text, strlen(text));
	return json_string(clean);
}

/* The cures for cut stacks, by cause, and the share of named frames with the cures for the rest. */
static json_t *describe_quality(const struct bd_profile *profile, uint16_t event)
{
	bool unprivileged = event_lacked_root(&profile->events.items[event]);
	struct advice advice = {0};
	struct bd_quality quality;
	json_t *cures;

	if (breakdown_quality(profile, event, NULL, &quality) ||
	    (profile->info.start && profile_advise(profile, event, unprivileged, &advice)))
		return NULL;
	cures = json_array();
	for (enum bd_cut cut = BD_CUT_NONE; bd_cut_name(cut); cut++)
		page_append(&cures, clean_string(advice.cuts[cut]));
	return json_pack("{so so so sf sf}", "cutCures", cures, "filesCure",
			 clean_string(advice.unnamed_in_files), "generatedCure",
			 clean_string(advice.unnamed_generated), "named",
			 (double)quality.frames_named, "nameless",
			 (double)(quality.frames_unnamed + quality.frames_unmapped));
}

static json_t *describe_unit(const struct profile_event *event)
{
	return json_pack("{sb sb ss ss sb sb sf so}", "weighsBytes", event_weighs_bytes(event),
			 "isHeap", event_is_heap(event), "singular", event_unit(event)->singular,
			 "plural", event_unit(event)->plural, "weighsTime",
			 event_weighs_time(event), "isTimer", event_is_timer(event), "scale",
			 (double)event_scale(event), "quantity",
			 page_quantity(event_quantity(event)));
}

static json_t *describe_event(const struct bd_profile *profile, uint16_t index)
{
	const struct profile_event *event = &profile->events.items[index];
	const struct bd_ledger *ledger = &event->ledger;
	struct remarks remarks;
	json_int_t rows = 0, samples = 0;

	vec_for_each(sample, &profile->samples) {
		rows += sample->event == index;
		samples += sample->event == index ? sample_count(sample) : 0;
	}
	vec_for_each(block, &profile->blocks)
		rows += block->sample.event == index;
	remarks_on_event(&remarks, profile, index);
	/* JavaScript's numbers are doubles, and no count can overflow one. */
	return json_pack("{so so ss sI sI so sb sf sf sf sf sf sf sf}", "quality",
			 describe_quality(profile, index), "remarks", list_remarks(&remarks),
			 "name", profile_string(profile, event->name), "samples", rows, "held",
			 samples, "unit", describe_unit(event), "pastKernel",
			 frame_names_pass_kernel(profile, index), "taken", (double)ledger->taken,
			 "delivered", (double)ledger->delivered, "overwritten",
			 (double)ledger->overwritten, "dropped", (double)ledger->dropped, "late",
			 (double)ledger->late, "hardwareLost", (double)ledger->hardware_lost,
			 "throttled", (double)ledger->throttled_ns / NS_PER_US);
}

static json_t *list_losses(const struct bd_profile *profile)
{
	json_t *list = json_array();

	vec_for_each(loss, &profile->losses) {
		/* A profile that was filtered by time still lists the losses of the rest. */
		if (loss->end < profile->info.start || loss->start > profile->info.end)
			continue;
		page_append(&list,
			    json_pack("{si si sf sf sf}", "kind", loss->kind, "event", loss->event,
				      "from", (double)html_offset(profile, loss->start), "to",
				      (double)html_offset(profile, loss->end), "count",
				      (double)loss->count));
	}
	return list;
}

/* It is rounded as the rows' times are, or each row would fall into the step before its own. */
static uint64_t phase_of(const struct bd_profile *profile, const struct covered_part *part)
{
	uint64_t dropped = (part->start - MIN(part->start, profile->info.start)) % NS_PER_US;

	return (part->start % part->step + NS_PER_US - 1 - dropped) / NS_PER_US;
}

static json_t *list_summed_parts(const struct bd_profile *profile)
{
	json_t *list = json_array();

	vec_for_each(part, &profile->coverage) {
		if (part->step)
			page_append(&list, json_pack("{sf sf sI sI}", "from",
						     (double)html_offset(profile, part->start),
						     "to", (double)html_offset(profile, part->end),
						     "step", (json_int_t)(part->step / NS_PER_US),
						     "phase", (json_int_t)phase_of(profile, part)));
	}
	return list;
}

/* As pairs, since a key may be any text. */
static json_t *list_labels(const struct bd_profile *profile, const struct profile_task *task)
{
	json_t *list = json_array();

	for_each_label(label, profile, task)
		page_append(&list, json_pack("[ss]", label.key, label.value));
	return list;
}

static json_t *describe_task(const struct frame_names *frame_names, uint32_t index, bool is_idle)
{
	const struct bd_profile *profile = frame_names->profile;
	const struct profile_task *task = &profile->tasks.items[index];
	const frame_name_id *levels = frame_names_of_task(frame_names, index).items;
	const char *thread_name = frame_name_text(frame_names, levels[AT_THREAD_NAME]);
	const char *process_name =
		task->process_name ? profile_string(profile, task->process_name) : thread_name;

	/* Folded stacks have names but no ids. */
	return json_pack("{sb so ss++ ss ss ss ss ss}", "isIdle", is_idle, "labels",
			 list_labels(profile, task), "pod",
			 task->pod ? profile_string(profile, task->pod_namespace) : "",
			 task->pod && task->pod_namespace ? "/" : "",
			 task->pod ? profile_string(profile, task->pod) : "[no pod]", "container",
			 frame_name_text(frame_names, levels[AT_CONTAINER]), "process",
			 task->pid ? frame_name_text(frame_names, levels[AT_PROCESS])
				   : process_name,
			 "processName", process_name, "thread",
			 task->tid ? frame_name_text(frame_names, levels[AT_THREAD]) : thread_name,
			 "threadName", thread_name);
}

static json_t *list_tasks(const struct frame_names *frame_names)
{
	const struct bd_profile *profile = frame_names->profile;
	AUTO_FREE bool *idle = profile_idle_tasks(profile, 0, 0);

	return idle ? page_list(i, profile->tasks.count, describe_task(frame_names, i, idle[i]))
		    : NULL;
}

static json_t *list_languages(void)
{
	json_t *list = json_array();

	for (const struct language_facts *it = language_table; it < language_table + LANGUAGES;
	     it++) {
		if (it->module)
			page_append(&list, json_pack("[ss]", it->module, it->name));
	}
	return list;
}

static json_t *list_cuts(void)
{
	json_t *list = json_array();

	for (enum bd_cut cut = BD_CUT_NONE; bd_cut_name(cut); cut++)
		page_append(&list, json_string(bd_cut_description(cut)));
	return list;
}

static json_t *list_levels(const struct bd_write_options *options)
{
	static const char *const levels[] = {"container", "process", "thread", "threadName"};
	json_t *list = json_array();

	for (const char *keys = options->group_labels; keys && *keys; keys += *keys == ',') {
		char level[STRING_MAX];
		int length = (int)strcspn(keys, ",");

		text_clean(stpcpy(level, "label:"), sizeof(level) - strlen("label:"), keys, length);
		page_append(&list, json_string(level));
		keys += length;
	}
	for (size_t bit = 0; bit < ARRAY_SIZE(levels); bit++) {
		if (options->group & 1U << bit)
			page_append(&list, json_string(levels[bit]));
	}
	return list;
}

static json_t *describe_live(const struct bd_profile *profile, const struct html_live *live)
{
	const struct profile_info *info = &profile->info;
	uint64_t end = info->wall_start + info->end - info->start;

	if (!live)
		return json_null();
	return json_pack("{ss sb sb sI sI}", "filters", live->filters ?: "", "beginsLate",
			 live->begins_late, "hasNoTarget", live->has_no_target, "origin",
			 (json_int_t)(info->wall_start / NS_PER_US), "end",
			 (json_int_t)((end + NS_PER_US - 1) / NS_PER_US));
}

static json_t *describe_origin(const struct bd_profile *profile)
{
	const struct profile_info *info = &profile->info;
	/* Spans exclude their end, so the duration must pass the last sample. */
	uint64_t duration = info->end > info->start ? html_offset(profile, info->end) + 1 : 0;

	return json_pack("{ss ss ss sf sf sf sb s{sf sf sf}}", "host",
			 profile_string(profile, info->host), "kernel",
			 profile_string(profile, info->kernel_release), "architecture",
			 profile_string(profile, info->architecture), "cpus",
			 (double)info->cpu_count, "wallStart", (double)info->wall_start / NS_PER_MS,
			 "duration", (double)duration, "recorded", info->start != 0, "metadata",
			 "delivered", (double)info->metadata_delivered, "dropped",
			 (double)info->metadata_dropped, "resyncs", (double)info->metadata_resyncs);
}

int export_live_html(const struct bd_profile *profile, const struct bd_write_options *options,
		     const struct html_live *live, struct writer *out, struct bd_error *error)
{
	CLEANUP(page_data_deinit) struct page_data data = {.numbers = writer_to_memory()};
	CLEANUP(frame_names_deinit) struct frame_names frame_names = {0};
	CLEANUP(strings_deinit) struct strings paths = {0};
	struct remarks remarks;

	if (frame_names_init(&frame_names, profile, EVERY_GROUP, options->no_inline) ||
	    html_write_tables(&frame_names, &paths, &data.numbers))
		return fail_no_memory(error);

	data.page = live ? live->page : NULL;
	data.header = describe_origin(profile);
	page_set(&data, "title", json_string(options->title));
	page_set(&data, "group", list_levels(options));
	page_set(&data, "events", page_list(i, profile->events.count, describe_event(profile, i)));
	page_set(&data, "summed", list_summed_parts(profile));
	page_set(&data, "losses", list_losses(profile));
	page_set(&data, "tasks", list_tasks(&frame_names));
	page_set(
		&data, "frameNames",
		page_list(i, frame_names.all.count, json_string(frame_name_text(&frame_names, i))));
	page_set(&data, "roles",
		 page_list(i, frame_names.has_waits ? frame_names.all.count : 0,
			   json_integer(frame_names.all.items[i].role)));
	page_set(&data, "strings",
		 page_list(i, strings_count(&paths), json_string(strings_get(&paths, i))));
	page_set(&data, "languages", list_languages());
	page_set(&data, "excerpts", json_loads(profile->excerpts ?: "null", JSON_DECODE_ANY, NULL));
	page_set(&data, "cuts", list_cuts());
	page_set(&data, "live", describe_live(profile, live));
	remarks_on_run(&remarks, profile);
	page_set(&data, "remarks", list_remarks(&remarks));
	return page_write(&data, out) ? fail_no_memory(error) : 0;
}

int export_html(const struct bd_profile *profile, const struct bd_write_options *options,
		struct writer *out, struct bd_error *error)
{
	return export_live_html(profile, options, NULL, out, error);
}
