#include "collector/stacks/user_walk.h"

#include "runtime/frame_pointer.h"

/* What a walk may use, from the frame at which it goes on until it next stops. */
struct walk_pass {
	const struct space_view *view;
	struct module_cache *modules;
	struct runtimes *runtimes;
	struct waiter *waiter;
	bool is_read_only;
	struct outer_frames *outer; /* may be NULL */
};

struct generated_step {
	struct runtime_step base;
	const struct walk_pass *pass;
};

void user_walk_begin(struct user_walk *walk, const struct record *sample)
{
	walk->sample = sample;
	walk->frames.count = walk->places.count = 0;
	walk->cut = sample->sample.is_decoded ? BD_CUT_HARDWARE : BD_CUT_NONE;
	walk->is_finished = !sample->sample.has_user;
	walk->pc_is_unmapped = false;
	unwind_begin(&walk->unwind, &sample->sample.registers);
	if (sample->sample.has_returned)
		walk->unwind.pc_kind = PC_RETURN;
}

void user_walk_deinit(struct user_walk *walk)
{
	vec_free(&walk->frames);
	vec_free(&walk->places);
	vec_free(&walk->trail);
}

/* Leaves the last frame out if nothing has confirmed that it is a caller. */
static int end(struct user_walk *walk, enum bd_cut cut)
{
	walk->frames.count -= walk->unwind.unconfirmed;
	walk->cut = cut;
	walk->is_finished = true;
	return 0;
}

static int end_unmapped(struct user_walk *walk, bool lost)
{
	enum bd_cut cut = walk->unwind.unconfirmed ? BD_CUT_NO_UNWIND_INFO : BD_CUT_NO_MAPPING;

	walk->pc_is_unmapped = !walk->frames.count && !lost;
	/* Frame 0 is the unknown frame. */
	return vec_push(&walk->frames, 0) ?: end(walk, lost ? BD_CUT_LOST_METADATA : cut);
}

static int find_place(const struct user_walk *walk, const struct walk_pass *pass,
		      const struct mapping *mapping, struct module_place *place)
{
	uint64_t pc = walk->unwind.pc;
	enum pc_kind kind = walk->unwind.pc_kind;

	if (module_find_known(pass->modules, mapping, pc, kind, place))
		return 0;
	if (pass->is_read_only)
		return MUST_WAIT;
	return module_find(pass->modules, walk->sample, mapping, pc, kind, pass->waiter, place);
}

static int native_rule(const struct runtime_step *step, uint64_t address,
		       const struct unwind_rule **rule)
{
	const struct walk_pass *pass = ((const struct generated_step *)step)->pass;
	const struct mapping *mapping = step_mapping_at(step, address);
	struct module_place place = {0};
	int status = mapping ? module_find(pass->modules, step->sample, mapping,
					   code_address(address), PC_RETURN, pass->waiter, &place)
			     : 0;

	*rule = place.rule;
	return status;
}

/* BD_CUT_NONE if the sample has a stack that can be unwound. */
static enum bd_cut cut_at_first_frame(const struct sample_record *sample)
{
	if (sample->is_decoded)
		return BD_CUT_HARDWARE;
	return sample->is_32_bit ? BD_CUT_FOREIGN_ABI : BD_CUT_NONE;
}

/* Has the runtimes of the process name the current frame, and move to its caller. */
static int step_generated(struct user_walk *walk, const struct walk_pass *pass,
			  const struct mapping *mapping)
{
	enum bd_cut cut = cut_at_first_frame(&walk->sample->sample);
	struct generated_step step = {{walk->sample, pass->view, &walk->unwind,
				       .native_rule = native_rule, .mapping = mapping},
				      pass};

	if (pass->is_read_only)
		return MUST_WAIT;
	if (walk->places.count > 1)
		step.base.callee = &walk->places.items[walk->places.count - 2];
	if (walk->frames.count)
		step.base.callee_frame = walk->frames.items[walk->frames.count - 1];

	int status = runtimes_step(pass->runtimes, &step.base, !cut, pass->waiter)
			     ?: vec_push(&walk->frames, step.base.frame);

	if (!status && walk->sample->sample.interpreted) {
		struct native_place *place = &walk->places.items[walk->places.count - 1];

		place->is_generated = true;
		place->is_interpreter = step.base.is_interpreter;
		place->is_loop = step.base.is_loop;
	}
	return status || step.base.moved ? status : end(walk, cut ?: walk->unwind.cut);
}

/* Adds the current frame, and moves to its caller or ends the walk. */
static int step(struct user_walk *walk, const struct walk_pass *pass, const struct mapping *mapping,
		const struct module_place *place)
{
	const struct sample_record *sample = &walk->sample->sample;
	enum bd_cut cut = cut_at_first_frame(sample);

	if (place->is_generated)
		return step_generated(walk, pass, mapping);
	if (vec_push(&walk->frames, place->frame))
		return -ENOMEM;
	if (cut || !place->rule)
		return end(walk, cut ?: place->cut);
	if ((place->rule->flags & RULE_GENERATED) && walk->places.count == walk->frames.count)
		walk->places.items[walk->places.count - 1].is_embedded = true;
	return unwind_step(&walk->unwind, place->rule, &sample->stack)
		       ? 0
		       : end(walk, walk->unwind.cut);
}

/* A walk that has stopped comes to the same frame again, and then replaces this entry. */
static int note_place(struct user_walk *walk, uint64_t address)
{
	walk->places.count = walk->frames.count;
	return vec_push(&walk->places, (struct native_place){address, .sp = walk->unwind.sp});
}

