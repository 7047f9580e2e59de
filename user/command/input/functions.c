#include "command/input/functions.h"

#include <fnmatch.h>

#include "base/error.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/writer.h"

#define CANDIDATES_SHOWN 5

/* `names` and `id` are names to declare. NOLINTBEGIN(bugprone-macro-parentheses) */
#define for_each_name(names, id, profiles, profile_count)                                          \
	for (const struct frame_names *names = profiles; names < profiles + profile_count;         \
	     names++)                                                                              \
		for (frame_name_id id = 0; id < names->all.count; id++)
/* NOLINTEND(bugprone-macro-parentheses) */

enum match {
	MATCH_EXACT,
	MATCH_GLOB,
	MATCH_PART,
	MATCHES,
};

bool may_be_function(const struct frame_names *frame_names, frame_name_id id)
{
	return frame_name_is_function(frame_names, id) ||
	       (profile_is_folded(frame_names->profile) &&
		frame_names->all.items[id].kind == NAME_THREAD);
}

static bool matches(const struct frame_names *frame_names, frame_name_id id, const char *wanted,
		    enum match how)
{
	const char *name = frame_name_text(frame_names, id);

	if (!may_be_function(frame_names, id))
		return false;
	if (how == MATCH_GLOB)
		return fnmatch(wanted, name, 0) == 0;
	if (how == MATCH_PART)
		return strstr(name, wanted);
	return text_starts_with(wanted, name) &&
	       (!wanted[strlen(name)] ||
		strcmp(wanted + strlen(name), frame_name_suffix(frame_names, id)) == 0);
}

static int fail_ambiguous(const struct strings *found, const char *wanted, struct bd_error *error)
{
	CLEANUP(writer_deinit) struct writer list = writer_to_memory();
	size_t count = found->texts.count;

	for (size_t i = 0; i < MIN(count, CANDIDATES_SHOWN); i++)
		writer_printf(&list, "%.60s, ", found->texts.items[i]);
	return fail(
		error, -EINVAL,
		"'%s' is part of %zu functions' names: %.*s%schoose one, or give '*%s*' for all",
		wanted, count, (int)list.buffer.count, list.buffer.items,
		count > CANDIDATES_SHOWN ? "and more; " : "so ", wanted);
}

int choose_functions(const struct frame_names *profiles, size_t count, const char *wanted,
		     bool *const *chosen, struct bd_error *error)
{
	CLEANUP(strings_deinit) struct strings found = {0};
	struct spelling spelling = spelling_of(wanted);

	for (enum match how = 0; how < MATCHES; how++) {
		for_each_name(names, id, profiles, count) {
			if (!matches(names, id, wanted, how))
				continue;
			chosen[names - profiles][id] = true;
			if (strings_intern(&found, frame_name_text(names, id)) < 0)
				return fail_no_memory(error);
		}
		if (how == MATCH_PART && found.texts.count > 1)
			return fail_ambiguous(&found, wanted, error);
		if (found.texts.count)
			return 0;
	}
	for_each_name(names, id, profiles, count)
		spelling_offer(&spelling, frame_name_text(names, id));
	if (spelling.nearest)
		return fail(error, -ENOENT,
			    "no sample holds a function called '%s': did you mean '%s'?", wanted,
			    spelling.nearest);
	return fail(error, -ENOENT,
		    "no sample holds a function called '%s': `--sort total` lists the main ones",
		    wanted);
}
