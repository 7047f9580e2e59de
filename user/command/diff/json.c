/* A comparison as JSON, for scripts. */
#include <jansson.h>

#include "analysis/diff_text.h"
#include "base/text.h"
#include "command/diff/diff.h"
#include "export/html_page.h"

static json_t *change_json(const struct diff_change *change)
{
	return json_pack("{sf sf sf sf sb}", "before", change->before, "after", change->after,
			 "change", change->after - change->before, "noise", change->noise,
			 "significant", diff_is_significant(change));
}

static json_t *side_json(const struct input *input, const struct diff_side *side)
{
	static const char *const endings[] = {
		[BD_ENDING_UNKNOWN] = "unknown",
		[BD_ENDING_EXIT] = "exit",
		[BD_ENDING_CLOCK] = "clock",
		[BD_ENDING_STOPPED] = "stopped",
	};
	json_t *duration =
		side->duration_ns ? json_integer((json_int_t)side->duration_ns) : json_null();
	const struct side_caveats caveats = diff_side_caveats(side);
	json_t *texts = json_array();
	char name[STRING_MAX];

	for (size_t i = 0; i < caveats.count; i++)
		page_append(&texts, json_string(caveats.items[i].text));
	text_clean(name, sizeof(name), input->name, strlen(input->name));
	return json_pack("{ss sI sf sf sb so ss si sf so}", "file", name, "samples",
			 (json_int_t)side->samples, "total", side->total, "lost_share", side->lost,
			 "incomplete", side->incomplete, "duration_ns", duration, "ending",
			 endings[side->ending], "command_status", side->command_status, "unseen",
			 side->unseen, "caveats", texts);
}

static json_t *gate_json(const struct diff_result *comparison)
{
	static const char *const verdicts[] = {
		[VERDICT_PASS] = "pass",
		[VERDICT_REGRESSION] = "regression",
		[VERDICT_TOO_FEW_SAMPLES] = "too_few_samples",
		[VERDICT_INCOMPLETE] = "incomplete",
		[VERDICT_WITHIN_NOISE] = "within_noise",
		[VERDICT_COMMAND_FAILED] = "command_failed",
		[VERDICT_NOT_COMPARABLE] = "not_comparable",
	};
	const struct gate *gate = &comparison->gate;

	if (comparison->max_regression < 0)
		return json_null();
	return json_pack("{ss sf sf sf ss?}", "verdict", verdicts[gate->verdict], "limit_percent",
			 comparison->max_regression, "growth_percent", 100 * gate->growth,
			 "margin_percent", 100 * gate->margin, "function",
			 gate->function ? diff_name(&comparison->diff, gate->function) : NULL);
}

static json_t *functions_json(const struct diff_result *comparison)
{
	json_t *list = json_array();

	vec_for_each(entry, &comparison->functions) {
		const struct diff_function *function = *entry;
		const char *kind = function->kind == NAME_KERNEL ? "kernel"
				   : function->kind == NAME_JIT	 ? "jit"
								 : "user";

		page_append(&list, json_pack("{ss ss so so}", "name",
					     strings_get(&comparison->diff.names, function->name),
					     "kind", kind, "self", change_json(&function->self),
					     "total", change_json(&function->total)));
	}
	return list;
}

int diff_print_json(const struct diff_result *comparison)
{
	const struct diff *diff = &comparison->diff;
	json_auto_t *all = json_pack(
		"{ss ss sb ss sf so so so so so}", "event", strings_get(&diff->names, diff->event),
		"unit", quantity_name(diff->quantity), "normalized", diff->normalized, "per",
		diff->basis == DIFF_PER_SECOND ? "second" : "run", "scale", diff->scale, "before",
		side_json(&comparison->before, &diff->before), "after",
		side_json(&comparison->after, &diff->after), "total", change_json(diff_total(diff)),
		"gate", gate_json(comparison), "functions", functions_json(comparison));

	if (!all)
		return -ENOMEM;
	/* A failure to write is found when standard output is flushed. */
	json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	putchar('\n');
	return 0;
}
