#include "report/export/gzip_stream.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/memory.h"

enum {
	WITH_GZIP_HEADER = 16,
	MEMORY_LEVEL = 8
};

struct gzip_stream {
	FILE *out;
	z_stream zlib;
	unsigned char buffer[16 << 10];
};

struct gzip_stream *gzip_open(FILE *out, int level)
{
	struct gzip_stream *gzip = xcalloc(1, sizeof(*gzip));

	gzip->out = out;
	if (deflateInit2(&gzip->zlib, level, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	return gzip;
}

static void compress_input(struct gzip_stream *gzip, int flush)
{
	do {
		gzip->zlib.next_out = gzip->buffer;
		gzip->zlib.avail_out = sizeof(gzip->buffer);
		deflate(&gzip->zlib, flush);
		fwrite(gzip->buffer, 1, sizeof(gzip->buffer) - gzip->zlib.avail_out, gzip->out);
	} while (!gzip->zlib.avail_out);
}

void gzip_write(struct gzip_stream *gzip, const void *bytes, size_t size)
{
	gzip->zlib.next_in = bytes;
	gzip->zlib.avail_in = (uInt)size;
	compress_input(gzip, Z_NO_FLUSH);
}

size_t gzip_close(struct gzip_stream *gzip)
{
	size_t size = gzip->zlib.total_in;

	compress_input(gzip, Z_FINISH);
	deflateEnd(&gzip->zlib);
	free(gzip);
	return size;
}
