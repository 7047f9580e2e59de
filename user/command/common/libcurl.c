#include "command/common/libcurl.h"

#include <dlfcn.h>
#include <stdbool.h>

#define LIBRARY "libcurl.so.4"

#define FIND(name)                                                                                 \
	found = found && (calls.name = (typeof(calls.name))dlsym(library, "curl_" #name));

struct libcurl libcurl;

int libcurl_load(const char *purpose, struct bd_error *error)
{
	if (libcurl.global_init)
		return 0;

	/* Never closed: its TLS library does not survive being unloaded. */
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	struct libcurl calls = {0};
	bool found = library;

	LIBCURL_CALLS(FIND)
	if (!found)
		return fail(error, -ENOENT, "cannot %s without libcurl, 7.68 or later: %s", purpose,
			    dlerror());
	if (calls.global_init(CURL_GLOBAL_DEFAULT))
		return fail(error, -ENOMEM, "cannot set up libcurl");
	libcurl = calls;
	return 0;
}
