#include "runtime/hotspot/frame_rules.h"

#include "base/hash.h"

#define SLOTS_MAX 10
#define RULES_MAX UINT16_MAX
/* Past this, the target of a branch is left to be taken for an entry. */
#define BRANCHES_MAX 8192

/* A value is one of these, plus an offset. */
enum symbol {
	UNKNOWN,
	RETURN_ADDRESS,
	CALLER_FP,
	METHOD,
	CALLER_SP,
	INTERPRETER_FP,
	SOME_SP, /* from here on: a stack pointer that was aligned, or moved by a variable amount */
};

struct value {
	uint32_t symbol;
	int32_t offset;
};

struct machine_state {
	struct value registers[REGISTER_PC];
	/* The words on the stack that matter, oldest first. */
	struct slot {
		struct value address, content;
	} slots[SLOTS_MAX];
	uint8_t slot_count;
	uint8_t latest_return; /* the register that got the return address last */
	bool has_called, resumes;
	uint16_t rule; /* its number from 1, or 0 if it has not been worked out */
};

struct branch {
	uint32_t target;
	struct machine_state state;
};

struct code_tracer {
	struct stack_segment code;
	struct jvm_conventions conventions;
	uint32_t frame_bytes;
	bool keeps_fp;
	uint32_t next_symbol;
	uint8_t *marks;
	uint16_t *rule_at;
	VEC(struct frame_rule) rules;
	struct hash_index rule_index;
	VEC(struct branch) branches;
};

static const struct place nowhere = {.base = NO_BASE};
/* Where a call leaves the return address. On x86-64, the two macros have the same value. */
/* NOLINTBEGIN(misc-redundant-expression) */
static const bool call_pushes = RETURN_COLUMN == REGISTER_PC;
static const uint8_t link_register = RETURN_COLUMN % REGISTER_PC;
/* NOLINTEND(misc-redundant-expression) */

static bool is_same(struct value left, struct value right)
{
	return left.symbol == right.symbol && left.offset == right.offset;
}

static struct value value_of(const struct machine_state *state, uint8_t reg, int32_t offset)
{
	struct value value = reg < REGISTER_PC ? state->registers[reg] : (struct value){0};

	if (!value.symbol || (offset && value.symbol < CALLER_SP) ||
	    __builtin_add_overflow(value.offset, offset, &value.offset))
		return (struct value){0};
	return value;
}

static struct value load(const struct machine_state *state, struct value address)
{
	for (size_t i = 0; i < state->slot_count; i++) {
		if (is_same(state->slots[i].address, address))
			return state->slots[i].content;
	}
	return (struct value){0};
}

/* Forgets the slots of a stack from the offset `first` to `last`. */
static void drop_slots(struct machine_state *state, uint32_t symbol, int64_t first, int64_t last)
{
	size_t kept = 0;

	for (size_t i = 0; i < state->slot_count; i++) {
		struct value address = state->slots[i].address;

		if (address.symbol != symbol || address.offset < first || address.offset > last)
			state->slots[kept++] = state->slots[i];
		else
			state->rule = 0;
	}
	state->slot_count = kept;
}

static void store(struct machine_state *state, struct value address, struct value content)
{
	if (address.symbol < CALLER_SP)
		return;
	drop_slots(state, address.symbol, address.offset, address.offset);
	if (content.symbol && state->slot_count < SLOTS_MAX) {
		state->slots[state->slot_count++] = (struct slot){address, content};
		state->rule = 0;
	}
}

static void set(struct code_tracer *tracer, struct machine_state *state, uint8_t reg,
		struct value value)
{
	if (reg == REGISTER_SP && value.symbol < CALLER_SP)
		value = (struct value){.symbol = SOME_SP + tracer->next_symbol++};
	if (reg >= REGISTER_PC || is_same(state->registers[reg], value))
		return;
	if (reg == REGISTER_SP)
		drop_slots(state, value.symbol, INT32_MIN, value.offset - 1LL);
	if (value.symbol == RETURN_ADDRESS)
		state->latest_return = reg;
	state->registers[reg] = value;
	state->rule = 0;
}

/* A frame has a fixed size only if its callers are compiled, and those keep the stack aligned. */
static struct value aligned(const struct code_tracer *tracer, struct value value)
{
	if (value.symbol != CALLER_SP || !tracer->frame_bytes)
		return (struct value){0};
	return (struct value){CALLER_SP, value.offset & -CALL_ALIGNMENT};
}

/*
 * A stub overwrites its return address with the place that threw or polled, for the JVM to find.
 * After calling the JVM, it does so with the place to go on at, such as an exception's handler.
 */
