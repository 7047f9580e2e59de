/* A collector's life, from its plan to its end. It wires capture and the pipeline together. */
#include "collector/collector.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/sized.h"
#include "capture/bpf/interpreters.h"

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

	int status = mailbox_init(&created->inputs.mailbox);

	created->inputs.recording_fd = -1;
	labelling_init(&created->inputs.labelling);
	capture_thread_init(&created->capture_thread, &created->inputs);
	status = status ? fail(error, status, "cannot make an eventfd: %s", errno_text(status))
			: plan_init(&created->inputs.plan, options, error);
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
	aux_capture_destroy(TAKE(collector->inputs.aux));
	capture_destroy(TAKE(collector->inputs.capture));
}

void bd_collector_destroy(struct bd_collector *collector)
{
	if (!collector)
		return;
	if (collector->inputs.capture)
		capture_stop_sampling(collector->inputs.capture);
	tear_down(collector);
	bd_profile_destroy(collector->pending.profile);
	labelling_deinit(&collector->inputs.labelling);
	plan_deinit(&collector->inputs.plan);
	mailbox_deinit(&collector->inputs.mailbox);
	close_fd(&collector->inputs.recording_fd);
	free(collector);
}

static int expect_planning(const struct bd_collector *collector, struct bd_error *error)
{
	return collector->phase == PHASE_PLANNING
		       ? 0
		       : fail(error, -EBUSY, "the collector has been attached or started already");
}

int bd_collector_add_event(struct bd_collector *collector, const struct bd_event *event,
			   struct bd_error *error)
{
	return expect_planning(collector, error)
		       ?: plan_add_event(&collector->inputs.plan, event, error);
}

int bd_collector_record(struct bd_collector *collector, int fd, struct bd_error *error)
{
	int status = expect_planning(collector, error);

	if (status)
		return status;
	if (collector->inputs.plan.options.window_ns)
		return fail(error, -EINVAL,
			    "a window cannot be streamed: write a snapshot of it instead");
	if (collector->is_recording)
		return fail(error, -EEXIST, "a collector streams only one recording");
	collector->inputs.recording_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (collector->inputs.recording_fd < 0)
		return fail(error, last_errno(), "cannot record to descriptor %d: %s", fd,
			    errno_text(-errno));
	collector->is_recording = true;
	return 0;
}

