#include "collector/stacks/walker.h"

#include "collector/stacks/decoded_events.h"
#include "collector/stacks/generated_steps.h"

/* When too many samples wait, the files to blame are those whose job is older than this. */
#define CROWDED_PATIENCE_NS (200 * NS_PER_MS)
#define DEPTH_MAX 16384

enum stage {
	STAGE_VIEW,
	STAGE_KERNEL,
	STAGE_TASK,
	STAGE_USER,
};

struct walk {
	struct waiter waiter;
	struct walk *older, *newer;
	struct record *sample;
	enum stage stage;
	uint64_t waiting_since;
	struct space_view view;
	uint32_t task;
	VEC(uint32_t) frames; /* innermost first */
	struct unwind_walk unwind;
	VEC(struct native_place) places; /* of the user frames, if there are interpreted ones */
	enum bd_cut cut;
	size_t kernel_depth;
	int stack; /* negative until it is finished */
	/* Who else is waiting for it, or NULL. */
	struct wait *wait;
	struct live_entry *live;
};

static void free_walk(struct walk *walk)
{
	if (walk) {
		vec_free(&walk->frames);
		vec_free(&walk->places);
	}
	free(walk);
}

static void retire(struct walker *walker, struct walk *walk)
{
	*(walk->older ? &walk->older->newer : &walker->oldest) = walk->newer;
	*(walk->newer ? &walk->newer->older : &walker->newest) = walk->older;
	walker->waiting_bytes -= walk->sample->bytes + sizeof(*walk);
	if (walk->wait)
		waits_resolve(walker->waits, walk->wait, walk->stack, walk->task);
	if (walk->live)
		live_resolve(walk->live, walk->stack, walk->task);
	space_view_release(&walk->view);
	free_cache_add(&walker->spent, walk->sample);
	free_walk(walker->spare);
	walker->spare = walk;
}

void walker_deinit(struct walker *walker)
{
	while (walker->oldest)
		retire(walker, walker->oldest);
	free_walk(TAKE(walker->spare));
	free_cache_clear(&walker->spent);
	functions_deinit(&walker->functions);
}

/* The view is taken first, before later records can change the address space. */
static int take_view(struct walker *walker, struct walk *walk, struct waiter *waiter)
{
	const struct record *sample = walk->sample;

	if (!sample->sample.has_user)
		return 0;
	walk->view = spaces_view(walker->spaces, sample->space, sample->version, sample->time);
	if (walk->view.complete ||
	    !resync_await(walker->resync, sample, walk->waiting_since, waiter))
		return 0;
	space_view_release(&walk->view);
	walk->waiting_since = walk->waiting_since ?: walker->context->now;
	return MUST_WAIT;
}

static int end_unmapped(struct walker *walker, struct walk *walk, bool lost)
{
	bool is_leaf = walk->frames.count == walk->kernel_depth;

	if (is_leaf && !lost)
		resync_doubt(walker->resync, walk->sample);
	if (lost)
		walk->cut = BD_CUT_LOST_METADATA;
	else
		walk->cut = walk->unwind.doubtful ? BD_CUT_NO_UNWIND_INFO : BD_CUT_NO_MAPPING;
	return walk->unwind.doubtful ? 0 : vec_push(&walk->frames, 0);
}

/* For the frame that comes next. A walk that has waited comes to the same one again. */
static int note_place(struct walk *walk, uint64_t address)
{
	walk->places.count = walk->frames.count - walk->kernel_depth;
	return vec_push(&walk->places, (struct native_place){address, walk->unwind.sp});
}

static bool was_unwound(const struct unwound_sample *unwound, const struct walk *walk)
{
	return unwound && unwound->depth && unwound->record == walk->sample &&
	       walk->frames.count == walk->kernel_depth && walk->view.complete &&
	       walk->view.mappings == unwound->mappings && walk->view.oldest == unwound->oldest;
}

