#include "collector/delivery/live.h"

#include <sys/wait.h>

static struct occurrence *add(struct live *live, enum bd_occurrence_kind kind, const char *event,
			      const struct record *record)
{
	struct occurrence *occurrence =
		kind == BD_OCCURRENCE_SAMPLE
			? occurrence_create(record->sample.fields, record->sample.fields_size)
			: occurrence_create(NULL, 0);

	if (!occurrence) {
		context_check(live->context, -ENOMEM);
		return NULL;
	}

	struct bd_occurrence *shown = &occurrence->shown;

	shown->kind = kind;
	shown->event = event;
	shown->time = record->time;
	shown->cpu = record->cpu;
	shown->pid = (int)record->pid;
	shown->tid = (int)record->tid;
	shown->comm = occurrence_text(occurrence, record->comm);
	queue_push(&live->unposted, occurrence);
	return occurrence;
}

struct occurrence *live_add_sample(struct live *live, const struct record *sample)
{
	const struct event_spec *spec = &live->context->events[sample->sample.event];
	struct occurrence *occurrence =
		live->enabled && spec->live ? add(live, BD_OCCURRENCE_SAMPLE, spec->name, sample)
					    : NULL;

	if (occurrence) {
		occurrence->walking = true;
		occurrence->space = sample->space;
		occurrence->spec = spec;
	}
	return occurrence;
}

void live_resolve(struct occurrence *occurrence, int stack, uint32_t task)
{
	ASSERT(occurrence->walking);
	occurrence->walking = false;
	occurrence->walked = stack >= 0;
	occurrence->stack_index = stack;
	occurrence->task_index = task;
}

/* These two add a field to the newest occurrence. */
static void add_number(struct live *live, const char *name, enum bd_field_kind kind,
		       uint64_t number)
{
	context_check(live->context, vec_push(&live->unposted.last->fields,
					      (struct bd_field){name, kind, number, NULL}));
}

static void add_text(struct live *live, const char *name, const char *text)
{
	struct bd_field field = {name, BD_FIELD_TEXT, 0,
				 occurrence_text(live->unposted.last, text)};

	context_check(live->context, vec_push(&live->unposted.last->fields, field));
}

