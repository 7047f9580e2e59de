#include "command/history/overview.h"

#include "analysis/intervals.h"
#include "container/names.h"
#include "export/json.h"
#include "profile/coverage.h"

/* The others are added up under one name. */
#define CONTAINERS_SHOWN 50
#define OTHERS "[other]"

void overview_init(struct overview *overview, uint64_t from, uint64_t to, size_t most_points)
{
	to = MAX(to, from + 1);

	uint64_t step = MAX(intervals_round_length(to - from, most_points - 1), NS_PER_S);

	from -= from % step;
	*overview = (struct overview){from, to, step, .points = (to - from + step - 1) / step};
}

void overview_deinit(struct overview *overview)
{
	usage_deinit(&overview->all);
	vec_free(&overview->cells);
	vec_free(&overview->newest_cells);
}

static int add_to_cell(struct overview *overview, struct overview_cell part)
{
	size_t *newest = &overview->newest_cells.items[part.container];
	struct overview_cell *cell = *newest ? &overview->cells.items[*newest - 1] : NULL;

	if (cell && cell->point == part.point) {
		cell->ns += part.ns;
		cell->peak = MAX(cell->peak, part.peak);
		return 0;
	}
	*newest = overview->cells.count + 1;
	return vec_push(&overview->cells, part);
}

/* A row is spread evenly over the time that is covered within its step. */
static int add_row(struct overview *overview, const struct usage *usage,
		   const struct usage_row *row, uint32_t container)
{
	uint64_t end = row->start + usage->step, to = MIN(end, overview->to);
	uint64_t covered = coverage_within(&usage->coverage, row->start, end);
	struct overview_cell part = {.container = container,
				     .peak = (double)row->ns / (double)MAX(covered, NS_PER_S)};

	for (uint64_t from = MAX(row->start, overview->from); from < to && covered;) {
		part.point = (from - overview->from) / overview->step;

		uint64_t next = MIN(overview->from + (part.point + 1) * overview->step, to);
		uint64_t share = from == row->start && next == end
					 ? covered
					 : coverage_within(&usage->coverage, from, next);

		part.ns = (double)row->ns * (double)share / (double)covered;
		if (share && add_to_cell(overview, part))
			return -ENOMEM;
		from = next;
	}
	return 0;
}

/* `step` is that of the samples, which may be longer than that of their summary. */
static int add_usage(struct overview *overview, const struct usage *usage, uint64_t step)
{
	AUTO_FREE uint32_t *ours = calloc(usage->containers.count + 1, sizeof(*ours));

	if (!ours)
		return -ENOMEM;
	for (size_t i = 0; i < usage->containers.count; i++) {
		int index = usage_copy_container(&overview->all, usage, i);

		if (index < 0 || ((size_t)index == overview->newest_cells.count &&
				  vec_push(&overview->newest_cells, 0)))
			return -ENOMEM;
		ours[i] = index;
	}
	vec_for_each(row, &usage->rows) {
		if (add_row(overview, usage, row, ours[row->container]))
			return -ENOMEM;
	}
	vec_for_each(part, &usage->coverage) {
		const struct covered_part within = {MAX(part->start, overview->from),
						    MIN(part->end, overview->to), step};

		if (within.start < within.end && vec_push(&overview->all.coverage, within))
			return -ENOMEM;
	}
	return 0;
}

static int add_file(const struct history_reader *reader, const struct history_file *file,
		    void *overview, struct bd_error *error)
{
	CLEANUP(usage_deinit) struct usage usage = {0};
	int err = history_file_usage(reader->directory, file, &usage)
			  ?: add_usage(overview, &usage, file->step);

	if (!err || err == -EBADMSG || err == -EIO)
		return 0;
	return fail(error, err, "cannot read %s: %s", file->name, errno_text(err));
}

int overview_add_history(struct overview *overview, const struct history_reader *reader,
			 struct bd_error *error)
{
	return history_walk(reader, overview->from, overview->to, add_file, overview, error);
}

int overview_add_window(struct overview *overview, const struct bd_profile *window)
{
	const struct profile_info *info = &window->info;
	const uint64_t end = info->wall_start + info->end - info->start;
	CLEANUP(usage_deinit) struct usage usage = {0};
	uint64_t newest = info->wall_start;

	vec_for_each(part, &overview->all.coverage)
		newest = part->start <= end ? MAX(newest, part->end) : newest;

	int err = usage_add(&usage, window, newest - info->wall_start + info->start)
			  ?: add_usage(overview, &usage, 0);

	coverage_join(&overview->all.coverage);
	return err;
}

void overview_write_seconds(struct writer *out, const char *before, uint64_t ns)
{
	writer_printf(out, "%s%llu.%03llu", before, ns / NS_PER_S, ns % NS_PER_S / NS_PER_MS);
}

