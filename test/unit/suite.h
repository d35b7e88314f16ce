/* suite.h - what each Check program defines; main.c runs it. */
#pragma once

#include <check.h>

/* Check keeps this old macro, whose name base/message.h uses. */
#undef fail

void add_tests(TCase *tests);
