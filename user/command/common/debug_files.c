#include "command/common/debug_files.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

#include "command/common/message.h"
#include "command/common/trusted_path.h"
#include "command/common/units.h"

#define REDRAW_NS (100 * NS_PER_MS)

struct download_progress {
	sigset_t interrupt;
	uint64_t drawn_at;
	bool abandoned;
};

int option_debug_dir(const char *text, void *field, struct bd_error *error)
{
	return option_directory(text, &text, error) ?: option_text_list(text, field, error);
}

const struct cli_option debug_file_options[] = {
	{"debug-dir", 0, "DIR", "look for debug files in DIR too, by build id; may be repeated",
	 OPTION(debug_dir, struct debug_files, options.debug_dirs)},
	{"no-debuginfod", 0, NULL, "do not ask the servers in DEBUGINFOD_URLS",
	 OPTION(flag, struct debug_files, no_debuginfod)},
	{"debuginfod-timeout", 0, "DURATION", "the limit for all downloads together (default 30s)",
	 OPTION(duration, struct debug_files, options.debuginfod_deadline_ns)},
	{0},
};

void debug_files_deinit(struct debug_files *debug)
{
	option_list_free(debug->options.debug_dirs);
}

static bool on_progress(void *context, const char *file, uint64_t bytes, uint64_t total)
{
	struct download_progress *downloads = context;

	if (sigtimedwait(&downloads->interrupt, NULL, &(struct timespec){0}) > 0)
		downloads->abandoned = true;
	if (now_ns() - downloads->drawn_at >= REDRAW_NS) {
		downloads->drawn_at = now_ns();
		status_line_show("Downloading symbols for %s: %s%s%s (Ctrl-C skips)",
				 path_base(file), show_size(bytes).text, total ? " of " : "",
				 total ? show_size(total).text : "");
	}
	return !downloads->abandoned;
}

static bool is_planted(const char *top, const char *below)
{
	char path[PATH_MAX];
	struct stat status;

	snprintf(path, sizeof(path), "%s/%s", top, below);

	AUTO_CLOSE int cache = trusted_path_open(AT_FDCWD, path);

	if (cache != -EUNTRUSTED &&
	    (cache < 0 || fstat(cache, &status) != 0 || owner_is_trusted(status.st_uid)))
		return false;
	print_warning("debuginfod: will not download to %s, which another user controls: set "
		      "DEBUGINFOD_CACHE_PATH",
		      path);
	return true;
}

/* elfutils' client follows every link on the way to its cache, and in it. */
static bool cache_is_planted(void)
{
	/* It treats an empty variable as unset, and without HOME it uses /. */
	const char *given = getenv("DEBUGINFOD_CACHE_PATH") ?: "";
	const char *caches = getenv("XDG_CACHE_HOME") ?: "", *home = getenv("HOME") ?: "";

	if (*given)
		return is_planted(given, "");
	return is_planted(home, ".debuginfod_client_cache") ||
	       (*caches ? is_planted(caches, "debuginfod_client")
			: is_planted(home, ".cache/debuginfod_client"));
}

const char *debug_files_servers(const struct debug_files *debug)
{
	const char *urls = debug->no_debuginfod ? NULL : getenv("DEBUGINFOD_URLS");

	return urls && *urls && !cache_is_planted() ? urls : NULL;
}

void debug_files_apply(const struct debug_files *debug, struct bd_profile *profile)
{
	struct download_progress downloads = {0};
	struct bd_symbol_options options = debug->options;
	struct bd_error error;
	sigset_t before;

	options.size = sizeof(options);
	options.debuginfod_urls = debug_files_servers(debug);
	options.on_progress = on_progress;
	options.on_log = print_log;
	options.context = &downloads;
	if (!options.debug_dirs && !options.debuginfod_urls)
		return;
	sigemptyset(&downloads.interrupt);
	if (options.debuginfod_urls)
		sigaddset(&downloads.interrupt, SIGINT);
	pthread_sigmask(SIG_BLOCK, &downloads.interrupt, &before);
	if (bd_profile_symbolize(profile, &options, &error))
		print_warning("%s", error.message);
	status_line_erase();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
