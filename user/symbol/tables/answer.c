#include "symbol/tables/answer.h"

#include "symbol/demangle/demangle.h"

void answer_deinit(struct answer *answer)
{
	vec_free(&answer->lines);
	writer_deinit(&answer->text);
}

void answer_clear(struct answer *answer)
{
	answer->lines.count = answer->text.buffer.count = 0;
	answer->text.error = 0;
}

static void end_name(struct writer *text, enum spelling spelling)
{
	if (spelling == SPELLING_STUB)
		writer_text(text, "@plt");
	writer_char(text, '\0');
}

void answer_add(struct answer *answer, const char *name, enum spelling spelling, const char *file,
		uint32_t line)
{
	struct writer *text = &answer->text;
	char copy[MANGLED_MAX + 1];
	size_t length = strnlen(name, MANGLED_MAX);

	memcpy(copy, name, length);
	copy[length] = '\0';
	if (spelling == SPELLING_LINKER || spelling == SPELLING_STUB) {
		if (length)
			*strchrnul(copy + 1, '@') = '\0';
		demangle(text, copy);
	} else if (spelling == SPELLING_GO) {
		shorten_go_name(text, copy);
	} else {
		writer_text(text, copy);
	}
	end_name(text, spelling);
	writer_text(text, copy);
	end_name(text, spelling);
	if (file)
		writer_bytes(text, file, strnlen(file, STRING_MAX));
	writer_char(text, '\0');
	if (vec_push(&answer->lines, (struct source_line){.line = line}))
		text->error = -ENOMEM;
}

static const char *next_string(const char **text)
{
	const char *string = *text;

	*text += strlen(string) + 1;
	return string;
}

int answer_finish(struct answer *answer, const struct source_line **lines)
{
	const char *text = answer->text.buffer.items;

	if (writer_flush(&answer->text))
		return -ENOMEM;
	vec_for_each(line, &answer->lines) {
		line->name = next_string(&text);
		line->system_name = next_string(&text);
		line->file = next_string(&text);
	}
	*lines = answer->lines.items;
	return (int)answer->lines.count;
}
