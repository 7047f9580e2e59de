package main

/*
static void __attribute__((noinline)) c_work(void)
{
	for (volatile int i = 0; i < 30000000; i++)
		;
}
*/
import "C"

func foreign() { C.c_work() }
