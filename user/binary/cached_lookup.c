#include "binary/cached_lookup.h"

#include <fcntl.h>
#include <linux/openat2.h>

#include "base/file.h"
#include "base/pool.h"
#include "binary/locate.h"

#define LOOKUP_SWITCH "BACKDRAFT_LOOKUP"
/* A little more than a pool takes to count a thread as stuck, and to start another. */
#define WAIT_NS (300 * NS_PER_MS)
/* While this many lookups hang, no more are tried. */
#define HANGING_MAX 8

struct statx_job {
	struct job job;
	int root;
	bool found;
	struct statx status;
	char path[];
};

static bool read_status(int root, const char *path, uint64_t resolve, struct statx *status)
{
	AUTO_CLOSE int fd = resolve_at(root, path,
				       resolve | RESOLVE_NO_SYMLINKS |
					       (root == AT_FDCWD ? 0 : RESOLVE_IN_ROOT));

	return fd >= 0 && file_status(fd, status);
}

bool cached_lookup_needs_thread(void)
{
	const char *forced = secure_getenv(LOOKUP_SWITCH);

	if (forced && strcmp(forced, "thread") == 0)
		return true;

	AUTO_CLOSE int fd = resolve_at(AT_FDCWD, "/", RESOLVE_CACHED);

	return fd == -EINVAL;
}

static void run_job(struct job *job)
{
	struct statx_job *lookup = (struct statx_job *)job;

	lookup->found = read_status(lookup->root, lookup->path, 0, &lookup->status);
}

static void destroy_job(struct job *job)
{
	struct statx_job *lookup = (struct statx_job *)job;

	if (lookup->root != AT_FDCWD)
		close_fd(&lookup->root);
	free(lookup);
}

void cached_lookup_deinit(struct cached_lookup *lookup)
{
	pool_destroy(lookup->pool);
	*lookup = (struct cached_lookup){0};
}

static bool ask_thread(struct pool *pool, int root, const char *path, struct statx *status)
{
	static const struct job_type type = {run_job, NULL, destroy_job};
	size_t size = strlen(path) + 1;
	struct statx_job *lookup = calloc(1, sizeof(*lookup) + size);
	bool found = false;

	if (!lookup)
		return false;
	lookup->job.type = &type;
	lookup->root = root == AT_FDCWD ? root : fcntl(root, F_DUPFD_CLOEXEC, 0);
	memcpy(lookup->path, path, size);
	if (lookup->root != -1 && pool_backlog(pool) < HANGING_MAX) {
		pool_submit(pool, &lookup->job);
		if (!pool_wait(pool, now_ns() + WAIT_NS) && !pool_give_up(pool))
			return false;
		found = lookup->found;
		*status = lookup->status;
	}
	destroy_job(&lookup->job);
	return found;
}

bool cached_lookup_status(struct cached_lookup *lookup, int root, const char *path,
			  struct statx *status)
{
	if (!lookup->has_chosen && cached_lookup_needs_thread())
		lookup->pool = pool_create("bd-lookup", 1, PRIORITY_HIGH, NULL, NULL);
	lookup->has_chosen = true;
	return lookup->pool ? ask_thread(lookup->pool, root, path, status)
			    : read_status(root, path, RESOLVE_CACHED, status);
}
