#include "capture/bpf/lockup.h"

#include <linux/version.h>

#include "base/kernel_fs.h"

#define FIXED_SWITCH "BACKDRAFT_USERCOPY"
#define DEBIAN " Debian "

static unsigned int version_of(const char *text)
{
	unsigned long parts[3] = {0};
	char *end = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(parts) && (!end || *end == '.'); i++)
		parts[i] = strtoul(end ? end + 1 : text, &end, 10);
	return KERNEL_VERSION(parts[0], parts[1], parts[2]);
}

bool lockup_affects(const struct utsname *kernel)
{
	/* Debian's releases of a series are all numbered as its first. */
	const char *debian = strstr(kernel->version, DEBIAN);
	unsigned int version = version_of(debian ? debian + strlen(DEBIAN) : kernel->release);

	return (version >= KERNEL_VERSION(5, 19, 0) && version < KERNEL_VERSION(6, 1, 36)) ||
	       (version >= KERNEL_VERSION(6, 2, 0) && version < KERNEL_VERSION(6, 3, 10));
}

/* True where that cannot be told. */
static bool is_hardened(void)
{
	AUTO_FREE char *symbols = NULL;

	return kernel_fs_read("/proc/kallsyms", 256 * MIB, &symbols, NULL) || !symbols[0] ||
	       strstr(symbols, " __check_object_size\n");
}

int lockup_check(struct bd_error *error)
{
	const char *assurance = secure_getenv(FIXED_SWITCH);
	struct utsname kernel;

	if (uname(&kernel) || !lockup_affects(&kernel) ||
	    (assurance && strcmp(assurance, "fixed") == 0) || !is_hardened())
		return 0;
	return fail(
		error, -ENOTSUP,
		"Linux %s can hang when BPF copies a stack: use 6.1.36, 6.3.10 or later; if it has "
		"commit d319f344561d, set " FIXED_SWITCH "=fixed",
		kernel.release);
}
