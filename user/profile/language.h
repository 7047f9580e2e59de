/*
 * The languages that backdraft can tell apart. A frame that was read from a runtime is filed under
 * its language's module, such as "[python]". That is all that a recording needs to keep of it.
 */
#pragma once

#include "profile/profile.h"

#define MODULE_DOTNET "[dotnet]"
#define MODULE_JAVA "[java]"
#define MODULE_JAVASCRIPT "[javascript]"
#define MODULE_PHP "[php]"
#define MODULE_PYTHON "[python]"
#define MODULE_RUBY "[ruby]"
/* For generated code whose names come from a perf map, or from nowhere. */
#define MODULE_JIT "[jit]"

enum language {
	LANGUAGE_NONE,
	LANGUAGE_DOTNET,
	LANGUAGE_ERLANG,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_JAVASCRIPT_IN_BUN, /* whose engine is not V8 */
	LANGUAGE_LUA,
	LANGUAGE_PERL,
	LANGUAGE_PHP,
	LANGUAGE_PYTHON,
	LANGUAGE_RUBY,
	LANGUAGES,
};

extern const struct language_facts {
	const char *name;	/* NULL for LANGUAGE_NONE */
	const char *module;	/* NULL unless its frames are read from its runtime */
	const char *frame_type; /* in OpenTelemetry's semantic conventions */
	bool is_interleaved;	/* its frames are walked apart from the native stack */
	const char *files[8];	/* patterns for the names of its programs and libraries */
} language_table[LANGUAGES];

/* The language whose runtime is in the file at `path`, to judge by its name. */
enum language language_of_file(const char *path);
/* The language of a frame that was read from a runtime. LANGUAGE_NONE for all other frames. */
enum language language_of_frame(const struct bd_profile *profile,
				const struct profile_frame *frame);
