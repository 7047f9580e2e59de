#include "analysis/stable_name.h"

#include "base/text.h"
#include "base/util.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define RUST_HASH_DIGITS 16

static void cut_out(char *start, const char *end)
{
	memmove(start, end, strlen(end) + 1);
}

/* The length of one suffix of GCC's or LLVM's at `text`, such as ".isra.0"; otherwise 0. */
static size_t clone_suffix_length(const char *text, bool may_lack_number)
{
	static const char *const words[] = {".isra",   ".constprop", ".part",	     ".cold",
					    ".llvm",   ".lto_priv",  ".localalias",  ".clone",
					    ".__uniq", ".__part",    ".specialized", ".argprom"};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		size_t length = strlen(words[i]);

		if (!text_starts_with(text, words[i]))
			continue;
		if (text[length] == '.' && text[length + 1] && strchr(DIGITS, text[length + 1]))
			return length + 1 + strspn(text + length + 1, DIGITS);
		if (may_lack_number && (strstr(".cold.localalias.argprom", words[i])))
			return length;
	}
	return 0;
}

/* Where a run of such suffixes ends. */
static char *skip_clone_suffixes(char *text, bool may_lack_number)
{
	for (size_t length; (length = clone_suffix_length(text, may_lack_number));)
		text += length;
	return text;
}

/* "f.isra.0", and as demanglers write it: "f(int) [clone .isra.0]" and "f (.llvm.123)". */
static bool drop_clone_suffixes(char *name)
{
	bool dropped = false;

	for (char *at = name + 1; *name && *at;) {
		size_t opening = text_starts_with(at, " [clone .") ? 8
				 : text_starts_with(at, " (.")	   ? 2
								   : 0;
		char *end = at;

		/* In "net/http.cold" and "Class.method.cold", it is a name. */
		if (opening || *at == '.')
			end = skip_clone_suffixes(at + opening,
						  opening || at == strpbrk(name, "./"));
		if (end > at + opening && *end == (opening == 8 ? ']' : opening ? ')' : '\0')) {
			cut_out(at, end + (opening > 0));
			dropped = true;
		} else {
			at++;
		}
	}
	return dropped;
}

/* "a::b::h0123456789abcdef", the same still mangled, and "core[9f3a1c0b2d4e5f67]::fmt". */
static void drop_rust_hashes(char *name)
{
	size_t length = strlen(name);

	if (length > RUST_HASH_DIGITS + 4) {
		char *hash = name + length - RUST_HASH_DIGITS;

		if (text_starts_with(hash - 3, "::h") && strspn(hash, HEX) == RUST_HASH_DIGITS)
			hash[-3] = '\0';
		else if (text_starts_with(hash - 4, "17h") &&
			 strspn(hash - 1, HEX) == RUST_HASH_DIGITS && name[length - 1] == 'E')
			cut_out(hash - 4, name + length - 1);
	}
	for (char *at = strchr(name, '['); at; at = strchr(at + 1, '[')) {
		size_t digits = strspn(at + 1, HEX);

		if (digits >= 8 && text_starts_with(at + 1 + digits, "]::"))
			cut_out(at, at + digits + 2);
	}
}

/* "Main$$Lambda$14/0x0000000800c03000.run": the JVM numbers them as it meets them. */
static void drop_lambda_numbers(char *name)
{
	char *start = strstr(name, "$$Lambda"), *end;

	if (!start)
		return;
	end = start += strlen("$$Lambda");
	if (*end == '$')
		end += 1 + strspn(end + 1, DIGITS);
	if (*end && strchr("/.+", *end) && end[1] && strchr(DIGITS, end[1]))
		end += 1 + strspn(end + 1, HEX "x");
	cut_out(start, end);
}

bool stable_name(char *name)
{
	bool is_clone = drop_clone_suffixes(name);

	drop_rust_hashes(name);
	drop_lambda_numbers(name);
	return is_clone;
}
