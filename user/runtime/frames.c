#include "runtime/frames.h"

/* Frames that are known by name get made-up addresses from here on, where no code can lie. */
#define FIRST_ADDRESS (1ULL << 62)

int runtime_frame_at(struct bd_profile *profile, const char *module, uint64_t identity,
		     uint64_t address)
{
	int path = strings_intern(&profile->strings, module);
	const struct profile_module wanted = {.identity = identity, .path = path};
	int index = path < 0 ? path : profile_intern_module(profile, &wanted);
	const struct profile_frame frame = {
		.address = address, .function_start = address, .module = index, .kind = FRAME_JIT};

	return index < 0 ? index : profile_intern_frame(profile, &frame);
}

static uint64_t hash_line(const struct source_line *line)
{
	return hash_pair(hash_pair(hash_bytes(line->name, strlen(line->name)), line->line),
			 hash_bytes(line->file, strlen(line->file)));
}

/* Returns whether the frame has just these lines, or -ENOMEM. */
static int has_lines(struct bd_profile *profile, const struct profile_frame *frame,
		     const struct source_line *lines, size_t count)
{
	for (size_t i = 0; i < count && frame->line_count == count; i++) {
		const struct profile_line *known = &profile->lines.items[frame->first_line + i];
		int name = strings_intern(&profile->strings, lines[i].name);
		int file = strings_intern(&profile->strings, lines[i].file);

		if (name < 0 || file < 0)
			return -ENOMEM;
		if (known->name != (string_id)name || known->file != (string_id)file ||
		    known->line != lines[i].line)
			return false;
	}
	return frame->line_count == count;
}

/* A frame's number is a hash of its names, so it is the same in all processes and windows. */
int runtime_frame(struct bd_profile *profile, const char *module, const struct source_line *lines,
		  size_t count)
{
	if (!count || count > RUNTIME_LINES_MAX)
		return runtime_frame_at(profile, module, 0, FIRST_ADDRESS);

	uint64_t hash = hash_line(&lines[0]);

	for (size_t i = 1; i < count; i++)
		hash = hash_pair(hash, hash_line(&lines[i]));
	for (uint64_t number = (hash >> 3) + 1;; number++) {
		int frame = runtime_frame_at(profile, module, 0, FIRST_ADDRESS + number);

		if (frame < 0)
			return frame;
		if (!profile->frames.items[frame].line_count)
			return profile_name_frame(profile, frame, lines, count) ?: frame;

		int is_same = has_lines(profile, &profile->frames.items[frame], lines, count);

		if (is_same)
			return is_same < 0 ? is_same : frame;
	}
}
