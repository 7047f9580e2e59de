/* Turns pprof's sample types into events: the reverse of add_columns() in export/pprof.c. */
#include <stdio.h>

#include "base/text.h"
#include "recording/folded.h"
#include "recording/pprof.h"

static const struct {
	const char *name;
	enum event_unit unit;
	uint64_t factor;
} units[] = {
	{"nanoseconds", UNIT_NANOSECONDS, 1},
	{"microseconds", UNIT_NANOSECONDS, NS_PER_US},
	{"milliseconds", UNIT_NANOSECONDS, NS_PER_MS},
	{"seconds", UNIT_NANOSECONDS, NS_PER_S},
	{"bytes", UNIT_BYTES, 1},
	{"kilobytes", UNIT_BYTES, KIB},
	{"megabytes", UNIT_BYTES, MIB},
};

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	while (b) {
		uint64_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

static void add_value(struct pprof_reader *reader, struct pprof_column *column, uint64_t value,
		      uint64_t before)
{
	if (value > INT64_MAX)
		return pprof_refuse(reader,
				    "has negative values, as a difference of two profiles does: "
				    "give those two to `backdraft diff`");
	column->sum = MIN(column->sum + value, FOREIGN_TOTAL_MAX + 1);
	column->common_divisor = common_divisor(value, column->common_divisor);
	if (before && !column->ratio)
		column->ratio = value / before;
	column->has_no_ratio |=
		(unsigned __int128)before * column->ratio != value || (before && !value);
}

static void survey_values(struct pprof_reader *reader)
{
	struct cursor file = reader->file, sample;

	while (pprof_next(reader, &file, PROFILE_SAMPLE, &sample)) {
		pprof_read_numbers(reader, sample, SAMPLE_VALUES);
		if (reader->numbers.count != reader->columns.count)
			pprof_refuse(reader, "has a sample whose values do not match its types");
		for (size_t i = 0; i < reader->columns.count && !reader->error; i++)
			add_value(reader, &reader->columns.items[i], reader->numbers.items[i],
				  i ? reader->numbers.items[i - 1] : 0);
	}
}

static bool is_count(const struct pprof_column *column)
{
	return strcmp(column->unit, "count") == 0 && text_ends_with(column->name, "samples");
}

/* An event's name loses its dashes in pprof, and the first timer is called "cpu". */
static string_id event_name(struct pprof_reader *reader, const char *type)
{
	char name[STRING_MAX];

	snprintf(name, sizeof(name), "%s", strcmp(type, "cpu") == 0 ? "cpu-clock" : type);
	for (char *at = name; (at = strchr(at, '_'));)
		*at = '-';
	return pprof_checked(reader,
			     strings_intern(&reader->profile->strings, is_common_event(name) ? name
								       : *type		     ? type
									       : "samples"));
}

/* The period, if the column holds samples multiplied by one. Otherwise 0. */
static uint64_t period_of(const struct pprof_reader *reader, const struct pprof_column *column,
			  uint64_t declared)
{
	if (column > reader->columns.items && is_count(column - 1) && !column->has_no_ratio)
		return column->sum ? column->ratio : declared;
	return declared > 1 && column->common_divisor % declared == 0 ? declared : 0;
}

/* `declared` is the file's period, if that is of this column's type. */
static struct profile_event event_of(struct pprof_reader *reader, struct pprof_column *column,
				     uint64_t declared)
{
	struct profile_event event = {.name = event_name(reader, column->name),
				      .unit = is_count(column) ? UNIT_SAMPLES : UNIT_EVENTS};
	const char *name = profile_string(reader->profile, event.name);
	uint64_t period = period_of(reader, column, declared);

	column->divisor = column->factor = 1;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcmp(column->unit, units[i].name) == 0) {
			event.unit = units[i].unit;
			column->factor = units[i].factor;
		}
	}
	if (column->sum > FOREIGN_TOTAL_MAX / column->factor)
		return event;

	bool is_time = event.unit == UNIT_NANOSECONDS;

	if (period && period <= FOREIGN_TOTAL_MAX / column->factor &&
	    (event.unit == UNIT_EVENTS || (is_time && text_ends_with(name, "clock")))) {
		event.unit = UNIT_SAMPLES;
		event.period = period * column->factor;
		event.period_is_time = is_time;
		column->divisor = period;
		column->factor = 1;
	} else if (is_time && column->factor == 1 && column->common_divisor % NS_PER_US == 0 &&
		   (strcmp(name, "off-cpu") == 0 || strcmp(name, "wall") == 0)) {
		event.unit = UNIT_MICROSECONDS;
		column->divisor = NS_PER_US;
	} else if (event.unit == UNIT_BYTES &&
		   (text_starts_with(name, "inuse") || strcmp(name, "heap") == 0)) {
		event.unit = UNIT_HELD_BYTES;
	}
	return event;
}

static void add_events(struct pprof_reader *reader, size_t first, const char *period_type)
{
	struct bd_profile *profile = reader->profile;
	struct pprof_column *columns = reader->columns.items;
	uint64_t total = 0;

	/* From the last to the first, since a column may stand for the one before it. */
	for (size_t i = reader->columns.count; i-- > 0;) {
		struct pprof_column *column = &columns[i];
		bool has_period = strcmp(column->name, period_type) == 0;

		column->as_event = event_of(reader, column, has_period ? reader->period : 0);
		if (i && is_count(column - 1) && column->as_event.period && !column->has_no_ratio) {
			first = first == i - 1 ? i : first;
			columns[--i].event = -1;
		}
	}
	/* The default type comes first, and the others keep their order. */
	for (size_t turn = 0; turn < reader->columns.count && !reader->error; turn++) {
		struct pprof_column *column = &columns[!turn ? first : turn - (turn <= first)];

		if (column->event < 0)
			continue;
		if (column->sum / column->divisor > (FOREIGN_TOTAL_MAX - total) / column->factor)
			return pprof_refuse(reader, "has values that are too large to add up");
		total += column->sum / column->divisor * column->factor;
		column->event = (int)profile->events.count;
		pprof_checked(reader, vec_push(&profile->events, column->as_event));
	}
}

void pprof_read_events(struct pprof_reader *reader)
{
	struct cursor file = reader->file, type;
	const char *period_type = "", *default_type = pprof_text(reader, reader->default_type);

	while (pprof_next(reader, &file, PROFILE_SAMPLE_TYPE, &type)) {
		struct pprof_row row = pprof_read_row(reader, type);
		const struct pprof_column column = {.name = pprof_text(reader, row.at[TYPE_NAME]),
						    .unit = pprof_text(reader, row.at[TYPE_UNIT])};

		pprof_checked(reader, vec_push(&reader->columns, column));
		if (reader->columns.count > FOREIGN_EVENTS_MAX)
			pprof_refuse(reader, "has over 4,096 sample types");
	}
	if (!reader->columns.count)
		return pprof_refuse(reader, "is a pprof profile with no sample types");
	for (file = reader->file; pprof_next(reader, &file, PROFILE_PERIOD_TYPE, &type);)
		period_type = pprof_text(reader, pprof_read_row(reader, type).at[TYPE_NAME]);
	survey_values(reader);

	size_t first = reader->columns.count - 1;

	for (size_t i = 0; i < reader->columns.count; i++)
		first = strcmp(reader->columns.items[i].name, default_type) == 0 ? i : first;
	add_events(reader, first, period_type);
}
