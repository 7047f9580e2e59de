#include "support/v8_walk.h"

#include "runtime/v8/stack.h"
#include "runtimes/walk_state.h"

#define FRAME_RECORD_BYTES 16

/* Returns how many places there are. The last is the native caller. */
static size_t find_places(const struct walked *walked, struct native_place *places)
{
	const struct interpreted_frame *facts = walked->walk->frames;
	size_t count = 0, depth = walked->walk->stack.depth;

	for (size_t i = 0; i < depth; i++) {
		uint64_t fp = facts[i].anchor & ~V8_FACT_MASK;
		enum v8_fact kind = facts[i].anchor & V8_FACT_MASK;
		struct native_place *place = &places[count];

		if (kind >= V8_IN_OWN_CODE && !place->address)
			place->address = facts[i].position - 1;
		place->is_generated |= kind >= V8_IN_OWN_CODE || kind == V8_BASELINE;
		place->is_embedded = !place->is_generated;
		if (i + 1 == depth || (facts[i + 1].anchor & ~V8_FACT_MASK) != fp)
			places[++count].sp = fp + FRAME_RECORD_BYTES;
	}
	return count + 1;
}

static size_t print_frame(const struct bd_profile *profile, uint32_t index, FILE *file)
{
	const struct profile_frame *frame = &profile->frames.items[index];

	for (size_t i = 0; i < frame->line_count; i++) {
		struct profile_line line = profile_frame_line(profile, frame, i);

		fprintf(file, "%s\t%s\t%u\n", profile_string(profile, line.system_name),
			profile_string(profile, line.file), line.line);
	}
	return frame->line_count;
}

size_t v8_walk_print(struct walked *walked, struct runtime_reader *reader, FILE *file)
{
	const struct v8_layout *layout = v8_of(&walked->walk->interpreter);
	size_t room = walked->walk->stack.depth + 1, all_bytes = 0, named = 0;
	AUTO_FREE struct native_place *places = calloc(room, sizeof(*places));
	AUTO_FREE uint32_t *indexes = calloc(3 * room, sizeof(*indexes));
	struct bd_profile *profile = profile_create();

	if (!places || !indexes || !profile)
		abort();

	const struct runtime_host host = {.profile = &profile, .functions = &walked->functions};
	const struct record sample = {.sample = walked->sample};
	struct v8_frames frames = {.scripts.all_bytes = &all_bytes};
	struct v8_naming naming = {&frames, &host, .sample = &sample};
	struct runtime_stack stack = {&sample, indexes, places, find_places(walked, places),
				      .named = indexes + room};

	for (;; stack.named_count = 0) {
		if (v8_name_stack(&naming, layout, &stack))
			abort();

		void *reading = v8_scripts_begin_reading(&frames.scripts, layout);

		if (!reading)
			break;
		v8_scripts_read(reading, reader);
		v8_scripts_end_reading(&frames.scripts, reading);
	}
	if (walked->walk->stack.flags & INTERPRETED_CUT)
		fputs("[truncated]\n", file);
	for (size_t i = stack.named_count; i--;)
		named += print_frame(profile, stack.named[i], file);
	map_deinit(&frames.cache);
	v8_scripts_deinit(&frames.scripts);
	bd_profile_destroy(profile);
	return named;
}
