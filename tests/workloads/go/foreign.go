package main

/*
static __thread volatile long sums[4];
extern void calledBack(int depth);

// Overwrites the registers in which Go left its goroutine and its frame.
__attribute__((noinline)) static void c_burn(void)
{
	for (long i = 0; i < 1000000; i++) {
#ifdef __aarch64__
		__asm__ volatile("mov x28, #0; mov x20, #0" : : : "x28", "x20");
#else
		__asm__ volatile("xor %%r14d, %%r14d; xor %%r12d, %%r12d" : : : "r14", "r12");
#endif
		sums[1] += i;
	}
}

__attribute__((noinline)) static void c_work(int depth)
{
	if (depth)
		calledBack(depth - 1);
	else
		c_burn();
	sums[0]++;
}
*/
import "C"

func init() {
	shapes["foreign"] = foreign
	shapes["callback"] = callback
	shapes["crossings"] = crossings
}

func foreign() { C.c_work(0) }

func callback() { C.c_work(2) }

func crossings() {
	for i := 0; i < 1000; i++ {
		C.c_work(-1)
	}
}

//export calledBack
func calledBack(depth C.int) {
	if depth >= 0 {
		C.c_work(depth)
	}
}
