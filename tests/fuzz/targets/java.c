/* The memory of a JVM, and a sample of it. */
#include "fuzz/fuzz.h"
#include "support/java_walk.h"

FUZZ_TARGET(hotspot, .keeps_layout = true)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	CLEANUP(java_walker_deinit) struct java_walker walker;
	AUTO_FREE char *text = NULL;
	size_t length, named;
	FILE *file = open_memstream(&text, &length);

	MUST(file);
	memory_image_load(&image, cursor_over(data, size));
	java_walker_init(&walker, &fuzz_log);
	/* The second walk meets what the first has read. */
	java_walk_image(&walker, &image, file);
	named = java_walk_image(&walker, &image, file);
	fclose(file);
	return named;
}
