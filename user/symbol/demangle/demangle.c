#include "symbol/demangle/demangle.h"

#include "base/text.h"

/* The length of `name` without what compilers add to their copies of a function. */
static size_t length_without_suffix(const char *name)
{
	static const char *const suffixes[] = {
		".cold",       ".part", ".isra",   ".constprop",   ".lto_priv",
		".localalias", ".llvm", ".__uniq", ".specialized",
	};

	for (const char *dot = name; *dot && (dot = strchr(dot + 1, '.'));) {
		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			size_t length = strlen(suffixes[i]);

			if (strncmp(dot, suffixes[i], length) == 0 &&
			    (!dot[length] || dot[length] == '.'))
				return dot - name;
		}
	}
	return strlen(name);
}

void demangle(struct writer *out, const char *name)
{
	size_t length = length_without_suffix(name);
	char mangled[MANGLED_MAX];

	if (length < sizeof(mangled) && name[0] == '_') {
		memcpy(mangled, name, length);
		mangled[length] = '\0';
		/* Rust's older mangling is also valid C++, so it goes first. */
		if (demangle_rust(out, mangled) || demangle_cxx(out, mangled))
			return;
	}
	writer_bytes(out, name, length);
}

void shorten_source_name(struct writer *out, const char *name)
{
	bool whole = name[0] == '<' || text_starts_with(name, "operator");

	writer_bytes(out, name, whole ? strlen(name) : strcspn(name, "<"));
}

void shorten_go_name(struct writer *out, const char *name)
{
	const char *open = strchr(name, '['), *close = strrchr(name, ']');

	/* What the compiler writes for a type, such as type:.eq.[2]string, is no instance. */
	if (!open || !close || close < open || open == name || open[-1] == '.')
		writer_text(out, name);
	else
		writer_printf(out, "%.*s[...]%s", (int)(open - name), name, close + 1);
}
