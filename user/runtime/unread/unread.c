/* The runtimes that are recognised but not read, so that a notice can say what would show more. */
#include "base/text.h"
#include "profile/language.h"
#include "runtime/dialect.h"
#include "runtime/table.h"

static bool is_perl(const char *path)
{
	return language_of_file(path) == LANGUAGE_PERL;
}

const struct runtime perl_runtime = {
	.name = "Perl",
	.owns_file = is_perl,
	.is_unread = true,
	.remedy = "a profiler for Perl, such as Devel::NYTProf, would show its subroutines",
};

static bool is_lua(const char *path)
{
	return language_of_file(path) == LANGUAGE_LUA;
}

const struct runtime lua_runtime = {
	.name = "Lua",
	.owns_file = is_lua,
	.is_unread = true,
	.remedy = "LuaJIT's own profiler (-jp) would show its functions",
};

static bool is_deno(const char *path)
{
	return strcmp(path_base(path), "deno") == 0;
}

const struct runtime deno_runtime = {
	.name = "Deno",
	.owns_file = is_deno,
	.perf_map =
		&(const struct perf_map_dialect){
			.names_flags =
				"--v8-flags=--perf-basic-prof,--interpreted-frames-native-stack"},
};

static bool is_bun(const char *path)
{
	return language_of_file(path) == LANGUAGE_JAVASCRIPT_IN_BUN;
}

const struct runtime bun_runtime = {
	.name = "Bun",
	.owns_file = is_bun,
	.is_unread = true,
	.remedy = "Bun's own profiler (--cpu-prof) would show its functions",
};