static int unwind_user(struct walker *walker, struct walk *walk, struct waiter *waiter)
{
	const struct sample_record *sample = &walk->sample->sample;
	struct unwind_walk *unwind = &walk->unwind;
	const struct mapping *mapping = NULL;

	if (was_unwound(walker->unwound, walk))
		return vec_append(&walk->frames, walker->unwound->frames, walker->unwound->depth);
	while (walk->frames.count < DEPTH_MAX) {
		uint64_t address = unwind->pc - (unwind->pc_kind == PC_RETURN);
		struct module_place place;
		bool lost = false;

		if (sample->interpreted && note_place(walk, address))
			return -ENOMEM;
		if (!mapping || address < mapping->start || address >= mapping->end)
			mapping = space_view_find(&walk->view, address, &lost);
		if (!mapping)
			return end_unmapped(walker, walk, lost);

		int status = module_find_hot(walker->modules, mapping, unwind->pc, unwind->pc_kind,
					     &place)
				     ? 0
				     : module_find(walker->modules, walk->sample, mapping,
						   unwind->pc, unwind->pc_kind, waiter, &place);

		struct generated_step generated = {walker->modules, walk->sample, &walk->view,
						   waiter,	    unwind,	  false};
		bool is_generated = !status && place.rule == unwind_rule_frame_pointer() &&
				    !sample->is_decoded && !sample->is_32_bit;

		status = is_generated ? generated_step_take(&generated) : status;
		status = status ?: vec_push(&walk->frames, place.frame);
		if (status)
			return status;
		if (sample->is_decoded)
			walk->cut = BD_CUT_HARDWARE;
		else if (sample->is_32_bit)
			walk->cut = BD_CUT_FOREIGN_ABI;
		else if (!place.rule)
			walk->cut = place.cut;
		else if (is_generated ? generated.moved
				      : unwind_step(unwind, place.rule, &sample->stack))
			continue;
		else
			walk->cut = unwind->cut;
		walk->frames.count -= unwind->doubtful;
		return 0;
	}
	walk->cut = BD_CUT_STACK_LIMIT;
	return 0;
}

static int add_interpreted(struct walker *walker, struct walk *walk)
{
	const struct sample_record *sample = &walk->sample->sample;
	struct functions *functions = &walker->functions;
	struct interleaving interleaving = {
		.native = walk->frames.items + walk->kernel_depth,
		.places = walk->places.items,
		.native_count = walk->frames.count - walk->kernel_depth,
		.native_is_whole = !walk->cut,
		.keep_interpreter = walker->keep_interpreter,
	};

	if (functions_interleave(functions, walker->context->profile, sample, &interleaving))
		return -ENOMEM;
	if (interleaving.native_is_whole)
		walk->cut = BD_CUT_NONE;
	if ((sample->interpreted->flags & INTERPRETED_CUT) ||
	    (!walk->cut && interleaving.is_doubtful))
		walk->cut = BD_CUT_INTERPRETER;
	walk->frames.count = walk->kernel_depth;
	return vec_append(&walk->frames, functions->interleaved.items,
			  functions->interleaved.count);
}

static enum bd_cut cut_by_sampler(const struct walker *walker, const struct sample_record *sample)
{
	if (sample->kernel_stack_cut || sample->kernel_depth >= walker->kernel->depth_max)
		return BD_CUT_STACK_LIMIT;
	return sample->partly_unreadable ? BD_CUT_UNREADABLE : BD_CUT_NONE;
}

