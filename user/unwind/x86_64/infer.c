/*
 * Works out a row from the code itself, in two ways that check each other: by following it from the
 * address to a return, and from the function's start to the address.
 *
 * Neither knows where functions begin, or which calls never return. Both lean on the calling
 * convention instead: the stack is aligned to 16 bytes at a call, and so is off by 8 at an entry
 * and at a return. A path that strays from one function into another breaks that pattern.
 */
#include "unwind/code.h"
#include "unwind/x86_64/paths.h"

/* In instructions decoded. */
#define RETURN_BUDGET 16384
#define CALLEE_BUDGET 1024
#define START_BUDGET 65536
/* In bytes before the address: the first and the widest stretch searched for a function's start. */
#define START_REACH_MIN 512
#define START_REACH_MAX (32 * KIB)
/* Decoding that begins in the middle of an instruction is in step again after this many bytes. */
#define SETTLING_DISTANCE 64
/* For a larger function, finding its start is quicker than reading all of it. */
#define LEAF_SIZE_MAX (8 * KIB)
#define SLOT_PUSH_SIZE 6
#define DIRECT_CALL_SIZE 5
/* How far on either side of a function its callers are looked for. */
#define CALLER_REACH (256 * KIB)
/* A path to a return that passes more calls than this counts only if the other way agrees. */
#define TRUSTED_CALLS_MAX 3

static const uint8_t preserved[PRESERVED_COUNT] = {RBX, RBP, R12, R13, R14, R15};

/* Whether a return address at `slot` keeps the stack aligned for a call at `sp`. */
static bool aligned_for_call(int32_t slot, int32_t sp)
{
	return slot > sp && (slot - sp) % 16 == 8;
}

/* The PLT's first entry pushes the word before its slot, under the index that another pushed. */
static bool enters_resolver(const struct paths *paths)
{
	struct x86_instruction before =
		decode_instruction(paths->file, paths->path.address - SLOT_PUSH_SIZE);

	return before.effect == EFFECT_PUSH && before.size == SLOT_PUSH_SIZE &&
	       (uint64_t)before.value + 8 == (uint64_t)paths->instruction.value;
}

/* If the instruction leaves the function, where the return address lies. */
static bool leaves_function(const struct paths *paths, struct place *slot)
{
	enum effect effect = paths->instruction.effect;

	*slot = paths->path.sp;
	if (effect == EFFECT_JUMP_SLOT && enters_resolver(paths))
		slot->offset += 16;
	return (effect == EFFECT_RETURN || effect == EFFECT_JUMP_SLOT) && place_is_known(*slot);
}

static bool surely_returns(struct elf_file *file, uint64_t function, uint32_t *budget)
{
	CLEANUP(paths_deinit) struct paths paths;
	struct x86_path entry = path_at(function);

	paths_init(&paths, file, budget, &entry);
	while (function && paths_next(&paths) && !paths.path.calls) {
		if (paths.instruction.effect == EFFECT_RETURN)
			return true;
	}
	return false;
}

/* True only if all its paths were followed, and end in a loop or a trap, as in abort(). */
static bool never_returns(struct elf_file *file, uint64_t function, uint32_t *total_budget)
{
	uint32_t granted = MIN(CALLEE_BUDGET, *total_budget), budget = granted;
	CLEANUP(paths_deinit) struct paths paths;
	struct x86_path entry = path_at(function);
	bool leaves = !function;

	paths_init(&paths, file, &budget, &entry);
	while (!leaves && paths_next(&paths))
		leaves = paths.instruction.effect >= EFFECT_JUMP_SLOT &&
			 paths.instruction.effect <= EFFECT_RETURN;
	*total_budget -= granted - budget;
	return !leaves && budget;
}

static struct unwind_column column_at(struct place place, struct place cfa)
{
	if (place.anchor != cfa.anchor || place.offset >= cfa.offset - 8)
		return (struct unwind_column){.recovery = RECOVER_UNDEFINED};
	return (struct unwind_column){.recovery = RECOVER_AT_OFFSET,
				      .offset = place.offset - cfa.offset};
}

static struct unwind_row row_from_return(const struct x86_path *path, struct place slot)
{
	struct place cfa = {slot.anchor, slot.offset + 8};
	struct unwind_row row = code_bare_row(false);

