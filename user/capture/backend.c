/* Chooses a backend, and passes capture.h's calls on to it. */
#include "capture/backend.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/thread.h"

#define RING_BYTES_MIN (64 * KIB)

static int create_with(const struct capture_backend *backend, const struct capture_options *options,
		       struct capture **capture, bool *unavailable, struct bd_error *error)
{
	struct capture *created = calloc(1, backend->size);

	if (!created)
		return fail_no_memory(error);
	*created = (struct capture){
		.backend = backend,
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.wake_fd = -1,
		.extents_link = -1,
	};
	pthread_mutex_init(&created->switching, NULL);

	int status = created->epoll < 0 ? fail(error, last_errno(), "cannot make an epoll: %s",
					       errno_text(-errno))
					: backend->set_up(created, options, error);

	*unavailable = created->unavailable;
	if (!status && !created->facts.user_only)
		program_extents_read(&created->facts.other_programs, created->extents_link);
	if (status)
		capture_destroy(created);
	else
		*capture = created;
	return status;
}

/* Each attempt loads BPF again, so this skips the sizes that clearly exceed the limit. */
static size_t smaller_ring(size_t bytes)
{
	/* By default the kernel allows this much for each CPU before RLIMIT_MEMLOCK applies. */
	uint64_t share = 512 * KIB;
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
		share += MIN(limit.rlim_cur, 1024 * GIB) / MAX(1, sysconf(_SC_NPROCESSORS_ONLN));
	do
		bytes /= 2;
	while (bytes > RING_BYTES_MIN && 2 * bytes > share);
	return bytes;
}

static int create_with_bpf(const struct capture_options *options, struct capture **capture,
			   bool *unavailable, struct bd_error *error)
{
	struct capture_options fitted = *options;
	int status;

	while ((status = create_with(&bpf_backend, &fitted, capture, unavailable, error)) ==
		       -ENOBUFS &&
	       !options->given.buffer_size && fitted.ring_bytes > RING_BYTES_MIN) {
		fitted.ring_bytes = smaller_ring(fitted.ring_bytes);
		fitted.stack_limit = MIN(fitted.stack_limit, fitted.ring_bytes / 2);
	}
	if (!status && fitted.ring_bytes < options->ring_bytes)
		log_notice(options->log,
			   "locked memory is short, so sample rings have %zuK and stacks at most "
			   "%zuK: raise `ulimit -l`, or add CAP_IPC_LOCK",
			   fitted.ring_bytes / 1024, fitted.stack_limit / 1024);
	return status;
}

int capture_create(const struct capture_options *options, struct capture **capture,
		   struct bd_error *error)
{
	struct capture_options fallback = *options;
	struct bd_error failure;
	bool unavailable = false;

	if (options->given.backend == BD_BACKEND_PERF)
		return create_with(&perf_backend, options, capture, &unavailable, error);

	int status = create_with_bpf(options, capture, &unavailable, &failure);

	if (!status)
		return 0;
	if (!unavailable || options->given.backend == BD_BACKEND_BPF)
		return fail(error, status, "%s", failure.message);
	fallback.bpf_failure = failure.message;
	return create_with(&perf_backend, &fallback, capture, &unavailable, error);
}

int fail_for_want_of_bpf(const struct capture_options *options, const char *what,
			 const char *instead, struct bd_error *error)
{
	if (options->bpf_failure)
		return fail(error, -ENOTSUP, "%s needs BPF; %s", what, options->bpf_failure);
	return fail(error, -ENOTSUP, "%s needs BPF: leave out `--backend perf`, or %s", what,
		    instead);
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	capture->backend->tear_down(capture);
	hotplug_deinit(&capture->hotplug);
	vec_free(&capture->facts.other_programs.functions);
	pthread_mutex_destroy(&capture->switching);
	close_fd(&capture->extents_link);
	close_fd(&capture->epoll);
	free(capture);
}

