#include "symbol/downloads.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "symbol/loose_files.h"
#include "symbol/servers.h"

#define CLIENT_LIBRARY "libdebuginfod.so.1"
#define URLS_VARIABLE "DEBUGINFOD_URLS"
#define DEFAULT_DEADLINE (30 * NS_PER_S)

/* The part of <elfutils/debuginfod.h> that is used, so that building does not need it. */
struct client;

struct client_calls {
	void *library;
	struct client *(*begin)(void);
	void (*end)(struct client *client);
	void (*set_user_data)(struct client *client, void *data);
	void *(*get_user_data)(struct client *client);
	void (*set_progressfn)(struct client *client, int (*)(struct client *, long, long));
	int (*find_debuginfo)(struct client *client, const char *build_id, int size, char **path);
};

struct downloads {
	struct client_calls calls;
	struct client *client; /* NULL for servers other than the environment's */
	const struct bd_symbol_options *options;
	const struct logger *log;
	uint64_t allowed, spent, began; /* only time within the client counts */
	const char *label;
	bool stopped, warned;
};

#define LOAD(library, calls, name)                                                                 \
	((calls)->name = (typeof((calls)->name))dlsym(library, "debuginfod_" #name))

static bool load_calls(struct client_calls *calls)
{
	/* Never closed: curl and its TLS library do not survive being unloaded. */
	void *library = dlopen(CLIENT_LIBRARY, RTLD_NOW | RTLD_LOCAL);

	calls->library = library;
	return library && LOAD(library, calls, begin) && LOAD(library, calls, end) &&
	       LOAD(library, calls, set_user_data) && LOAD(library, calls, get_user_data) &&
	       LOAD(library, calls, set_progressfn) && LOAD(library, calls, find_debuginfo);
}

static bool check_time(struct downloads *downloads)
{
	if (downloads->stopped ||
	    downloads->spent + (now_ns() - downloads->began) < downloads->allowed)
		return !downloads->stopped;
	log_warning(downloads->log, "debuginfod: gave up after %.3g s, at %s%s",
		    (double)downloads->allowed / NS_PER_S, downloads->label,
		    downloads->client ? "; what was fetched is cached for next time" : "");
	downloads->stopped = true;
	return false;
}

/* Called at least once a second, also while no server answers. Not 0 ends the download. */
static int on_progress(void *context, long bytes, long total)
{
	struct downloads *downloads = context;
	const struct bd_symbol_options *options = downloads->options;

	if (check_time(downloads) && options->on_progress)
		downloads->stopped = !options->on_progress(options->context, downloads->label,
							   MAX(bytes, 0), MAX(total, 0));
	return downloads->stopped;
}

static int on_client_progress(struct client *client, long bytes, long total)
{
	struct client_calls calls;

	/* The client passes nothing of ours, and the library keeps no globals. */
	return !load_calls(&calls) || on_progress(calls.get_user_data(client), bytes, total);
}

struct downloads *downloads_create(const struct bd_symbol_options *options,
				   const struct logger *log)
{
	struct downloads *downloads = calloc(1, sizeof(*downloads));
	bool for_client = strcmp(getenv(URLS_VARIABLE) ?: "", options->debuginfod_urls) == 0;

	if (!downloads || !load_calls(&downloads->calls) ||
	    (for_client && !(downloads->client = downloads->calls.begin()))) {
		log_warning(log, "debuginfod: cannot use " CLIENT_LIBRARY
				 ": install libdebuginfod1, or elfutils-debuginfod-client");
		downloads_destroy(downloads);
		return NULL;
	}
	downloads->options = options;
	downloads->log = log;
	downloads->allowed = options->debuginfod_deadline_ns ? options->debuginfod_deadline_ns
							     : DEFAULT_DEADLINE;
	if (downloads->client) {
		downloads->calls.set_user_data(downloads->client, downloads);
		downloads->calls.set_progressfn(downloads->client, on_client_progress);
	}
	return downloads;
}

void downloads_destroy(struct downloads *downloads)
{
	if (!downloads)
		return;
	if (downloads->client)
		downloads->calls.end(downloads->client);
	free(downloads);
}

static void remove_if_empty(const char *top, const char *cache, const char *build_id)
{
	char path[PATH_MAX];
	struct stat status;

	if (top &&
	    snprintf(path, sizeof(path), "%s/%s/%s/debuginfo", top, cache, build_id) < PATH_MAX &&
	    !lstat(path, &status) && S_ISREG(status.st_mode) && !status.st_size)
		unlink(path);
}

/*
 * elfutils 0.188 takes an abandoned download for a file that no server has, and leaves an empty
 * one in its cache so as not to ask again. These are the places where that cache can be.
 */
static void forget_miss(const char *build_id)
{
	remove_if_empty(getenv("DEBUGINFOD_CACHE_PATH"), ".", build_id);
	remove_if_empty(getenv("XDG_CACHE_HOME"), "debuginfod_client", build_id);
	remove_if_empty(getenv("HOME"), ".cache/debuginfod_client", build_id);
	remove_if_empty(getenv("HOME"), ".debuginfod_client_cache", build_id);
}

static int ask_client(struct downloads *downloads, const char *build_id)
{
	int fd = downloads->calls.find_debuginfo(downloads->client, build_id, 0, NULL);

	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	else if (downloads->stopped)
		forget_miss(build_id);
	return fd;
}

static int ask_servers(struct downloads *downloads, const char *build_id)
{
	return servers_fetch(&(struct server_request){
		.library = downloads->calls.library,
		.urls = downloads->options->debuginfod_urls,
		.build_id = build_id,
		.on_progress = on_progress,
		.context = downloads,
	});
}

struct elf_file *downloads_fetch(struct downloads *downloads, const char *build_id,
				 const char *label)
{
	struct elf_file *file;
	int fd;

	downloads->label = label;
	downloads->began = now_ns();
	if (!check_time(downloads))
		return NULL;
	fd = downloads->client ? ask_client(downloads, build_id) : ask_servers(downloads, build_id);
	downloads->spent += now_ns() - downloads->began;
	file = open_with_build_id(fd, build_id);
	if (!file && fd != -ENOENT && !downloads->stopped && !downloads->warned) {
		log_warning(downloads->log, "debuginfod: cannot fetch the debug file of %s: %s",
			    label, fd < 0 ? errno_text(fd) : "the server sent another file");
		downloads->warned = true;
	}
	return file;
}
