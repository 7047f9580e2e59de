/* From lines of words to a profile: the reverse of export/folded.c. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "profile/wait_stack.h"
#include "recording/folded.h"

#define SUFFIX_LENGTH (sizeof("_[k]") - 1)

struct folded_builder {
	const struct bd_profile *words;
	struct bd_profile *profile;
	/* Its stacks number each distinct function with those inlined into it. */
	struct bd_profile *groups;
	VEC(uint32_t) frame_of_group;
	VEC(uint32_t) frames;
	bool names_events;
};

static void builder_deinit(struct folded_builder *builder)
{
	bd_profile_destroy(builder->groups);
	vec_free(&builder->frame_of_group);
	vec_free(&builder->frames);
}

/* The letter of an ending such as "_[k]", or 0. The digits are async-profiler's JIT tiers. */
static char suffix_of(const char *word)
{
	size_t length = strlen(word);
	const char *end = word + length;

	if (length <= SUFFIX_LENGTH || end[-4] != '_' || end[-3] != '[' || end[-1] != ']')
		return 0;
	return strchr("kjiw01", end[-2]) ? end[-2] : 0;
}

static enum frame_kind kind_of(const char *word)
{
	char suffix = suffix_of(word);

	if (suffix == 'k')
		return FRAME_KERNEL;
	return suffix && strchr("j01", suffix) ? FRAME_JIT : FRAME_NATIVE;
}

static void unescape_at(char *escape, char character)
{
	*escape = character;
	memmove(escape + 1, escape + 4, strlen(escape + 4) + 1);
}

/* Takes off the suffix, or else the escapes that kept a name from looking like more than one. */
static int intern_name(struct folded_builder *builder, const char *word, bool is_root, bool is_last)
{
	size_t length = strlen(word), digits = length;
	char name[STRING_MAX];

	if (suffix_of(word))
		return strings_intern_bytes(&builder->profile->strings, word,
					    length - SUFFIX_LENGTH);
	snprintf(name, sizeof(name), "%s", word);
	while (digits && strchr("0123456789.", name[digits - 1]))
		digits--;
	if (length >= 7 && text_starts_with(name + length - 7, "_\\x5b") && name[length - 1] == ']')
		unescape_at(name + length - 6, '[');
	else if ((!is_root || is_last) && digits >= 2 &&
		 text_starts_with(name + digits - 2, "\\x20"))
		unescape_at(name + digits - 2, ' ');
	if (is_root && (text_starts_with(name, "\\x20") || text_starts_with(name, "\\x23")))
		unescape_at(name, name[3] == '0' ? ' ' : '#');
	return strings_intern(&builder->profile->strings, name);
}

/* For "[libfoo.so+0x1a40]", a frame with no name. -ENOENT for anything else. */
static int add_unnamed_frame(struct folded_builder *builder, const char *word)
{
	const char *plus = strrchr(word, '+');
	struct profile_frame frame = {.kind = kind_of(word)};
	char spelled[32];
	int at;

	if (strcmp(word, "[unknown]") == 0)
		return 0;
	if (word[0] != '[' || !plus || plus == word + 1 || strpbrk(word + 1, "/") || word[1] == '[')
		return -ENOENT;
	frame.address = frame.function_start = strtoull(plus + 1, NULL, 16);
	snprintf(spelled, sizeof(spelled), "+0x%" PRIx64 "]%s", frame.address,
		 frame.kind == FRAME_KERNEL ? "_[k]" : "");
	if (strcmp(plus, spelled) != 0)
		return -ENOENT;
	at = strings_intern_bytes(&builder->profile->strings, word + 1, plus - word - 1);
	if (at >= 0)
		at = profile_intern_module(builder->profile, &(struct profile_module){.path = at});
	frame.module = at;
	return at < 0 ? at : profile_intern_frame(builder->profile, &frame);
}

/* The text has no addresses, so a frame's is made up, to keep it apart from the others. */
static int add_named_frame(struct folded_builder *builder, const uint32_t *words, size_t count)
{
	struct bd_profile *profile = builder->profile;
	struct profile_frame frame = {
		.kind = kind_of(profile_string(builder->words, words[0])),
		.address = profile->frames.count,
		.function_start = profile->frames.count,
	};
	int at = profile_intern_frame(profile, &frame);

	if (at < 0)
		return at;
	profile->frames.items[at].first_line = profile->lines.count;
	profile->frames.items[at].line_count = count;
	while (count--) {
		int name = intern_name(builder, profile_string(builder->words, words[count]), false,
				       false);

		if (name < 0 || vec_push(&profile->lines, (struct profile_line){.name = name}))
			return -ENOMEM;
	}
	return at;
}

/* `words` are a function and those inlined into it. */
static int frame_for(struct folded_builder *builder, const uint32_t *words, size_t count)
{
	int group = profile_intern_stack(builder->groups, words, count, BD_CUT_NONE);
	int frame = -ENOENT;

	if (group < 0)
		return group;
	if ((size_t)group < builder->frame_of_group.count)
		return (int)builder->frame_of_group.items[group];
	if (count == 1)
		frame = add_unnamed_frame(builder, profile_string(builder->words, words[0]));
	if (frame == -ENOENT)
		frame = add_named_frame(builder, words, count);
	return frame < 0 || vec_push(&builder->frame_of_group, frame) ? -ENOMEM : frame;
}

