#include "symbol/transfer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define URLS_VARIABLE "DEBUGINFOD_URLS"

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
	int (*find_executable)(struct client *client, const char *build_id, int size, char **path);
	int (*find_source)(struct client *client, const char *build_id, int size,
			   const char *source, char **path);
};

struct fetcher {
	struct debuginfod_transfer transfer;
	struct client_calls calls;
	struct client *client; /* NULL for servers other than the environment's */
	char *urls;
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
	       LOAD(library, calls, set_progressfn) && LOAD(library, calls, find_debuginfo) &&
	       LOAD(library, calls, find_executable) && LOAD(library, calls, find_source);
}

int transfer_report_progress(struct debuginfod_transfer *transfer, long bytes, long total)
{
	transfer->bytes = MAX(bytes, 0);
	transfer->total = MAX(total, 0);
	transfer->has_progress = true;
	return transfer->cancelled;
}

void transfer_prepare(struct debuginfod_transfer *transfer, const char *build_id,
		      enum artifact artifact, const char *source)
{
	transfer->artifact = artifact;
	snprintf(transfer->source, sizeof(transfer->source), "%s", source);
	snprintf(transfer->build_id, sizeof(transfer->build_id), "%s", build_id);
	transfer->bytes = transfer->total = 0;
	transfer->has_progress = false;
}

static int on_client_progress(struct client *client, long bytes, long total)
{
	struct client_calls calls;

	/* The client passes nothing of ours, and the library keeps no globals. */
	return !load_calls(&calls) ||
	       transfer_report_progress(calls.get_user_data(client), bytes, total);
}

static void remove_if_empty(const char *top, const char *cache, const char *entry)
{
	char path[PATH_MAX];
	struct stat status;

	if (top && *top && snprintf(path, sizeof(path), "%s/%s/%s", top, cache, entry) < PATH_MAX &&
	    !lstat(path, &status) && S_ISREG(status.st_mode) && !status.st_size)
		unlink(path);
}

/*
 * elfutils 0.188 takes an abandoned download for a file that no server has, and leaves an empty
 * one in its cache so as not to ask again. These are the places where that cache can be.
 */
static void forget_miss(const char *build_id, const char *name)
{
	char entry[PATH_MAX];

	snprintf(entry, sizeof(entry), "%s/%s", build_id, name);
	remove_if_empty(getenv("DEBUGINFOD_CACHE_PATH"), ".", entry);
	remove_if_empty(getenv("XDG_CACHE_HOME"), "debuginfod_client", entry);
	remove_if_empty(getenv("HOME"), ".cache/debuginfod_client", entry);
	remove_if_empty(getenv("HOME"), ".debuginfod_client_cache", entry);
}

static int ask_client(struct fetcher *fetcher)
{
	const char *build_id = fetcher->transfer.build_id;
	enum artifact artifact = fetcher->transfer.artifact;
	const struct client_calls *calls = &fetcher->calls;
	int fd;

	if (artifact == ARTIFACT_SOURCE)
		fd = calls->find_source(fetcher->client, build_id, 0, fetcher->transfer.source,
					NULL);
	else if (artifact == ARTIFACT_EXECUTABLE)
		fd = calls->find_executable(fetcher->client, build_id, 0, NULL);
	else
		fd = calls->find_debuginfo(fetcher->client, build_id, 0, NULL);
	if (fd >= 0)
		fcntl(fd, F_SETFD, FD_CLOEXEC);
	else if (fetcher->transfer.cancelled && artifact != ARTIFACT_SOURCE)
		forget_miss(build_id, artifact == ARTIFACT_EXECUTABLE ? "executable" : "debuginfo");
	return fd;
}

static void fetch(struct job *job)
{
	struct fetcher *fetcher = (struct fetcher *)job;
	struct debuginfod_transfer *transfer = &fetcher->transfer;

	if (fetcher->client)
		transfer->fd = ask_client(fetcher);
	else if (transfer->artifact == ARTIFACT_DEBUGINFO)
		transfer->fd = servers_fetch(fetcher->calls.library, fetcher->urls, transfer);
	else
		transfer->fd = -ENOENT;
}

static void destroy(struct job *job)
{
	struct fetcher *fetcher = (struct fetcher *)job;

	if (fetcher->client)
		fetcher->calls.end(fetcher->client);
	close_fd(&fetcher->transfer.fd);
	free(fetcher->urls);
	free(fetcher);
}

struct debuginfod_transfer *transfer_create(const char *urls)
{
	static const struct job_type type = {.run = fetch, .destroy = destroy};
	struct fetcher *fetcher = calloc(1, sizeof(*fetcher));

	if (!fetcher)
		return NULL;

	struct debuginfod_transfer *transfer = &fetcher->transfer;

	transfer->job.type = &type;
	transfer->fd = -1;
	transfer->has_cache = strcmp(getenv(URLS_VARIABLE) ?: "", urls) == 0;
	fetcher->urls = strdup(urls);
	if (!fetcher->urls || !load_calls(&fetcher->calls) ||
	    (transfer->has_cache && !(fetcher->client = fetcher->calls.begin()))) {
		destroy(&transfer->job);
		return NULL;
	}
	if (fetcher->client) {
		fetcher->calls.set_user_data(fetcher->client, transfer);
		fetcher->calls.set_progressfn(fetcher->client, on_client_progress);
	}
	return transfer;
}
