#include "base/message.h"

#include <stdarg.h>
#include <stdio.h>

int fail(struct failure *failure, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(failure->text, sizeof(failure->text), format, arguments);
	va_end(arguments);
	return -1;
}

void complain(const char *format, ...)
{
	char line[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	for (unsigned char *at = (unsigned char *)line; *at; at++) {
		if (*at < ' ' || *at == 0x7f)
			*at = '?';
		else if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* C1 controls, in UTF-8 */
			at[0] = at[1] = '?';
	}
	fprintf(stderr, "ddmem: %s\n", line);
}
