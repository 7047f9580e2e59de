/*
 * slow_fs FILE MOUNTPOINT: a FUSE file system in which every name is a copy of FILE. Other users
 * are served at once. Root, which is to say the profiler, waits until a line arrives on standard
 * input. Prints "mounted", and "stalled" when root first has to wait.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "check.h"
#include "copy_fs.h"

static void stall_root(void)
{
	static atomic_flag told = ATOMIC_FLAG_INIT;
	struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

	if (fuse_get_context()->uid != 0)
		return;
	if (!atomic_flag_test_and_set(&told))
		dprintf(STDOUT_FILENO, "stalled\n");
	/* Nothing reads the line, so it releases every waiter, now and later. */
	poll(&input, 1, -1);
}

static void *on_init(struct fuse_conn_info *connection __attribute__((unused)),
		     struct fuse_config *config)
{
	config->attr_timeout = config->entry_timeout = 0;
	dprintf(STDOUT_FILENO, "mounted\n");
	return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	stall_root();
	return copy_getattr(path, status, file);
}

static int on_open(const char *path __attribute__((unused)), struct fuse_file_info *file)
{
	stall_root();
	file->keep_cache = 1;
	return 0;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.init = on_init, .getattr = on_getattr, .open = on_open, .read = copy_read};

	CHECK(argc == 3);
	original = open(argv[1], O_RDONLY);
	CHECK(original >= 0);

	char *options[] = {argv[0], "-f", "-o", "ro,allow_other,max_threads=100", argv[2], NULL};

	return fuse_main(5, options, &operations, NULL);
}
