/* The memory of a program with labels, from the walk to the text that a profile keeps. */
#include "fuzz/fuzz.h"
#include "runtime/labels/decode.h"
#include "runtimes/walk_state.h"
#include "support/image_walk.h"

/* Where the seeds have their process context. */
#define CONTEXT 0x20000

FUZZ_TARGET(labels, .keeps_layout = true)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	CLEANUP(label_knowledge_deinit) struct label_knowledge known = {.constants_size = CONTEXT};
	CLEANUP(walked_deinit) struct walked walked;
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader = memory_image_reader(&image);
	char text[STRING_MAX], again[STRING_MAX];
	struct label_set set;

	memory_image_load(&image, cursor_over(data, size));
	walk_image(&image, &walked);
	process_context_read(&reader, CONTEXT, &known.keys);
	if (!walked.walk->has_labels)
		return 0;
	MUST(walked.walk->labels.size <= LABEL_BYTES_MAX);
	labels_decode(&walked.walk->labels, &known, &set);
	label_set_spell(&set, text);
	label_set_read(&set, text);
	label_set_spell(&set, again);
	MUST(strcmp(text, again) == 0);
	return set.count;
}
