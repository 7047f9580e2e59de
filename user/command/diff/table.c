/* A comparison as a table of what grew and what shrank. */

#include "analysis/diff_text.h"
#include "analysis/phrase.h"
#include "command/common/page.h"
#include "command/diff/diff.h"

#define NOISE_ROWS 8

enum part {
	PART_GREW,
	PART_SHRANK,
	PART_MOVED, /* only what it calls has changed */
	PART_NOISE,
	PARTS,
};

struct table {
	const struct diff_result *comparison;
	const struct diff *diff;
	struct page page;
};

static struct shown show_value(const struct diff *diff, double value, const char *sign)
{
	uint64_t whole = (uint64_t)fmin(fabs(value) + 0.5, 0x1p63);

	if (diff->normalized)
		return SHOW("%s%.1f%%", sign, 100 * fabs(value) / fmax(diff->before.total, 1));
	if (diff->quantity == QUANTITY_NANOSECONDS && whole >= 60 * NS_PER_S)
		return SHOW("%s%s s", sign, show_count(whole / NS_PER_S).text);
	if (diff->quantity == QUANTITY_NANOSECONDS && whole)
		return SHOW("%s%s", sign, show_duration(whole).text);
	if (diff->quantity == QUANTITY_BYTES && whole)
		return SHOW("%s%.24s", sign, phrase_bytes((double)whole).text);
	return SHOW("%s%s", whole ? sign : "", show_count(whole).text);
}

static struct shown show_ratio(const struct diff_change *change)
{
	double ratio = change->before ? change->after / change->before : 0;

	if (!change->before || !change->after)
		return SHOW("%s", change->after ? "new" : change->before ? "gone" : "");
	if (ratio >= 10)
		return SHOW("%.0fx", ratio);
	return SHOW("%+.*f%%", ratio < 2, 100 * (ratio - 1));
}

static struct shown show_change(const struct diff *diff, const struct diff_change *change)
{
	return show_value(diff, change->after - change->before,
			  change->after < change->before ? "-" : "+");
}

static void print_caveat(const struct table *table, const struct caveat *caveat)
{
	if (*caveat->text)
		page_row(&table->page, "", caveat->is_severe ? table->page.colours->warn : "", "%s",
			 caveat->text);
}

static void print_side(const struct table *table, const char *caption, const struct input *input,
		       const struct diff_side *side)
{
	const struct side_caveats caveats = diff_side_caveats(side);
	const char *ending = diff_side_ending(side);
	struct diff absolute = {.quantity = table->diff->quantity};
	char amount[64] = "", span[128] = "";

	if (absolute.quantity == QUANTITY_NANOSECONDS || absolute.quantity == QUANTITY_BYTES)
		snprintf(amount, sizeof(amount), "%s, from ",
			 show_value(&absolute, side->total, "").text);
	else if (absolute.quantity != QUANTITY_SAMPLES)
		snprintf(amount, sizeof(amount), "%s %s, from ",
			 show_value(&absolute, side->total, "").text,
			 quantity_name(absolute.quantity));
	if (side->duration_ns)
		snprintf(span, sizeof(span), " in %s%s%s", diff_side_duration(side).text,
			 *ending ? "; " : "", ending);
	page_row(&table->page, caption, "", "%s: %s%s samples%s", input->name, amount,
		 show_count(side->samples).text, *span ? span : ", with no times");
	for (size_t i = 0; i < caveats.count; i++)
		print_caveat(table, &caveats.items[i]);
}

static void print_header(const struct table *table)
{
	const struct diff *diff = table->diff;
	const struct diff_change *all = diff_total(diff);
	const struct palette *colours = table->page.colours;
	const struct caveat basis = diff_basis_caveat(diff);

	page_row(&table->page, "Event", colours->bold, "%s",
		 strings_get(&diff->names, diff->event));
	print_side(table, "Before", &table->comparison->before, &diff->before);
	print_side(table, "After", &table->comparison->after, &diff->after);
	if (diff->normalized)
		page_row(&table->page, "Change", "",
			 "normalized: each function's share of its own profile");
	else if (diff_is_significant(all))
		page_row(&table->page, "Change",
			 all->after > all->before ? colours->bad : colours->good, "%s (%s)",
			 show_change(diff, all).text, show_ratio(all).text);
	else
		page_row(&table->page, "Change", "", "%s (%s), within the noise of %s",
			 show_change(diff, all).text, show_ratio(all).text,
			 show_value(diff, all->noise, "").text);
	print_caveat(table, &basis);
}

