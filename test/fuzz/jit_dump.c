#include "jit_input.h"

/* Three inputs in four get a sound file header, so that their bytes are records. */
static struct jit_reader *new_reader(size_t size)
{
	static const uint32_t header[10] = { 0x4a695444, 1, sizeof(header) };
	struct jit_reader *reader = jit_reader_new(JIT_DUMP);
	struct failure failure;

	if (size % 4 != 3)
		jit_reader_feed(reader, header, sizeof(header), 0, &failure);
	return reader;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_both_ways(new_reader(size), new_reader(size), bytes, size);
	return 0;
}