	row.cfa.base = cfa.anchor == ANCHOR_FP ? RBP : RSP;
	row.cfa.offset = cfa.offset;
	for (int i = 0; i < PRESERVED_COUNT; i++) {
		if (path->loaded[i].anchor)
			row.columns[preserved[i]] = column_at(path->loaded[i], cfa);
	}
	return row;
}

/* The target of the direct call that ends at `address`, or 0. */
static uint64_t callee_before(struct elf_file *file, uint64_t address)
{
	struct x86_instruction call = decode_instruction(file, address - DIRECT_CALL_SIZE);

	return call.effect == EFFECT_CALL && call.size == DIRECT_CALL_SIZE ? call.value : 0;
}

enum certainty {
	NOT_FOUND,
	UNSURE,
	LIKELY,
	CERTAIN
};

static enum certainty find_return(struct elf_file *file, uint64_t address, enum pc_kind kind,
				  struct unwind_row *row)
{
	uint32_t budget = RETURN_BUDGET, callee_budget = CALLEE_BUDGET;
	CLEANUP(paths_deinit) struct paths paths;
	const struct x86_path *path = &paths.path;
	struct x86_path first = path_at(address);
	struct place slot;

	if (kind == PC_RETURN)
		path_pass_call(&first, callee_before(file, address));
	paths_init(&paths, file, &budget, &first);
	while (paths_next(&paths)) {
		if (!leaves_function(&paths, &slot) || slot.offset < 0)
			continue;
		/* gcc leaves the stack unaligned for a callee that it knows not to care. */
		if (path->call_sp.anchor == slot.anchor &&
		    !aligned_for_call(slot.offset, path->call_sp.offset) &&
		    !surely_returns(file, path->callee, &callee_budget))
			continue;
		*row = row_from_return(path, slot);
		return !path->calls ? CERTAIN : path->calls <= TRUSTED_CALLS_MAX ? LIKELY : UNSURE;
	}
	return NOT_FOUND;
}

struct start_search {
	struct elf_file *file;
	uint64_t address;
	enum pc_kind kind;
	uint32_t budget, callee_budget;
	struct x86_path found; /* from the function's start to `address` */
	/* The last switch seen on the way, or an address of 0. */
	struct x86_path dispatch;
	uint64_t tried_from;  /* every block from here on has been tried */
	bool passed_function; /* some other function starts nearer to `address` */
};

static bool has_frame_pointer(const struct x86_path *path)
{
	return path->fp.anchor == ANCHOR_SP && places_equal(path->fp, path->stored[FP_SLOT]);
}

/* What an instruction says of the path having begun at a function's entry: -1, 0 or 1. */
static int entry_evidence(const struct paths *paths)
{
	const struct x86_path *path = &paths->path;
	struct place slot;

	if (path->sp.anchor == ANCHOR_FP || path->sp.offset > 0)
		return -1;
	if (leaves_function(paths, &slot))
		return slot.offset == 0 ? 1 : -1;
	if (paths->instruction.effect == EFFECT_JUMP_COMPUTED)
		return path->has_popped && places_equal(path->sp, path_at(0).sp);
	if (paths->instruction.effect != EFFECT_CALL)
		return 0;
	if (!place_is_known(path->sp))
		return has_frame_pointer(path) ? 1 : -1;
	return aligned_for_call(0, path->sp.offset) ? 1 : -1;
}

static bool has_arrived(const struct start_search *search, const struct paths *paths)
{
	if (search->kind == PC_INTERRUPTED)
		return paths->path.address == search->address;
	return paths->instruction.effect == EFFECT_CALL &&
	       paths->path.address + paths->instruction.size == search->address;
}

enum outcome {
	NO_ENTRY,
	ENTRY_ELSEWHERE,
	ARRIVED
};

