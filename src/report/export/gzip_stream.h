/* gzip_stream.h - compresses onto a stream. The caller checks that stream for write errors. */
#pragma once

#include <stdio.h>

struct gzip_stream;

struct gzip_stream *gzip_open(FILE *out, int level);
void gzip_write(struct gzip_stream *gzip, const void *bytes, size_t size);

/* Ends the data and frees gzip. Returns how many bytes went in. */
size_t gzip_close(struct gzip_stream *gzip);
