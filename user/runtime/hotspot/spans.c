/*
 * An instruction belongs to the next one whose scope is known, on the path that it most likely
 * takes. Besides calls and polls, that is known of each branch to an uncommon trap. Those guard
 * most loads, casts and untaken branches, so they are many. It is also known of the branch that
 * ends the taking or the release of a lock.
 */
#include "runtime/hotspot/spans.h"

#define NONE UINT32_MAX
/* How many instructions a strip-mined loop's outer loop may have on either side of the inner. */
#define STRIP_REACH 48
/* How many times over a method's instructions may be searched for the releases of its locks. */
#define SEARCH_ROUNDS 16

struct span_step {
	uint32_t offset;
	uint32_t target; /* the index of a step, or NONE */
	uint32_t known;	 /* a scope, or NONE */
	uint32_t trap;	 /* the scope of the trap that it leads straight to, or NONE */
	uint32_t next_known, last_known; /* indexes, from this one on and up to it; or NONE */
	uint32_t scope;
	uint32_t call; /* the index of the call that it leads straight to, or NONE */
	uint32_t box;  /* the offset in the frame whose address it takes before that, or NONE */
	uint32_t searched_for; /* the index of a lock, or NONE */
	uint8_t flow;
	bool is_poll, is_release;
};

typedef VEC(struct span_step) span_steps;

static uint32_t index_at(const span_steps *steps, uint64_t offset)
{
	size_t count = vec_count_up_to(steps, offset, offset);

	return count && steps->items[count - 1].offset == offset ? count - 1 : NONE;
}

/* Compiled code takes the address of nothing in its frame but a lock's box. */
static uint32_t box_of(const struct machine_instruction *in)
{
	const struct machine_move *move = in->moves;
	bool takes_address = in->move_count == 1 && move->kind == MOVE_SET &&
			     move->base == REGISTER_SP && move->reg != REGISTER_SP;

	return takes_address ? (uint32_t)move->offset : NONE;
}

static int list_steps(span_steps *steps, const struct stack_segment *code, const uint8_t *marks)
{
	for (uint32_t at = 0; at < code->size; at++) {
		if (!(marks[at] & MARK_STARTS))
			continue;

		struct machine_instruction in = machine_decode(code, code->address + at);
		bool has_target = in.flow == CODE_BRANCHES || in.flow == CODE_JUMPS;
		uint32_t target = has_target ? MIN(in.target - code->address, NONE) : NONE;

		if (vec_push(steps, (struct span_step){at, target, NONE, NONE, .call = NONE,
						       .box = box_of(&in), .searched_for = NONE,
						       .flow = in.flow}))
			return -ENOMEM;
	}
	vec_for_each(step, steps) {
		if (step->target != NONE)
			step->target = index_at(steps, step->target);
	}
	return 0;
}

/* A PcDesc has the address after a call, and that of a poll itself. */
static void place_desc(span_steps *steps, const struct pc_desc *desc)
{
	size_t before = desc->offset ? vec_count_up_to(steps, offset, desc->offset - 1) : 0;
	struct span_step *step = before ? &steps->items[before - 1] : NULL;

	if (step && (step->flow == CODE_GOES_ON || step->flow == CODE_BRANCHES) &&
	    before < steps->count) {
		step++;
		step->is_poll = true;
	}
	if (!step)
		return;
	step->known = desc->scope;
	if (step->flow == CODE_CALLS && desc->is_trap)
		step->trap = desc->scope;
}

static uint32_t trap_at(const span_steps *steps, uint32_t index)
{
	return index < steps->count ? steps->items[index].trap : NONE;
}

static void find_guards(span_steps *steps)
{
	for (uint32_t i = steps->count; i--;) {
		struct span_step *step = &steps->items[i];
		uint32_t next = step->flow == CODE_JUMPS ? step->target : i + 1;

		if (step->flow == CODE_CALLS)
			step->call = i;
		if ((step->flow == CODE_GOES_ON || step->flow == CODE_JUMPS) &&
		    next < steps->count) {
			step->trap = steps->items[next].trap;
			step->call = steps->items[next].call;
			step->box = MIN(step->box, steps->items[next].box);
		}
		if (step->flow == CODE_BRANCHES && step->known == NONE)
			step->known = MIN(trap_at(steps, step->target), trap_at(steps, i + 1));
	}
}

/* The innermost scope that holds both, on any line of its method. */
static uint32_t common_scope(const struct blob *blob, uint32_t left, uint32_t right)
{
	const struct scope *scopes = blob->scopes.items;

	/* A caller comes before its callees. */
	while (left != NO_CALLER && right != NO_CALLER) {
		if (scopes[left].method == scopes[right].method &&
		    scopes[left].caller == scopes[right].caller)
			return left;
		if (scopes[left].caller + 1 > scopes[right].caller + 1)
			left = scopes[left].caller;
		else
			right = scopes[right].caller;
	}
	return 0;
}

/* If a branch ends the taking or the release of a lock, this is where it goes to call the JVM. */
static const struct span_step *slow_path_of(const span_steps *steps, uint32_t index)
{
	const uint32_t ways[] = {steps->items[index].target, index + 1};

	for (size_t i = 0; steps->items[index].flow == CODE_BRANCHES && i < ARRAY_SIZE(ways); i++) {
		const struct span_step *way =
			ways[i] < steps->count ? &steps->items[ways[i]] : NULL;

		if (way && way->call != NONE && way->box != NONE && way->trap == NONE)
			return way;
	}
	return NULL;
}

