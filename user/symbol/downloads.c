#include "symbol/downloads.h"

#include "symbol/loose_files.h"
#include "symbol/transfer.h"

#define DEFAULT_DEADLINE (30 * NS_PER_S)
#define PROGRESS_NS (100 * NS_PER_MS)

struct downloads {
	struct pool *pool;
	struct transfer *transfer;
	pthread_mutex_t lock;
	pthread_cond_t returned;
	bool is_away; /* the pool has the transfer */

	const struct bd_symbol_options *options;
	const struct logger *log;
	uint64_t allowed, spent, began; /* only the time of transfers counts */
	const char *label;
	bool stopped, warned;
};

static void take_back(struct job *job, void *context)
{
	struct downloads *downloads = context;

	(void)job;
	pthread_mutex_lock(&downloads->lock);
	downloads->is_away = false;
	pthread_cond_signal(&downloads->returned);
	pthread_mutex_unlock(&downloads->lock);
}

struct downloads *downloads_create(const struct bd_symbol_options *options,
				   const struct logger *log)
{
	struct downloads *downloads = calloc(1, sizeof(*downloads));

	if (downloads) {
		pthread_mutex_init(&downloads->lock, NULL);
		condition_init(&downloads->returned);
		downloads->pool = pool_create("bd-download", 1, LEISURELY, take_back, downloads);
		downloads->transfer = transfer_create(options->debuginfod_urls);
	}
	if (!downloads || !downloads->pool || !downloads->transfer) {
		log_warning(log, "debuginfod: cannot use " CLIENT_LIBRARY
				 ": install libdebuginfod1, or elfutils-debuginfod-client");
		downloads_destroy(downloads);
		return NULL;
	}
	downloads->options = options;
	downloads->log = log;
	downloads->allowed = options->debuginfod_deadline_ns ?: DEFAULT_DEADLINE;
	return downloads;
}

void downloads_destroy(struct downloads *downloads)
{
	if (!downloads)
		return;
	pool_destroy(downloads->pool);
	if (downloads->transfer && !downloads->is_away)
		downloads->transfer->job.type->destroy(&downloads->transfer->job);
	pthread_cond_destroy(&downloads->returned);
	pthread_mutex_destroy(&downloads->lock);
	free(downloads);
}

static bool check_time(struct downloads *downloads)
{
	if (downloads->stopped ||
	    downloads->spent + (now_ns() - downloads->began) < downloads->allowed)
		return !downloads->stopped;
	log_warning(downloads->log, "debuginfod: gave up after %.3g s, at %s%s",
		    (double)downloads->allowed / NS_PER_S, downloads->label,
		    downloads->transfer->has_cache ? "; what was fetched is cached for next time"
						   : "");
	downloads->stopped = true;
	return false;
}

static void show_progress(struct downloads *downloads)
{
	const struct bd_symbol_options *options = downloads->options;
	const struct transfer *transfer = downloads->transfer;

	if (options->on_progress)
		downloads->stopped = !options->on_progress(options->context, downloads->label,
							   transfer->bytes, transfer->total);
}

static bool returns_soon(struct downloads *downloads)
{
	uint64_t until = now_ns() + PROGRESS_NS;

	pthread_mutex_lock(&downloads->lock);
	while (downloads->is_away &&
	       condition_wait_until(&downloads->returned, &downloads->lock, until) == 0)
		continue;

	bool returned = !downloads->is_away;

	pthread_mutex_unlock(&downloads->lock);
	return returned;
}

/* A descriptor, or a negative errno. A transfer that is given up on is the last. */
static int run_transfer(struct downloads *downloads, const char *build_id)
{
	struct transfer *transfer = downloads->transfer;

	free(transfer->build_id);
	transfer->build_id = strdup(build_id);
	if (!transfer->build_id)
		return -ENOMEM;
	transfer->bytes = transfer->total = 0;
	transfer->has_progress = false;
	downloads->is_away = true;
	pool_submit(downloads->pool, &transfer->job);
	while (!returns_soon(downloads)) {
		if (check_time(downloads))
			show_progress(downloads);
		if (downloads->stopped) {
			transfer->cancelled = true;
			return -ECANCELED;
		}
		pool_tend(downloads->pool);
	}
	if (transfer->has_progress)
		show_progress(downloads);
	return take_fd(&transfer->fd);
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
	fd = run_transfer(downloads, build_id);
	downloads->spent += now_ns() - downloads->began;
	file = open_with_build_id(fd, build_id);
	if (!file && fd != -ENOENT && !downloads->stopped && !downloads->warned) {
		log_warning(downloads->log, "debuginfod: cannot fetch the debug file of %s: %s",
			    label, fd < 0 ? errno_text(fd) : "the server sent another file");
		downloads->warned = true;
	}
	return file;
}
