#include "export/diff_graph.h"

#include <stdio.h>

#include "analysis/diff_text.h"
#include "base/error.h"
#include "base/text.h"
#include "export/html_page.h"
#include "export/svg_figure.h"

#define STEADY 4

/* From 0, the deepest blue, through STEADY, to the deepest red. */
static unsigned int shade_of(const struct diff_change *change)
{
	double low = MIN(change->before, change->after), high = MAX(change->before, change->after);
	unsigned int strength = 1 + (high > low * 1.15) + (high > low * 1.5) + (high > low * 3);

	if (!diff_is_significant(change))
		return STEADY;
	return change->after > change->before ? STEADY + strength : STEADY - strength;
}

struct title {
	char text[STRING_MAX];
};

static struct title clean_title(const char *text)
{
	struct title title;

	text = text && *text ? text : "backdraft diff";
	text_clean(title.text, sizeof(title.text), text, strlen(text));
	return title;
}

static struct phrase phrase_amount(const struct diff *diff, double amount)
{
	const char *unit = quantity_name_or(diff->quantity, "");

	if (diff->quantity == QUANTITY_NANOSECONDS)
		return phrase_time(amount);
	if (diff->quantity == QUANTITY_BYTES)
		return phrase_bytes(amount);
	return phrase_printf("%s%s%s", phrase_count(amount).text, *unit ? " " : "", unit);
}

static struct phrase phrase_change(const struct diff_change *change)
{
	if (change->before == change->after)
		return (struct phrase){"no change"};
	if (change->before <= 0)
		return (struct phrase){"new"};
	if (change->after <= 0)
		return (struct phrase){"gone"};
	return phrase_printf(
		"%s%s", change->after > change->before ? "+" : "−",
		phrase_share(fabs(change->after - change->before), change->before).text);
}

static void look_of(const void *context, uint32_t node, struct frame_look *look)
{
	static const char *const styles[] = {"shrank3", "shrank2", "shrank1", "shrank0", "steady",
					     "grew0",	"grew1",   "grew2",   "grew3"};
	const struct diff *diff = context;
	const struct diff_change *change = &diff->of_node.items[node].total;
	bool significant = diff_is_significant(change);

	*look = (struct frame_look){diff_name(diff, diff->tree.nodes.items[node].key),
				    styles[shade_of(change)],
				    significant ? phrase_change(change) : (struct phrase){""}, ""};
	snprintf(look->detail, sizeof(look->detail), " (%s → %s, %s%s)",
		 phrase_amount(diff, change->before).text, phrase_amount(diff, change->after).text,
		 phrase_change(change).text, significant ? "" : ", within noise");
}

static void describe_side(struct figure *figure, const char *name, const struct diff_side *side)
{
	const struct side_caveats caveats = diff_side_caveats(side);

	for (size_t i = 0; i < caveats.count; i++)
		figure_line(figure, caveats.items[i].is_severe ? "warning" : "note", "%s: %s.",
			    name, caveats.items[i].text);
}

/* Normalized totals are equal, so there the heading gives them as they were. */
static struct diff_change whole_of(const struct diff *diff)
{
	return diff->normalized ? (struct diff_change){diff->before.total, diff->after.total, 0}
				: *diff_total(diff);
}

static void describe_comparison(struct figure *figure, const struct diff *diff)
{
	const struct diff_change whole = whole_of(diff);
	const struct caveat basis = diff_basis_caveat(diff);

	figure_line(figure, "note", "A frame's width is its weight in both profiles together.%s",
		    diff->normalized ? " The second is scaled to the first one's total." : "");
	figure_line(
		figure, "heading", "%s · %s → %s%s · %s%s", strings_get(&diff->names, diff->event),
		phrase_amount(diff, whole.before).text, phrase_amount(diff, whole.after).text,
		diff->quantity == QUANTITY_SAMPLES ? " samples" : "", phrase_change(&whole).text,
		diff->normalized || diff_is_significant(&whole) ? "" : ", within noise");
	figure_line(figure, "note", "Recorded: %s before, %s after.",
		    diff_side_duration(&diff->before).text, diff_side_duration(&diff->after).text);
	if (*basis.text)
		figure_line(figure, basis.is_severe ? "warning" : "note", "Compared %s.",
			    basis.text);
	describe_side(figure, "Before", &diff->before);
	describe_side(figure, "After", &diff->after);
}

