/* Functions whose linker's names are not the ones that people know them by. */
#include "spin.h"

namespace shop
{
FRAME void sell()
{
	NO_TAIL_CALL();
}

FRAME void count(int /*unused*/)
{
	NO_TAIL_CALL();
}

FRAME void count(long /*unused*/)
{
	NO_TAIL_CALL();
}
} // namespace shop

int main()
{
	shop::sell();
	shop::count(1);
	shop::count(1L);
	return 0;
}
