// Holds 40 MB through operator new, and frees as much through the sized operator delete.
// Some of its requests throw.
#include <cstdio>
#include <new>

struct item {
	char bytes[4000];
};

__attribute__((noinline)) static void make(item **items, int count)
{
	for (int i = 0; i < count; i++)
		items[i] = new item;
	asm volatile("" : : "r"(items) : "memory");
}

__attribute__((noinline)) static bool is_refused(std::size_t size)
{
	try {
		void *block = ::operator new(size);

		asm volatile("" : : "r"(block) : "memory");
		::operator delete(block);
	} catch (const std::bad_alloc &) {
		return true;
	}
	return false;
}

int main()
{
	static item *items[20000];

	std::puts("ready");
	std::fflush(stdout);
	std::getchar();
	if (!is_refused(1UL << 62))
		return 1;
	make(items, 20000);
	for (int i = 0; i < 10000; i++)
		delete items[i];
	return 0;
}