static int stack_for(struct folded_builder *builder, const uint32_t *words, size_t count)
{
	bool cut = count && strcmp(profile_string(builder->words, words[0]), MARK_TRUNCATED) == 0;

	builder->frames.count = 0;
	if (vec_reserve(&builder->frames, count))
		return -ENOMEM;
	for (size_t end = count, start; end > cut; end = start) {
		int frame;

		start = end - 1;
		while (start > cut && end - start < UINT16_MAX &&
		       suffix_of(profile_string(builder->words, words[start])) == 'i')
			start--;
		frame = frame_for(builder, words + start, end - start);
		if (frame < 0)
			return frame;
		builder->frames.items[builder->frames.count++] = frame;
	}
	return profile_intern_stack(builder->profile, builder->frames.items, builder->frames.count,
				    cut ? BD_CUT_UNSPECIFIED : BD_CUT_NONE);
}

static enum event_unit unit_of_event(const char *name)
{
	if (strcmp(name, "alloc") == 0 || strcmp(name, "heap") == 0)
		return *name == 'h' ? UNIT_HELD_BYTES : UNIT_BYTES;
	return strcmp(name, "off-cpu") == 0 || strcmp(name, "wall") == 0 ? UNIT_MICROSECONDS
									 : UNIT_SAMPLES;
}

bool is_common_event(const char *word)
{
	static const char *const endings[] = {"-clock",	 "-faults",	"cycles",    "instructions",
					      "-misses", "-references", "-switches", "-migrations"};

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		if (text_ends_with(word, endings[i]))
			return true;
	}
	return unit_of_event(word) != UNIT_SAMPLES;
}

/* Whether lines begin with an event, as ours do when there are several. */
static bool names_events(const struct bd_profile *words)
{
	uint32_t roots[64];
	size_t count = 0;
	bool any = false;

	vec_for_each(line, &words->stacks) {
		uint32_t root = line->depth > 1 ? profile_stack_frames(words, line)[0] : 0;
		const char *word = profile_string(words, root);
		bool is_probe = strchr(word, ':') && !strchr(word, ' ') && !strstr(word, "::") &&
				!text_starts_with(word, "kworker");
		size_t at = 0;

		while (at < count && roots[at] != root)
			at++;
		if (at == ARRAY_SIZE(roots) || !(is_common_event(word) || is_probe))
			return false;
		roots[at] = root;
		count = MAX(count, at + 1);
		any |= is_common_event(word);
	}
	return any && count > 1;
}

static int event_for(struct bd_profile *profile, const char *name)
{
	int id = strings_intern(&profile->strings, name);
	struct profile_event fresh = {
		.name = id,
		.unit = unit_of_event(name),
	};

	vec_for_each(event, &profile->events) {
		if (event->name == fresh.name)
			return (int)(event - profile->events.items);
	}
	return id < 0 || vec_push(&profile->events, fresh) ? -ENOMEM
							   : (int)profile->events.count - 1;
}

static int add_sample(struct folded_builder *builder, const struct profile_stack *line,
		      uint64_t weight, const char *event_name)
{
	const uint32_t *words = profile_stack_frames(builder->words, line);
	const uint32_t *end = words + line->depth;
	int event, comm = 0, task, stack;

	if (builder->names_events)
		event_name = profile_string(builder->words, *words++);
	event = event_for(builder->profile, event_name);
	/* A first word with a suffix is a function, so the tool that wrote it left threads out. */
	if (words < end && !suffix_of(profile_string(builder->words, *words))) {
		comm = intern_name(builder, profile_string(builder->words, *words), true,
				   words + 1 == end);
		words++;
	}
	task = profile_intern_task(builder->profile, &(struct profile_task){.comm = comm});
	stack = stack_for(builder, words, end - words);
	if (event < 0 || comm < 0 || task < 0 || stack < 0)
		return -ENOMEM;
	return vec_push(&builder->profile->samples,
			(struct profile_sample){
				.weight = weight, .stack = stack, .task = task, .event = event});
}

int folded_build(const struct folded_lines *lines, struct bd_profile *profile)
{
	CLEANUP(builder_deinit)
	struct folded_builder builder = {
		.words = lines->words,
		.profile = profile,
		.groups = profile_create(),
		.names_events = names_events(lines->words),
	};
	/* Scaled counts get another name, so that they are never compared with plain ones. */
	const char *event = lines->scale == 1	   ? "samples"
			    : lines->scale == 1000 ? "thousandths"
						   : "millionths";

	if (!builder.groups || (!builder.names_events && event_for(profile, event) < 0))
		return -ENOMEM;
	for (size_t i = 0; i < lines->counts.count; i++) {
		uint64_t weight = llroundl(lines->counts.items[i] * lines->scale);

		if (weight && add_sample(&builder, &lines->words->stacks.items[i], weight, event))
			return -ENOMEM;
	}
	return 0;
}