static int attach(struct bd_collector *collector, struct bd_error *error)
{
	const struct plan *plan = &collector->inputs.plan;
	int status = capture_create(&plan->capture, &collector->inputs.capture, error);

	if (!status && plan->aux.spec)
		status = aux_capture_create(&plan->aux, collector->inputs.capture,
					    &collector->inputs.aux, error);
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

static int settle_and_attach(struct bd_collector *collector, struct bd_error *error)
{
	int status =
		expect_planning(collector, error) ?: plan_settle(&collector->inputs.plan, error);

	return status ?: enter_phase(collector, PHASE_ATTACHED, attach(collector, error));
}

/* The caller may now drop the privileges that loading an interpreter's walk would need later. */
int bd_collector_attach(struct bd_collector *collector, struct bd_error *error)
{
	const struct plan *plan = &collector->inputs.plan;
	int status = settle_and_attach(collector, error);

	if (!status && !plan->options.keeps_bpf_caps)
		interpreter_tables_load_walks(
			capture_facts(collector->inputs.capture)->interpreters, &plan->log);
	return status;
}

/* Waits until the existing processes are known, and starts sampling. */
static int step_start(struct pipeline *pipeline, void *error)
{
	struct context *context = &pipeline->context;
	struct profile_info *info = &context->profile->info;

	if (!context->sampling) {
		if (any_part(context, is_ready, false))
			return STEP_AGAIN;
		info->start = info->end = now_ns();
		info->wall_start = clock_ns(CLOCK_REALTIME);
		info->run = hash_pair((uintptr_t)pipeline, info->start);

		int status = capture_start_sampling(context->capture, error);

		if (status)
			return status;
		context->sampling = true;
		call_parts(context, begin);
	}
	/* A recording can be opened only once it has its first block, so wait for that. */
	return pipeline->recorder.writing && context->now <= info->start + JOB_TIMEOUT_NS
		       ? STEP_AGAIN
		       : 0;
}

static int start(struct bd_collector *collector, struct bd_error *error)
{
	int status = pipeline_create(&collector->inputs, &collector->pipeline)
			     ?: capture_thread_start(&collector->capture_thread,
						     &collector->pipeline->inbox);

	if (status)
		return fail(error, status, "cannot start the collector's threads: %s",
			    errno_text(status));
	status = pipeline_run(collector->pipeline, step_start, error);
	status = status ?: aux_capture_start(collector->inputs.aux, error);
	return status ?: bd_collector_step(collector, error);
}

int bd_collector_start(struct bd_collector *collector, struct bd_error *error)
{
	int status = collector->phase == PHASE_ATTACHED ? 0 : settle_and_attach(collector, error);

	return status ?: enter_phase(collector, PHASE_RUNNING, start(collector, error));
}

struct exec_request {
	int pid;
	const char *program;
};

static int step_prepare_exec(struct pipeline *pipeline, void *arg)
{
	const struct exec_request *request = arg;

	probing_prepare_exec(&pipeline->probing, request->pid, request->program);
	return 0;
}

const char *bd_collector_prepare_exec(struct bd_collector *collector, int pid, const char *program)
{
	if (collector->phase != PHASE_RUNNING || pid <= 0)
		return NULL;
	pipeline_run(collector->pipeline, step_prepare_exec, &(struct exec_request){pid, program});
	bd_collector_step(collector, NULL);
	return *collector->pipeline->probing.preload ? collector->pipeline->probing.preload : NULL;
}

int bd_collector_fd(const struct bd_collector *collector)
{
	return collector->inputs.mailbox.fd;
}

int bd_collector_step(struct bd_collector *collector, struct bd_error *error)
{
	const struct plan *plan = &collector->inputs.plan;
	int status = mailbox_deliver(&collector->inputs.mailbox, &plan->log, error);

	occurrences_deliver(&collector->inputs.mailbox, plan->options.on_occurrence,
			    plan->log.context);
	chunks_deliver(&collector->inputs.mailbox, plan->options.on_aux, plan->log.context);
	if (collector->has_pending && collector->pending.ready)
		eventfd_write(collector->inputs.mailbox.fd, 1);
	return status;
}

/* This comes after sampling, while the rings are still drained. */
static int step_last_drains(struct pipeline *pipeline, void *time)
{
	uint64_t end = *(const uint64_t *)time;

	if (!waits_close(&pipeline->waits))
		return STEP_AGAIN;
	/* The last samples may be the first to need a process's memory. */
	return runtimes_need_records(&pipeline->runtimes) &&
			       (pipeline->context.watermark < end ||
				walker_is_behind(&pipeline->walker, end))
		       ? STEP_AGAIN
		       : 0;
}

/* Finishes every sample after the last drain. Sampling ended at `time`. */
static int step_stop(struct pipeline *pipeline, void *time)
{
	struct context *context = &pipeline->context;
	struct profile_info *info = &context->profile->info;

	context->sampling = false;
	if (context->watermark != UINT64_MAX || walker_is_behind(&pipeline->walker, UINT64_MAX) ||
	    live_is_behind(&pipeline->live))
		return STEP_AGAIN;
	info->end = *(const uint64_t *)time;
	info->ending = BD_ENDING_STOPPED;
	call_parts(context, end, info->end);
	return 0;
}

/* This can take some tenths of a second. */
static int step_detach(struct pipeline *pipeline, void *arg __attribute__((unused)))
{
	capture_detach(pipeline->context.capture);
	return 0;
}

int bd_collector_stop(struct bd_collector *collector, struct bd_error *error)
{
	if (collector->phase == PHASE_RUNNING) {
		capture_stop_sampling(collector->inputs.capture);
		aux_capture_stop(collector->inputs.aux);
		capture_warn_of_skips(collector->inputs.capture, &collector->inputs.mailbox.log);

		uint64_t time = now_ns();

		capture_thread_flush(&collector->capture_thread, time);
		pipeline_run(collector->pipeline, step_last_drains, &time);
		capture_thread_stop(&collector->capture_thread);
		pipeline_run(collector->pipeline, step_stop, &time);
		collector->phase = PHASE_STOPPED;
		/* The last occurrences must not wait for the kernel's grace periods. */
		bd_collector_step(collector, NULL);
		pipeline_run(collector->pipeline, step_detach, NULL);
	}
	return expect_started(collector, error) ?: bd_collector_step(collector, error);
}

static int step_set_outcome(struct pipeline *pipeline, void *arg)
{
	const struct bd_outcome *outcome = arg;
	struct profile_info *info = &pipeline->context.profile->info;

	info->ending = outcome->ending;
	info->command_status = outcome->status;
	info->command_signal = outcome->signal;
	return 0;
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
