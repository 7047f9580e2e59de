#include "collector/stacks/walker.h"

#include "base/text.h"
#include "collector/stacks/decoded_events.h"
#include "preload/settings.h"

/* When too many samples wait, they stop waiting for files whose job is older than this. */
#define BACKLOG_TIMEOUT_NS (200 * NS_PER_MS)
/* It has room while the waiting samples take at most this fraction of their limit. */
#define ROOM_FRACTION 8
#define DEPTH_MAX 16384

enum stage {
	STAGE_VIEW,
	STAGE_KERNEL,
	STAGE_TASK,
	STAGE_USER,
};

struct sample_walk {
	struct waiter waiter;
	TAILQ_ENTRY(sample_walk) link;
	struct record *sample;
	enum stage stage;
	uint64_t waiting_since;
	struct space_view view;
	uint32_t task;
	VEC(uint32_t) frames; /* innermost first; only the kernel's until `user` has finished */
	struct user_walk user;
	int stack; /* negative until it is finished */
	/* These also need the stack. Each may be NULL. */
	struct wait *wait;
	struct held_block *block;
	struct occurrence *live;
	wakeup_id wakeup; /* of a waker's record; otherwise 0 */
};

static void free_walk(struct sample_walk *walk)
{
	if (walk) {
		vec_free(&walk->frames);
		user_walk_deinit(&walk->user);
	}
	free(walk);
}

static void retire(struct walker *walker, struct sample_walk *walk)
{
	TAILQ_REMOVE(&walker->unfinished, walk, link);
	walker->waiting_bytes -= walk->sample->bytes + sizeof(*walk);
	if (walk->wait)
		waits_resolve(walker->waits, walk->wait, walk->stack, walk->task);
	if (walk->block)
		heaps_resolve(walker->heaps, walk->block, NULL);
	if (walk->live)
		live_resolve(walk->live, walk->stack, walk->task);
	space_view_release(&walk->view);
	free_cache_add(&walker->spent, walk->sample);
	free_walk(walker->spare);
	walker->spare = walk;
}

/* The view is taken first, before later records can change the address space. */
static int take_view(struct walker *walker, struct sample_walk *walk, struct waiter *waiter)
{
	const struct record *sample = walk->sample;

	if (!sample->sample.has_user)
		return 0;
	walk->view = spaces_view(walker->spaces, sample->space, sample->version, sample->time);
	if (!walk->view.complete &&
	    resync_await(walker->resync, sample, walk->waiting_since, waiter)) {
		space_view_release(&walk->view);
		walk->waiting_since = walk->waiting_since ?: walker->context->now;
		return MUST_WAIT;
	}

	const struct user_walk *begun = lookahead_walk(walker->ahead, sample, &walk->view);

	return begun ? user_walk_catch_up(&walk->user, begun) : 0;
}

/* Appends the user frames, with the interpreted ones among them. */
static int add_interleaved(struct walker *walker, struct sample_walk *walk)
{
	const struct sample_record *sample = &walk->sample->sample;
	struct functions *functions = &walker->runtimes->functions;
	struct user_walk *user = &walk->user;
	struct interleaving interleaving;

	interleaving_init(&interleaving, user->frames.items, user->places.items, user->frames.count,
			  !user->cut, walker->context->options->keep_interpreter);
	if (functions_interleave(functions, walker->context->profile, sample, &interleaving))
		return -ENOMEM;
	if (interleaving.native_is_whole)
		user->cut = BD_CUT_NONE;
	if ((sample->interpreted->flags & INTERPRETED_CUT) ||
	    (!user->cut && interleaving.is_uncertain))
		user->cut = BD_CUT_INTERPRETER;
	return vec_append(&walk->frames, functions->interleaved.items,
			  functions->interleaved.count);
}

