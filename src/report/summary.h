/* summary.h - the first screen: what `ddmem COMMAND` prints when the job ends. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "profile/profile.h"

struct summary_style {
	bool colour;
	unsigned columns; /* of the terminal; 0 if there is none */
};

/* The style for text that will be written to fd: colour on a terminal only, and not with NO_COLOR. */
struct summary_style summary_style_for(int fd);

/* path is where the profile was saved, for the closing hint; NULL if it was not. */
void summary_print(FILE *out, const struct profile *profile, const char *path, struct summary_style style);
