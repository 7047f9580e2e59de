/*
 * Asks debuginfod servers that $DEBUGINFOD_URLS does not name. elfutils' client takes its servers
 * from that variable alone, and a library must not set it. Nothing is cached.
 */
#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/caller_state.h"
#include "base/error.h"
#include "base/file.h"
#include "symbol/transfer.h"

#define HTTP_NOT_FOUND 404
#define REDIRECTS_MAX 10L

struct curl_calls {
	CURL *(*init)(void);
	CURLcode (*setopt)(CURL *curl, CURLoption option, ...);
	CURLcode (*perform)(CURL *curl);
	CURLcode (*getinfo)(CURL *curl, CURLINFO info, ...);
	void (*cleanup)(CURL *curl);
};

struct download {
	struct debuginfod_transfer *job;
	struct curl_calls calls;
	int fd, write_error;
};

#define LOAD(library, calls, name)                                                                 \
	((calls)->name = (typeof((calls)->name))dlsym(library, "curl_easy_" #name))

static bool load_calls(void *library, struct curl_calls *calls)
{
	return LOAD(library, calls, init) && LOAD(library, calls, setopt) &&
	       LOAD(library, calls, perform) && LOAD(library, calls, getinfo) &&
	       LOAD(library, calls, cleanup);
}

static size_t on_data(char *bytes, size_t size, size_t count, void *context)
{
	struct download *download = context;

	download->write_error = write_all(download->fd, bytes, size * count);
	return download->write_error ? 0 : size * count;
}

static int on_transfer(void *context, curl_off_t total, curl_off_t bytes, curl_off_t to_send,
		       curl_off_t sent)
{
	(void)to_send;
	(void)sent;
	return transfer_report_progress(context, bytes, total);
}

static int failure_of(const struct download *download, CURL *curl, CURLcode result)
{
	long detail = 0;

	switch (result) {
	case CURLE_OK:
		return 0;
	case CURLE_FILE_COULDNT_READ_FILE:
		return -ENOENT;
	case CURLE_HTTP_RETURNED_ERROR:
		download->calls.getinfo(curl, CURLINFO_RESPONSE_CODE, &detail);
		return detail == HTTP_NOT_FOUND ? -ENOENT : -EREMOTEIO;
	case CURLE_ABORTED_BY_CALLBACK:
		return -ECANCELED;
	case CURLE_COULDNT_RESOLVE_HOST:
		return -EHOSTUNREACH;
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_URL_MALFORMAT:
		return -EINVAL;
	default:
		download->calls.getinfo(curl, CURLINFO_OS_ERRNO, &detail);
		return download->write_error ?: detail > 0 ? (int)-detail : -EIO;
	}
}

static int transfer(struct download *download, const char *url)
{
	const struct curl_calls *calls = &download->calls;
	CURL *curl = calls->init();

	if (!curl)
		return -ENOMEM;
	calls->setopt(curl, CURLOPT_USERAGENT, "backdraft/" BD_VERSION);
	calls->setopt(curl, CURLOPT_NOSIGNAL, 1L);
	calls->setopt(curl, CURLOPT_FAILONERROR, 1L);
	calls->setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
	calls->setopt(curl, CURLOPT_MAXREDIRS, REDIRECTS_MAX);
	calls->setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
	calls->setopt(curl, CURLOPT_WRITEDATA, download);
	calls->setopt(curl, CURLOPT_XFERINFOFUNCTION, on_transfer);
	calls->setopt(curl, CURLOPT_XFERINFODATA, download->job);
	calls->setopt(curl, CURLOPT_NOPROGRESS, 0L);

	int status = failure_of(download, curl,
				calls->setopt(curl, CURLOPT_URL, url) ?: calls->perform(curl));

	calls->cleanup(curl);
	return status;
}

/* Debug files can be large, so one is kept in memory only where no disk will take it. */
static int open_nameless(void)
{
	int fd = open(secure_getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (fd < 0)
		fd = memfd_create("debuginfo", MFD_CLOEXEC);
	return fd < 0 ? last_errno() : fd;
}

static int fetch_from(struct download *download, const char *server, int length)
{
	AUTO_CLOSE int fd = open_nameless();
	char *url;

	if (fd < 0)
		return fd;
	length -= server[length - 1] == '/';
	if (asprintf(&url, "%.*s/buildid/%s/debuginfo", length, server, download->job->build_id) <
	    0)
		return -ENOMEM;
	download->fd = fd;

	int status = transfer(download, url);

	free(url);
	return status ?: take_fd(&fd);
}

int servers_fetch(void *library, const char *urls, struct debuginfod_transfer *job)
{
	CLEANUP(caller_state_restore) struct caller_state saved = caller_state_save();
	struct download download = {.job = job};
	int failure = -ENOENT;

	if (!load_calls(library, &download.calls))
		return -ENOSYS;
	for (const char *at = urls; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
		int result = fetch_from(&download, at, (int)strcspn(at, " "));

		if (result >= 0 || result == -ECANCELED)
			return result;
		failure = failure == -ENOENT ? result : failure;
	}
	return failure;
}
