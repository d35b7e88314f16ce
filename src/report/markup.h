/* markup.h - writes any bytes into Markdown, XML or HTML so that they stay text, on one line. */
#pragma once

#include <stdio.h>

/* For an element's content, or an attribute in either kind of quotes. */
void markup_xml(FILE *out, const char *text);

/* Both may stand in a table's cell. Prefer code for names: a forge makes no link or mention there. */
void markup_markdown(FILE *out, const char *text);
void markup_markdown_code(FILE *out, const char *text);
