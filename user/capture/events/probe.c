/* uprobe:, usdt: and kprobe:, through the PMUs that make a probe for one descriptor. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/mount.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/text.h"
#include "binary/mounts.h"
#include "capture/events/kinds.h"

#if defined(__x86_64__)
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif
#define LIBRARY_PATH                                                                               \
	"/usr/local/lib:/usr/lib/" MULTIARCH ":/lib/" MULTIARCH ":/usr/lib64:/lib64:/usr/lib:/lib"

/* Cuts a trailing "+OFFSET" off. What is no number, as in `operator+`, belongs to the name. */
static uint64_t take_offset(char *symbol)
{
	char *plus = strrchr(symbol, '+');
	uint64_t offset;

	if (!plus || !event_number(plus + 1, &offset))
		return 0;
	*plus = 0;
	return offset;
}

/* The first regular file that fits the name in a list of directories, for the caller to free. */
static char *search(const char *directories, const char *prefix, const char *name,
		    const char *suffix)
{
	for (const char *at = directories; at && *at; at += strspn(at, ":")) {
		CLEANUP(globfree) glob_t found = {0};
		size_t length = strcspn(at, ":");
		char pattern[PATH_MAX];
		struct stat status;

		snprintf(pattern, sizeof(pattern), "%.*s/%s%s%s", (int)length, at, prefix, name,
			 suffix);
		at += length;
		glob(pattern, 0, NULL, &found);
		for (size_t i = 0; i < found.gl_pathc; i++) {
			if (stat(found.gl_pathv[i], &status) == 0 && S_ISREG(status.st_mode))
				return strdup(found.gl_pathv[i]);
		}
	}
	return NULL;
}

/* Versioned names come first, since an unversioned one may be a linker script. */
static char *find_library(const char *directories, const char *name)
{
	const char *prefix = text_starts_with(name, "lib") ? "" : "lib";

	if (strstr(name, ".so"))
		return search(directories, "", name, ".[0-9]*")
			       ?: search(directories, "", name, "");
	return search(directories, prefix, name, ".so.[0-9]*")
		       ?: search(directories, prefix, name, ".so");
}

static char *find_file(const char *name)
{
	if (strchr(name, '/'))
		return strdup(name);
	return search(secure_getenv("PATH"), "", name, "")
		       ?: search(".", "", name, "")
		       ?: find_library(secure_getenv("LD_LIBRARY_PATH"), name)
		       ?: find_library(LIBRARY_PATH, name);
}

/*
 * The kernel holds a uprobe's path for as long as the probe exists, which would make `umount` fail.
 * A clone of the mount leads to the same file. Making one takes CAP_SYS_ADMIN, as a uprobe may.
 */
static void probe_through_clone(struct event_spec *spec)
{
	AUTO_CLOSE int file = open(spec->probed, O_PATH | O_CLOEXEC);
	char *path;

	if (file < 0 || !mounts_pinned_by(file, -1))
		return;

	AUTO_CLOSE int clone = (int)syscall(SYS_open_tree, file, "",
					    OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);

	if (clone <= 0 || asprintf(&path, "/proc/self/fd/%d", clone) < 0)
		return;
	free(spec->probed);
	spec->probed = path;
	spec->probed_mount = take_fd(&clone);
}

static int find_probed_file(const char *file, struct event_spec *spec, struct bd_error *error)
{
	spec->probed = find_file(file);
	return spec->probed ? 0
			    : fail(error, -ENOENT,
				   "found no program or library '%s': give its path", file);
}

static int find_uprobe_pmu(struct event_spec *spec, struct bd_error *error)
{
	if (pmu_type("uprobe", &spec->attr.type))
		return fail(error, -EOPNOTSUPP,
			    "this kernel has no uprobes (CONFIG_UPROBE_EVENTS), or /sys is not "
			    "mounted");
	return 0;
}

int usdt_parse(char *place, struct event_spec *spec, struct bd_error *error)
{
	const char *file = strsep(&place, ":");
	size_t length = place ? strcspn(place, ":") : 0;

	if (!*file || !length || !place[length] || !place[length + 1])
		return fail(error, -EINVAL, "'%s' is not of the form usdt:PATH:PROVIDER:NAME",
			    spec->name);
	spec->provider = strdup(place);
	if (!spec->provider)
		return fail_no_memory(error);
	spec->provider[length] = 0;
	spec->source = SOURCE_USDT;
	return find_probed_file(file, spec, error) ?: usdt_check(spec, error) ?: find_uprobe_pmu(spec, error);
}

int uprobe_parse(char *place, struct event_spec *spec, struct bd_error *error)
{
	const char *file = strsep(&place, ":");

	if (!*file || !place || !*place)
		return fail(error, -EINVAL, "'%s' is not of the form uprobe:PATH:SYMBOL",
			    spec->name);

	uint64_t offset = take_offset(place);
	int status = find_probed_file(file, spec, error) ?: probe_locate(spec->probed, place, offset, &offset, error) ?: find_uprobe_pmu(spec, error);

	if (status)
		return status;
	probe_through_clone(spec);
	spec->source = SOURCE_UPROBE;
	spec->attr.uprobe_path = (uintptr_t)spec->probed;
	spec->attr.probe_offset = offset;
	return 0;
}

int kprobe_parse(char *place, struct event_spec *spec, struct bd_error *error)
{
	spec->attr.probe_offset = take_offset(place);
	if (!*place)
		return fail(error, -EINVAL, "'%s' is not of the form kprobe:SYMBOL", spec->name);
	if (pmu_type("kprobe", &spec->attr.type))
		return fail(error, -EOPNOTSUPP,
			    "this kernel has no kprobes (CONFIG_KPROBE_EVENTS): look for a "
			    "tracepoint with `backdraft list events tracepoint`");
	spec->probed = strdup(place);
	if (!spec->probed)
		return fail_no_memory(error);
	spec->source = SOURCE_KPROBE;
	spec->attr.kprobe_func = (uintptr_t)spec->probed;
	return 0;
}

/* How many of the kernel's functions have the typed name. */
static size_t search_kernel(struct spelling *spelling)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char line[1024], name[512], type;
	size_t count = 0;

	while (symbols && fgets(line, sizeof(line), symbols)) {
		if (sscanf(line, "%*s %c %511s", &type, name) != 2 || !strchr("tTwW", type))
			continue;
		count += strcmp(name, spelling->typed) == 0;
		spelling_offer_copy(spelling, name);
	}
	if (symbols)
		fclose(symbols);
	return count;
}

int kprobe_refused(const struct event_spec *spec, int code, struct bd_error *error)
{
	struct spelling spelling = spelling_of(spec->probed);
	size_t count = search_kernel(&spelling);

	if (!count)
		return event_not_found(&spelling,
				       "it may be inlined; /proc/kallsyms lists them all", error,
				       "the kernel has no function '%s'", spec->probed);
	if (count > 1)
		return fail(error, code, "the kernel has %zu functions named %s: probe a caller",
			    count, spec->probed);
	return fail(error, code, "the kernel refuses %s (%s): %s", spec->name, errno_text(code),
		    spec->attr.probe_offset ? "the offset must be that of an instruction"
					    : "not every function can be probed; try a caller");
}
