/* libiberty prints the whole name, and this drops its generic arguments. */
#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>

#include "base/text.h"
#include "symbol/demangle/demangle.h"
#include "symbol/demangle/libiberty.h"

/* Back references let a short name stand for an exponentially long one. */
#define EXPANDED_MAX (256 * KIB)

struct expansion {
	struct writer text;
	jmp_buf too_long;
};

static void append(const char *text, size_t size, void *context)
{
	struct expansion *expansion = context;

	/* Only at punctuation: libiberty holds memory while it prints an identifier. */
	if (size == 1 && (expansion->text.buffer.count > EXPANDED_MAX || expansion->text.error))
		longjmp(expansion->too_long, 1);
	writer_bytes(&expansion->text, text, size);
}

static bool expand(struct expansion *expansion, const char *mangled)
{
	if (setjmp(expansion->too_long))
		return false;
	return rust_demangle_callback(mangled, 0, append, expansion);
}

/*
 * libiberty counts through a `for<'a, ...>` one lifetime at a time, even where it prints none, so
 * a huge count would hang it. What looks like one is usually part of a crate's hash. To tell, each
 * is spoilt in a copy: the copy still parses only if none was real.
 */
static bool binds_few_lifetimes(struct expansion *expansion, const char *mangled)
{
	char copy[MANGLED_MAX];
	bool suspect = false, good;

	snprintf(copy, sizeof(copy), "%s", mangled);
	for (char *at = copy; (at = strchr(at + 1, 'G'));) {
		size_t digits = 0;

		while (isalnum((unsigned char)at[1 + digits]))
			digits++;
		if ((at[-1] == 'F' || at[-1] == 'D') && digits > 1 && at[1 + digits] == '_') {
			*at = 'H';
			suspect = true;
		}
	}
	good = !suspect || expand(expansion, copy);
	expansion->text.buffer.count = 0;
	return good;
}

/* Steps from a '<' to just past its '>'. */
static const char *skip_brackets(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		depth += *at == '<';
		if (*at == '>' && at[-1] != '-' && !--depth)
			return at + 1;
	}
	return at;
}

static void drop_arguments(struct writer *out, const char *name)
{
	const char *close = name[0] == '<' ? skip_brackets(name) - 1 : NULL;
	const char *trait = strstr(name, " as ");
	/* `<Type>::method` reads as the older mangling has it: `Type::method`. */
	bool plain = close && isalpha((unsigned char)name[1]) && !text_starts_with(name, "<dyn ") &&
		     (!trait || trait > close);

	for (const char *at = name + plain; *at;) {
		if (text_starts_with(at, "::<") && !text_starts_with(at, "::<impl "))
			at = skip_brackets(at + 2);
		else if (*at == '<' && at > name &&
			 (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
			at = skip_brackets(at);
		else if (plain && at == close)
			at++;
		else
			writer_char(out, *at++);
	}
}

bool demangle_rust(struct writer *out, const char *mangled)
{
	struct expansion expansion = {.text = writer_to_memory()};
	bool good =
		(!text_starts_with(mangled, "_R") || binds_few_lifetimes(&expansion, mangled)) &&
		expand(&expansion, mangled) && expansion.text.buffer.count;

	writer_char(&expansion.text, '\0');
	good = good && !writer_flush(&expansion.text);
	if (good)
		drop_arguments(out, expansion.text.buffer.items);
	writer_deinit(&expansion.text);
	return good;
}