static struct value stored(const struct code_tracer *tracer, struct machine_state *state,
			   struct value address, struct value content)
{
	if (!tracer->keeps_fp || content.symbol ||
	    !is_same(address, value_of(state, REGISTER_FP, WORD)) || address.symbol != CALLER_SP ||
	    load(state, address).symbol != RETURN_ADDRESS)
		return content;
	state->resumes = state->has_called;
	return (struct value){RETURN_ADDRESS, 0};
}

static void run(struct code_tracer *tracer, struct machine_state *state,
		const struct machine_instruction *instruction)
{
	for (size_t i = 0; i < instruction->move_count; i++) {
		const struct machine_move *move = &instruction->moves[i];
		struct value value = value_of(state, move->base, move->offset);

		if (move->kind == MOVE_STORE)
			store(state, value,
			      stored(tracer, state, value, value_of(state, move->reg, 0)));
		else if (move->kind == MOVE_ALIGN)
			set(tracer, state, move->reg, aligned(tracer, value));
		else
			set(tracer, state, move->reg,
			    move->kind == MOVE_LOAD ? load(state, value) : value);
	}
	state->has_called |= instruction->flow == CODE_CALLS;
	for (int reg = 0; instruction->flow == CODE_CALLS && reg < REGISTER_PC; reg++) {
		if (reg != REGISTER_SP && preserved_slot(reg) < 0)
			set(tracer, state, reg, (struct value){0});
	}
}

static void add_frame_record(struct machine_state *state, uint32_t symbol, int32_t offset)
{
	store(state, (struct value){symbol, offset + WORD}, (struct value){RETURN_ADDRESS, 0});
	store(state, (struct value){symbol, offset}, (struct value){CALLER_FP, 0});
}

/* As a call leaves things, if the stack pointer was `symbol` before it. */
static void add_call(struct machine_state *state, uint32_t symbol)
{
	struct value *sp = &state->registers[REGISTER_SP];

	*sp = (struct value){symbol, call_pushes ? -WORD : 0};
	state->registers[REGISTER_FP].symbol = CALLER_FP;
	if (call_pushes)
		store(state, *sp, (struct value){RETURN_ADDRESS, 0});
	else
		state->registers[link_register].symbol = RETURN_ADDRESS;
}

static void begin_state(struct code_tracer *tracer, struct machine_state *state,
			enum entry_kind kind)
{
	const struct jvm_conventions *conventions = &tracer->conventions;
	struct value *registers = state->registers;

	*state = (struct machine_state){0};
	set(tracer, state, REGISTER_SP, (struct value){0});
	if (kind == ENTRY_CALLED || (kind == ENTRY_IN_FRAME && !tracer->frame_bytes)) {
		add_call(state, CALLER_SP);
	} else if (kind == ENTRY_IN_FRAME) {
		registers[REGISTER_SP] = (struct value){CALLER_SP, -(int32_t)tracer->frame_bytes};
		add_frame_record(state, CALLER_SP, -2 * WORD);
	} else if (kind == ENTRY_OF_METHOD) {
		add_call(state, registers[REGISTER_SP].symbol);
		registers[conventions->sender_sp].symbol = CALLER_SP;
		registers[conventions->method].symbol = METHOD;
	} else if (kind == ENTRY_IN_INTERPRETER) {
		registers[REGISTER_FP].symbol = INTERPRETER_FP;
		add_frame_record(state, INTERPRETER_FP, 0);
		store(state, (struct value){INTERPRETER_FP, SENDER_SP_SLOT},
		      (struct value){CALLER_SP, 0});
		store(state, (struct value){INTERPRETER_FP, METHOD_SLOT},
		      (struct value){METHOD, 0});
	} else if (kind == ENTRY_THROWN) {
		registers[REGISTER_SP] = (struct value){CALLER_SP, 0};
		registers[REGISTER_FP].symbol = CALLER_FP;
		registers[conventions->exception_pc].symbol = RETURN_ADDRESS;
	}
}

static bool by_register(const struct machine_state *state, uint8_t reg, struct value value,
			struct place *place)
{
	int32_t offset;

	if (state->registers[reg].symbol != value.symbol ||
	    __builtin_sub_overflow(value.offset, state->registers[reg].offset, &offset))
		return false;
	*place = (struct place){.offset = offset, .base = reg};
	return true;
}

/* Stubs move the stack pointer in loops, and compiled code uses the frame pointer for data. */
static bool by_sp_or_fp(const struct code_tracer *tracer, const struct machine_state *state,
			struct value value, struct place *place)
{
	return by_register(state, tracer->keeps_fp ? REGISTER_FP : REGISTER_SP, value, place) ||
	       by_register(state, tracer->keeps_fp ? REGISTER_SP : REGISTER_FP, value, place);
}

