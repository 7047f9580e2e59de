/* Copies the names of frames from a selection back to the original profile. */
#include "base/util.h"
#include "profile/profile.h"

static int same_module(struct bd_profile *profile, const struct bd_profile *named, uint32_t index)
{
	struct profile_module module = named->modules.items[index];
	int path = strings_intern(&profile->strings, profile_string(named, module.path));
	int build_id = strings_intern(&profile->strings, profile_string(named, module.build_id));

	if (path < 0 || build_id < 0)
		return -ENOMEM;
	module.path = path;
	module.build_id = build_id;
	return profile_intern_module(profile, &module);
}

static bool has_lines(const struct bd_profile *profile, const struct profile_frame *frame,
		      const struct source_line *lines, size_t count)
{
	bool same = frame->line_count == count;

	for (size_t i = 0; same && i < count; i++) {
		const struct profile_line *line = &profile->lines.items[frame->first_line + i];

		same = line->line == lines[i].line &&
		       strcmp(profile_string(profile, line->name), lines[i].name) == 0 &&
		       strcmp(profile_string(profile, line->file), lines[i].file) == 0;
	}
	return same;
}

static int copy_frame_names(struct bd_profile *profile, const struct bd_profile *named,
			    struct profile_frame frame)
{
	size_t count = frame.line_count;
	AUTO_FREE struct source_line *lines = calloc(count, sizeof(*lines));
	int at = lines ? same_module(profile, named, frame.module) : -ENOMEM;

	if (at < 0)
		return at;
	for (size_t i = 0; i < count; i++) {
		const struct profile_line *line = &named->lines.items[frame.first_line + i];

		lines[i] = (struct source_line){profile_string(named, line->name),
						profile_string(named, line->system_name),
						profile_string(named, line->file), line->line};
	}
	frame.module = at;
	at = profile_intern_frame(profile, &frame);
	if (at < 0 || has_lines(profile, &profile->frames.items[at], lines, count))
		return MIN(at, 0);
	return profile_name_frame(profile, at, lines, count);
}

int profile_copy_names(struct bd_profile *profile, const struct bd_profile *named)
{
	vec_for_each(frame, &named->frames) {
		if (frame->line_count && copy_frame_names(profile, named, *frame))
			return -ENOMEM;
	}
	return 0;
}