int diff_graph_svg(const struct diff *diff, const char *title, struct writer *out,
		   struct bd_error *error)
{
	const struct title clean = clean_title(title);
	AUTO_FREE double *widths = calloc(diff->tree.nodes.count, sizeof(*widths));
	CLEANUP(figure_deinit) struct figure figure;

	figure_init(&figure, clean.text);
	if (!widths)
		return fail_no_memory(error);
	for (size_t i = 0; i < diff->tree.nodes.count; i++) {
		const struct diff_change *change = &diff->of_node.items[i].total;

		widths[i] = change->before + change->after;
		/* Rounding must not make a frame wider than the one that it stands on. */
		widths[i] = MIN(widths[i], widths[diff->tree.nodes.items[i].parent]);
	}

	describe_comparison(&figure, diff);
	if (figure_graph(&figure, &diff->tree, widths, look_of, diff))
		return fail_no_memory(error);
	figure_key(&figure, "grew2", "grew");
	figure_key(&figure, "shrank2", "shrank");
	figure_key(&figure, "steady", "within noise");
	return figure_write(&figure, clean.text, out) ? fail_no_memory(error) : 0;
}

/* In thousandths of a sample or an occurrence, since scaled counts have fractions. */
static void write_change(const struct diff *diff, const struct diff_change *change,
			 struct writer *out)
{
	const double amounts[] = {change->before, change->after, change->noise};
	double scale = diff->quantity == QUANTITY_NANOSECONDS ? 1 : 1000;

	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
		writer_uleb(out, (uint64_t)fmin(fmax(round(amounts[i] * scale), 0), 0x1p63));
	writer_uleb(out, shade_of(change));
}

static json_t *pack_side(const struct diff_side *side, double total)
{
	const struct side_caveats caveats = diff_side_caveats(side);
	json_t *texts = page_list(i, caveats.count, json_string(caveats.items[i].text));

	return json_pack("{sf sf ss so}", "samples", (double)side->samples, "total", total,
			 "duration", diff_side_duration(side).text, "caveats", texts);
}

/* The header is ComparisonHeader, in user/viewer/comparison.js. */
int diff_graph_html(const struct diff *diff, const char *title, const char *page,
		    struct writer *out, struct bd_error *error)
{
	CLEANUP(page_data_deinit)
	struct page_data data = {.numbers = writer_to_memory(), .page = page};
	const struct title clean = clean_title(title);
	const struct caveat basis = diff_basis_caveat(diff);
	json_t *frame_names = json_array();

	/* The page has a name of its own for the root, so function 0 is left out. */
	for (size_t i = 1; i < diff->functions.count; i++) {
		page_append(&frame_names, json_string(diff_name(diff, i)));
		writer_uleb(&data.numbers, diff->functions.items[i].kind);
	}
	vec_for_each(function, &diff->functions) {
		write_change(diff, &function->self, &data.numbers);
		write_change(diff, &function->total, &data.numbers);
	}
	writer_uleb(&data.numbers, diff->tree.nodes.count);
	vec_for_each(node, &diff->tree.nodes) {
		writer_uleb(&data.numbers, node->key);
		writer_uleb(&data.numbers, node - diff->tree.nodes.items - node->parent);
	}
	vec_for_each(share, &diff->of_node) {
		write_change(diff, &share->self, &data.numbers);
		write_change(diff, &share->total, &data.numbers);
	}

	data.header = json_pack("{ss ss so sb sb ss}", "title", clean.text, "event",
				strings_get(&diff->names, diff->event), "quantity",
				page_quantity(diff->quantity), "normalized", diff->normalized,
				"perSecond", diff->basis == DIFF_PER_SECOND, "caveat",
				basis.is_severe ? basis.text : "");
	page_set(&data, "frameNames", frame_names);
	page_set(&data, "before", pack_side(&diff->before, whole_of(diff).before));
	page_set(&data, "after", pack_side(&diff->after, whole_of(diff).after));
	return page_write(&data, out) ? fail_no_memory(error) : 0;
}
