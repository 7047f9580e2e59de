#include "analysis/phrase.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

struct phrase phrase_printf(const char *format, ...)
{
	struct phrase phrase;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
	va_end(arguments);
	return phrase;
}

struct phrase phrase_count(double count)
{
	struct phrase phrase = {0};
	char digits[32];
	size_t at = 0;

	snprintf(digits, sizeof(digits), "%.0f", count);
	for (const char *digit = digits; *digit; digit++) {
		if (digit > digits && strlen(digit) % 3 == 0)
			phrase.text[at++] = ',';
		phrase.text[at++] = *digit;
	}
	return phrase;
}

/* The two parts are printed apart, since the point of "%f" follows an embedder's locale. */
static struct phrase phrase_decimal(double value, int decimals, const char *unit)
{
	double scale = pow(10, decimals), scaled = round(value * scale);

	if (!decimals)
		return phrase_printf("%s%s", phrase_count(value).text, unit);
	return phrase_printf("%.0f.%0*.0f%s", floor(scaled / scale), decimals, fmod(scaled, scale),
			     unit);
}

struct phrase phrase_time(double nanoseconds)
{
	static const char *const units[] = {" µs", " ms", " s"};
	double value = nanoseconds / NS_PER_US;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	return phrase_decimal(value, unit ? (value < 9.995) + (value < 99.95) : 0, units[unit]);
}

struct phrase phrase_bytes(double bytes)
{
	static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB"};
	size_t unit = 0;

	for (; bytes >= KIB && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= KIB;
	return phrase_decimal(bytes, unit && bytes < 99.95, units[unit]);
}

struct phrase phrase_share(double part, double whole)
{
	double percent = whole > 0 ? 100 * part / whole : 0;

	if (percent <= 0 || percent > 100 - 1e-9)
		return phrase_decimal(percent, 0, "%");
	if (percent < 0.01)
		return (struct phrase){"<0.01%"};
	if (percent > 99.9)
		return (struct phrase){">99.9%"};
	if (percent < 1)
		return phrase_decimal(percent, 2, "%");
	return phrase_decimal(round(1000 * part / whole) / 10, 1, "%");
}
