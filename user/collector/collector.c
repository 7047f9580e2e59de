/* The collector's public functions. They wire capture, its thread and the pipeline together. */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/sized.h"
#include "collector/changes.h"
#include "collector/pipeline/capture_thread.h"
#include "collector/requests.h"

enum phase {
	PHASE_PLANNING,
	PHASE_ATTACHED,
	PHASE_RUNNING,
	PHASE_STOPPED,
	PHASE_FAILED,
};

struct bd_collector {
	enum phase phase;
	struct plan plan;
	struct mailbox mailbox;
	int recording_fd; /* until the pipeline takes it */
	bool is_recording;
	struct capture *capture;
	struct aux_capture *aux; /* NULL without hardware trace */
	struct pipeline *pipeline;
	struct capture_thread capture_thread;
	struct labelling labelling;
	struct snapshot *pending; /* begun, and not taken yet */
};

const char *bd_version(void)
{
	return BD_VERSION;
}

int bd_collector_create(const struct bd_options *options, struct bd_collector **collector,
			struct bd_error *error)
{
	struct bd_collector *created = calloc(1, sizeof(*created));

	if (!created)
		return fail_no_memory(error);

	int status = mailbox_init(&created->mailbox);

	if (status) {
		free(created);
		return fail(error, status, "cannot make an eventfd: %s", errno_text(status));
	}
	created->recording_fd = -1;
	labelling_init(&created->labelling);
	capture_thread_init(&created->capture_thread);
	status = plan_init(&created->plan, options, error);
	if (status)
		bd_collector_destroy(created);
	else
		*collector = created;
	return status;
}

static void tear_down(struct bd_collector *collector)
{
	capture_thread_stop(&collector->capture_thread);
	pipeline_destroy(TAKE(collector->pipeline));
	aux_capture_destroy(TAKE(collector->aux));
	capture_destroy(TAKE(collector->capture));
}

void bd_collector_destroy(struct bd_collector *collector)
{
	if (!collector)
		return;
	if (collector->capture)
		capture_stop_sampling(collector->capture);
	tear_down(collector);
	if (collector->pending)
		bd_profile_destroy(snapshot_end(collector->pending, NULL));
	labelling_deinit(&collector->labelling);
	plan_deinit(&collector->plan);
	mailbox_deinit(&collector->mailbox);
	close_fd(&collector->recording_fd);
	free(collector);
}

static int expect_planning(const struct bd_collector *collector, struct bd_error *error)
{
	return collector->phase == PHASE_PLANNING
		       ? 0
		       : fail(error, -EBUSY, "the collector has been attached or started already");
}

static int expect_started(const struct bd_collector *collector, struct bd_error *error)
{
	return collector->pipeline ? 0 : fail(error, -EINVAL, "the collector has not been started");
}

static int expect_changing(const struct bd_collector *collector, struct bd_error *error)
{
	if (collector->phase == PHASE_RUNNING && collector->plan.targets.changing)
		return 0;
	return fail(error, -EBUSY,
		    "targets are set before the start, or with `changing_targets` while it runs");
}

int bd_collector_add_target(struct bd_collector *collector, const struct bd_target *target,
			    struct bd_error *error)
{
	struct plan *plan = &collector->plan;
	struct bd_target ours;
	int status = sized_read(&ours, sizeof(ours), target, error);

	if (status || collector->phase == PHASE_PLANNING)
		return status ?: plan_add_target(plan, &ours, error);
	return expect_changing(collector, error)
		       ?: change_add_target(collector->pipeline, &plan->target_list, &ours, error);
}

int bd_collector_remove_target(struct bd_collector *collector, const struct bd_target *target,
			       struct bd_error *error)
{
	struct target_list *list = &collector->plan.target_list;
	struct bd_target ours;
	int status = sized_read(&ours, sizeof(ours), target, error);

	if (status)
		return status;
	if (collector->phase == PHASE_PLANNING)
		return target_list_remove(list, &ours) ? 0 : fail_no_such_target(error);
	return expect_changing(collector, error)
		       ?: change_remove_target(collector->pipeline, list, &ours, error);
}

int bd_collector_set_labels(struct bd_collector *collector, const struct bd_target *subject,
			    const char *labels, struct bd_error *error)
{
	struct bd_target ours;
	int status = sized_read(&ours, sizeof(ours), subject, error);

	if (!status && ours.kind == BD_TARGET_PROCESS && ours.pid > 0)
		status = target_find_pid(ours.pid, &ours.pid, error);
	/* Labels may still be taken off a process that has ended. */
	if (status && (status != -ESRCH || (labels && *labels)))
		return status;
	return labelling_set(&collector->labelling, &ours, labels, error);
}

