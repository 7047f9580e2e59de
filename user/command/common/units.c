#include "command/common/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "analysis/phrase.h"
#include "base/error.h"
#include "profile/profile.h"

/* Far enough below 2^64 that a duration can be added to the clock. */
#define LARGEST_QUANTITY ((uint64_t)INT64_MAX)

struct suffix {
	const char *suffix;
	uint64_t scale;
};

static const struct suffix time_units[] = {
	{"", NS_PER_S},		 {"ns", 1},
	{"us", NS_PER_US},	 {"ms", NS_PER_MS},
	{"s", NS_PER_S},	 {"m", 60 * NS_PER_S},
	{"min", 60 * NS_PER_S},	 {"h", 3600 * NS_PER_S},
	{"d", 86400 * NS_PER_S}, {NULL, 0},
};

static const struct suffix size_units[] = {
	{"", 1},     {"B", 1},	   {"K", KIB}, {"KB", KIB}, {"KiB", KIB}, {"M", MIB},
	{"MB", MIB}, {"MiB", MIB}, {"G", GIB}, {"GB", GIB}, {"GiB", GIB}, {NULL, 0},
};

/* Reads a decimal number and its unit, and adds it to `total`. */
static int add_quantity(const char **text, const struct suffix *units, uint64_t *total)
{
	unsigned __int128 digits = 0, divisor = 1;
	const char *at = *text;
	bool in_fraction = false, has_digits = false;
	size_t letters = 0;

	for (; isdigit((unsigned char)*at) || (*at == '.' && !in_fraction); at++) {
		if (*at == '.') {
			in_fraction = true;
		} else if (divisor < NS_PER_S) {
			digits = digits * 10 + (*at - '0');
			divisor *= in_fraction ? 10 : 1;
			has_digits = true;
		}
		if (digits > LARGEST_QUANTITY)
			return -ERANGE;
	}
	while (isalpha((unsigned char)at[letters]))
		letters++;
	while (units->suffix &&
	       (strlen(units->suffix) != letters || strncasecmp(at, units->suffix, letters) != 0))
		units++;
	if (!has_digits || !units->suffix || (!letters && *at))
		return -EINVAL;
	digits = digits * units->scale / divisor + *total;
	if (digits > LARGEST_QUANTITY)
		return -ERANGE;
	*total = (uint64_t)digits;
	*text = at + letters;
	return 0;
}

int parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number,
		 struct bd_error *error)
{
	char *end = NULL;

	errno = 0;
	*number = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end)
		return fail(error, -EINVAL, "'%s' is not a whole number", text);
	if (errno || *number < least || *number > most)
		return fail(error, -ERANGE, "%s is not between %" PRIu64 " and %" PRIu64, text,
			    least, most);
	return 0;
}

int parse_duration(const char *text, uint64_t *ns, struct bd_error *error)
{
	const char *at = text;
	int err, parts = 0;

	*ns = 0;
	do {
		err = add_quantity(&at, time_units, ns);
		parts++;
	} while (!err && *at);
	if (err == -ERANGE)
		return fail(error, err, "'%s' is too long a duration", text);
	/* "1h30" would be taken for an hour and thirty seconds. */
	if (err || (parts > 1 && !isalpha((unsigned char)at[-1])))
		return fail(error, -EINVAL, "'%s' is not a duration: write 30s, 500ms or 5m", text);
	return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct bd_error *error)
{
	const char *at = text;
	int err;

	*bytes = 0;
	err = add_quantity(&at, size_units, bytes);
	if (err == -ERANGE)
		return fail(error, err, "'%s' is too large a size", text);
	if (err || *at)
		return fail(error, -EINVAL, "'%s' is not a size: write 512K or 4M", text);
	return 0;
}

struct shown show_count(uint64_t count)
{
	if (count < 1000)
		return SHOW("%" PRIu64, count);
	return SHOW("%s,%03" PRIu64, show_count(count / 1000).text, count % 1000);
}

struct shown show_duration(uint64_t ns)
{
	uint64_t seconds = ns / NS_PER_S;

	if (ns < NS_PER_MS)
		return SHOW("%" PRIu64 " us", (uint64_t)(ns / NS_PER_US));
	if (ns < NS_PER_S - NS_PER_MS / 2)
		return SHOW("%" PRIu64 " ms", (uint64_t)((ns + NS_PER_MS / 2) / NS_PER_MS));
	if (seconds < 60)
		return SHOW("%.*f s", seconds < 10 ? 2 : 1, (double)ns / NS_PER_S);
	if (seconds < 3600)
		return SHOW("%" PRIu64 " min %02" PRIu64 " s", seconds / 60, seconds % 60);
	return SHOW("%" PRIu64 " h %02" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

struct shown show_stamp(uint64_t wall)
{
	time_t seconds = (time_t)(wall / NS_PER_S);
	struct shown shown;
	struct tm parts;

	strftime(shown.text, sizeof(shown.text), STAMP_FORMAT, gmtime_r(&seconds, &parts));
	return shown;
}

struct shown show_size(uint64_t bytes)
{
	static const char *const names[] = {"KiB", "MiB", "GiB", "TiB"};
	double amount = (double)bytes / KIB;
	size_t unit = 0;

	if (bytes < KIB)
		return SHOW("%" PRIu64 " B", bytes);
	for (; amount >= KIB && unit + 1 < ARRAY_SIZE(names); unit++)
		amount /= KIB;
	return SHOW("%.*f %s", amount < 10 ? 1 : 0, amount, names[unit]);
}

struct shown show_share(uint64_t part, uint64_t whole)
{
	double percent;

	if (!part || !whole)
		return SHOW("0%%");
	if (part == whole)
		return SHOW("100%%");
	percent = 100.0 * (double)part / (double)whole;
	if (percent < 0.05)
		return SHOW("<0.1%%");
	/* Halves round up, as in the viewer and the figure; printf() would round them to even. */
	percent = round(1000.0 * (double)part / (double)whole) / 10;
	return SHOW("%.1f%%", part < whole ? MIN(percent, 99.9) : percent);
}

struct shown show_weight(const struct profile_event *event, uint64_t weight)
{
	if (event_unit(event)->quantity == QUANTITY_NANOSECONDS)
		return show_duration(event_amount(event, weight));
	if (event_weighs_bytes(event))
		return SHOW("%.31s", phrase_bytes((double)weight).text);
	return show_count(weight);
}
