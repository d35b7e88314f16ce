/* pixel_font.h - letters for a picture's legend, so that writing one needs no fonts on the machine. */
#pragma once

#include <stdbool.h>

enum {
	GLYPH_WIDTH = 5,
	GLYPH_HEIGHT = 9, /* the last two rows are below the line */
};

/* Anything but printable ASCII is drawn as '?'. */
bool glyph_has_dot(unsigned char character, int x, int y);
