/* units.h - sizes, counts and times, as users type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For messages: what parse_size() accepts. */
#define SIZE_EXAMPLES "a size such as 4096, 512K or 1.5G"

/* "4096", "512K", "512kb", "512KiB", "1.5G": powers of 1024, in any case, with blanks around it
 * allowed. A fraction of a byte is dropped. False, with *bytes unchanged, for anything else. */
bool parse_size(const char *text, uint64_t *bytes);

/* Decimal digits only, with blanks around them allowed. */
bool parse_count(const char *text, uint64_t *count);

/* Returned by value, so that `format_bytes(n).text` can be an argument. */
struct unit_text {
	char text[32];
};

struct unit_text format_bytes(uint64_t bytes);             /* "512 B", "100.0 MB": powers of 1000 */
struct unit_text format_count(uint64_t count);             /* "1,234,567" */
struct unit_text format_duration(uint64_t nanoseconds);    /* "3.2 ms", "1.25 s", "2 min 05 s" */
struct unit_text format_share(uint64_t part, uint64_t of); /* "28%"; "0%" and "100%" only when exact */
