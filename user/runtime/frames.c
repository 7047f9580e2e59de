#include "runtime/frames.h"

#include "base/hash.h"

/* These frames get numbers for addresses, where neither user code nor the kernel's can lie. */
#define FIRST_ADDRESS (1ULL << 62)

static int intern_at(struct bd_profile *profile, const char *module_path, uint64_t number)
{
	int path = strings_intern(&profile->strings, module_path);
	int module =
		path < 0 ? path
			 : profile_intern_module(profile, &(struct profile_module){.path = path});
	const struct profile_frame frame = {
		.address = FIRST_ADDRESS + number,
		.function_start = FIRST_ADDRESS + number,
		.module = module,
		.kind = FRAME_JIT,
	};

	return module < 0 ? module : profile_intern_frame(profile, &frame);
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
		return intern_at(profile, module, 0);

	uint64_t hash = hash_line(&lines[0]);

	for (size_t i = 1; i < count; i++)
		hash = hash_pair(hash, hash_line(&lines[i]));
	for (uint64_t number = (hash >> 3) + 1;; number++) {
		int frame = intern_at(profile, module, number);

		if (frame < 0)
			return frame;
		if (!profile->frames.items[frame].line_count)
			return profile_name_frame(profile, frame, lines, count) ?: frame;

		int is_same = has_lines(profile, &profile->frames.items[frame], lines, count);

		if (is_same)
			return is_same < 0 ? is_same : frame;
	}
}