/* Ends the walk with the first `count` of the outer frames. */
static int take_over(struct user_walk *walk, const struct outer_frames *outer, size_t count)
{
	bool has_places = walk->sample->sample.interpreted;

	walk->places.count = has_places ? walk->frames.count : 0;
	if (vec_reserve(&walk->frames, count) || (has_places && vec_reserve(&walk->places, count)))
		return -ENOMEM;
	while (count--) {
		const struct outer_frame *frame = &outer->all.items[count];

		walk->frames.items[walk->frames.count++] = frame->frame;
		if (has_places)
			walk->places.items[walk->places.count++] =
				(struct native_place){frame->pc - 1, .sp = frame->sp};
	}
	walk->unwind.unconfirmed = false;
	return end(walk, BD_CUT_NONE);
}

static int take_steps(struct user_walk *walk, const struct walk_pass *pass, size_t depth);

/* Whether a full walk from here finds just those frames. So it seems if memory is lacking. */
static bool full_walk_agrees(const struct user_walk *walk, const struct walk_pass *pass,
			     size_t count)
{
	CLEANUP(user_walk_deinit) struct user_walk full = {walk->sample, .unwind = walk->unwind};

	if (take_steps(&full,
		       &(struct walk_pass){pass->view, pass->modules, .runtimes = pass->runtimes},
		       count))
		return true;

	bool agrees = full.is_finished && !full.cut && full.frames.count == count;

	for (size_t i = 0; agrees && i < count; i++) {
		const struct outer_frame *frame = &pass->outer->all.items[count - 1 - i];
		const struct native_place *place = full.places.count ? &full.places.items[i] : NULL;

		agrees = full.frames.items[i] == frame->frame &&
			 (!place || (place->address == frame->pc - 1 && place->sp == frame->sp &&
				     !place->is_embedded && !place->is_generated));
	}
	return agrees;
}

/* `mapping` is that of the last frame, or NULL, and becomes this one's. */
static int take_step(struct user_walk *walk, const struct walk_pass *pass,
		     const struct mapping **mapping)
{
	struct outer_frame from = {walk->unwind.pc, .sp = walk->unwind.sp};
	bool is_plain = walk->unwind.pc_kind == PC_RETURN && !walk->unwind.sp_is_low, lost = false;
	uint64_t address = walk->unwind.pc - (walk->unwind.pc_kind == PC_RETURN);
	struct module_place place;

	if (walk->sample->sample.interpreted && note_place(walk, address))
		return -ENOMEM;
	if (!*mapping || address < (*mapping)->start || address >= (*mapping)->end)
		*mapping = space_view_find(pass->view, address, &lost);
	if (!*mapping) {
		walk->trail.count = 0;
		return end_unmapped(walk, lost);
	}

	int status = find_place(walk, pass, *mapping, &place) ?: step(walk, pass, *mapping, &place);

	if (status || !pass->outer)
		return status;
	from.frame = place.frame;
	return outer_frames_note(&walk->trail, from, is_plain ? place.rule : NULL,
				 walk->is_finished);
}

static int take_steps(struct user_walk *walk, const struct walk_pass *pass, size_t depth)
{
	size_t outer_count = pass->outer ? pass->outer->all.count : 0, shared = 0;
	const struct mapping *mapping = NULL;
	int status = 0;

	walk->trail.count = 0;
	while (!status && !walk->is_finished && walk->frames.count < depth) {
		if (outer_count &&
		    outer_frames_are_reached(pass->outer, &outer_count, &walk->unwind,
					     &walk->sample->sample.stack) &&
		    walk->frames.count + outer_count <= depth) {
			shared = outer_count;
			ASSERT(full_walk_agrees(walk, pass, shared));
			status = take_over(walk, pass->outer, shared);
		} else {
			status = take_step(walk, pass, &mapping);
		}
	}
	if (!status && walk->is_finished && (shared || walk->trail.count))
		outer_frames_update(pass->outer, shared, &walk->trail);
	return status;
}

void user_walk_cached(struct user_walk *walk, const struct space_view *view,
		      struct module_cache *modules, size_t depth)
{
	/* Whatever stops it, user_walk_finish() tries that frame again. */
	take_steps(walk, &(struct walk_pass){view, modules, .is_read_only = true}, depth);
}

int user_walk_catch_up(struct user_walk *walk, const struct user_walk *other)
{
	if (vec_append(&walk->frames, other->frames.items, other->frames.count) ||
	    vec_append(&walk->places, other->places.items, other->places.count))
		return -ENOMEM;
	walk->cut = other->cut;
	walk->is_finished = other->is_finished;
	walk->pc_is_unmapped = other->pc_is_unmapped;
	if (!other->is_finished)
		walk->unwind = other->unwind;
	return 0;
}

int user_walk_finish(struct user_walk *walk, const struct space_view *view,
		     struct module_cache *modules, struct runtimes *runtimes,
		     struct outer_frames *outer, size_t depth, struct waiter *waiter)
{
	const struct record *record = walk->sample;
	struct walk_pass pass = {view, modules, runtimes, .waiter = waiter};

	if (!walk->is_finished && view->complete && !cut_at_first_frame(&record->sample)) {
		outer_frames_choose(outer,
				    &(struct outer_frames_key){
					    record->space, record->version, view->oldest,
					    record->sample.stack.initial_sp, modules->generation},
				    modules->context->now);
		pass.outer = outer;
	}

	int status = take_steps(walk, &pass, depth);

	if (!status && !walk->is_finished)
		walk->cut = BD_CUT_STACK_LIMIT;
	return status;
}
