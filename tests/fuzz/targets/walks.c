/* The memory of an interpreter, as each language's walk reads it. */
#include "fuzz/fuzz.h"
#include "support/image_walk.h"

FUZZ_TARGET(walks, .keeps_layout = true)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	CLEANUP(walked_deinit) struct walked walked;
	AUTO_FREE char *text = NULL;
	size_t length;
	FILE *file = open_memstream(&text, &length);

	MUST(file);
	memory_image_load(&image, cursor_over(data, size));
	walk_image(&image, &walked);

	const struct interpreted_stack *stack = walked.sample.interpreted;

	MUST(!stack || stack->depth <= INTERPRETED_DEPTH_MAX);

	size_t understood = walked_print(&walked, file) + walked.functions.by_key.count;

	fclose(file);
	return understood;
}
