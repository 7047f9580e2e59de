#include "command/diff/sides.h"

#include "base/assert.h"
#include "base/writer.h"

void side_options_init(struct side_options *side, const char *word)
{
	const struct cli_option *const tables[] = {span_options, filter_options};
	size_t count = 0;

	*side = (struct side_options){0};
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct cli_option *option = tables[i]; option->name; option++, count++) {
			ASSERT(count < SIDE_OPTIONS_MAX);
			snprintf(side->names[count], sizeof(side->names[count]), "%s-%s", word,
				 option->name);
			snprintf(side->helps[count], sizeof(side->helps[count]),
				 "--%s for the side %s", option->name, word);
			side->options[count] =
				(struct cli_option){side->names[count], 0,
						    option->value,	side->helps[count],
						    option->store,	option->offset};
		}
	}
}

void side_options_deinit(struct side_options *side)
{
	input_filter_deinit(&side->own);
	free(side->name);
}

static void add_word(const char *name, const char *value, void *context)
{
	struct writer *text = context;

	writer_printf(text, "%s%s %s", text->buffer.count ? ", " : "", name, value);
}

const char *side_options_name(struct side_options *side, const char *sources)
{
	CLEANUP(writer_deinit) struct writer words = writer_to_memory();

	input_filter_spell(&side->own, add_word, &words);
	if (words.buffer.count && asprintf(&side->name, "%s (%.*s)", sources,
					   (int)words.buffer.count, words.buffer.items) < 0)
		side->name = NULL;
	return side->name ?: sources;
}

bool sides_choose_event(const struct bd_profile *before, const struct bd_profile *after,
			struct diff_options *options)
{
	for (size_t i = 0; i < before->events.count; i++) {
		for (size_t j = 0; j < after->events.count; j++) {
			if (strcmp(profile_string(before, before->events.items[i].name),
				   profile_string(after, after->events.items[j].name)) != 0)
				continue;
			options->before_event = i;
			options->after_event = j;
			return true;
		}
	}
	return false;
}
