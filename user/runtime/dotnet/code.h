/* What is known of the code at one address, whether it was precompiled or generated. */
#pragma once

#include "runtime/dotnet/unwind_info.h"

/* The names of code that is no method. Such code makes no calls and has no unwind information. */
#define STUB_NAME "[stub]"
#define IMPORT_THUNK_NAME "[import thunk]"

struct managed_code {
	const char *name; /* or NULL */
	bool is_stub;
	struct managed_function function;
};
