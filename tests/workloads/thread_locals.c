/* A library with thread-local variables, of which the first has a value and so starts the block. */
#ifndef SIZE
#define SIZE 8
#endif

__thread char exported[SIZE];
static __thread long hidden = 1;

void *first_local(void);

void *first_local(void)
{
	exported[0]++;
	return &hidden;
}
