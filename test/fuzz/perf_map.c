#include "jit_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	read_both_ways(jit_reader_new(JIT_PERF_MAP), jit_reader_new(JIT_PERF_MAP), bytes, size);
	return 0;
}