int bd_collector_set_frequency(struct bd_collector *collector, unsigned int event,
			       uint32_t frequency, struct bd_error *error)
{
	const struct plan *plan = &collector->plan;

	if (collector->phase != PHASE_RUNNING)
		return fail(error, -EINVAL, "only a running collector's rate can be changed");
	if (collector->is_recording)
		return fail(error, -ENOTSUP, "a streamed recording has one rate: use snapshots");
	if (event >= plan->events.count || plan->events.items[event].hidden)
		return fail(error, -ENOENT, "there is no event %u", event);
	if (!frequency)
		return fail(error, -ERANGE, "a frequency must be above 0");
	return check_rate(frequency, error)
		       ?: change_frequency(collector->pipeline, &plan->events.items[event], event,
					   frequency, error);
}

int bd_collector_add_event(struct bd_collector *collector, const struct bd_event *event,
			   struct bd_error *error)
{
	return expect_planning(collector, error) ?: plan_add_event(&collector->plan, event, error);
}

int bd_collector_record(struct bd_collector *collector, int fd, struct bd_error *error)
{
	int status = expect_planning(collector, error);

	if (status)
		return status;
	if (collector->plan.options.window_ns)
		return fail(error, -EINVAL,
			    "a window cannot be streamed: write a snapshot of it instead");
	if (collector->is_recording)
		return fail(error, -EEXIST, "a collector streams only one recording");
	collector->recording_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (collector->recording_fd < 0)
		return fail(error, last_errno(), "cannot record to descriptor %d: %s", fd,
			    errno_text(-errno));
	collector->is_recording = true;
	return 0;
}

static int attach(struct bd_collector *collector, struct bd_error *error)
{
	const struct plan *plan = &collector->plan;
	int status = capture_create(&plan->capture, &collector->capture, error);

	if (!status && plan->aux.spec)
		status = aux_capture_create(&plan->aux, collector->capture, &collector->aux, error);
	if (status == -EMFILE)
		return fail_no_descriptors(error);
	return status ?: check_spare_descriptors(error);
}

/* Enters `phase`, or releases everything if the step towards it has failed with `status`. */
static int enter_phase(struct bd_collector *collector, enum phase phase, int status)
{
	if (status)
		tear_down(collector);
	collector->phase = status ? PHASE_FAILED : phase;
	return status;
}

int bd_collector_attach(struct bd_collector *collector, struct bd_error *error)
{
	int status = expect_planning(collector, error) ?: plan_settle(&collector->plan, error);

	return status ?: enter_phase(collector, PHASE_ATTACHED, attach(collector, error));
}

static int start(struct bd_collector *collector, struct bd_error *error)
{
	const struct pipeline_options options = {
		&collector->plan,    collector->capture,    collector->aux,
		&collector->mailbox, &collector->labelling, &collector->recording_fd,
	};
	int status = pipeline_create(&options, &collector->pipeline)
			     ?: capture_thread_start(&collector->capture_thread, &options,
						     &collector->pipeline->inbox);

	if (status)
		return fail(error, status, "cannot start the collector's threads: %s",
			    errno_text(status));
	status = pipeline_run(collector->pipeline, step_start, error);
	status = status ?: aux_capture_start(collector->aux, error);
	return status ?: bd_collector_step(collector, error);
}

int bd_collector_start(struct bd_collector *collector, struct bd_error *error)
{
	int status = collector->phase == PHASE_ATTACHED ? 0 : bd_collector_attach(collector, error);

	return status ?: enter_phase(collector, PHASE_RUNNING, start(collector, error));
}

int bd_collector_fd(const struct bd_collector *collector)
{
	return collector->mailbox.fd;
}

int bd_collector_step(struct bd_collector *collector, struct bd_error *error)
{
	const struct plan *plan = &collector->plan;
	int status = mailbox_deliver(&collector->mailbox, &plan->log, error);

	occurrences_deliver(&collector->mailbox, plan->options.on_occurrence, plan->log.context);
	chunks_deliver(&collector->mailbox, plan->options.on_aux, plan->log.context);
	if (collector->pending && snapshot_is_ready(collector->pending))
		eventfd_write(collector->mailbox.fd, 1);
	return status;
}