/* Appends the user frames as the runtime names them whose walk has added to the sample. */
static int add_named(struct walker *walker, struct sample_walk *walk, struct waiter *waiter)
{
	struct user_walk *user = &walk->user;
	struct runtime_stack stack = {walk->sample, user->frames.items, user->places.items,
				      .count = user->frames.count};

	if (vec_reserve(&walk->frames, 2 * stack.count))
		return -ENOMEM;
	stack.named = walk->frames.items + walk->frames.count;

	int status = runtimes_name_stack(walker->runtimes, &stack, waiter);

	if (status == STEP_NOT_MINE)
		return vec_append(&walk->frames, stack.frames, stack.count);
	if (status)
		return status;
	walk->frames.count += stack.named_count;
	if (stack.is_cut)
		user->cut = BD_CUT_INTERPRETER;
	return 0;
}

static int add_user_frames(struct walker *walker, struct sample_walk *walk, struct waiter *waiter)
{
	struct user_walk *user = &walk->user;
	size_t kernel_depth = walk->frames.count;
	int status = user_walk_finish(user, &walk->view, walker->modules, walker->runtimes,
				      &walker->outer[walk->sample->cpu % OUTER_FRAME_SLOTS],
				      DEPTH_MAX - MIN(kernel_depth, DEPTH_MAX), waiter);

	if (status)
		return status;
	if (user->pc_is_unmapped)
		resync_report_unmapped(walker->resync, walk->sample);
	/* Half of the registers may be a signal handler's, and would lead to a false caller. */
	if (user->cut && kernel_depth &&
	    kernel_frame_rewrites_registers(walker->context->profile, walk->frames.items[0]))
		user->frames.count = MIN(user->frames.count, 1);

	const struct interpreted_stack *interpreted = walk->sample->sample.interpreted;

	if (!interpreted)
		status = vec_append(&walk->frames, user->frames.items, user->frames.count);
	else if (interpreter_type_of(interpreted->runtime)->is_aside)
		status = add_named(walker, walk, waiter);
	else
		status = add_interleaved(walker, walk);
	if (!user->cut && runtimes_miss_frames(walker->runtimes, walk->sample, &walk->view,
					       user->frames.items, user->frames.count))
		user->cut = BD_CUT_INTERPRETER;
	return status;
}

static enum bd_cut cut_of(const struct walker *walker, const struct sample_walk *walk)
{
	const struct sample_record *sample = &walk->sample->sample;

	if (walk->user.cut)
		return walk->user.cut;
	if (sample->kernel_stack_cut || sample->kernel_depth >= walker->kernel->depth_max)
		return BD_CUT_STACK_LIMIT;
	return sample->partly_unreadable ? BD_CUT_UNREADABLE : BD_CUT_NONE;
}

/* A wall-clock event counts time, so a sample of a running thread weighs one period. */
static uint64_t weight_of(const struct context *context, const struct sample_record *sample)
{
	uint16_t event = sample->event;

	if (event_is_memory(&context->events[event]))
		return block_bytes(&sample->block);
	if (context->events[event].source != SOURCE_WALL)
		return 1;

	uint64_t unit_ns = event_scale(&context->profile->events.items[event]);

	return (context->events[event].attr.sample_period + unit_ns / 2) / unit_ns;
}

/* The preloaded library's frames are the innermost, and are no part of the program. */
static size_t count_own_frames(const struct walker *walker, const struct sample_walk *walk)
{
	const struct bd_profile *profile = walker->context->profile;
	size_t count = 0;

	while (walk->sample->sample.block.id && count < walk->frames.count &&
	       text_starts_with(
		       path_base(profile_module_path(
			       profile, profile->frames.items[walk->frames.items[count]].module)),
		       PRELOAD_NAME))
		count++;
	return count;
}

static int store_waker(struct walker *walker, struct sample_walk *walk, enum waker_kind kind,
		       const char *thread, enum bd_cut cut)
{
	int stack = vec_reserve(&walk->frames, 2)
			    ?: waker_stack_intern(walker->context->profile, kind, thread,
						  walk->frames.items, walk->frames.count, cut);

	if (stack >= 0)
		wakers_resolve(&walker->waits->wakers, walk->wakeup, kind, stack);
	return MIN(stack, 0);
}

static int store_target_waker(struct walker *walker, struct sample_walk *walk)
{
	const struct bd_profile *profile = walker->context->profile;
	enum bd_cut cut = cut_of(walker, walk);

	walker->stacks[cut]++;
	return store_waker(walker, walk, WAKER_THREAD,
			   profile_string(profile, profile->tasks.items[walk->task].comm), cut);
}

