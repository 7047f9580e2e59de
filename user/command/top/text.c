#include "command/top/text.h"

#include "command/input/time.h"

struct top_line top_summary(const struct top_table *table)
{
	const struct profile_event *event = table->event;
	bool is_time = event_weighs_time(event);
	double rate = (double)event_amount(event, table->weight) / (double)MAX(table->span_ns, 1);
	const char *noun =
		table->weight == 1 ? event_unit(event)->singular : event_unit(event)->plural;
	struct top_line line;
	char mean[48];

	if (event_weighs_bytes(event)) {
		snprintf(line.text, sizeof(line.text), "%s %s%s",
			 show_weight(event, table->weight).text,
			 event_is_heap(event) ? "held" : "allocated in the last ",
			 event_is_heap(event) ? "" : show_duration(table->span_ns).text);
		return line;
	}
	if (event_measures_time(event))
		snprintf(mean, sizeof(mean), "%.2f %s", rate, is_time ? "threads" : "CPUs");
	else
		snprintf(mean, sizeof(mean), "%s a second",
			 show_count((uint64_t)((double)table->weight * NS_PER_S /
					       (double)MAX(table->span_ns, 1)))
				 .text);
	snprintf(line.text, sizeof(line.text), "%s%s%s in the last %s (%s)",
		 show_weight(event, table->weight).text, is_time ? "" : " ", is_time ? "" : noun,
		 show_duration(table->span_ns).text, mean);
	return line;
}

enum detail {
	DETAIL_ALL,
	DETAIL_LOSSES, /* the terms of the ledger that are not 0 */
	DETAIL_SUM,
	DETAIL_LEAST, /* nothing of the stacks */
	DETAILS,
};

static void write_term(struct writer *out, uint64_t count, const char *name, bool even_zero)
{
	if (count || even_zero)
		writer_printf(out, ", %s %s", show_count(count).text, name);
}

static void write_ledger(struct writer *out, const struct top_table *table, enum detail detail)
{
	const struct bd_ledger *ledger = &table->event->ledger;
	uint64_t lost = event_lost(table->event);
	uint64_t settled = ledger->delivered + ledger->overwritten + ledger->dropped;

	writer_printf(out, "%s taken", show_count(ledger->taken).text);
	if (detail < DETAIL_SUM) {
		write_term(out, ledger->delivered, "delivered", true);
		write_term(out, ledger->overwritten, "overwritten", detail == DETAIL_ALL);
		write_term(out, ledger->dropped, "dropped", detail == DETAIL_ALL);
		write_term(out, ledger->taken - MIN(ledger->taken, settled), "in flight", false);
		write_term(out, ledger->hardware_lost, "lost in hardware", false);
		write_term(out, ledger->late, "late", false);
	}
	if (detail >= DETAIL_SUM || (detail == DETAIL_LOSSES && !lost))
		write_term(out, lost, "lost", true);
	if (ledger->throttled_ns)
		writer_printf(out, ", throttled %s", show_duration(ledger->throttled_ns).text);
	if (!table->weight || detail == DETAIL_LEAST)
		return;
	writer_printf(out, "; %s%s whole", detail == DETAIL_SUM ? "" : "stacks ",
		      show_share(table->quality.stacks[BD_CUT_NONE], table->quality.samples).text);
	write_term(out, table->unknown, "unmapped", false);
}

struct top_line top_ledger(const struct top_table *table, size_t width)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();
	struct top_line line;

	for (enum detail detail = 0; detail < DETAILS && (!detail || out.buffer.count > width);
	     detail++) {
		out.buffer.count = 0;
		write_ledger(&out, table, detail);
	}
	snprintf(line.text, sizeof(line.text), "%.*s", (int)out.buffer.count,
		 out.buffer.items ?: "");
	return line;
}

static void write_rows(struct writer *out, const struct top_table *table, enum top_order order,
		       size_t limit)
{
	const struct top_row *rows = table->rows.items;
	size_t count = MIN(table->rows.count, limit);
	int files = (int)strlen("File");

	for (size_t i = 0; i < count; i++)
		files = MAX(files, (int)MIN(strlen(rows[i].file), 24));
	if (count)
		writer_printf(out, "   Self   Total  %9s  %-*s  Function\n",
			      event_unit(table->event)->title, files, "File");
	for (const struct top_row *row = rows; count--; row++) {
		uint64_t weight = order == TOP_BY_TOTAL ? row->share.total : row->share.self;

		writer_printf(out, "%7s %7s  %9s  %-*s  %s%s\n",
			      show_share(row->share.self, table->weight).text,
			      show_share(row->share.total, table->weight).text,
			      show_weight(table->event, weight).text, files, row->file, row->name,
			      row->suffix);
	}
}

int top_write_refresh(struct writer *out, const struct top_snapshot *snapshot,
		      const struct top_query *query, size_t limit)
{
	const struct bd_profile *profile = snapshot->profile;
	const struct profile_info *info = &profile->info;
	CLEANUP(top_table_deinit) struct top_table table = {0};
	struct top_query plain = *query;
	const struct shown time_of_day = show_clock(info->wall_start + info->end - info->start, 0);

	for (plain.event = 0; plain.event < profile->events.count; plain.event++) {
		if (top_table_fill(&table, snapshot, &plain))
			return -ENOMEM;
		writer_printf(out, "%s  %s: %s\n", time_of_day.text,
			      profile_string(profile, table.event->name), top_summary(&table).text);
		write_rows(out, &table, plain.order, limit);
		for (size_t i = 0; i < table.remarks.count; i++)
			writer_printf(out, "%s\n", remark_line(&table.remarks.items[i]).text);
		writer_printf(out, "%s\n\n", top_ledger(&table, SIZE_MAX).text);
	}
	return out->error;
}
