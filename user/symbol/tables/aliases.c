/*
 * Several symbols at one address are either names for one function, or functions with the same code
 * that a compiler or a linker has folded. Debug information describes just one of those, and its
 * lines and inlined calls are true only under that one's name.
 */
#include "symbol/tables/function_table.h"

#include <stdio.h>

#include "base/text.h"

/* Both bound the work that a crafted file can cause for each address. */
#define ALIASES_MAX 256
#define COMPARED_MAX 1024

/* Without a version, or what a compiler adds to a clone or a part of a function. */
struct stem {
	char text[COMPARED_MAX + 1];
};

static bool is_mangled(const char *name)
{
	return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

static void take_stem(struct stem *stem, const char *name)
{
	size_t length = strnlen(name, COMPARED_MAX);

	memcpy(stem->text, name, length);
	stem->text[length] = '\0';
	/* Rust's older mangling has pairs of dots within a name. */
	for (char *at = stem->text; *(at += strcspn(at, ".@")); at += 2) {
		if (at[0] != '.' || at[1] != '.') {
			*at = '\0';
			break;
		}
	}
}

/* In DWARF, GCC gives a static function no mangled name, although its symbol has one. */
static bool is_symbol_of(const char *symbol, const char *described)
{
	char part[COMPARED_MAX + 24];

	if (!is_mangled(symbol) || is_mangled(described))
		return strcmp(symbol, described) == 0;

	int length = (int)strcspn(described, "<");

	snprintf(part, sizeof(part), "%d%.*s", length, length, described);
	return strstr(symbol, part);
}

/* A constructor or a destructor has several variants: C1 and C2, say. */
static bool are_variants(const char *left, const char *right)
{
	size_t at = 0;

	while (left[at] && left[at] == right[at])
		at++;
	return at && is_mangled(left) && strchr("CD", left[at - 1]) && left[at] && right[at] &&
	       strchr("01245", left[at]) && strchr("01245", right[at]) &&
	       strchr("EIB", left[at + 1]) && strcmp(left + at + 1, right + at + 1) == 0;
}

/* A C library defines `free` as `__libc_free`, and `fclose` as `_IO_new_fclose`. */
static bool is_public_name_of(const char *symbol, const char *described)
{
	return described[0] == '_' && !is_mangled(described) &&
	       strstr(described, symbol + strspn(symbol, "_"));
}

const char *alias_for(const struct linker_names *names, const char *described)
{
	struct stem own, best, alias;
	bool are_all_variants = true;

	take_stem(&own, described);
	take_stem(&best, names->best);
	if (strcmp(best.text, own.text) == 0 || are_variants(best.text, own.text) ||
	    is_public_name_of(best.text, own.text))
		return names->best;

	bool is_best = is_symbol_of(best.text, own.text);
	const struct function_symbol *found = NULL;

	for (size_t i = 0; i < MIN(names->alias_count, ALIASES_MAX); i++) {
		take_stem(&alias, function_table_name(names->table, &names->aliases[i]));
		if (strcmp(alias.text, best.text) == 0 || are_variants(best.text, alias.text))
			continue;
		are_all_variants = false;
		if (!is_symbol_of(alias.text, own.text))
			continue;
		/* Functions of one bare name, in different scopes. */
		if ((is_best || found) && is_mangled(alias.text) && !is_mangled(own.text))
			return NULL;
		found = found ?: &names->aliases[i];
	}
	if (are_all_variants || is_best)
		return names->best;
	return found ? function_table_name(names->table, found) : NULL;
}
