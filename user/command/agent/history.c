#include "command/agent/history.h"

#include "command/agent/server.h"
#include "command/common/message.h"

/* A kill costs at most this much. Each slice costs a snapshot and a write. */
#define SLICE_NS (4 * NS_PER_S)
/* Making room begins no further merge after this long, so that the next slice is not held up. */
#define MAKE_ROOM_NS NS_PER_S

/* A job that hangs on the disk may outlive the agent's state, so it holds a reference. */
struct shared_store {
	_Atomic unsigned int owners;
	pthread_mutex_t lock;
	struct history_store store;
};

struct slice_job {
	struct snapshot_job snapshot;
	struct history *history; /* for the event loop only */
	struct shared_store *shared;
	uint64_t limit;
	bool is_last, resumes;
	/* The results. */
	struct slice_gap held;
	uint64_t end;
	struct history_upkeep upkeep; /* what this job has added, and all bytes */
};

static const struct logger agent_log = {.write = print_log};

const char *history_loss_name(enum history_loss loss)
{
	static const char *const names[HISTORY_LOSSES] = {"slow_disk", "full_disk", "locked",
							  "unwritable"};

	return names[loss];
}

static void release(struct shared_store *shared)
{
	if (!shared || --shared->owners)
		return;
	history_store_deinit(&shared->store);
	pthread_mutex_destroy(&shared->lock);
	free(shared);
}

static int write_slice(struct snapshot_job *snapshot)
{
	struct slice_job *job = (struct slice_job *)snapshot;
	struct history_store *store = &job->shared->store;
	const struct bd_profile *slice = snapshot->profile;
	AUTO_LOCK(&job->shared->lock);

	job->held = (struct slice_gap){slice->info.end - slice->info.start, slice->samples.count};
	job->end = slice->info.end;
	store->limit = job->limit;

	int err = history_store_append(store, slice, &snapshot->error);

	bd_profile_destroy(TAKE(snapshot->profile));
	history_store_make_room(store, now_ns() + MAKE_ROOM_NS);
	if (job->is_last)
		history_store_close(store);
	job->upkeep = store->upkeep;
	store->upkeep = (struct history_upkeep){.bytes = store->upkeep.bytes};
	return err;
}

static void give_up(struct history *history, enum history_loss loss, struct slice_gap gap)
{
	history->given_up[loss].ns += gap.ns;
	history->given_up[loss].samples += gap.samples;
}

static enum history_loss loss_of(int failure)
{
	if (failure == -ENOSPC || failure == -EDQUOT || failure == -EFBIG)
		return HISTORY_FULL_DISK;
	return failure == -EWOULDBLOCK ? HISTORY_LOCKED : HISTORY_UNWRITABLE;
}

static void add_upkeep(struct history_upkeep *sum, const struct history_upkeep *more)
{
	sum->bytes = more->bytes;
	sum->merges += more->merges;
	sum->failures += more->failures;
	sum->expired_samples += more->expired_samples;
	sum->damaged_files += more->damaged_files;
}

static void finish_slice(struct snapshot_job *snapshot)
{
	const struct slice_job *job = (struct slice_job *)snapshot;
	struct history *history = job->history;

	history->under_way--;
	add_upkeep(&history->upkeep, &job->upkeep);
	if (snapshot->gap.ns && !job->resumes) {
		give_up(history, HISTORY_SLOW_DISK, snapshot->gap);
		print_warning("the history lacks %s, which left the window before it could be "
			      "written: the disk is slow, or the window too small",
			      show_duration(snapshot->gap.ns).text);
	}
	if (snapshot->status) {
		give_up(history, loss_of(snapshot->status), job->held);
	} else {
		history->written_samples += job->held.samples;
		history->written_until = job->end;
	}
	if (snapshot->status && snapshot->status != history->failure)
		print_warning("keeping no history for now: %s", snapshot->error.message);
	else if (!snapshot->status && history->failure)
		print_notice("keeping history again");
	history->failure = snapshot->status;
}

static void deinit_slice(struct snapshot_job *snapshot)
{
	release(((struct slice_job *)snapshot)->shared);
}

static void take_slice(struct history *history, bool is_last)
{
	static const struct snapshot_job_type type = {write_slice, finish_slice, deinit_slice};
	struct slice_job *job = history->store ? calloc(1, sizeof(*job)) : NULL;

	/* Without memory, the next slice will include this one. */
	if (!job)
		return;
	job->snapshot.type = &type;
	job->snapshot.lane = LANE_SLICES;
	job->history = history;
	job->shared = history->store;
	job->shared->owners++;
	job->limit = history->limit;
	job->is_last = is_last;
	job->resumes = history->resumes;
	history->resumes = false;
	history->under_way++;
	collector_thread_submit(history->collector_thread, &job->snapshot);
}

void history_flush(struct history *history)
{
	take_slice(history, false);
}

void history_stop(struct history *history)
{
	take_slice(history, true);
	event_del(history->timer);
	release(TAKE(history->store));
}

static void on_timer(int fd __attribute__((unused)), short what __attribute__((unused)),
		     void *argument)
{
	struct history *history = argument;

	if (!history->under_way)
		history_flush(history);
}

int history_init(struct history *history, struct event_base *base,
		 struct collector_thread *collector_thread, struct bd_error *error)
{
	*history = (struct history){.collector_thread = collector_thread};
	history->timer = event_new(base, -1, EV_PERSIST, on_timer, history);
	return history->timer ? 0 : fail_no_memory(error);
}

void history_deinit(struct history *history)
{
	if (history->timer)
		event_free(history->timer);
	release(history->store);
}

static struct shared_store *create_store(const struct saving_settings *settings)
{
	struct shared_store *shared = calloc(1, sizeof(*shared));

	if (shared && !history_store_init(&shared->store, settings->directory,
					  settings->history_limit, &agent_log)) {
		shared->owners = 1;
		pthread_mutex_init(&shared->lock, NULL);
		return shared;
	}
	free(shared);
	print_warning("keeping no history: out of memory");
	return NULL;
}

void history_configure(struct history *history, const struct saving_settings *settings)
{
	struct shared_store *fresh = settings->history_limit ? create_store(settings) : NULL;

	if (fresh && history->store &&
	    strcmp(fresh->store.folder.path, history->store->store.folder.path) == 0) {
		release(fresh);
	} else {
		history_stop(history);
		history->store = fresh;
		history->resumes = true;
	}
	history->limit = settings->history_limit;
	if (!history->store)
		return;
	/* The window is the buffer, so it must hold more than one slice. */
	timer_set(history->timer, MIN(SLICE_NS, settings->window_ns / 4));
	if (!history->under_way)
		history_flush(history);
}

const char *history_path(const struct history *history)
{
	return history->store && history->failure != -EWOULDBLOCK
		       ? history->store->store.folder.path
		       : NULL;
}
