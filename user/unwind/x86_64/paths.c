#include "unwind/x86_64/paths.h"

#define OFFSET_MAX (1 << 29)

static const struct place unset = {ANCHOR_UNSET, 0};
static const struct place unknown = {ANCHOR_UNKNOWN, 0};
static const struct place first_fp = {ANCHOR_FP, 0};

static struct place moved(struct place place, int64_t by)
{
	int64_t offset = place.offset + by;

	if (!place_is_known(place) || offset < -OFFSET_MAX || offset > OFFSET_MAX)
		return unknown;
	return (struct place){place.anchor, (int32_t)offset};
}

static struct place operand(const struct x86_path *path, const struct x86_instruction *instruction)
{
	uint8_t base = instruction->base;

	return moved(base == RSP ? path->sp : base == RBP ? path->fp : unknown, instruction->value);
}

static void set(struct x86_path *path, uint8_t reg, struct place value)
{
	if (reg == RSP)
		path->sp = value;
	else if (reg == RBP)
		path->fp = value;
}

/*
 * Other writes to preserved registers need no tracking. A function stores one before it changes
 * it, and loading it back is the last change.
 */
static void store(struct x86_path *path, uint8_t reg, struct place place)
{
	int slot = preserved_slot(reg);

	if (slot < 0 || path->stored[slot].anchor)
		return;
	path->stored[slot] = place;
	path->origin[slot] = path->loaded[slot];
}

static void load(struct x86_path *path, uint8_t reg, struct place place)
{
	int slot = preserved_slot(reg);

	set(path, reg, unknown);
	if (slot < 0)
		return;
	path->loaded[slot] = place;
	if (!place_is_known(place) || !places_equal(place, path->stored[slot]))
		return;
	path->loaded[slot] = path->origin[slot];
	path->stored[slot] = unset;
	if (reg == RBP && !path->loaded[slot].anchor)
		path->fp = first_fp;
}

static void pop(struct x86_path *path, uint8_t reg)
{
	struct place top = path->sp;
	int slot = preserved_slot(reg);

	path->sp = moved(top, 8);
	path->has_popped = true;
	load(path, reg, top);
	/* A copy further down was a mere spill. A tail call may now keep the register anew. */
	if (slot >= 0 &&
	    (path->stored[slot].anchor != top.anchor || path->stored[slot].offset < top.offset))
		path->stored[slot] = unset;
}

static void apply(struct x86_path *path, const struct x86_instruction *instruction)
{
	struct place place = operand(path, instruction);

	switch (instruction->effect) {
	case EFFECT_PUSH:
		path->sp = moved(path->sp, -8);
		return store(path, instruction->reg, path->sp);
	case EFFECT_POP:
		return pop(path, instruction->reg);
	case EFFECT_LEAVE:
		path->sp = path->fp;
		return pop(path, RBP);
	case EFFECT_SET:
		return set(path, instruction->reg, place);
	case EFFECT_STORE:
		return place_is_known(place) ? store(path, instruction->reg, place) : (void)0;
	case EFFECT_LOAD:
		return load(path, instruction->reg, place);
	}
}

struct x86_path path_at(uint64_t address)
{
	return (struct x86_path){.address = address, .sp = {ANCHOR_SP, 0}, .fp = first_fp};
}

void path_pass_call(struct x86_path *path, uint64_t callee)
{
	path->calls++;
	if (path->sp.anchor != path->call_sp.anchor || path->sp.offset >= path->call_sp.offset) {
		path->call_sp = path->sp;
		path->callee = callee;
	}
}

void paths_init(struct paths *paths, struct elf_file *file, uint32_t *budget,
		const struct x86_path *first)
{
	*paths = (struct paths){.file = file, .budget = budget};
	if (vec_push(&paths->pending, *first))
		*budget = 0;
}

void paths_deinit(struct paths *paths)
{
	vec_free(&paths->pending);
	vec_free(&paths->after_calls);
	map_deinit(&paths->visited);
}

/* False if a path has been taken up at this address before. */
static bool visit(struct paths *paths, uint64_t address)
{
	return !map_get(&paths->visited, address) && !map_put(&paths->visited, address, paths);
}

static bool take_pending(struct paths *paths)
{
	do {
		if (!paths->pending.count) {
			if (!paths->after_calls.count ||
			    vec_append(&paths->pending, paths->after_calls.items,
				       paths->after_calls.count))
				return false;
			paths->after_calls.count = 0;
		}
		paths->path = paths->pending.items[--paths->pending.count];
	} while (!visit(paths, paths->path.address));
	return true;
}

/* Carries out the current instruction. False if the path ends or is set aside. */
static bool advance(struct paths *paths)
{
	const struct x86_instruction *instruction = &paths->instruction;
	struct x86_path *path = &paths->path, taken;

	path->address += instruction->size;
	switch (instruction->effect) {
	case EFFECT_CALL:
		path_pass_call(path, instruction->value);
		if (vec_push(&paths->after_calls, *path))
			*paths->budget = 0;
		return false;
	case EFFECT_BRANCH:
	case EFFECT_JUMP:
		taken = *path;
		taken.address = instruction->value;
		if (vec_push(&paths->pending, taken))
			*paths->budget = 0;
		return instruction->effect == EFFECT_BRANCH && visit(paths, path->address);
	default:
		apply(path, instruction);
		return instruction->effect < EFFECT_JUMP;
	}
}

bool paths_next(struct paths *paths)
{
	paths->running = (paths->running && advance(paths)) || take_pending(paths);
	if (!paths->running || !*paths->budget)
		return false;
	--*paths->budget;
	paths->instruction = decode_instruction(paths->file, paths->path.address);
	return true;
}
