// shop MILLISECONDS: spins below a template, a lambda and an anonymous namespace.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "spin.h"

#define INLINED inline __attribute__((always_inline))

namespace
{
FRAME void count(long ms)
{
	SPIN_MS(ms);
}

struct Till {
	static INLINED void ring(long ms)
	{
		count(ms);
		NO_TAIL_CALL();
	}
};
} // namespace

namespace shop
{
template <typename Item> struct Cart {
	std::vector<Item> items;

	FRAME void total(long ms) const
	{
		auto each = [ms](const Item &) __attribute__((always_inline))
		{
			Till::ring(ms);
		};

		each(items.front());
	}
};
} // namespace shop

int main(int argc, char **argv)
{
	shop::Cart<std::map<std::string, int>> cart;

	cart.items.push_back({{argv[0], argc}});
	std::sort(cart.items.begin(), cart.items.end());
	cart.total(argc > 1 ? std::atol(argv[1]) : 300);
}
