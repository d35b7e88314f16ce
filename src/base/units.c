#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

/* Returns the end of the digits; NULL if there are none, or too many. */
static const char *read_digits(const char *text, uint64_t *value)
{
	const char *at = text;

	for (*value = 0; isdigit((unsigned char)*at); at++)
		if (__builtin_mul_overflow(*value, 10, value) ||
		    __builtin_add_overflow(*value, *at - '0', value))
			return NULL;
	return at == text ? NULL : at;
}

bool parse_count(const char *text, uint64_t *count)
{
	uint64_t value;
	const char *end = read_digits(skip_blanks(text), &value);

	if (!end || *skip_blanks(end))
		return false;
	*count = value;
	return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "kmgt";
	uint64_t whole, unit = 1, part = 0;
	const char *at = read_digits(skip_blanks(text), &whole);

	if (!at)
		return false;
	const char *fraction = at + (*at == '.');
	size_t digits = strspn(fraction, "0123456789");
	if (*at == '.' && !digits)
		return false;
	at = skip_blanks(fraction + digits);

	const char *prefix = *at ? strchr(prefixes, tolower((unsigned char)*at)) : NULL;
	if (prefix) {
		unit <<= 10 * (prefix - prefixes + 1);
		at += strncasecmp(at + 1, "ib", 2) == 0 ? 2 : 1;
	}
	at += tolower((unsigned char)*at) == 'b';
	if (*skip_blanks(at))
		return false;

	while (digits--)
		part = (part + (uint64_t)(fraction[digits] - '0') * unit) / 10;
	if (__builtin_mul_overflow(whole, unit, &whole))
		return false;
	*bytes = whole + part;
	return true;
}

struct unit_text format_bytes(uint64_t bytes)
{
	struct unit_text out;
	double value = (double)bytes / 1000;
	const char *prefix = "kMGTPE";

	for (; value >= 999.95; prefix++)
		value /= 1000;
	if (bytes < 1000)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " B", bytes);
	else
		snprintf(out.text, sizeof(out.text), "%.1f %cB", value, *prefix);
	return out;
}

struct unit_text format_count(uint64_t count)
{
	struct unit_text out = { "" };
	char digits[24], *to = out.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*to++ = ',';
		*to++ = digits[i];
	}
	return out;
}

struct unit_text format_duration(uint64_t nanoseconds)
{
	struct unit_text out;
	double exact = (double)nanoseconds / 1e9;
	uint64_t seconds = nanoseconds / 1000000000;

	if (exact < 0.01)
		snprintf(out.text, sizeof(out.text), "%.1f ms", exact * 1000);
	else if (exact < 0.9995)
		snprintf(out.text, sizeof(out.text), "%.0f ms", exact * 1000);
	else if (seconds < 60)
		snprintf(out.text, sizeof(out.text), "%.2f s", exact);
	else if (seconds < 3600)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " min %02" PRIu64 " s", seconds / 60,
		         seconds % 60);
	else
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " h %02" PRIu64 " min", seconds / 3600,
		         seconds / 60 % 60);
	return out;
}

struct unit_text format_share(uint64_t part, uint64_t of)
{
	struct unit_text out;
	double percent = of ? 100 * (double)part / (double)of : 0;

	if (part && percent < 1)
		return (struct unit_text){ "<1%" };
	if (part < of && percent >= 99.5)
		return (struct unit_text){ ">99%" };
	snprintf(out.text, sizeof(out.text), "%.0f%%", percent);
	return out;
}
