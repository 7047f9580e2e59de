#include "collector/stacks/user_walk.h"

#include "runtime/frame_pointer.h"
#include "unwind/rule.h"

/* What a walk may use, from the frame at which it goes on until it next stops. */
struct walk_pass {
	const struct space_view *view;
	struct module_cache *modules;
	struct runtimes *runtimes;
	struct waiter *waiter;
	bool is_read_only;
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

static int take_steps(struct user_walk *walk, const struct walk_pass *pass, size_t depth)
{
	const struct mapping *mapping = NULL;
	int status = 0;

	while (!status && !walk->is_finished && walk->frames.count < depth) {
		uint64_t address = walk->unwind.pc - (walk->unwind.pc_kind == PC_RETURN);
		struct module_place place;
		bool lost = false;

		if (walk->sample->sample.interpreted && note_place(walk, address))
			return -ENOMEM;
		if (!mapping || address < mapping->start || address >= mapping->end)
			mapping = space_view_find(pass->view, address, &lost);
		if (!mapping)
			return end_unmapped(walk, lost);
		status = find_place(walk, pass, mapping, &place)
				 ?: step(walk, pass, mapping, &place);
	}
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
		     struct module_cache *modules, struct runtimes *runtimes, size_t depth,
		     struct waiter *waiter)
{
	int status = take_steps(
		walk, &(struct walk_pass){view, modules, runtimes, .waiter = waiter}, depth);

	if (!status && !walk->is_finished)
		walk->cut = BD_CUT_STACK_LIMIT;
	return status;
}
