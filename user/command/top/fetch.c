#include "command/top/fetch.h"

#include <sys/eventfd.h>

#include "base/error.h"
#include "base/thread.h"

static void *run(void *argument)
{
	struct top_fetch *fetch = argument;
	struct bd_profile *profile;

	top_snapshot_deinit(&fetch->snapshot);
	fetch->error.code = 0;
	if (!bd_collector_snapshot(fetch->session->collector, &profile, &fetch->error) &&
	    top_snapshot_init(&fetch->snapshot, profile))
		error_format(&fetch->error, -ENOMEM, "out of memory");
	eventfd_write(fetch->done_fd, 1);
	return NULL;
}

int top_fetch_start(struct top_fetch *fetch, struct bd_error *error)
{
	int err = thread_start(&fetch->thread, "bd-snapshot", run, fetch);

	if (err)
		return fail(error, err, "cannot start a thread: %s", errno_text(err));
	session_lend_collector(fetch->session, true);
	fetch->started_at = now_ns();
	return 0;
}

bool top_fetch_is_done(const struct top_fetch *fetch)
{
	return poll(&(struct pollfd){.fd = fetch->done_fd, .events = POLLIN}, 1, 0) > 0;
}

int top_fetch_finish(struct top_fetch *fetch, struct bd_error *error)
{
	eventfd_t ignored;

	if (!fetch->started_at)
		return 0;
	pthread_join(fetch->thread, NULL);
	eventfd_read(fetch->done_fd, &ignored);
	session_lend_collector(fetch->session, false);
	fetch->started_at = 0;
	if (fetch->error.code)
		*error = fetch->error;
	return fetch->error.code;
}