/* Follows the code from `first`, whose stack is measured from a supposed function entry. */
static enum outcome try_path(struct start_search *search, const struct x86_path *first,
			     bool is_entry)
{
	CLEANUP(paths_deinit) struct paths paths;
	bool arrived = false;

	paths_init(&paths, search->file, &search->budget, first);
	while (!(is_entry && arrived) && paths_next(&paths)) {
		int evidence = entry_evidence(&paths);

		if (evidence < 0 && !is_entry)
			return NO_ENTRY;
		/* This path has run past a call that never returns. */
		if (evidence < 0) {
			paths.running = false;
			continue;
		}
		is_entry |= evidence > 0;
		if (!arrived && has_arrived(search, &paths)) {
			search->found = paths.path;
			arrived = true;
		}
		if (paths.instruction.effect == EFFECT_JUMP_COMPUTED &&
		    !places_equal(paths.path.sp, path_at(0).sp))
			search->dispatch = paths.path;
		if (paths.instruction.effect == EFFECT_CALL &&
		    never_returns(search->file, paths.instruction.value, &search->callee_budget))
			paths.running = false;
	}
	return !is_entry ? NO_ENTRY : arrived ? ARRIVED : ENTRY_ELSEWHERE;
}

typedef VEC(uint64_t) address_list;

static bool starts_prologue(const struct x86_instruction *instruction)
{
	return instruction->effect == EFFECT_PUSH || instruction->effect == EFFECT_LANDING ||
	       (instruction->effect == EFFECT_SET && instruction->reg == RSP &&
		instruction->value < 0);
}

/*
 * Lists the instructions up to `last` that their predecessor may not fall through to. The function
 * starts at one of them.
 */
static int list_blocks(struct elf_file *file, uint64_t last, uint64_t reach, address_list *blocks)
{
	const struct elf_segment *segment = elf_file_segment_at(file, last);
	enum effect previous = EFFECT_TRAP;
	uint64_t address, first;
	bool padded = false;

	blocks->count = 0;
	if (!segment)
		return 0;
	address = last - MIN(reach, last - segment->address);
	first = address == segment->address ? address : address + SETTLING_DISTANCE;
	while (address <= last && last - address <= reach) {
		struct x86_instruction instruction = decode_instruction(file, address);
		bool starts_block =
			previous >= EFFECT_JUMP ||
			(previous == EFFECT_CALL && (padded || starts_prologue(&instruction)));

		padded = instruction.effect == EFFECT_PADDING;
		if (!padded && starts_block && address >= first && vec_push(blocks, address))
			return -ENOMEM;
		previous = padded ? previous : instruction.effect;
		address += instruction.size;
	}
	return 0;
}

/* Code that only a switch leads to has the frame that the switch has. */
static bool try_cases(struct start_search *search, const address_list *blocks, size_t entry)
{
	struct x86_path path = search->dispatch;

	for (size_t i = blocks->count - 1; path.address && i > entry; i--) {
		path.address = blocks->items[i];
		if (try_path(search, &path, false) == ARRIVED)
			return true;
	}
	return false;
}

static bool try_blocks(struct start_search *search, const address_list *blocks)
{
	for (size_t i = blocks->count; i-- > 0 && search->budget;) {
		struct x86_path entry = path_at(blocks->items[i]);
		enum outcome outcome;

		if (entry.address >= search->tried_from)
			continue;
		search->tried_from = entry.address;
		search->dispatch.address = 0;
		outcome = try_path(search, &entry, false);
		if (outcome == ARRIVED)
			return true;
		if (outcome == NO_ENTRY)
			continue;
		if (!search->passed_function && try_cases(search, blocks, i))
			return true;
		/* An unaligned entry is more likely a frameless part of this function. */
		search->passed_function |= entry.address % 16 == 0;
	}
	return false;
}

/* The last address up to `last` that a call nearby seems to lead to, or 0. */
static uint64_t nearest_callee(struct elf_file *file, uint64_t last)
{
	const struct elf_segment *segment = elf_file_segment_at(file, last);
	AUTO_FREE uint8_t *code = malloc(2 * CALLER_REACH);
	uint64_t start, size, nearest = 0;

	if (!segment || !code)
		return 0;
	start = last - MIN(CALLER_REACH, last - segment->address);
	size = MIN(2 * CALLER_REACH, segment->size - (start - segment->address));
	if (size < DIRECT_CALL_SIZE || elf_file_read_address(file, start, code, size))
		return 0;
	for (size_t at = 0; at <= size - DIRECT_CALL_SIZE; at++) {
		int32_t distance;
		uint64_t target;

		if (code[at] != 0xe8)
			continue;
		memcpy(&distance, code + at + 1, sizeof(distance));
		target = start + at + DIRECT_CALL_SIZE + distance;
		/* Alignment weeds out most bytes that only look like a call. */
		if (target <= last && target > nearest && distance && target % 16 == 0)
			nearest = target;
	}
	return nearest;
}