static int store(struct walker *walker, struct sample_walk *walk)
{
	struct bd_profile *profile = walker->context->profile;
	const struct record *record = walk->sample;
	enum bd_cut cut = cut_of(walker, walk);
	size_t own = count_own_frames(walker, walk);
	int stack =
		profile_intern_stack(profile, own ? walk->frames.items + own : walk->frames.items,
				     walk->frames.count - own, cut);

	if (stack < 0)
		return stack;
	walk->stack = stack;
	if (walker->context->events[record->sample.event].hidden)
		return 0;
	walker->stacks[cut]++;
	if (record->sample.wait_half)
		return 0;

	const struct profile_sample sample = {
		.time = record->time,
		.weight = weight_of(walker->context, &record->sample),
		.stack = stack,
		.task = walk->task,
		.event = record->sample.event,
		.cpu = record->cpu,
	};

	if (walker->context->events[sample.event].source == SOURCE_HEAP)
		return walk->block ? heaps_resolve(walker->heaps, TAKE(walk->block), &sample)
				   : -ENOMEM;
	return record->sample.is_decoded
		       ? store_decoded_sample(walker->context, &record->sample, sample)
		       : vec_push(&profile->samples, sample);
}

/* Returns the task's index, MUST_WAIT or -ENOMEM. */
static int find_task(struct walker *walker, const struct record *sample, struct waiter *waiter)
{
	const char *name;
	int task = runtimes_note_sample(walker->runtimes, sample, waiter, &name)
			   ?: tasks_find(walker->tasks, sample, name, waiter);
	struct label_set set;

	if (task < 0 || !sample->sample.labels)
		return task;
	return runtimes_find_labels(walker->runtimes, sample, waiter, &set)
		       ?: tasks_add_labels(walker->tasks, task, sample, &set);
}

static int advance(struct walker *walker, struct sample_walk *walk, struct waiter *waiter)
{
	const struct sample_record *sample = &walk->sample->sample;
	int status;

	if (walk->stage == STAGE_VIEW) {
		status = take_view(walker, walk, waiter);
		if (status)
			return status;
		walk->stage++;
	}
	if (walk->stage == STAGE_KERNEL) {
		status = vec_reserve(&walk->frames, sample->kernel_depth)
				 ?: kernel_frames_find(walker->kernel, walk->sample, waiter,
						       walk->frames.items);
		if (status < 0)
			return status;
		walk->frames.count = status;
		walk->stage++;
		if (sample->wait_half == WAIT_WAKER) {
			enum waker_kind kind =
				waker_kind_of(walker->context->profile, sample, walk->frames.items,
					      &walk->frames.count);

			/* Only a target's thread has more to tell than its kernel frames. */
			if (kind != WAKER_THREAD || !walk->sample->pid)
				return kind ? store_waker(walker, walk, kind, walk->sample->comm,
							  BD_CUT_NONE)
					    : 0;
		}
	}
	if (walk->stage == STAGE_TASK) {
		status = find_task(walker, walk->sample, waiter);
		if (status < 0)
			return status;
		walk->task = status;
		walk->stage++;
	}
	status = sample->has_user ? add_user_frames(walker, walk, waiter) : 0;
	return status
		       ?: (sample->wait_half == WAIT_WAKER ? store_target_waker : store)(walker,
											 walk);
}

/* Counts a sample that there was no memory for. One that a sweep found is in no ledger. */
static void count_unkept(struct walker *walker, const struct sample_record *sample)
{
	walker->context->profile->events.items[sample->event].causes.unkept +=
		!sample->wait_was_found;
}

static void run(struct walker *walker, struct sample_walk *walk, bool may_wait)
{
	int status = advance(walker, walk, may_wait ? &walk->waiter : NULL);

	if (context_check(walker->context, status) == MUST_WAIT)
		return;
	if (status < 0) {
		count_unkept(walker, &walk->sample->sample);
		waits_count_unkept(walker->waits, &walk->sample->sample);
	}
	retire(walker, walk);
}

