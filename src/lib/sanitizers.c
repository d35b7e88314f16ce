/* A shared AddressSanitizer runtime ends the program unless it is the first library. That is to be sure
 * that it sees every malloc, and we hand every one on. It asks this function for its defaults. */
#include "lib/sys.h"

EXPORTED const char *__asan_default_options(void) // NOLINT: the runtime's name
{
	return "verify_asan_link_order=0";
}
