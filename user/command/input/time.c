#include "command/input/time.h"

#include <ctype.h>

#include "base/error.h"

/* Adds ".25" to `ns`, and returns what follows it. */
static const char *parse_fraction(const char *text, uint64_t *ns)
{
	uint64_t place = NS_PER_S;

	if ((*text != '.' && *text != ',') || !isdigit((uint8_t)text[1]))
		return text;
	for (text++; isdigit((uint8_t)*text); text++)
		*ns += (uint64_t)(*text - '0') * (place /= 10);
	return text;
}

/* RFC 3339; also with no zone, for local time, and with no seconds. */
static bool parse_date(const char *text, uint64_t *ns)
{
	struct tm parts = {.tm_isdst = -1}, zone = {0};
	time_t seconds;
	int day;

	*ns = 0;
	text = strptime(text, "%Y-%m-%d", &parts);
	if (!text || !*text || !strchr("Tt ", *text) ||
	    !(text = strptime(text + 1, "%H:%M", &parts)))
		return false;
	if (*text == ':' && !(text = strptime(text + 1, "%S", &parts)))
		return false;
	text = parse_fraction(text, ns);
	day = parts.tm_mday;
	if (!*text)
		seconds = mktime(&parts);
	else if (strcmp(text, "z") == 0 || ((text = strptime(text, "%z", &zone)) && !*text))
		seconds = timegm(&parts) - zone.tm_gmtoff;
	else
		return false;
	*ns += (uint64_t)seconds * NS_PER_S;
	/* Both calls would take the 30th of February for a day in March. */
	return parts.tm_mday == day && seconds >= 0 && (uint64_t)seconds < INT64_MAX / NS_PER_S;
}

int option_moment(const char *text, void *field, struct bd_error *error)
{
	struct moment *moment = field;

	*moment = (struct moment){text, *text == '-' ? BEFORE_END : AFTER_START, 0};
	if (!parse_duration(text + (*text == '-' || *text == '+'), &moment->ns, NULL))
		return 0;
	moment->kind = SINCE_1970;
	if (parse_date(text, &moment->ns))
		return 0;
	return fail(error, -EINVAL,
		    "'%s' is not a time: write an offset such as 12.5s or -1m, or a time such as "
		    "2025-03-09T03:12:00Z",
		    text);
}

uint64_t moment_in(const struct moment *moment, const struct profile_info *info)
{
	__int128 time = (__int128)info->start + moment->ns;

	if (!moment->text)
		return 0;
	if (moment->kind == BEFORE_END)
		time = (__int128)info->end - moment->ns;
	else if (moment->kind == SINCE_1970)
		time -= info->wall_start;
	return time < 1 ? 1 : (uint64_t)time;
}

static struct tm local_time(uint64_t wall)
{
	time_t seconds = (time_t)(wall / NS_PER_S);
	struct tm parts = {0};

	tzset();
	localtime_r(&seconds, &parts);
	return parts;
}

struct shown show_date(uint64_t wall)
{
	struct tm parts = local_time(wall);
	long minutes = labs(parts.tm_gmtoff) / 60;
	struct shown shown;
	size_t length = strftime(shown.text, sizeof(shown.text), "%FT%TZ", &parts);

	if (length && minutes)
		snprintf(shown.text + length - 1, sizeof(shown.text) - length + 1, "%c%02ld:%02ld",
			 parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
	return shown;
}

struct shown show_instant(uint64_t wall)
{
	time_t seconds = (time_t)(wall / NS_PER_S);
	struct tm parts = {0};
	char date[20] = "";

	strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &parts));
	return SHOW("%s.%09lluZ", date, wall % NS_PER_S);
}

struct shown show_clock(uint64_t wall, int decimals)
{
	struct tm parts = local_time(wall);
	struct shown shown;

	snprintf(shown.text, sizeof(shown.text), "%02d:%02d:%02d.%09llu", parts.tm_hour,
		 parts.tm_min, parts.tm_sec, wall % NS_PER_S);
	shown.text[strlen("00:00:00") + (decimals ? 1 + decimals : 0)] = '\0';
	return shown;
}
