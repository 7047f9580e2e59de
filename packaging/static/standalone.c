/*
 * Linked into the static command alone. A static glibc can load the host's libraries, but they
 * bring the host's glibc along, and the two crash unless they are of the same build.
 */
#include <errno.h>
#include <iconv.h>
#include <nss.h>
#include <stddef.h>
#include <string.h>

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

iconv_t open_built_in_converter(const char *to, const char *from) __asm__("__wrap_iconv_open");
iconv_t open_any_converter(const char *to, const char *from) __asm__("__real_iconv_open");

/*
 * Most of glibc's converters are libraries too, and it loads them without calling dlopen(). UCS-2
 * is built in: it is UTF-16 without the pairs, which it refuses.
 */
iconv_t open_built_in_converter(const char *to, const char *from)
{
	static const char *const built_in[][2] = {{"UTF-16LE", "UCS-2LE"},
						  {"UTF-16BE", "UCS-2BE"},
						  {"UTF-32LE", "UCS-4LE"},
						  {"UTF-32BE", "UCS-4BE"}};

	for (size_t i = 0; i < sizeof(built_in) / sizeof(*built_in); i++)
		if (strcmp(to, "UTF-8") == 0 && strcmp(from, built_in[i][0]) == 0)
			return open_any_converter(to, built_in[i][1]);
	errno = EINVAL;
	return (iconv_t)-1; /* NOLINT(performance-no-int-to-ptr) */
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
