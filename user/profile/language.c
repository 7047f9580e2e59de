#include "profile/language.h"

#include <fnmatch.h>

#include "base/text.h"

const struct language_facts language_table[LANGUAGES] = {
	/* The conventions have no word for code of unknown origin. It is machine code all the same.
	 */
	[LANGUAGE_NONE] = {.frame_type = "native"},
	[LANGUAGE_DOTNET] = {".NET", MODULE_DOTNET, "dotnet", false, {"dotnet", "libcoreclr.so"}},
	[LANGUAGE_ERLANG] = {"Erlang", NULL, "beam", false, {"beam.smp"}},
	[LANGUAGE_JAVA] = {"Java", MODULE_JAVA, "jvm", false, {"java", "libjvm.so", "libj9vm*"}},
	[LANGUAGE_JAVASCRIPT] = {"JavaScript",
				 MODULE_JAVASCRIPT,
				 "v8js",
				 false,
				 {"node", "nodejs", "libnode.so*", "deno"}},
	[LANGUAGE_JAVASCRIPT_IN_BUN] = {"JavaScript", NULL, "native", false, {"bun", "bun.exe"}},
	[LANGUAGE_LUA] = {"Lua",
			  NULL,
			  "luajit",
			  false,
			  {"lua", "lua[0-9]*", "luajit*", "libluajit*", "liblua[0-9.]*"}},
	[LANGUAGE_PERL] = {"Perl", NULL, "perl", false, {"perl", "perl[0-9]*", "libperl.so*"}},
	[LANGUAGE_PHP] = {"PHP",
			  MODULE_PHP,
			  "php",
			  true,
			  {"php", "php[0-9]*", "php-fpm*", "php-cgi*", "libphp*.so", "opcache.so"}},
	[LANGUAGE_PYTHON] = {"Python",
			     MODULE_PYTHON,
			     "cpython",
			     true,
			     {"python", "python[0-9]*", "libpython[0-9]*"}},
	[LANGUAGE_RUBY] = {"Ruby",
			   MODULE_RUBY,
			   "ruby",
			   true,
			   {"ruby", "ruby[0-9]*", "libruby.so*", "libruby-[0-9]*"}},
};

enum language language_of_file(const char *path)
{
	const char *name = path_base(path);

	for (enum language language = 0; language < LANGUAGES; language++) {
		for (const char *const *pattern = language_table[language].files; *pattern;
		     pattern++) {
			if (**pattern == *name && fnmatch(*pattern, name, 0) == 0)
				return language;
		}
	}
	return LANGUAGE_NONE;
}

enum language language_of_frame(const struct bd_profile *profile, const struct profile_frame *frame)
{
	const char *module = profile_module_path(profile, frame->module);

	for (enum language language = 0; frame->kind == FRAME_JIT && language < LANGUAGES;
	     language++) {
		if (language_table[language].module &&
		    strcmp(module, language_table[language].module) == 0)
			return language;
	}
	return LANGUAGE_NONE;
}