static bool by_any_register(const struct machine_state *state, struct value value,
			    struct place *place)
{
	for (int preserved = 1; preserved >= 0; preserved--) {
		for (int reg = 0; reg < REGISTER_PC; reg++) {
			if ((preserved_slot(reg) >= 0) == preserved &&
			    by_register(state, reg, value, place))
				return true;
		}
	}
	return false;
}

/*
 * Not every write to a register is decoded, so a copy on the stack is trusted before one in a
 * register, and the `usual` register before the others.
 */
static struct place locate(const struct code_tracer *tracer, const struct machine_state *state,
			   uint32_t symbol, uint8_t usual, bool has_frame)
{
	const struct value value = {symbol, 0};
	struct place place = nowhere;

	if (symbol >= CALLER_SP && by_sp_or_fp(tracer, state, value, &place))
		return place;
	for (const struct slot *slot = state->slots; slot < state->slots + state->slot_count;
	     slot++) {
		if (!is_same(slot->content, value))
			continue;
		if (has_frame && slot->address.symbol == INTERPRETER_FP)
			place = (struct place){.offset = slot->address.offset, .base = FRAME_BASE};
		else if (!by_sp_or_fp(tracer, state, slot->address, &place))
			continue;
		place.is_loaded = true;
		return place;
	}
	if (by_register(state, usual, value, &place) || by_any_register(state, value, &place))
		return place;
	for (size_t i = 0; i < state->slot_count && !place.is_loaded; i++)
		place.is_loaded = is_same(state->slots[i].content, value) &&
				  by_any_register(state, state->slots[i].address, &place);
	return place;
}

static struct frame_rule rule_of(const struct code_tracer *tracer,
				 const struct machine_state *state)
{
	bool is_complete =
		load(state, (struct value){INTERPRETER_FP, METHOD_SLOT}).symbol == METHOD;
	struct place frame =
		is_complete ? locate(tracer, state, INTERPRETER_FP, REGISTER_FP, false) : nowhere;
	bool has_frame = frame.base != NO_BASE;
	struct place return_address =
		locate(tracer, state, RETURN_ADDRESS, state->latest_return, has_frame);

	return_address.resumes = state->resumes;
	return (struct frame_rule){
		return_address,
		locate(tracer, state, CALLER_FP, REGISTER_FP, has_frame),
		locate(tracer, state, CALLER_SP, tracer->conventions.sender_sp, has_frame),
		locate(tracer, state, METHOD, tracer->conventions.method, has_frame),
		frame,
	};
}

/* Gives the state its rule, unless there are too many. */
static int settle_rule(struct code_tracer *tracer, struct machine_state *state)
{
	const struct frame_rule rule = rule_of(tracer, state);
	uint64_t hash = hash_bytes(&rule, sizeof(rule));
	struct index_probe probe = index_probe(&tracer->rule_index, hash);
	uint32_t at;

	while (index_next(&probe, &at)) {
		if (memcmp(&tracer->rules.items[at], &rule, sizeof(rule)) == 0) {
			state->rule = at + 1;
			return 0;
		}
	}
	if (tracer->rules.count == RULES_MAX)
		return 0;
	state->rule = tracer->rules.count + 1;
	return vec_push(&tracer->rules, rule)
		       ?: index_add(&tracer->rule_index, hash, tracer->rules.count - 1);
}

static bool has_return_address(const struct machine_state *state)
{
	if (call_pushes)
		return load(state, state->registers[REGISTER_SP]).symbol == RETURN_ADDRESS;
	return value_of(state, link_register, 0).symbol == RETURN_ADDRESS;
}

/* Where the JVM's conventions tell more than the code before has. */
static void refresh(struct code_tracer *tracer, struct machine_state *state, uint32_t at,
		    const struct machine_instruction *instruction)
{
	struct value method_slot = value_of(state, REGISTER_FP, METHOD_SLOT);

	if (!tracer->keeps_fp)
		return;
	/* A method's entry has built the interpreter's frame by the time that it calls. */
	if (instruction->flow == CODE_CALLS && method_slot.symbol != INTERPRETER_FP &&
	    load(state, method_slot).symbol == METHOD)
		begin_state(tracer, state, ENTRY_IN_INTERPRETER);
	/* A stub that has made up a return address puts its frame record under that. */
	if (machine_enters(&tracer->code, tracer->code.address + at) &&
	    !has_return_address(state) && rule_of(tracer, state).return_address.base == NO_BASE)
		begin_state(tracer, state, ENTRY_CALLED);
}

static bool is_open(const struct code_tracer *tracer, uint64_t at, uint32_t start, uint32_t end)
{
	return at >= start && at < end && !(tracer->marks[at] & MARK_STARTS);
}

