/* A comparison as JSON, for scripts. */
#include <jansson.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/diff.h"

static json_t *change_json(const struct diff_change *change)
{
	return json_pack("{sf sf sf sf sb}", "before", change->before, "after", change->after,
			 "change", change->after - change->before, "noise", change->noise,
			 "significant", diff_is_significant(change));
}

static json_t *side_json(const struct input *input, const struct diff_side *side)
{
	char name[STRING_MAX];

	text_clean(name, sizeof(name), input->name, strlen(input->name));
	return json_pack("{ss sI sf sf sb}", "file", name, "samples", (json_int_t)side->samples,
			 "total", side->total, "lost_share", side->lost, "incomplete",
			 side->incomplete);
}

static json_t *gate_json(const struct comparison *comparison)
{
	static const char *const verdicts[] = {
		[VERDICT_PASS] = "pass",
		[VERDICT_REGRESSION] = "regression",
		[VERDICT_TOO_FEW_SAMPLES] = "too_few_samples",
		[VERDICT_INCOMPLETE] = "incomplete",
	};
	const struct gate *gate = &comparison->gate;

	if (comparison->max_regression < 0)
		return json_null();
	return json_pack("{ss sf sf sf ss?}", "verdict", verdicts[gate->verdict], "limit_percent",
			 comparison->max_regression, "growth_percent", 100 * gate->growth,
			 "margin_percent", 100 * gate->margin, "function",
			 gate->function ? diff_name(&comparison->diff, gate->function) : NULL);
}

static json_t *functions_json(const struct comparison *comparison)
{
	json_t *list = json_array();

	vec_for_each(entry, &comparison->functions) {
		const struct diff_function *function = *entry;
		const char *kind = function->kind == LABEL_KERNEL ? "kernel"
				   : function->kind == LABEL_JIT  ? "jit"
								  : "user";

		if (json_array_append_new(
			    list, json_pack("{ss ss so so}", "name",
					    strings_get(&comparison->diff.names, function->name),
					    "kind", kind, "self", change_json(&function->self),
					    "total", change_json(&function->total)))) {
			json_decref(list);
			return NULL;
		}
	}
	return list;
}

int diff_print_json(const struct comparison *comparison)
{
	static const char *const units[] = {
		[DIFF_NANOSECONDS] = "nanoseconds",
		[DIFF_OCCURRENCES] = "events",
		[DIFF_SAMPLES] = "samples",
	};
	const struct diff *diff = &comparison->diff;
	json_t *all = json_pack("{ss ss sb so so so so so}", "event",
				strings_get(&diff->names, diff->event), "unit", units[diff->unit],
				"normalized", diff->normalized, "before",
				side_json(&comparison->before, &diff->before), "after",
				side_json(&comparison->after, &diff->after), "total",
				change_json(&diff->nodes.items[0].total), "gate",
				gate_json(comparison), "functions", functions_json(comparison));

	if (!all)
		return -ENOMEM;
	/* A failure to write is found when standard output is flushed. */
	json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	putchar('\n');
	json_decref(all);
	return 0;
}
