/*
 * `report --json`, whose shape docs/json.md describes. A view whose `json` is set prints nothing,
 * and gives its members to report_json_add() instead. Whatever returns JSON returns NULL without
 * memory, and whatever takes JSON takes it over, and accepts NULL.
 */
#pragma once

#include "command/report/report.h"
#include "export/html_page.h"

#define REPORT_JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(6))

static inline double report_share(const struct view *view, uint64_t weight)
{
	return (double)weight / (double)MAX(view->breakdown.weight, 1);
}

/* An object with the members of both. */
json_t *report_json_join(json_t *object, json_t *more);
/* Adds an object's members to the view's event. Returns 0 or -ENOMEM. */
int report_json_add(const struct view *view, json_t *members);

/* null for an empty text. */
json_t *report_json_string(const char *text);
/* An object with the members `name` and `kind`. */
json_t *report_json_name(const struct frame_names *frame_names, frame_name_id id);
/* The same, with `weight` and `share`. */
json_t *report_json_weighed(const struct view *view, frame_name_id id, uint64_t weight);
/* The same, with `self`, `total`, `self_share` and `total_share` in place of those two. */
json_t *report_json_shared(const struct view *view, frame_name_id id, const struct share *share);

/* What the header says of the whole input, with an empty list of `events`; and of one event. */
json_t *report_json_input(const struct input *input, const char *view_name);
json_t *report_json_event(const struct view *view);
/* These two give an object with one member: `missing`, or `wakers`. */
json_t *report_json_missing(const struct bd_profile *profile);
json_t *report_json_wakers(const struct view *view, size_t limit);

/* Only borrows `json`. A failure to write is found when standard output is flushed. */
int report_json_print(const json_t *json, struct bd_error *error);
