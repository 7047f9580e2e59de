#include "symbol/tables/inline_chain.h"

#include "symbol/demangle/demangle.h"

void inline_chain_deinit(struct inline_chain *chain)
{
	vec_free(&chain->lines);
	writer_deinit(&chain->text);
}

void inline_chain_clear(struct inline_chain *chain)
{
	chain->lines.count = chain->text.buffer.count = 0;
	chain->text.error = 0;
}

static void end_name(struct writer *text, enum name_style style)
{
	if (style == NAME_PLT_STUB)
		writer_text(text, "@plt");
	writer_char(text, '\0');
}

void inline_chain_add(struct inline_chain *chain, const char *name, enum name_style style,
		      const char *file, uint32_t line)
{
	struct writer *text = &chain->text;
	char copy[MANGLED_MAX + 1];
	size_t length = strnlen(name, MANGLED_MAX);

	memcpy(copy, name, length);
	copy[length] = '\0';
	if (style == NAME_LINKER || style == NAME_PLT_STUB) {
		if (length)
			*strchrnul(copy + 1, '@') = '\0';
		demangle(text, copy);
	} else if (style == NAME_GO) {
		shorten_go_name(text, copy);
	} else {
		writer_text(text, copy);
	}
	end_name(text, style);
	writer_text(text, copy);
	end_name(text, style);
	if (file)
		writer_bytes(text, file, strnlen(file, STRING_MAX));
	writer_char(text, '\0');
	if (vec_push(&chain->lines, (struct source_line){.line = line}))
		text->error = -ENOMEM;
}

static const char *next_string(const char **text)
{
	const char *string = *text;

	*text += strlen(string) + 1;
	return string;
}

int inline_chain_finish(struct inline_chain *chain, const struct source_line **lines)
{
	const char *text = chain->text.buffer.items;

	if (writer_flush(&chain->text))
		return -ENOMEM;
	vec_for_each(line, &chain->lines) {
		line->name = next_string(&text);
		line->system_name = next_string(&text);
		line->file = next_string(&text);
	}
	*lines = chain->lines.items;
	return (int)chain->lines.count;
}
