/*
 * Infers unwind rows from arm64 code alone. The path from an address to a return shows what the
 * epilogue will undo. In a function that never returns, the path from its prologue to the address
 * is used instead.
 */
#include "base/hash.h"
#include "unwind/arm64/path.h"
#include "unwind/code.h"

#define STEPS_MAX 4096
#define VISITED_SLOTS (2 * STEPS_MAX)
#define FORKS_MAX 64
#define PROLOGUE_REACH (32 * KIB)
#define PROLOGUES_TRIED 4
#define BLOCK_INSTRUCTIONS_MAX 32
/* Linkers' stubs, and gcc's calls in tail position, jump through x16 or x17. */
#define IS_STUB_REGISTER(number) ((number) == 16 || (number) == 17)

/* Goes through every path from one address, depth first, and through no instruction twice. */
struct path_search {
	struct elf_file *file;
	uint64_t start, end; /* a path that leaves these bounds ends */
	struct arm64_path path;
	struct arm64_instruction next; /* at `path.address` */
	size_t steps, fork_count;
	struct arm64_path forks[FORKS_MAX];
	uint32_t visited[VISITED_SLOTS];
};

static struct path_search *search_create(struct elf_file *file, uint64_t start, uint64_t end)
{
	struct path_search *search = malloc(sizeof(*search));

	if (search) {
		search->file = file;
		search->start = start;
		search->end = end;
	}
	return search;
}

static bool within_bounds(const struct path_search *search, uint64_t address)
{
	return address >= search->start && address < search->end;
}

/* False if the path has come to where another has been, or can go no further. */
static bool arrive(struct path_search *search)
{
	uint32_t key = (uint32_t)search->path.address | 1, slot = hash_u64(key) % VISITED_SLOTS;

	if (search->path.overflowed || !within_bounds(search, search->path.address) ||
	    search->steps >= STEPS_MAX)
		return false;
	for (; search->visited[slot]; slot = (slot + 1) % VISITED_SLOTS) {
		if (search->visited[slot] == key)
			return false;
	}
	search->visited[slot] = key;
	search->steps++;
	search->next = instruction_at(search->file, search->path.address);
	return true;
}

static bool search_begin(struct path_search *search, uint64_t address)
{
	memset(search->visited, 0, sizeof(search->visited));
	search->steps = search->fork_count = 0;
	path_begin(&search->path, address);
	return arrive(search);
}

/* What follows a call that never returns is often padding, or the start of a function. */
static bool ends_function(struct elf_file *file, uint64_t after_call)
{
	uint32_t word = instruction_word(file, after_call);

	return word == NOP || word == 0xd503233f /* paciasp */ || word == 0xd503245f /* bti c */;
}

/* Moves on by one instruction, on this path or another. False once there is none. */
static bool search_advance(struct path_search *search)
{
	struct arm64_path *path = &search->path;
	enum flow flow = search->next.flow;

	path_step(path, &search->next);
	if (flow == FLOW_BRANCH && search->fork_count < FORKS_MAX) {
		search->forks[search->fork_count] = *path;
		search->forks[search->fork_count++].address = search->next.target;
	}
	if (flow == FLOW_JUMP)
		path->address = search->next.target;
	if (flow <= FLOW_JUMP && arrive(search))
		return true;
	while (search->fork_count) {
		*path = search->forks[--search->fork_count];
		if (arrive(search))
			return true;
	}
	return false;
}

/* ---- From the address to a return ---- */

static struct unwind_column column_at_exit(struct symbolic value, unsigned int number,
					   struct symbolic cfa)
{
	if (value_is_untouched(value, number))
		return (struct unwind_column){.recovery = RECOVER_DEFAULT};
	if (value.origin == ORIGIN_REGISTER && value.base != REGISTER_SP && !value.offset)
		return (struct unwind_column){.recovery = RECOVER_REGISTER, .base = value.base};
	if (value.origin == ORIGIN_MEMORY && value.base == cfa.base && value.offset < cfa.offset)
		return (struct unwind_column){.recovery = RECOVER_AT_OFFSET,
					      .offset = (int64_t)value.offset - cfa.offset};
	return (struct unwind_column){.recovery = RECOVER_UNDEFINED};
}

/* For a path that is about to leave its function, with the return address in `link`. */
static bool row_at_exit(const struct arm64_path *path, unsigned int link, struct unwind_row *row)
{
	struct symbolic cfa = path->registers[REGISTER_SP];
	struct unwind_column return_address =
		column_at_exit(path->registers[link], REGISTER_LINK, cfa);

	if ((!value_counts_from(cfa, REGISTER_SP) && !value_counts_from(cfa, REGISTER_FP)) ||
	    cfa.offset < 0 || return_address.recovery == RECOVER_UNDEFINED)
		return false;
	*row = code_bare_row(false);
	row->cfa.base = cfa.base;
	row->cfa.offset = cfa.offset;
	row->columns[REGISTER_LINK] = return_address;
	for (unsigned int number = FIRST_PRESERVED; number < REGISTER_LINK; number++)
		row->columns[number] = column_at_exit(path->registers[number], number, cfa);
	return true;
}

