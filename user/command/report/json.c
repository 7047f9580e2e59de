#include "command/report/json.h"

#include "analysis/advice.h"
#include "analysis/blame.h"
#include "analysis/remarks.h"
#include "base/text.h"
#include "profile/coverage.h"

json_t *report_json_join(json_t *object, json_t *more)
{
	if (json_object_update(object, more))
		json_decref(TAKE(object));
	json_decref(more);
	return object;
}

int report_json_add(const struct view *view, json_t *members)
{
	json_auto_t *joined = report_json_join(json_incref(view->json), members);

	return joined ? 0 : -ENOMEM;
}

json_t *report_json_string(const char *text)
{
	char clean[STRING_MAX];

	return text_clean(clean, sizeof(clean), text, strlen(text)) ? json_string(clean)
								    : json_null();
}

json_t *report_json_name(const struct frame_names *frame_names, frame_name_id id)
{
	static const char *const kinds[] = {
		[NAME_USER] = "user",	    [NAME_KERNEL] = "kernel",
		[NAME_JIT] = "jit",	    [NAME_INLINED] = "inlined",
		[NAME_UNKNOWN] = "unknown", [NAME_TRUNCATED] = "truncated",
		[NAME_EVENT] = "event",	    [NAME_CONTAINER] = "group",
		[NAME_PROCESS] = "process", [NAME_THREAD] = "thread",
	};

	return json_pack("{ss ss}", "name", frame_name_text(frame_names, id), "kind",
			 kinds[frame_names->all.items[id].kind]);
}

json_t *report_json_weighed(const struct view *view, frame_name_id id, uint64_t weight)
{
	return report_json_join(report_json_name(view->frame_names, id),
				json_pack("{sI sf}", "weight", (json_int_t)weight, "share",
					  report_share(view, weight)));
}

json_t *report_json_shared(const struct view *view, frame_name_id id, const struct share *share)
{
	return report_json_join(report_json_name(view->frame_names, id),
				json_pack("{sI sI sf sf}", "self", (json_int_t)share->self, "total",
					  (json_int_t)share->total, "self_share",
					  report_share(view, share->self), "total_share",
					  report_share(view, share->total)));
}

static json_t *remark_json(const struct remark *remark)
{
	static const char *const kinds[] = {
		[REMARK_NOTE] = "note",
		[REMARK_FEW_SAMPLES] = "few_samples",
		[REMARK_LOSS] = "loss",
		[REMARK_SEVERE] = "severe",
	};

	return json_pack("{ss so}", "kind", kinds[remark->kind], "text",
			 report_json_string(remark_line(remark).text));
}

json_t *report_json_input(const struct input *input, const char *view_name)
{
	const struct bd_profile *profile = input->profile;
	const struct profile_info *info = &profile->info;
	struct remarks remarks;

	remarks_on_run(&remarks, profile);
	return json_pack(
		"{so ss so so so so so sb sb so s[]}", "file", report_json_string(input->name),
		"view", view_name, "start",
		report_json_string(info->wall_start ? show_instant(info->wall_start).text : ""),
		"duration_ns",
		info->start ? json_integer((json_int_t)profile_covered_ns(profile)) : json_null(),
		"host", report_json_string(profile_string(profile, info->host)), "kernel",
		report_json_string(profile_string(profile, info->kernel_release)), "architecture",
		report_json_string(profile_string(profile, info->architecture)), "filtered",
		input->filtered, "incomplete", info->incomplete, "remarks",
		page_list(i, remarks.count, remark_json(&remarks.items[i])), "events");
}

static json_t *ledger_json(const struct profile_event *event)
{
	const struct bd_ledger *ledger = &event->ledger;

	if (!event_has_ledger(event))
		return json_null();
	return json_pack("{sI sI sI sI}", "taken", (json_int_t)ledger->taken, "delivered",
			 (json_int_t)ledger->delivered, "overwritten",
			 (json_int_t)ledger->overwritten, "dropped", (json_int_t)ledger->dropped);
}

static json_t *ratio_json(uint64_t part, uint64_t whole)
{
	return whole ? json_real((double)part / (double)whole) : json_null();
}

static json_t *quality_json(const struct view *view)
{
	const struct bd_profile *profile = view->input->profile;
	const bool is_ours = event_has_ledger(view_event(view));
	struct advice advice = {0};
	struct bd_quality quality;

	if (breakdown_quality(profile, view->event, NULL, &quality) ||
	    (is_ours &&
	     profile_advise(profile, view->event, event_lacked_root(view_event(view)), &advice)))
		return NULL;

	json_t *cuts = json_array();

	for (enum bd_cut cut = BD_CUT_NONE + 1; bd_cut_name(cut); cut++) {
		if (quality.stacks[cut])
			page_append(&cuts,
				    json_pack("{ss so so}", "cause", bd_cut_name(cut), "share",
					      ratio_json(quality.stacks[cut], quality.samples),
					      "advice", report_json_string(advice.cuts[cut])));
	}
	return json_pack("{so so so}", "whole_share",
			 ratio_json(quality.stacks[BD_CUT_NONE], is_ours ? quality.samples : 0),
			 "cuts", cuts, "named_share",
			 ratio_json(quality.frames_named, quality.frames_named +
								  quality.frames_unnamed +
								  quality.frames_unmapped));
}

json_t *report_json_event(const struct view *view)
{
	const struct profile_event *event = view_event(view);
	struct remarks remarks;

	remarks_on_event(&remarks, view->input->profile, view->event);
	return report_json_join(
		json_pack("{ss sI ss sI ss so so}", "name",
			  profile_string(view->input->profile, event->name), "weight",
			  (json_int_t)view->breakdown.weight, "weight_unit",
			  event_unit(event)->plural, "amount",
			  (json_int_t)event_amount(event, view->breakdown.weight), "amount_unit",
			  quantity_name(event_quantity(event)), "ledger", ledger_json(event),
			  "remarks", page_list(i, remarks.count, remark_json(&remarks.items[i]))),
		quality_json(view));
}

/* A list of the node's children, with theirs under the next of `levels`, which end with NULL. */
/* NOLINTNEXTLINE(misc-no-recursion): it ends with the levels. */
static json_t *blame_json(const struct view *view, const struct call_tree *tree, uint32_t parent,
			  const char *const *levels, size_t limit)
{
	const struct call_node *nodes = tree->nodes.items;
	json_t *list = json_array();
	size_t count = 0;

	for (uint32_t at = nodes[parent].first_child; at; at = nodes[at].next_sibling) {
		if (count++ >= limit && (parent || blames_thread(view->frame_names, &nodes[at])))
			continue;

		json_t *row = report_json_weighed(view, nodes[at].key, nodes[at].weight.total);

		if (*levels)
			row = report_json_join(
				row, json_pack("{so}", *levels,
					       blame_json(view, tree, at, levels + 1, limit)));
		page_append(&list, row);
	}
	return list;
}

json_t *report_json_wakers(const struct view *view, size_t limit)
{
	static const char *const levels[] = {"threads", "waiters", NULL};
	CLEANUP(call_tree_deinit) struct call_tree tree = {0};

	if (blame_tree(view->frame_names, view->event, &tree))
		return NULL;
	return json_pack("{so}", "wakers", blame_json(view, &tree, 0, levels, limit));
}

int report_json_print(const json_t *json, struct bd_error *error)
{
	if (!json)
		return fail_no_memory(error);
	json_dumpf(json, stdout, REPORT_JSON_FLAGS);
	putchar('\n');
	return 0;
}