/* Only the call that takes a lock can block, so the one that releases it has no PcDesc. */
static uint32_t taken_in(const span_steps *steps, const struct span_step *slow_path)
{
	return slow_path ? steps->items[slow_path->call].known : NONE;
}

/* Gives the scope of the branch at `lock` to the first releases of its box on all paths from it. */
static int find_releases(const struct blob *blob, span_steps *steps, uint32_t lock, size_t *budget)
{
	AUTO_VEC VEC(uint32_t) pending = {0};
	uint32_t box = slow_path_of(steps, lock)->box, scope = steps->items[lock].known;
	int status = vec_push(&pending, lock);

	for (; !status && pending.count && *budget; --*budget) {
		uint32_t at = pending.items[--pending.count];

		if (at >= steps->count || steps->items[at].searched_for == lock)
			continue;

		struct span_step *step = &steps->items[at];
		const struct span_step *slow_path = at == lock ? NULL : slow_path_of(steps, at);

		step->searched_for = lock;
		if (slow_path && slow_path->box == box) {
			if (taken_in(steps, slow_path) != NONE)
				continue;
			/* One release may serve the locks of several methods. */
			step->known =
				step->is_release ? common_scope(blob, step->known, scope) : scope;
			step->is_release = true;
		} else if (step->flow != CODE_LEAVES && step->trap == NONE) {
			status = vec_push(&pending, step->target)
					 ?: vec_push(&pending,
						     step->flow == CODE_JUMPS ? NONE : at + 1);
		}
	}
	return status;
}

static int find_locks(const struct blob *blob, span_steps *steps)
{
	size_t budget = SEARCH_ROUNDS * steps->count;

	for (uint32_t i = 0; i < steps->count; i++) {
		uint32_t scope = taken_in(steps, slow_path_of(steps, i));

		if (scope == NONE)
			continue;
		steps->items[i].known = scope;
		if (find_releases(blob, steps, i, &budget))
			return -ENOMEM;
	}
	return 0;
}

/* Polls are far fewer than calls. What seem to be more are from -XX:+DebugNonSafepoints. */
static bool is_described_throughout(const span_steps *steps, size_t descs)
{
	size_t polls = 0;

	vec_for_each(step, steps)
		polls += step->is_poll;
	return polls > descs / 2;
}

static void link_known(span_steps *steps)
{
	uint32_t next = NONE, last = NONE;

	for (uint32_t i = steps->count; i--;)
		steps->items[i].next_known = next = steps->items[i].known == NONE ? next : i;
	for (uint32_t i = 0; i < steps->count; i++)
		steps->items[i].last_known = last = steps->items[i].known == NONE ? last : i;
}

/* C2 takes the poll out of a counted loop, and may put it in a loop around that. */
static uint32_t strip_mined_scope(const span_steps *steps, uint32_t head, uint32_t end)
{
	uint32_t poll = end + 1 < steps->count ? steps->items[end + 1].next_known : NONE;

	if (poll - end > STRIP_REACH || !steps->items[poll].is_poll)
		return NONE;
	for (uint32_t i = poll; i < steps->count && i - poll < STRIP_REACH; i++) {
		if (steps->items[i].target <= end && steps->items[i].target + STRIP_REACH >= head)
			return steps->items[poll].known;
	}
	return NONE;
}

/* For the branch at `end`, which goes back to `head`. */
static uint32_t loop_scope(const struct blob *blob, const span_steps *steps, uint32_t head,
			   uint32_t end)
{
	uint32_t inside = steps->items[head].next_known, before = steps->items[head].last_known;
	uint32_t scope =
		inside <= end ? steps->items[inside].known : strip_mined_scope(steps, head, end);

	if (scope != NONE)
		return scope;
	if (before == NONE || end + 1 == steps->count)
		return 0;
	return common_scope(blob, steps->items[before].known, steps->items[end + 1].scope);
}

static uint32_t scope_of(const struct blob *blob, const span_steps *steps, uint32_t index)
{
	const struct span_step *step = &steps->items[index];

	if (step->known != NONE)
		return step->known;
	if (step->target <= index)
		return loop_scope(blob, steps, step->target, index);
	if (step->flow == CODE_JUMPS)
		return step->target == NONE ? 0 : steps->items[step->target].scope;
	return step->flow == CODE_LEAVES || index + 1 == steps->count ? 0 : step[1].scope;
}

int find_scope_spans(struct blob *blob, const struct stack_segment *code, const uint8_t *marks,
		     uint32_t body, const struct pc_desc *descs, size_t count)
{
	AUTO_VEC span_steps steps = {0};
	uint32_t last = 0;

	if (!count)
		return 0;
	if (list_steps(&steps, code, marks))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		place_desc(&steps, &descs[i]);
	find_guards(&steps);
	if (!is_described_throughout(&steps, count) && find_locks(blob, &steps))
		return -ENOMEM;
	link_known(&steps);
	for (uint32_t i = steps.count; i--;)
		steps.items[i].scope = steps.items[i].offset < body ? 0 : scope_of(blob, &steps, i);
	vec_for_each(step, &steps) {
		if (step->scope != last &&
		    vec_push(&blob->spans, (struct scope_at){step->offset, step->scope, false}))
			return -ENOMEM;
		last = step->scope;
	}
	return 0;
}

uint32_t span_scope_at(const struct blob *blob, uint32_t offset)
{
	size_t count = vec_count_up_to(&blob->spans, offset, offset);

	return count ? blob->spans.items[count - 1].scope : 0;
}
