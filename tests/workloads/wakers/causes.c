/*
 * Waits whose causes are known.
 *
 *   lock ROUNDS   readers queue for a lock that rebuild_index() holds as it sleeps; write_log()
 *                 sleeps as long without it, and a pool waits for work that never comes
 *   nested        the same, but the holder waits for another thread's answer
 *   long          one wait of 2.5 s, which relent() ends
 *   storm N       a thread is woken N times, by turns after 100 and after 300 microseconds of work;
 *                 prints the microseconds that this took
 *   socket        answer() replies over TCP on the loopback device
 *   feed          writes bytes from secret_source(), with pauses
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../spin.h"

#define READERS 4
#define POOL 8
#define HOLD_US 40000

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t no_work, signalled;
static atomic_bool done;
static int there[2], back[2];
static long rounds = 10;
static bool is_nested;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static pthread_t start(void *(*function)(void *), const char *name)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, (void *)name))
		exit(1);
	return thread;
}

static void take_name(const char *name)
{
	pthread_setname_np(pthread_self(), name);
}

/* These are macros, so that the caller is the program's innermost function. */
#define SEND(fd) (write(fd, "x", 1) == 1 ? (void)0 : exit(1))
#define RECEIVE(fd) (read(fd, &(char){0}, 1) == 1)

FRAME static void look_up(void)
{
	pthread_mutex_lock(&index_lock);
	for (volatile int i = 0; i < 10000; i++)
		continue;
	pthread_mutex_unlock(&index_lock);
	NO_TAIL_CALL();
}

FRAME static void rebuild_index(void)
{
	pthread_mutex_lock(&index_lock);
	if (is_nested)
		SEND(there[1]);
	if (!is_nested || !RECEIVE(back[0]))
		usleep(HOLD_US);
	pthread_mutex_unlock(&index_lock);
	NO_TAIL_CALL();
}

FRAME static void write_log(void)
{
	usleep(HOLD_US);
	NO_TAIL_CALL();
}

static void *reader(void *name)
{
	take_name(name);
	while (!done) {
		look_up();
		usleep(2000);
	}
	return NULL;
}

static void *pool_worker(void *name)
{
	take_name(name);
	sem_wait(&no_work);
	return NULL;
}

FRAME static void *answer(void *name)
{
	take_name(name);
	while (RECEIVE(there[0])) {
		usleep(HOLD_US);
		SEND(back[1]);
	}
	return NULL;
}

static void contend(void)
{
	pthread_t readers[READERS];

	take_name("keeper");
	for (int i = 0; i < POOL; i++)
		start(pool_worker, "pool");
	for (int i = 0; i < READERS; i++)
		readers[i] = start(reader, "reader");
	for (long i = 0; i < rounds; i++) {
		rebuild_index();
		write_log();
	}
	done = true;
	for (int i = 0; i < READERS; i++)
		pthread_join(readers[i], NULL);
}

FRAME static void *relent(void *name)
{
	take_name(name);
	usleep(2500000);
	sem_post(&signalled);
	return NULL;
}

FRAME static void endure(void)
{
	start(relent, "late");
	sem_wait(&signalled);
	NO_TAIL_CALL();
}

static void busy_for(long ns)
{
	for (long end = now_ns() + ns; now_ns() < end;)
		continue;
}

FRAME static void after_little(void)
{
	busy_for(100000);
	SEND(back[1]);
}

FRAME static void after_much(void)
{
	busy_for(300000);
	SEND(back[1]);
}

static void *stormer(void *name)
{
	take_name(name);
	for (long i = 0; RECEIVE(there[0]); i++)
		i % 2 ? after_much() : after_little();
	return NULL;
}

FRAME static void ask(void)
{
	for (long i = 0; i < rounds; i++) {
		SEND(there[1]);
		if (!RECEIVE(back[0]))
			exit(1);
	}
}

static void connect_to_self(void)
{
	struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

	if (server < 0 || client < 0 || bind(server, (void *)&address, size) || listen(server, 1) ||
	    getsockname(server, (void *)&address, &size) || connect(client, (void *)&address, size))
		exit(1);
	there[1] = back[0] = client;
	there[0] = back[1] = accept(server, NULL, NULL);
}

FRAME static void secret_source(void)
{
	take_name("outsider");
	for (;;) {
		usleep(HOLD_US);
		SEND(STDOUT_FILENO);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (pipe(there) || pipe(back) || sem_init(&no_work, 0, 0) || sem_init(&signalled, 0, 0))
		return 1;
	if (argc > 2)
		rounds = strtol(argv[2], NULL, 10);
	is_nested = strcmp(mode, "nested") == 0;
	if (is_nested)
		start(answer, "server");
	if (is_nested || strcmp(mode, "lock") == 0) {
		contend();
	} else if (strcmp(mode, "long") == 0) {
		endure();
	} else if (strcmp(mode, "storm") == 0) {
		long began = now_ns();

		start(stormer, "server");
		ask();
		printf("%ld\n", (now_ns() - began) / 1000);
	} else if (strcmp(mode, "socket") == 0) {
		connect_to_self();
		start(answer, "server");
		ask();
	} else {
		secret_source();
	}
	return 0;
}
