/*
 * replay_java IMAGE...   walks the sample in each image, as the states of one JVM over time
 *
 * It prints what java_walk() does, and notices on the standard error.
 */
#include <err.h>
#include <fcntl.h>

#include "base/file.h"
#include "support/java_walk.h"

static void print_notice(void *unused, enum bd_log_level level, const char *message)
{
	(void)level, (void)unused;
	fprintf(stderr, "%s\n", message);
}

int main(int argc, char **argv)
{
	const struct logger log = {print_notice, NULL};
	CLEANUP(java_walker_deinit) struct java_walker walker;

	java_walker_init(&walker, &log);
	for (int i = 1; i < argc; i++) {
		CLEANUP(memory_image_deinit) struct memory_image image = {0};
		AUTO_FREE char *bytes = NULL;
		size_t size;

		if (read_file_at(AT_FDCWD, argv[i], GIB, &bytes, &size))
			errx(2, "cannot read %s", argv[i]);
		memory_image_load(&image, cursor_over(bytes, size));
		java_walk_image(&walker, &image, stdout);
	}
	return 0;
}
