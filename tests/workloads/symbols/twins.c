/* Functions with the same code, each with an inlined call of its own, and one with an alias. */
#define INLINED static inline __attribute__((always_inline))

#define TWIN(name)                                                                                 \
	INLINED void name##_step(long count)                                                       \
	{                                                                                          \
		for (volatile long i = 0; i < count; i++)                                          \
			continue;                                                                  \
	}                                                                                          \
	__attribute__((noinline)) void name(long count)                                            \
	{                                                                                          \
		name##_step(count);                                                                \
	}

#ifdef SECOND_UNIT
TWIN(far)
#else
TWIN(verify_all)
TWIN(draw)

void far(long count);

INLINED void __fill_step(volatile long *cell)
{
	while (*cell % 7)
		*cell += 3;
}

__attribute__((noinline)) void __fill(volatile long *cell)
{
	__fill_step(cell);
}

void fill(volatile long *cell) __attribute__((alias("__fill")));

int main(int argc, char **argv)
{
	volatile long cell = argc;

	(void)argv;
	verify_all(argc);
	draw(argc);
	far(argc);
	fill(&cell);
	return 0;
}
#endif