/* Edge-triggered: the metadata ringbuf is readable long before it is worth a wake-up. */
int capture_watch(struct capture *capture, int fd, enum wake_source source)
{
	struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u32 = source};

	return epoll_ctl(capture->epoll, EPOLL_CTL_ADD, fd, &event) ? last_errno() : 0;
}

bool capture_wait(struct capture *capture, int wake_fd, uint64_t deadline)
{
	struct epoll_event events[64];
	uint64_t now = now_ns(), wait = deadline > now ? deadline - now : 0;
	bool filling = false;

	if (wake_fd != capture->wake_fd && !capture_watch(capture, wake_fd, WAKE_OTHER))
		capture->wake_fd = wake_fd;

	int count = epoll_wait(capture->epoll, events, ARRAY_SIZE(events),
			       (int)((wait + NS_PER_MS - 1) / NS_PER_MS));

	for (int i = 0; i < count; i++)
		filling |= events[i].data.u32 == WAKE_SAMPLES;
	return filling;
}

const struct capture_facts *capture_facts(const struct capture *capture)
{
	return &capture->facts;
}

int capture_start_sampling(struct capture *capture, struct bd_error *error)
{
	AUTO_LOCK(&capture->switching);

	int status = capture->backend->start_sampling(capture, error);

	capture->sampling = !status;
	return status;
}

void capture_stop_sampling(struct capture *capture)
{
	AUTO_LOCK(&capture->switching);
	capture->sampling = false;
	capture->backend->stop_sampling(capture);
}

int capture_follow_cpus(struct capture *capture, const struct logger *log, struct record_list *out)
{
	AUTO_LOCK(&capture->switching);
	return capture->sampling ? hotplug_follow(capture, log, out) : 0;
}

void capture_detach(struct capture *capture)
{
	capture->backend->detach(capture);
	hotplug_deinit(&capture->hotplug);
}

int capture_drain_metadata(struct capture *capture, struct record_list *out)
{
	return capture->backend->drain_metadata(capture, out);
}

int capture_drain_all(struct capture *capture, struct record_list *out)
{
	return capture->backend->drain_all(capture, out);
}

int capture_prepare_process_scan(const struct capture *capture, struct process_scan *scan)
{
	*scan = (struct process_scan){.link = -1};
	return capture->backend->prepare_process_scan(capture, scan);
}

void capture_count(const struct capture *capture, size_t event, struct bd_ledger *ledger)
{
	capture->backend->count(capture, event, ledger);
}

uint64_t capture_written(const struct capture *capture, size_t event, size_t lane)
{
	return capture->backend->written(capture, event, lane);
}

uint64_t capture_skipped(const struct capture *capture, size_t event)
{
	const struct capture_backend *backend = capture->backend;

	return backend->skipped_samples ? backend->skipped_samples(capture, event) : 0;
}

int capture_extents_link(const struct capture *capture)
{
	return capture->extents_link < 0 ? -1 : fcntl(capture->extents_link, F_DUPFD_CLOEXEC, 0);
}

void capture_warn_of_skips(const struct capture *capture, const struct logger *log)
{
	const struct capture_backend *backend = capture->backend;
	unsigned long long hits = backend->skipped_hits ? backend->skipped_hits(capture) : 0;

	if (hits)
		log_notice(log,
			   "the kernel skipped %llu hits of tracepoints or probes, in any process, "
			   "that came while it handled another; they are in no ledger",
			   hits);
}

int capture_set_cgroup_target(struct capture *capture, struct cgroup_identity cgroup, bool target)
{
	const struct capture_backend *backend = capture->backend;

	return backend->set_cgroup_target ? backend->set_cgroup_target(capture, cgroup, target)
					  : -ENOTSUP;
}

int capture_retarget(struct capture *capture, const struct capture_targets *targets,
		     uint32_t leaving_pid)
{
	return capture->backend->retarget(capture, targets, leaving_pid);
}

int capture_set_rate(struct capture *capture, size_t event, uint64_t rate)
{
	if (!capture->backend->set_rate)
		return -ENOTSUP;
	AUTO_LOCK(&capture->switching);
	return capture->backend->set_rate(capture, event, rate);
}
