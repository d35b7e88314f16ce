/* Whatever the reader accepts, every report must be able to show. */
#include <endian.h>
#include <zstd.h>

#include "profile/schema.h"
#include "report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
	MOST_ROWS_TO_SHOW = 2000 /* a whole stack for each site takes quadratic time */
};

static void show(const struct profile *profile, size_t variety)
{
	static FILE *out;
	struct filter filter = { .kind = variety % KIND_COUNT, .alloc_fn = variety % 5 ? NULL : "a" };
	struct view view = { variety % METRIC_LOST_BYTES, variety / 8 % GROUPING_COUNT,
		             .tree = variety % 7 == 0 };
	CLEANUP(selection_drop) struct selection *selection = NULL;
	struct failure failure;

	if (!out)
		out = fopen("/dev/null", "w");
	if (!out || selection_new(&selection, profile, &filter, &failure))
		abort();
	report_text(out, selection, &view);
	report_folded(out, selection, &view);
	report_json(out, selection, &view);
}

static void try_file(const void *bytes, size_t size)
{
	CLEANUP(profile_drop) struct profile *profile = NULL;
	struct failure failure;

	if (profile_decode(&profile, bytes, size, &failure) == 0 &&
	    profile->node_count + profile->site_count + profile->process_count < MOST_ROWS_TO_SHOW)
		show(profile, size);
}

/* Tries the input as a file, then as a file's unpacked content, which no checksum guards. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t room = ZSTD_compressBound(size);
	AUTO_FREE struct file_header *file = xcalloc(1, sizeof(*file) + room);

	try_file(data, size);
	file->frame_magic = htole32(FILE_FRAME_MAGIC);
	file->frame_size = htole32(sizeof(*file) - FRAME_PREFIX_SIZE);
	memcpy(file->name_magic, FILE_NAME_MAGIC, sizeof(file->name_magic));
	file->version = htole32(FORMAT_VERSION);
	try_file(file, sizeof(*file) + ZSTD_compress(file + 1, room, data, size, 1));
	return 0;
}
