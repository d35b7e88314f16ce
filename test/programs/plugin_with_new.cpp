// A plugin with its own operator new, or with -DHOST a C program that loads it.
#ifdef HOST
#include <dlfcn.h>

int main(int argc, char **argv)
{
	int (*calls_of_own_new)(void);

	*(void **)&calls_of_own_new = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "calls_of_own_new");
	return calls_of_own_new() != 1;
}
#else
#include <cstdlib>

static int calls;
int *volatile kept;

__attribute__((noinline)) void *operator new[](std::size_t size)
{
	calls++;
	return std::malloc(size);
}

extern "C" int calls_of_own_new()
{
	kept = new int[250];
	return calls;
}
#endif