static int store(struct walker *walker, struct walk *walk)
{
	struct bd_profile *profile = walker->context->profile;
	const struct record *record = walk->sample;
	const struct event_spec *event = &walker->context->events[record->sample.event];
	enum bd_cut cut = walk->cut ?: cut_by_sampler(walker, &record->sample);
	int stack = profile_intern_stack(profile, walk->frames.items, walk->frames.count, cut);

	if (stack < 0)
		return stack;
	walk->stack = stack;
	if (event->hidden)
		return 0;
	walker->stacks[cut]++;
	if (record->sample.wait_half)
		return 0;

	const struct profile_sample sample = {
		.time = record->time,
		.weight = event->source == SOURCE_WALL
				  ? (event->attr.sample_period + NS_PER_US / 2) / NS_PER_US
				  : 1,
		.stack = stack,
		.task = walk->task,
		.event = record->sample.event,
		.cpu = record->cpu,
	};

	return record->sample.is_decoded
		       ? aux_store_sample(walker->context, &record->sample, sample)
		       : vec_push(&profile->samples, sample);
}

static int advance(struct walker *walker, struct walk *walk, struct waiter *waiter)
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
		walk->frames.count = walk->kernel_depth = status;
		walk->cut = sample->is_decoded ? BD_CUT_HARDWARE : BD_CUT_NONE;
		walk->stage++;
	}
	if (walk->stage == STAGE_TASK) {
		status = tasks_find(walker->tasks, walk->sample, waiter);
		if (status < 0)
			return status;
		walk->task = status;
		unwind_begin(&walk->unwind, &sample->registers);
		walk->stage++;
	}
	status = sample->has_user ? unwind_user(walker, walk, waiter) : 0;
	/* Half of its registers may be the handler's, and then lead to a false caller. */
	if (!status && walk->cut && walk->kernel_depth &&
	    kernel_frame_rewrites_registers(walker->context->profile, walk->frames.items[0]))
		walk->frames.count = MIN(walk->frames.count, walk->kernel_depth + 1);
	if (!status && sample->has_user && sample->interpreted)
		status = add_interpreted(walker, walk);
	return status ?: store(walker, walk);
}

/* The ledger has counted it as delivered, unless a sweep found it. */
static void count_unkept(struct walker *walker, const struct sample_record *sample)
{
	walker->context->profile->events.items[sample->event].causes.unkept +=
		!sample->wait_was_found;
}

static void run(struct walker *walker, struct walk *walk, bool may_wait)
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
	struct walk *walk = TAKE(walker->spare) ?: calloc(1, sizeof(*walk));

	if (!walk) {
		count_unkept(walker, &sample->sample);
		free(sample);
		context_check(walker->context, -ENOMEM);
		return;
	}
	if (walker->waiting_bytes > walker->waiting_bytes_max) {
		module_cache_give_up(walker->modules, walker->context->now - CROWDED_PATIENCE_NS);
		walker_resume(walker);
	}
	walk->older = walker->newest;
	walk->newer = NULL;
	walk->sample = sample;
	walk->stage = STAGE_VIEW;
	walk->waiting_since = 0;
	walk->frames.count = 0;
	walk->cut = BD_CUT_NONE;
	walk->stack = -1;
	walk->wait = waits_begin(walker->waits, sample);
	walk->live = live_add_sample(walker->live, sample);
	*(walk->older ? &walk->older->newer : &walker->oldest) = walk;
	walker->newest = walk;
	walker->waiting_bytes += sample->bytes + sizeof(*walk);
	run(walker, walk, walker->waiting_bytes <= walker->waiting_bytes_max);
}

void walker_resume(struct walker *walker)
{
	struct wait_queue ready = {0};

	queue_move(&ready, &walker->context->ready);
	for (struct waiter *waiter = ready.first, *next; waiter; waiter = next) {
		next = waiter->next;
		run(walker, container_of(waiter, struct walk, waiter), true);
	}
}

bool walker_is_behind(const struct walker *walker, uint64_t time)
{
	return walker->oldest && walker->oldest->sample->time < time;
}

void walker_remap(struct walker *walker, struct selection *selection)
{
	functions_forget_frames(&walker->functions);
	for (struct walk *walk = walker->oldest; walk; walk = walk->newer) {
		vec_for_each(frame, &walk->frames)
			*frame = selection_frame(selection, *frame);
		if (walk->stage > STAGE_TASK)
			walk->task = selection_task(selection, walk->task);
	}
}