int bd_collector_stop(struct bd_collector *collector, struct bd_error *error)
{
	if (collector->phase == PHASE_RUNNING) {
		capture_stop_sampling(collector->capture);
		aux_capture_stop(collector->aux);
		capture_warn_of_skips(collector->capture, &collector->mailbox.log);

		uint64_t time = now_ns();

		capture_thread_hurry(&collector->capture_thread, time);
		pipeline_run(collector->pipeline, step_close_waits, NULL);
		capture_thread_stop(&collector->capture_thread);
		pipeline_run(collector->pipeline, step_stop, &time);
		collector->phase = PHASE_STOPPED;
		/* The last occurrences must not wait for the kernel's grace periods. */
		bd_collector_step(collector, NULL);
		pipeline_run(collector->pipeline, step_detach, NULL);
	}
	return expect_started(collector, error) ?: bd_collector_step(collector, error);
}

int bd_collector_set_outcome(struct bd_collector *collector, const struct bd_outcome *outcome,
			     struct bd_error *error)
{
	struct bd_outcome ours;
	int status = sized_read(&ours, sizeof(ours), outcome, error);

	if (status)
		return status;
	if (collector->phase != PHASE_STOPPED)
		return fail(error, -EINVAL, "only a stopped collector has an outcome");
	if (ours.ending > BD_ENDING_STOPPED)
		return fail(error, -EINVAL, "unknown ending: %d", ours.ending);
	if ((unsigned int)ours.status > UINT8_MAX || (unsigned int)ours.signal > UINT8_MAX)
		return fail(error, -ERANGE, "a status or a signal must be from 0 to 255");
	return pipeline_run(collector->pipeline, step_set_outcome, &ours);
}

int bd_collector_stats(struct bd_collector *collector, struct bd_stats *stats)
{
	struct bd_stats ours = {.backend = "", .mapping_source = ""};

	if (collector->pipeline) {
		ours = pipeline_stats(collector->pipeline);
		ours.cpu_ns += collector->capture_thread.cpu_ns;
	}
	return sized_write(stats, &ours, sizeof(ours));
}

int bd_collector_snapshot(struct bd_collector *collector, struct bd_profile **profile,
			  struct bd_error *error)
{
	return bd_collector_snapshot_from(collector, 0, profile, error);
}

static struct snapshot *begin_snapshot(struct bd_collector *collector, uint64_t from)
{
	aux_capture_flush(collector->aux);

	uint64_t time = collector->phase == PHASE_RUNNING ? now_ns() : UINT64_MAX;

	capture_thread_hurry(&collector->capture_thread, time);
	return request_snapshot(collector->pipeline, from, time);
}

int bd_collector_snapshot_from(struct bd_collector *collector, uint64_t from,
			       struct bd_profile **profile, struct bd_error *error)
{
	int status = expect_started(collector, error);

	if (status)
		return status;

	struct snapshot *snapshot = begin_snapshot(collector, from);
	struct bd_profile *taken = snapshot ? snapshot_end(snapshot, collector->pipeline) : NULL;

	if (taken)
		*profile = taken;
	bd_collector_step(collector, NULL);
	return taken ? 0 : fail_no_memory(error);
}

int bd_collector_begin_snapshot(struct bd_collector *collector, uint64_t from,
				struct bd_error *error)
{
	int status = expect_started(collector, error);

	if (status)
		return status;
	if (collector->pending)
		return fail(error, -EBUSY, "a snapshot has been begun already: take it first");
	collector->pending = begin_snapshot(collector, from);
	return collector->pending ? 0 : fail_no_memory(error);
}

int bd_collector_take_snapshot(struct bd_collector *collector, struct bd_profile **profile,
			       struct bd_error *error)
{
	*profile = NULL;
	if (!collector->pending)
		return fail(error, -EINVAL, "no snapshot has been begun");
	if (!snapshot_is_ready(collector->pending))
		return fail(error, -EAGAIN, "the snapshot is not ready yet");
	*profile = snapshot_end(TAKE(collector->pending), collector->pipeline);
	return *profile ? 0 : fail_no_memory(error);
}

int bd_collector_finish_recording(struct bd_collector *collector, const struct bd_profile *named,
				  struct bd_error *error)
{
	if (collector->phase != PHASE_STOPPED || !collector->is_recording)
		return fail(error, -EINVAL, "only a stopped collector's recording can be finished");

	int status = request_finish_recording(collector->pipeline, named);

	bd_collector_step(collector, NULL);
	return status ? fail(error, status, "%s", errno_text(status)) : 0;
}