/* PARTS for a function that is not worth a row. */
static enum part part_of(const struct diff_function *function)
{
	const struct diff_change *self = &function->self, *total = &function->total;

	if (diff_is_significant(self))
		return self->after > self->before ? PART_GREW : PART_SHRANK;
	if (diff_is_significant(total))
		return PART_MOVED;
	return self->before || self->after ? PART_NOISE : PARTS;
}

static void print_function(const struct table *table, const struct diff_function *function,
			   enum part part)
{
	const struct diff_change *change = part == PART_MOVED ? &function->total : &function->self;
	const struct palette *colours = table->page.colours;
	const struct diff *diff = table->diff;
	const char *colour = change->after > change->before ? colours->bad : colours->good;
	int used = 0;

	if (table->page.width >= 70)
		used += printf("%10s %9s", show_value(diff, change->before, "").text,
			       show_value(diff, change->after, "").text);
	fputs(part == PART_NOISE ? colours->dim : colour, stdout);
	used += printf(" %9s %7s", show_change(diff, change).text, show_ratio(change).text);
	fputs(colours->reset, stdout);
	used += printf(" %8s  ", show_value(diff, change->noise, "").text);
	page_name(&table->page, strings_get(&diff->names, function->name),
		  function->kind == NAME_KERNEL ? "_[k]"
		  : function->kind == NAME_JIT	? "_[j]"
						: "",
		  table->page.width - used);
	putchar('\n');
}

static double total_change(const struct diff_function *function)
{
	return fabs(function->total.after - function->total.before);
}

/* Of equal changes the innermost says most, and its total is the smallest. */
static int compare_totals(const void *left, const void *right)
{
	const struct diff_function *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(total_change(b), total_change(a))
		       ?: COMPARE(a->total.before, b->total.before) ?: COMPARE(b, a);
}

static size_t print_part(const struct table *table, enum part part)
{
	static const char *const titles[PARTS] = {"Grew (self)", "Shrank (self)",
						  "Changed in what they call (total)",
						  "Within noise (self)"};
	const struct diff_result *comparison = table->comparison;
	const struct palette *colours = table->page.colours;
	size_t limit = part >= PART_MOVED
			       ? MIN(comparison->limit, MAX(NOISE_ROWS, comparison->limit / 2))
			       : comparison->limit;
	size_t count = 0;

	vec_for_each(function, &comparison->functions) {
		if (part_of(*function) != part || count++ >= limit)
			continue;
		if (count == 1)
			printf("\n%s%s%s\n%s%s    Change%17s  Function%s\n", colours->bold,
			       titles[part], colours->reset, colours->dim,
			       table->page.width >= 70 ? "    Before     After" : "", "Noise",
			       colours->reset);
		print_function(table, *function, part);
	}
	if (count > limit)
		printf("%s    and %s more (--limit)%s\n", colours->dim,
		       show_count(count - limit).text, colours->reset);
	return count;
}

void diff_print_table(struct diff_result *comparison)
{
	struct table table = {comparison, &comparison->diff, page_on(stdout)};
	size_t changed;

	print_header(&table);
	changed = print_part(&table, PART_GREW);
	changed += print_part(&table, PART_SHRANK);
	vec_sort(&comparison->functions, compare_totals);
	changed += print_part(&table, PART_MOVED);
	if (!changed)
		printf("\nNo single function changed beyond noise.\n");
	vec_sort(&comparison->functions, diff_compare_self);
	print_part(&table, PART_NOISE);
}
