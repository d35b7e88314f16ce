/* Every form of new and delete, and the standard containers on top of them. */
#include <cstdio>
#include <map>
#include <memory>
#include <new>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static void *kept(void *block)
{
	KEEP(block);
	return block;
}

/* 13 blocks, whose sizes are 0 and the powers of two from 1 to 2048. */
extern "C" __attribute__((noinline)) void every_form()
{
	const auto aligned = std::align_val_t(256);

	operator delete(kept(operator new(0)));
	operator delete(kept(operator new(1)));
	operator delete(kept(operator new(2)), size_t(2));
	operator delete(kept(operator new(4, std::nothrow)), std::nothrow);
	operator delete(kept(operator new(8, aligned)), aligned);
	operator delete(kept(operator new(16, aligned)), size_t(16), aligned);
	operator delete(kept(operator new(32, aligned, std::nothrow)), aligned, std::nothrow);
	operator delete[](kept(operator new[](64)));
	operator delete[](kept(operator new[](128)), size_t(128));
	operator delete[](kept(operator new[](256, std::nothrow)), std::nothrow);
	operator delete[](kept(operator new[](512, aligned)), aligned);
	operator delete[](kept(operator new[](1024, aligned)), size_t(1024), aligned);
	operator delete[](kept(operator new[](2048, aligned, std::nothrow)), aligned, std::nothrow);
}

static int handler_calls;

static void give_up()
{
	if (++handler_calls == 2)
		std::set_new_handler(nullptr);
}

static void run_out_of_memory()
{
	volatile size_t too_much = size_t(-1) / 2 + 1;

	std::set_new_handler(give_up);
	try {
		KEEP(operator new(too_much));
	} catch (const std::bad_alloc &) {
		std::printf("bad_alloc after %d handler calls\n", handler_calls);
	}
}

int main(int argc, char **)
{
	std::map<std::string, std::vector<std::shared_ptr<int>>> rows;

	for (int i = 0; i < 2000; i++) {
		std::ostringstream key;
		key << "a key that is too long to be stored in place " << i % 300;
		try {
			if (i % 100 == 0)
				throw std::runtime_error(key.str());
			rows[key.str()].push_back(std::make_shared<int>(i));
		} catch (const std::exception &) {
			rows.erase(rows.begin(), rows.upper_bound(key.str()));
		}
	}
	std::printf("%zu rows\n", rows.size());
	if (argc > 1) {
		every_form();
		run_out_of_memory();
	}
}