void walker_add(struct walker *walker, struct record *sample)
{
	struct sample_walk *walk = TAKE(walker->spare) ?: calloc(1, sizeof(*walk));

	if (!walk) {
		count_unkept(walker, &sample->sample);
		free(sample);
		context_check(walker->context, -ENOMEM);
		return;
	}
	if (walker->waiting_bytes > walker->waiting_bytes_max) {
		module_cache_give_up(walker->modules, walker->context->now - BACKLOG_TIMEOUT_NS);
		walker_resume(walker);
	}
	walk->sample = sample;
	walk->stage = STAGE_VIEW;
	walk->waiting_since = 0;
	walk->frames.count = 0;
	user_walk_begin(&walk->user, sample);
	walk->stack = -1;
	walk->wait = waits_begin(walker->waits, sample);
	walk->block = heaps_begin(walker->heaps, sample);
	walk->wakeup = waits_add_waker(walker->waits, sample);
	walk->live = live_add_sample(walker->live, sample);
	TAILQ_INSERT_TAIL(&walker->unfinished, walk, link);
	walker->waiting_bytes += sample->bytes + sizeof(*walk);
	run(walker, walk, walker->waiting_bytes <= walker->waiting_bytes_max);
}

void walker_resume(struct walker *walker)
{
	struct wait_queue ready = {0};

	queue_move(&ready, &walker->context->ready);
	queue_drain(waiter, &ready)
		run(walker, container_of(waiter, struct sample_walk, waiter), true);
}

bool walker_has_room(const struct walker *walker)
{
	return walker->waiting_bytes <= walker->waiting_bytes_max / ROOM_FRACTION;
}

bool walker_is_behind(const struct walker *walker, uint64_t time)
{
	const struct sample_walk *oldest = TAILQ_FIRST(&walker->unfinished);

	return oldest && oldest->sample->time < time;
}

static void poll_walker(void *self)
{
	struct walker *walker = self;
	const struct sample_walk *oldest = TAILQ_FIRST(&walker->unfinished);

	wakers_settle(&walker->waits->wakers, oldest ? oldest->sample->time : UINT64_MAX);
	free_list_return(capture_facts(walker->context->capture)->free_list, &walker->spent);
}

static bool is_busy(const void *self)
{
	return walker_is_behind(self, UINT64_MAX);
}

static void publish(void *self, struct bd_stats *stats)
{
	const struct walker *walker = self;

	memcpy(stats->stacks, walker->stacks, sizeof(stats->stacks));
}

static void remap(void *self, struct selection *selection)
{
	struct walker *walker = self;
	struct sample_walk *walk;

	TAILQ_FOREACH(walk, &walker->unfinished, link) {
		vec_for_each(frame, &walk->frames)
			*frame = selection_frame(selection, *frame);
		vec_for_each(frame, &walk->user.frames)
			*frame = selection_frame(selection, *frame);
		if (walk->stage > STAGE_TASK)
			walk->task = selection_task(selection, walk->task);
	}
}

static void deinit(void *self)
{
	struct walker *walker = self;

	while (!TAILQ_EMPTY(&walker->unfinished))
		retire(walker, TAILQ_FIRST(&walker->unfinished));
	ASSERT(!walker->waiting_bytes);
	free_walk(walker->spare);
	for (size_t i = 0; i < OUTER_FRAME_SLOTS; i++)
		vec_free(&walker->outer[i].all);
	free_cache_clear(&walker->spent);
}

PART walker_init(struct walker *walker, struct context *context, const struct lookahead *ahead,
		 struct spaces *spaces, struct resync *resync, struct module_cache *modules,
		 struct runtimes *runtimes, struct kernel_frames *kernel, struct tasks *tasks,
		 struct waits *waits, struct heaps *heaps, struct live *live)
{
	*walker = (struct walker){context, ahead, spaces, resync, modules,     runtimes,
				  kernel,  tasks, waits,  heaps,  .live = live};
	walker->waiting_bytes_max = context->options->backlog_bytes / 3 * 2;
	TAILQ_INIT(&walker->unfinished);
	return (struct part){
		walker,		.poll = poll_walker, .is_busy = is_busy, .publish = publish,
		.remap = remap, .deinit = deinit};
}