/* The first of the instructions that lead straight to `address`. */
static uint64_t block_start(struct elf_file *file, uint64_t address, uint64_t lowest)
{
	for (int count = 0; count < BLOCK_INSTRUCTIONS_MAX && address > lowest; count++) {
		if (instruction_at(file, address - INSTRUCTION_BYTES).flow != FLOW_NEXT)
			break;
		address -= INSTRUCTION_BYTES;
	}
	return address;
}

static void follow_block(struct elf_file *file, uint64_t from, uint64_t to, struct arm64_path *path)
{
	for (path_begin(path, from); path->address < to;) {
		struct arm64_instruction instruction = instruction_at(file, path->address);

		path_step(path, &instruction);
	}
}

/* Whether an epilogue leads straight to `address`, which makes a jump from there a call. */
static bool follows_epilogue(const struct path_search *search, uint64_t address)
{
	struct arm64_path block;

	follow_block(search->file, block_start(search->file, address, search->start), address,
		     &block);
	return block.registers[REGISTER_LINK].origin == ORIGIN_MEMORY &&
	       !value_is_untouched(block.registers[REGISTER_SP], REGISTER_SP);
}

static bool saves_link(struct elf_file *file, uint64_t address)
{
	struct arm64_instruction instruction = instruction_at(file, address);
	struct arm64_path path;

	if (field(instruction.word, 5, 5) != REGISTER_SP)
		return false;
	path_begin(&path, address);
	path_step(&path, &instruction);
	return path_saved(&path, REGISTER_LINK);
}

struct exit_notes {
	bool has_stub_row;
	struct unwind_row stub_row;
	uint64_t link_saved_at; /* the instruction that saves the link register, if that is ahead */
};

static bool find_exit(struct path_search *search, uint64_t address, enum pc_kind kind,
		      struct unwind_row *row, struct exit_notes *notes)
{
	const struct arm64_instruction *next = &search->next;
	struct arm64_path *path = &search->path;

	if (!search_begin(search, address))
		return false;
	if (kind == PC_RETURN)
		path->registers[REGISTER_LINK].origin = ORIGIN_UNKNOWN;
	do {
		bool leaves = next->flow == FLOW_INDIRECT ||
			      (next->flow == FLOW_JUMP && !within_bounds(search, next->target));

		if (!notes->link_saved_at &&
		    value_is_untouched(path->registers[REGISTER_LINK], REGISTER_LINK) &&
		    saves_link(search->file, path->address))
			notes->link_saved_at = path->address;
		if (next->flow == FLOW_RETURN && row_at_exit(path, next->reg, row))
			return true;
		if (leaves && follows_epilogue(search, path->address) &&
		    row_at_exit(path, REGISTER_LINK, row))
			return true;
		if (next->flow == FLOW_INDIRECT && IS_STUB_REGISTER(next->reg) &&
		    !notes->has_stub_row)
			notes->has_stub_row = row_at_exit(path, REGISTER_LINK, &notes->stub_row);
	} while (search_advance(search));
	return false;
}

/* ---- From a prologue to the address ---- */

static struct unwind_column column_from_entry(const struct arm64_path *path, unsigned int number)
{
	const struct symbolic *place = path_saved(path, number);
	struct symbolic sp = path->registers[REGISTER_SP];

	/* Prefer the stack: another path to the address may have changed the register. */
	if (place && place->base == REGISTER_SP && place->offset < 0 &&
	    (!value_counts_from(sp, REGISTER_SP) || place->offset >= sp.offset))
		return (struct unwind_column){.recovery = RECOVER_AT_OFFSET,
					      .offset = place->offset};
	if (value_is_untouched(path->registers[number], number))
		return (struct unwind_column){.recovery = RECOVER_DEFAULT};
	return (struct unwind_column){.recovery = RECOVER_UNDEFINED};
}

/* For a path that began with nothing on the stack. */
static bool row_from_entry(const struct arm64_path *path, struct unwind_row *row)
{
	const struct symbolic *record = path_saved(path, REGISTER_FP);
	struct symbolic fp = path->registers[REGISTER_FP];
	/* Another path to the address may have moved sp, but not a frame pointer. */
	bool from_fp = record && value_counts_from(fp, REGISTER_SP) && fp.offset == record->offset;
	struct symbolic base = from_fp ? fp : path->registers[REGISTER_SP];

	if (!value_counts_from(base, REGISTER_SP) || base.offset > 0 ||
	    column_from_entry(path, REGISTER_LINK).recovery == RECOVER_UNDEFINED)
		return false;
	*row = code_bare_row(false);
	row->cfa.base = from_fp ? REGISTER_FP : REGISTER_SP;
	row->cfa.offset = -(int64_t)base.offset;
	for (unsigned int number = FIRST_PRESERVED; number <= REGISTER_LINK; number++)
		row->columns[number] = column_from_entry(path, number);
	return true;
}

