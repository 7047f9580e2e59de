/*
 * Serves requests in spans, each kind in a function of its own.
 *
 *	requests	two threads serve many quick requests, and one of them a slow one too
 *	requests fork	the same in a child
 *	requests block	one request that never ends
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sdk.h"
#include "spin.h"

#define SLOW_TRACE 0xab

static int route;

FRAME static void quick(void)
{
	SPIN_MS(4);
	usleep(2000);
	NO_TAIL_CALL();
}

FRAME static void slow_work(void)
{
	SPIN_MS(100);
}

FRAME static void slow_wait(void)
{
	usleep(200000);
	NO_TAIL_CALL();
}

FRAME static void between(void)
{
	SPIN_MS(2);
}

static void *serve(void *has_slow)
{
	for (int i = 1; i <= 20; i++) {
		sdk_begin(i, i);
		sdk_set(route, "/quick");
		quick();
		sdk_end();
		between();
		if (i != 10 || !has_slow)
			continue;
		sdk_begin(SLOW_TRACE, 0xcd);
		sdk_set(route, "/replaced");
		sdk_set(sdk_add_key("tenant"), "late");
		sdk_set(route, "/slow");
		sdk_set(200, "no such key");
		slow_work();
		slow_wait();
		sdk_end();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	pthread_t thread;

	/* The profiler needs a moment to recognise a new program. */
	usleep(300000);
	if (strcmp(scene, "fork") == 0 && fork())
		return wait(NULL) < 0;
	route = sdk_add_key("http.route");
	if (strcmp(scene, "block") == 0) {
		sdk_begin(SLOW_TRACE, 0xcd);
		sdk_set(route, "/stuck");
		puts("ready");
		fflush(stdout);
		pause();
	}
	pthread_create(&thread, NULL, serve, &thread);
	serve(NULL);
	pthread_join(thread, NULL);
	usleep(200000);
	return 0;
}
