// Templates, lambdas and exceptions, for comparing names with addr2line.
#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace shop
{
template <class Item> struct Shelf {
	std::map<std::string, std::vector<Item>> rows;

	void add(const std::string &row, Item item)
	{
		if (row.empty())
			throw std::invalid_argument("no row");
		rows[row].push_back(item);
	}
};

namespace
{
__attribute__((noinline)) void repeat(int times, const std::function<void(int)> &action)
{
	for (int i = 0; i < times; i++)
		action(i);
}
} // namespace
} // namespace shop

int main(int argc, char **argv)
{
	shop::Shelf<double> shelf;
	auto stock = [&](int i) __attribute__((noinline))
	{
		shelf.add(argv[i % argc], i * 0.5);
	};

	try {
		shop::repeat(100, stock);
	} catch (const std::exception &) {
		return 1;
	}
	auto &row = shelf.rows[argv[0]];
	std::sort(row.begin(), row.end(), [](double a, double b) { return a > b; });
	return row.size() < 2;
}