static bool find_start(struct start_search *search)
{
	uint64_t last = search->address - (search->kind == PC_RETURN);
	AUTO_VEC address_list blocks = {0};
	struct x86_path entry;
	bool found = false;

	search->tried_from = UINT64_MAX;
	for (uint64_t reach = START_REACH_MIN; !found && reach <= START_REACH_MAX; reach *= 8)
		found = !list_blocks(search->file, last, reach, &blocks) &&
			try_blocks(search, &blocks);
	if (found)
		return true;
	/* A function that neither calls nor returns can be found only as the target of a call. */
	entry = path_at(nearest_callee(search->file, last));
	search->budget = RETURN_BUDGET;
	return entry.address && try_path(search, &entry, true) == ARRIVED;
}

static bool row_from_start(const struct x86_path *path, struct unwind_row *row)
{
	const struct place cfa = {ANCHOR_SP, 8};
	bool from_fp = has_frame_pointer(path);

	if (!from_fp && path->sp.anchor != ANCHOR_SP)
		return false;
	*row = code_bare_row(false);
	row->cfa.base = from_fp ? RBP : RSP;
	row->cfa.offset = cfa.offset - (from_fp ? path->fp : path->sp).offset;
	for (int i = 0; i < PRESERVED_COUNT; i++) {
		if (path->stored[i].anchor)
			row->columns[preserved[i]] = column_at(path->stored[i], cfa);
	}
	return true;
}

static bool contradicts(const struct x86_path *from_start, const struct unwind_column *cfa)
{
	struct place base = cfa->base == RBP ? from_start->fp : from_start->sp;

	return base.anchor != ANCHOR_SP || base.offset + cfa->offset != 8;
}

bool code_infer_row(struct elf_file *file, uint64_t address, enum pc_kind kind,
		    struct unwind_row *row)
{
	struct start_search search = {.file = file,
				      .address = address,
				      .kind = kind,
				      .budget = START_BUDGET,
				      .callee_budget = RETURN_BUDGET};
	enum certainty by_return = find_return(file, address, kind, row);
	bool found = by_return >= LIKELY;

	if (by_return != CERTAIN && find_start(&search)) {
		if (by_return == NOT_FOUND ||
		    (!search.found.calls && contradicts(&search.found, &row->cfa)))
			found = row_from_start(&search.found, row);
		else
			found = !contradicts(&search.found, &row->cfa);
	}
	row->flags = RULE_INFERRED;
	return found;
}

bool code_leaves_stack_alone(struct elf_file *file, uint64_t start, uint64_t end)
{
	if (end - start > LEAF_SIZE_MAX)
		return false;
	while (start < end) {
		struct x86_instruction found = decode_instruction(file, start);

		if (found.effect == EFFECT_PUSH || found.effect == EFFECT_POP ||
		    found.effect == EFFECT_LEAVE || found.effect > EFFECT_RETURN ||
		    ((found.effect == EFFECT_SET || found.effect == EFFECT_LOAD) &&
		     found.reg == RSP))
			return false;
		start += found.size;
	}
	return start == end;
}

/* Tables for x86-64 hold at every instruction. */
const bool code_trusts_rows = true;

void code_correct_row(struct elf_file *file, uint64_t start, uint64_t end, uint64_t address,
		      enum pc_kind kind, struct unwind_row *row)
{
	(void)file, (void)start, (void)end, (void)address, (void)kind, (void)row;
}

struct code_flow code_flow_at(struct elf_file *file, uint64_t address)
{
	struct x86_instruction instruction = decode_instruction(file, address);
	bool has_target = instruction.effect == EFFECT_BRANCH || instruction.effect == EFFECT_JUMP;

	return (struct code_flow){
		.next = instruction.effect < EFFECT_JUMP ? address + instruction.size : 0,
		.target = has_target ? instruction.value : 0,
		.returns = instruction.effect == EFFECT_RETURN,
	};
}