static void write_span(struct writer *out, bool is_first, uint64_t from, uint64_t to)
{
	overview_write_seconds(out, is_first ? "{\"from\": " : ", {\"from\": ", from);
	overview_write_seconds(out, ", \"to\": ", to);
}

static void write_coverage(const struct overview *overview, struct writer *out)
{
	const coverage_list *parts = &overview->all.coverage;
	uint64_t reached = 0;
	bool is_first = true;

	writer_text(out, ",\n\"parts\": [");
	vec_for_each(part, parts) {
		write_span(out, part == parts->items, part->start, part->end);
		writer_printf(out, ", \"step\": %llu}", part->step / NS_PER_S);
	}
	writer_text(out, "],\n\"gaps\": [");
	vec_for_each(part, parts) {
		if (reached && part->start > reached + NS_PER_MS) {
			write_span(out, is_first, reached, part->start);
			writer_char(out, '}');
			is_first = false;
		}
		reached = MAX(reached, part->end);
	}
	writer_char(out, ']');
}

struct ranked {
	uint32_t container;
	double ns;
};

static int compare_ranks(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->container, b->container);
}

static void write_names(const struct usage *all, size_t rank, uint32_t index, struct writer *out)
{
	struct usage_container container = {0};
	const char *no_name = OTHERS;

	if (rank < CONTAINERS_SHOWN) {
		container = all->containers.items[index];
		no_name = NO_CONTAINER;
	}
	writer_text(out, rank ? ",\n{\"name\": " : "\n{\"name\": ");
	json_quote(out, container.name ? strings_get(&all->strings, container.name) : no_name);
	writer_text(out, ", \"pod\": ");
	json_quote(out, strings_get(&all->strings, container.pod));
	writer_text(out, ", \"namespace\": ");
	json_quote(out, strings_get(&all->strings, container.pod_namespace));
}

/* `line` has a cell for each point, and `covered` the time that is covered in each. */
static void write_series(const struct overview *overview, const struct overview_cell *line,
			 const uint64_t *covered, struct writer *out)
{
	double total = 0;

	for (int is_peak = 0; is_peak <= 1; is_peak++) {
		writer_text(out, is_peak ? "], \"peak\": [" : ", \"cpus\": [");
		for (size_t i = 0; i < overview->points; i++) {
			/* A sample or two in a sliver of time say nothing of the load. */
			double mean = line[i].ns / (double)MAX(covered[i], NS_PER_S / 4);

			writer_text(out, i ? "," : "");
			if (covered[i])
				writer_printf(out, "%.4g",
					      is_peak ? MAX(line[i].peak, mean) : mean);
			else
				writer_text(out, "null");
			total += is_peak ? 0 : line[i].ns;
		}
	}
	writer_printf(out, "], \"seconds\": %.3f}", total / NS_PER_S);
}

static int write_containers(const struct overview *overview, struct writer *out)
{
	const size_t count = overview->all.containers.count, points = overview->points;
	AUTO_FREE struct ranked *ranks = calloc(count + 1, sizeof(*ranks));
	AUTO_FREE uint32_t *line_of = calloc(count + 1, sizeof(*line_of));
	AUTO_FREE uint64_t *covered = calloc(points, sizeof(*covered));
	AUTO_FREE struct overview_cell *lines =
		calloc((CONTAINERS_SHOWN + 1) * points, sizeof(*lines));

	if (!ranks || !line_of || !covered || !lines)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		ranks[i].container = i;
	vec_for_each(cell, &overview->cells)
		ranks[cell->container].ns += cell->ns;
	qsort(ranks, count, sizeof(*ranks), compare_ranks);
	for (size_t i = 0; i < count; i++)
		line_of[ranks[i].container] = MIN(i, CONTAINERS_SHOWN);
	vec_for_each(cell, &overview->cells) {
		struct overview_cell *sum = &lines[line_of[cell->container] * points + cell->point];

		sum->ns += cell->ns;
		sum->peak = MAX(sum->peak, cell->peak);
	}
	for (size_t i = 0; i < points; i++)
		covered[i] = coverage_within(&overview->all.coverage,
					     overview->from + i * overview->step,
					     overview->from + (i + 1) * overview->step);
	writer_text(out, ",\n\"containers\": [");
	for (size_t i = 0; i < count && i <= CONTAINERS_SHOWN && ranks[i].ns > 0; i++) {
		write_names(&overview->all, i, ranks[i].container, out);
		write_series(overview, &lines[i * points], covered, out);
	}
	writer_char(out, ']');
	return 0;
}

int overview_write(const struct overview *overview, struct writer *out)
{
	overview_write_seconds(out, "\"from\": ", overview->from);
	overview_write_seconds(out, ", \"to\": ", overview->to);
	writer_printf(out, ", \"step\": %llu", overview->step / NS_PER_S);
	write_coverage(overview, out);
	return write_containers(overview, out);
}
