/*
 * Finds a thread-local variable as a walk does, in itself or in a library that it loads. Prints the
 * model, and how far the result is from the true address.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>

#include "runtime/thread_local.h"
#include "runtime/walk_host.h"

#include "runtimes/thread_local.h"

static __thread char aligned[40] __attribute__((aligned(64), used));

static bool read_target(struct interpreter_walk *walk, void *to, __u64 size, __u64 address)
{
	(void)walk;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	memcpy(to, (const void *)address, size);
	return true;
}

static bool function_is_known(struct interpreter_walk *walk)
{
	return walk;
}

static void send_function(struct interpreter_walk *walk, __u64 size)
{
	(void)walk, (void)size;
}

int main(int argc, char **argv)
{
	static struct interpreter_walk walk;
	void *library = dlopen(argc > 1 ? argv[1] : NULL, RTLD_NOW), *block = NULL;
	void *(*first_local)(void) = library ? dlsym(library, "first_local") : NULL;
	struct thread_locals locals;
	struct link_map *map;
	struct elf_file *file;
	struct bd_error error;

	if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) ||
	    dlinfo(library, RTLD_DI_TLS_DATA, &block) ||
	    elf_file_open(open(argc > 1 ? argv[1] : "/proc/self/exe", O_RDONLY), &file, &error))
		return 1;

	bool is_found = runtime_thread_locals(file, 0, &locals);

	elf_file_close(file);
	if (first_local)
		block = first_local();
	walk.interpreter.base = map->l_addr;
	walk.thread_pointer = (uintptr_t)__builtin_thread_pointer();
	printf("%u %lld\n", locals.model, thread_locals_address(&walk, &locals) - (uintptr_t)block);
	return !is_found;
}
