/*
 * puppet STEP...: takes the steps that its arguments spell out. It is linked with plugin.c.
 *
 *   spin MS              in the loaded plugin, or else in its own
 *   load FILE            a plugin, in place of the last; `memload` from a memfd copy
 *   where, id            print the plugin's address, or the thread's id
 *   say WORD, listen     print a line, or wait for one
 *   fork [ STEP... ]     in a child; `thread` in a thread. `join` waits for all of both
 *   repeat N [ STEP... ]
 *   exec [ ARGV... ]     `memexec` from a memfd copy
 *   leave, outlive       end this thread alone, or wait until the main one has
 *   next-id N            for the pid namespace's next process or thread
 *   flood N              make and remove N executable mappings
 *   hoard MIB            touch memory, which makes the exit slow and gives ksmd work
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "spin.h"

void spin(long microseconds);

static void (*current_spin)(long) = spin;
static void *plugin;
static pthread_t main_thread;
static __thread pthread_t threads[16];
static __thread size_t thread_count;

static void perform(char **words);

/* The word after the "]" that matches the "[" at `words`. */
static char **after_block(char **words)
{
	int depth = 0;

	do {
		CHECK(*words);
		depth += (strcmp(*words, "[") == 0) - (strcmp(*words, "]") == 0);
		words++;
	} while (depth);
	return words;
}

static int copy_to_memory(const char *path)
{
	int from = open(path, O_RDONLY), to = memfd_create("copy", 0);

	CHECK(from >= 0 && to >= 0 && sendfile(to, from, NULL, INT_MAX) > 0);
	close(from);
	return to;
}

static void load(const char *path)
{
	if (plugin)
		dlclose(plugin);
	plugin = dlopen(path, RTLD_NOW);
	if (!plugin)
		errx(1, "%s", dlerror());
	current_spin = dlsym(plugin, "spin");
}

/* Each step takes the words after its name, and returns those that it did not use. */
#define STEP(name) static FRAME char **do_##name(char **words)

STEP(spin)
{
	current_spin((long)(atof(*words) * 1000));
	return words + 1;
}

STEP(load)
{
	load(*words);
	return words + 1;
}

STEP(memload)
{
	int fd = copy_to_memory(*words);
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	load(path);
	close(fd);
	return words + 1;
}

STEP(where)
{
	dprintf(STDOUT_FILENO, "%p\n", (void *)current_spin);
	return words;
}

STEP(id)
{
	dprintf(STDOUT_FILENO, "%d\n", gettid());
	return words;
}

STEP(say)
{
	dprintf(STDOUT_FILENO, "%s\n", *words);
	return words + 1;
}

STEP(listen)
{
	char byte;

	while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
		continue;
	return words;
}

STEP(fork)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child == 0) {
		thread_count = 0;
		perform(words + 1);
		_exit(0);
	}
	return after_block(words);
}

static FRAME void *worker(void *words)
{
	perform(words);
	return NULL;
}

STEP(thread)
{
	CHECK(thread_count < sizeof(threads) / sizeof(threads[0]));
	CHECK(pthread_create(&threads[thread_count++], NULL, worker, words + 1) == 0);
	return after_block(words);
}

STEP(join)
{
	int status;

	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
	while (wait(&status) > 0)
		CHECK(status == 0);
	return words;
}

STEP(repeat)
{
	for (long left = atol(*words); left > 0; left--)
		perform(words + 2);
	return after_block(words + 1);
}

STEP(exec)
{
	after_block(words)[-1] = NULL;
	execv(words[1], words + 1);
	err(1, "%s", words[1]);
}

STEP(memexec)
{
	int fd = copy_to_memory(words[1]);

	after_block(words)[-1] = NULL;
	fexecve(fd, words + 1, environ);
	err(1, "%s", words[1]);
}

STEP(leave)
{
	pthread_exit(words);
}

STEP(outlive)
{
	CHECK(pthread_join(main_thread, NULL) == 0);
	return words;
}

STEP(next_id)
{
	int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);

	CHECK(fd >= 0 && dprintf(fd, "%d", atoi(*words) - 1) > 0);
	close(fd);
	return words + 1;
}

STEP(flood)
{
	for (long left = atol(*words); left > 0; left--) {
		void *page =
			mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		CHECK(page != MAP_FAILED && munmap(page, 1) == 0);
	}
	return words + 1;
}

STEP(hoard)
{
	size_t size = (size_t)atol(*words) << 20;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	madvise(memory, size, MADV_MERGEABLE);
	memset(memory, 1, size);
	return words + 1;
}

static const struct step {
	const char *name;
	char **(*take)(char **words);
} steps[] = {
	{"spin", do_spin},
	{"load", do_load},
	{"memload", do_memload},
	{"where", do_where},
	{"id", do_id},
	{"say", do_say},
	{"listen", do_listen},
	{"fork", do_fork},
	{"thread", do_thread},
	{"join", do_join},
	{"repeat", do_repeat},
	{"exec", do_exec},
	{"memexec", do_memexec},
	{"leave", do_leave},
	{"outlive", do_outlive},
	{"next-id", do_next_id},
	{"flood", do_flood},
	{"hoard", do_hoard},
	{NULL, NULL},
};

static FRAME void perform(char **words)
{
	while (*words && strcmp(*words, "]") != 0) {
		const struct step *step = steps;

		while (step->name && strcmp(step->name, *words) != 0)
			step++;
		if (!step->name)
			errx(2, "no step is called %s", *words);
		words = step->take(words + 1);
	}
}

int main(int argc, char **argv)
{
	CHECK(argc > 1);
	main_thread = pthread_self();
	perform(argv + 1);
	return 0;
}
