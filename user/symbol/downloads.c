#include "symbol/downloads.h"

#include "symbol/build_id_index.h"
#include "symbol/transfer.h"

#define DEFAULT_DEADLINE (30 * NS_PER_S)
#define PROGRESS_NS (100 * NS_PER_MS)

static void start(struct debuginfod_session *downloads)
{
	downloads->pool = pool_create("bd-download", 1, PRIORITY_NORMAL, NULL, NULL);
	downloads->transfer = transfer_create(downloads->options->debuginfod_urls);
	downloads->stopped = !downloads->pool || !downloads->transfer;
	if (downloads->stopped)
		log_warning(downloads->log,
			    "debuginfod: cannot use " CLIENT_LIBRARY
			    ": install libdebuginfod1, or elfutils-debuginfod-client");
}

void downloads_init(struct debuginfod_session *downloads, const struct bd_symbol_options *options,
		    const struct logger *log)
{
	const char *urls = options->debuginfod_urls;

	*downloads = (struct debuginfod_session){.options = options,
						 .log = log,
						 .allowed = options->debuginfod_deadline_ns
								    ?: DEFAULT_DEADLINE,
						 .stopped = !urls || !urls[strspn(urls, " ")]};
}

void downloads_deinit(struct debuginfod_session *downloads)
{
	pool_destroy(downloads->pool);
	if (downloads->transfer)
		downloads->transfer->job.type->destroy(&downloads->transfer->job);
}

static bool check_time(struct debuginfod_session *downloads)
{
	if (downloads->stopped ||
	    downloads->spent + (now_ns() - downloads->began) < downloads->allowed)
		return !downloads->stopped;
	log_warning(downloads->log, "debuginfod: gave up after %.3g s, at %s%s",
		    (double)downloads->allowed / NS_PER_S, downloads->display_name,
		    downloads->transfer->has_cache ? "; what was fetched is cached for next time"
						   : "");
	downloads->stopped = true;
	return false;
}

static void show_progress(struct debuginfod_session *downloads)
{
	const struct bd_symbol_options *options = downloads->options;
	const struct debuginfod_transfer *transfer = downloads->transfer;

	if (options->on_progress)
		downloads->stopped =
			!options->on_progress(options->context, downloads->display_name,
					      transfer->bytes, transfer->total);
}

/* A descriptor, or a negative errno. A transfer that is given up on is the last. */
static int run_transfer(struct debuginfod_session *downloads)
{
	struct debuginfod_transfer *transfer = downloads->transfer;

	pool_submit(downloads->pool, &transfer->job);
	while (!pool_wait(downloads->pool, now_ns() + PROGRESS_NS)) {
		if (check_time(downloads))
			show_progress(downloads);
		if (downloads->stopped) {
			transfer->cancelled = true;
			if (!pool_give_up(downloads->pool))
				downloads->transfer = NULL;
			return -ECANCELED;
		}
		pool_start_workers(downloads->pool);
	}
	if (transfer->has_progress)
		show_progress(downloads);
	return take_fd(&transfer->fd);
}

/* A descriptor, or a negative errno. */
static int fetch(struct debuginfod_session *downloads, const char *build_id, enum artifact artifact,
		 const char *display_name)
{
	int fd;

	if (!downloads->pool && !downloads->stopped)
		start(downloads);
	downloads->display_name = display_name;
	downloads->began = now_ns();
	if (!check_time(downloads))
		return -ECANCELED;
	transfer_prepare(downloads->transfer, build_id, artifact,
			 artifact == ARTIFACT_SOURCE ? display_name : "");
	fd = run_transfer(downloads);
	downloads->spent += now_ns() - downloads->began;
	return fd;
}

/* Only the first failure is logged. `fd` is what fetch() gave. */
static void warn(struct debuginfod_session *downloads, const char *what, int fd)
{
	if (fd == -ENOENT || downloads->stopped || downloads->warned)
		return;
	log_warning(downloads->log, "debuginfod: cannot fetch %s%s: %s", what,
		    downloads->display_name,
		    fd < 0 ? errno_text(fd) : "the server sent another file");
	downloads->warned = true;
}

static struct elf_file *fetch_elf(struct debuginfod_session *downloads, const char *build_id,
				  enum artifact artifact, const char *display_name)
{
	int fd = fetch(downloads, build_id, artifact, display_name);
	struct elf_file *file = open_with_build_id(fd, build_id);

	if (!file)
		warn(downloads, artifact == ARTIFACT_DEBUGINFO ? "the debug file of " : "", fd);
	return file;
}

struct elf_file *downloads_fetch(struct debuginfod_session *downloads, const char *build_id,
				 const char *display_name)
{
	return fetch_elf(downloads, build_id, ARTIFACT_DEBUGINFO, display_name);
}

struct elf_file *downloads_fetch_binary(struct debuginfod_session *downloads, const char *build_id,
					const char *display_name)
{
	return fetch_elf(downloads, build_id, ARTIFACT_EXECUTABLE, display_name);
}

int downloads_fetch_source(struct debuginfod_session *downloads, const char *build_id,
			   const char *path)
{
	int fd = fetch(downloads, build_id, ARTIFACT_SOURCE, path);

	if (fd < 0) {
		warn(downloads, "", fd);
		return -ENOENT;
	}
	/* The client leaves a file that it has just written at its end. */
	lseek(fd, 0, SEEK_SET);
	return fd;
}