void live_add_record(struct live *live, const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;

	if (!live->enabled || !live->context->options->live_processes)
		return;
	if (record->kind == RECORD_FORK && add(live, BD_OCCURRENCE_FORK, "fork", record)) {
		add_number(live, "parent_pid", BD_FIELD_UNSIGNED, record->fork.parent_pid);
		add_number(live, "parent_tid", BD_FIELD_UNSIGNED, record->fork.parent_tid);
	} else if (record->kind == RECORD_EXEC && add(live, BD_OCCURRENCE_EXEC, "exec", record)) {
		add_text(live, "path", record->exec.path ?: "");
	} else if (record->kind == RECORD_EXIT && add(live, BD_OCCURRENCE_EXIT, "exit", record)) {
		int status = record->exit.status;

		if (status >= 0)
			add_number(live, WIFSIGNALED(status) ? "signal" : "status",
				   BD_FIELD_UNSIGNED,
				   WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
	} else if (record->kind == RECORD_MAPPING &&
		   add(live, BD_OCCURRENCE_MMAP, "mmap", record)) {
		add_number(live, "start", BD_FIELD_ADDRESS, mapping->start);
		add_number(live, "end", BD_FIELD_ADDRESS, mapping->end);
		add_number(live, "offset", BD_FIELD_ADDRESS, mapping->offset);
		add_text(live, "path", mapping->backing == BACKING_VDSO ? "[vdso]" : mapping->path);
	}
}

void live_add_loss(struct live *live, const struct profile_loss *loss)
{
	static const char *const causes[] = {
		[LOSS_OVERWRITTEN] = "overwritten", [LOSS_DROPPED] = "dropped",
		[LOSS_HARDWARE] = "hardware",	    [LOSS_THROTTLED] = "throttled",
		[LOSS_METADATA] = "metadata",
	};
	/* Dated at the merge's position, so that times never go back. */
	const struct record at = {.time = live->context->reached};

	if (!live->enabled || !add(live, BD_OCCURRENCE_LOSS, "lost", &at))
		return;
	add_text(live, "cause", causes[loss->kind]);
	if (loss->kind == LOSS_THROTTLED)
		add_number(live, "duration_ns", BD_FIELD_UNSIGNED, loss->end - loss->start);
	else
		add_number(live, "count", BD_FIELD_UNSIGNED, loss->count);
	if (loss->kind != LOSS_METADATA)
		add_text(live, "event", live->context->events[loss->event].name);
}

static int add_frame(struct occurrence *occurrence, const struct bd_profile *profile,
		     const struct profile_frame *frame)
{
	int status = 0;

	for (size_t i = 0; i < frame_function_count(frame) && !status; i++) {
		struct bd_frame shown = profile_show_frame(profile, frame, i);

		shown.name = occurrence_text(occurrence, shown.name);
		shown.file = occurrence_text(occurrence, shown.file);
		shown.module = occurrence_text(occurrence, shown.module);
		status = vec_push(&occurrence->frames, shown);
	}
	return status;
}

/* Gives a sample its frames and task. Returns false while it still waits for its walk or names. */
static bool fill_in(struct live *live, struct occurrence *occurrence)
{
	if (!occurrence->walked)
		return !occurrence->walking;

	const struct bd_profile *profile = live->context->profile;
	const struct profile_stack *stack = &profile->stacks.items[occurrence->stack_index];
	const struct profile_task *task = &profile->tasks.items[occurrence->task_index];
	const uint32_t *frames = profile_stack_frames(profile, stack);
	size_t unnamed_below = 0;

	for (size_t i = 0; i < stack->depth; i++) {
		if (frames[i] && !profile->frames.items[frames[i]].line_count)
			unnamed_below = MAX(unnamed_below, frames[i] + 1);
	}
	if (unnamed_below && !naming_is_done(live->naming, unnamed_below))
		return false;
	if (!runtimes_have_named(live->runtimes, occurrence->space, occurrence->shown.time))
		return false;
	for (size_t i = 0; i < stack->depth; i++)
		context_check(live->context,
			      add_frame(occurrence, profile, &profile->frames.items[frames[i]]));
	occurrence->shown.cut = stack->cut;
	occurrence_set_task(occurrence, profile_show_task(profile, task));
	return true;
}

static void post_ready(void *self)
{
	struct live *live = self;
	struct context *context = live->context;

	while (live->unposted.first && fill_in(live, live->unposted.first))
		mailbox_post(context->mailbox, MAIL_OCCURRENCES, &queue_pop(&live->unposted)->mail,
			     context->options->occurrence_limit);
}

static void request_names(void *self)
{
	struct live *live = self;

	if (live_is_behind(live))
		naming_request(live->naming);
}

/* The parts before it in the table have just added their last losses. */
static void post_last(void *self, uint64_t time __attribute__((unused)))
{
	post_ready(self);
	ASSERT(!live_is_behind(self));
}

static void remap(void *self, struct selection *selection)
{
	struct live *live = self;

	queue_for_each(occurrence, &live->unposted) {
		if (occurrence->walked) {
			occurrence->stack_index =
				selection_stack(selection, occurrence->stack_index);
			occurrence->task_index = selection_task(selection, occurrence->task_index);
		}
	}
}

static void deinit(void *self)
{
	struct live *live = self;

	queue_drain(occurrence, &live->unposted)
		occurrence_destroy(occurrence);
}

PART live_init(struct live *live, struct context *context, struct naming *naming,
	       const struct runtimes *runtimes, bool enabled)
{
	*live = (struct live){context, naming, runtimes, .enabled = enabled};
	return (struct part){live,	     .poll = request_names, .flush = post_ready,
			     .remap = remap, .end = post_last,	    .deinit = deinit};
}
