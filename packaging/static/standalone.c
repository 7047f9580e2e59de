/*
 * Linked into the static command alone. A static glibc can load the host's libraries, but they
 * bring the host's glibc along, and the two crash unless they are of the same build.
 */
#include <nss.h>
#include <stddef.h>

/* The linker sends dlopen() and dlerror() here. */
void *refuse_library(const char *name, int flags) __asm__("__wrap_dlopen");
const char *explain_refusal(void) __asm__("__wrap_dlerror");

void *refuse_library(const char *name __attribute__((unused)), int flags __attribute__((unused)))
{
	return NULL;
}

const char *explain_refusal(void)
{
	return "the static build of backdraft loads no libraries";
}

/* Whatever nsswitch.conf says: the other services are libraries. */
__attribute__((constructor)) static void use_built_in_name_services(void)
{
	static const char *const from_files[] = {"passwd", "group", "initgroups", "services",
						 "protocols"};

	for (size_t i = 0; i < sizeof(from_files) / sizeof(*from_files); i++)
		__nss_configure_lookup(from_files[i], "files");
	__nss_configure_lookup("hosts", "files dns");
}
