/*
 * Never run. It is as little as gives a file inlined calls, cold code, a realigned frame and a call
 * through the PLT, in C and in C++.
 */
#define INLINED static inline __attribute__((always_inline))

void outside(volatile char *bytes);
__attribute__((cold)) void rare(int number);
int outer(int number);
void realigned(int size);

#ifdef __cplusplus
namespace shop
{
struct Till {
	template <typename Item> static __attribute__((always_inline)) void ring(Item *item)
	{
		outside(item);
	}
};
} // namespace shop
#define RING shop::Till::ring
#else
#define RING outside
#endif

INLINED void inner(int number)
{
	volatile char bytes[24] = {0};

	if (number == 7)
		rare(number);
	RING(bytes);
}

INLINED void middle(int number)
{
	while (number--)
		inner(number);
}

int outer(int number)
{
	middle(number);
	return number + 1;
}

void realigned(int size)
{
	volatile char aligned[64] __attribute__((aligned(64)));

	outside(aligned);
	outside((char *)__builtin_alloca(size));
}
