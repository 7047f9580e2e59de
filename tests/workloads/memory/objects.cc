// Holds 40 MB through operator new, and frees as much through the sized operator delete.
#include <cstdio>

struct item {
	char bytes[4000];
};

__attribute__((noinline)) static void make(item **items, int count)
{
	for (int i = 0; i < count; i++)
		items[i] = new item;
	asm volatile("" : : "r"(items) : "memory");
}

int main()
{
	static item *items[20000];

	std::puts("ready");
	std::fflush(stdout);
	std::getchar();
	make(items, 20000);
	for (int i = 0; i < 10000; i++)
		delete items[i];
	return 0;
}