/* A path must not run past a call into the next function, which would then get this one's frame. */
static bool reach(struct path_search *search, uint64_t from, uint64_t address, enum pc_kind kind)
{
	for (bool more = search_begin(search, from); more; more = search_advance(search)) {
		bool is_call = search->next.flow == FLOW_CALL;
		uint64_t after = search->path.address + INSTRUCTION_BYTES;

		if (kind == PC_INTERRUPTED && search->path.address == address)
			return true;
		if (kind == PC_RETURN && is_call && after == address) {
			path_step(&search->path, &search->next);
			return true;
		}
		if (is_call && ends_function(search->file, after))
			search->next.flow = FLOW_STOP;
	}
	return false;
}

static bool find_entry(struct path_search *search, uint64_t address, enum pc_kind kind,
		       struct unwind_row *row)
{
	uint64_t lowest = address - MIN(address, PROLOGUE_REACH);
	int tried = 0;

	for (uint64_t at = address; at > lowest && tried < PROLOGUES_TRIED;) {
		at -= INSTRUCTION_BYTES;
		if (!saves_link(search->file, at))
			continue;
		tried++;
		search->start = block_start(search->file, at, 0);
		if (reach(search, search->start, address, kind))
			return row_from_entry(&search->path, row);
	}
	return false;
}

/* The link register is still to be saved, but the prologue may have begun. */
static bool row_in_prologue(const struct path_search *search, uint64_t address,
			    uint64_t link_saved_at, struct unwind_row *row)
{
	uint64_t start = block_start(search->file, link_saved_at, search->start);
	struct arm64_path path;

	follow_block(search->file, start, address <= link_saved_at ? address : start, &path);
	return row_from_entry(&path, row);
}

bool code_infer_row(struct elf_file *file, uint64_t address, enum pc_kind kind,
		    struct unwind_row *row)
{
	AUTO_FREE struct path_search *search = search_create(file, 0, UINT64_MAX);
	struct exit_notes notes = {0};
	bool found;

	if (!search || address % INSTRUCTION_BYTES)
		return false;
	found = find_exit(search, address, kind, row, &notes);
	if (!found && notes.has_stub_row) {
		*row = notes.stub_row;
		found = true;
	}
	if (!found && notes.link_saved_at)
		found = row_in_prologue(search, address, notes.link_saved_at, row);
	else if (!found)
		found = find_entry(search, address, kind, row);
	if (found)
		row->flags = RULE_INFERRED;
	return found;
}

static bool same_frame(const struct unwind_row *left, const struct unwind_row *right)
{
	return left->cfa.base == right->cfa.base && left->cfa.offset == right->cfa.offset;
}

/*
 * LLVM before 15 describes a frame only once its prologue is over, and no epilogue at all. At a
 * call, tables hold, but for that of glibc's lazy binding. It leaves out what the PLT has pushed,
 * and so has the return address above the frame.
 */
static bool may_be_wrong(const struct unwind_row *row, enum pc_kind kind)
{
	const struct unwind_column *link = &row->columns[REGISTER_LINK];

	if (row->flags || row->return_column != REGISTER_LINK ||
	    row->cfa.recovery != RECOVER_REGISTER ||
	    (row->cfa.base != REGISTER_SP && row->cfa.base != REGISTER_FP))
		return false;
	return kind == PC_INTERRUPTED || (link->recovery == RECOVER_AT_OFFSET && link->offset >= 0);
}

/* A leaf's row is found as quickly by following it to its return. */
bool code_leaves_stack_alone(struct elf_file *file, uint64_t start, uint64_t end)
{
	(void)file, (void)start, (void)end;
	return false;
}

const bool code_trusts_rows = false;

void code_correct_row(struct elf_file *file, uint64_t start, uint64_t end, uint64_t address,
		      enum pc_kind kind, struct unwind_row *row)
{
	AUTO_FREE struct path_search *search =
		may_be_wrong(row, kind) ? search_create(file, start, end) : NULL;
	struct exit_notes notes = {0};
	struct unwind_row seen;
	bool found;

	if (!search)
		return;
	found = find_exit(search, address, kind, &seen, &notes);
	/* In a function that never returns, the rest of a prologue shows only from behind. */
	if (!found && (notes.link_saved_at || (row->cfa.base == REGISTER_SP && !row->cfa.offset)))
		found = row_in_prologue(search, address, notes.link_saved_at ?: address, &seen);
	if (found && !same_frame(row, &seen))
		*row = seen;
}

struct code_flow code_flow_at(struct elf_file *file, uint64_t address)
{
	struct arm64_instruction instruction = instruction_at(file, address);
	bool has_target = instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP;

	return (struct code_flow){
		.next = instruction.flow < FLOW_JUMP ? address + INSTRUCTION_BYTES : 0,
		.target = has_target ? instruction.target : 0,
		.returns = instruction.flow == FLOW_RETURN,
	};
}