/* Goes straight on for as long as it can, and notes the branches on the way. */
static int follow_path(struct code_tracer *tracer, uint64_t at, struct machine_state *state,
		       uint32_t start, uint32_t end)
{
	while (is_open(tracer, at, start, end)) {
		struct machine_instruction next =
			machine_decode(&tracer->code, tracer->code.address + at);
		uint64_t target = next.target - tracer->code.address;

		refresh(tracer, state, at, &next);
		if (!state->rule && settle_rule(tracer, state))
			return -ENOMEM;
		tracer->marks[at] |= MARK_STARTS;
		tracer->rule_at[at] = state->rule;
		run(tracer, state, &next);
		at = next.flow == CODE_JUMPS ? target : at + next.size;
		if (next.flow == CODE_LEAVES)
			break;
		if (next.flow == CODE_CALLS && at <= end)
			tracer->marks[at] |= MARK_RETURNS;
		if (next.flow == CODE_BRANCHES && is_open(tracer, target, start, end) &&
		    tracer->branches.count < BRANCHES_MAX &&
		    vec_push(&tracer->branches, (struct branch){target, *state}))
			return -ENOMEM;
	}
	return 0;
}

int tracer_follow(struct code_tracer *tracer, uint32_t entry, enum entry_kind kind, uint32_t start,
		  uint32_t end)
{
	struct branch branch = {.target = entry};

	end = MIN(end, tracer->code.size);
	begin_state(tracer, &branch.state, kind);
	for (;;) {
		if (follow_path(tracer, branch.target, &branch.state, start, end))
			return -ENOMEM;
		if (!tracer->branches.count)
			return 0;
		branch = tracer->branches.items[--tracer->branches.count];
	}
}

int tracer_follow_rest(struct code_tracer *tracer, enum entry_kind kind, uint32_t start,
		       uint32_t end)
{
	static const uint8_t zeros[4];

	end = MIN(end, tracer->code.size);
	for (uint32_t at = start; at < end;) {
		const uint8_t *bytes = tracer->code.bytes + at;

		if (!(tracer->marks[at] & MARK_STARTS) && end - at >= sizeof(zeros) &&
		    memcmp(bytes, zeros, sizeof(zeros)) == 0) {
			at += sizeof(zeros);
			continue;
		}
		if (!(tracer->marks[at] & MARK_STARTS) &&
		    tracer_follow(tracer, at, kind, start, end))
			return -ENOMEM;
		at += machine_decode(&tracer->code, tracer->code.address + at).size;
	}
	return 0;
}

int tracer_finish(struct code_tracer *tracer, struct frame_rules *rules)
{
	uint16_t last = 0;

	for (uint32_t at = 0; at < tracer->code.size; at++) {
		if (!(tracer->marks[at] & MARK_STARTS) || tracer->rule_at[at] == last)
			continue;
		last = tracer->rule_at[at];
		if (vec_push(&rules->rows, (struct rule_row){at, last}))
			return -ENOMEM;
	}
	return vec_append(&rules->rules, tracer->rules.items, tracer->rules.count);
}

const uint8_t *tracer_marks(const struct code_tracer *tracer)
{
	return tracer->marks;
}

struct code_tracer *tracer_create(const struct stack_segment *code, uint32_t frame_bytes,
				  bool keeps_fp, const struct jvm_conventions *conventions)
{
	struct code_tracer *tracer = calloc(1, sizeof(*tracer));

	if (!tracer)
		return NULL;
	*tracer = (struct code_tracer){*code,
				       *conventions,
				       frame_bytes,
				       keeps_fp,
				       .marks = calloc(code->size + 1, 1),
				       .rule_at = calloc(code->size + 1, sizeof(uint16_t))};
	if (!tracer->marks || !tracer->rule_at)
		tracer_destroy(&tracer);
	return tracer;
}

void tracer_destroy(struct code_tracer **tracer)
{
	if (!*tracer)
		return;
	free((*tracer)->marks);
	free((*tracer)->rule_at);
	vec_free(&(*tracer)->rules);
	vec_free(&(*tracer)->branches);
	index_deinit(&(*tracer)->rule_index);
	free(TAKE(*tracer));
}

const struct frame_rule *frame_rule_at(const struct frame_rules *rules, uint32_t offset)
{
	size_t count = vec_count_up_to(&rules->rows, offset, offset);
	uint32_t number = count ? rules->rows.items[count - 1].rule : 0;

	return number ? &rules->rules.items[number - 1] : NULL;
}

struct frame_rule frame_rule_of_size(uint8_t base, int32_t bytes)
{
	return (struct frame_rule){{.offset = bytes - WORD, base, true},
				   {.offset = bytes - 2 * WORD, base, true},
				   {.offset = bytes, base, false},
				   nowhere,
				   nowhere};
}

void frame_rules_deinit(struct frame_rules *rules)
{
	vec_free(&rules->rules);
	vec_free(&rules->rows);
}
