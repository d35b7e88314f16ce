/* details.h - a scope's flame graphs and table of callsites, as web/types.js describes them. */
#pragma once

#include <stdio.h>

#include "report/html/frames.h"
#include "report/html/scopes.h"

struct flames;
struct rows;

/* Each borrows both arguments. */
struct flames *flames_new(struct scopes *scopes, struct frames *frames);
struct rows *rows_new(struct scopes *scopes, struct frames *frames);
void flames_drop(struct flames **flames);
void rows_drop(struct rows **rows);

/* Each prints one JSON value. */
void flames_print(FILE *out, struct flames *flames, const struct scope *scope);
void rows_print(FILE *out, struct rows *rows, const struct scope *scope);
