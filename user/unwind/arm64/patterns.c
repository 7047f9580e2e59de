/* Recognizes well-known sequences of arm64 code by their instructions. */
#include "unwind/arm64/instructions.h"
#include "unwind/code.h"

#define PATTERN_MAX 5
/* In a pattern: any instruction; any that branches on a condition; any call. */
#define ANY 1
#define BRANCH 2
#define CALL 3

#define MOV_X8(number) (0xd2800008 | (number) << 5)
#define SIGRETURN MOV_X8(139), SVC
#define CMP_X0_ZERO 0xf100001f
/* cbz x0; ret */
#define MUSL_CLONE_RETURNS SVC, 0xb4000040, RET
/* ldp x1,x0,[sp],#16; blr x1 */
#define MUSL_THREAD 0xa8c103e1, 0xd63f0020, MOV_X8(93), SVC
/* mov x0,x19; cbnz x0,setcontext */
#define START_CONTEXT 0xaa1303e0, BRANCH
/* Where a Boost.Context fiber's function returns to, after make_fcontext's ret: mov x0,#0; bl */
#define FCONTEXT_FINISH RET, 0xd2800000, CALL
/* mov x29,#0; mov x30,#0 */
#define CLEAR_FRAME 0xd280001d, 0xd280001e
/* stp x16,x30,[sp,#-16]! */
#define PLT_HEADER 0xa9bf7bf0
#define START_INSTRUCTIONS_MAX 24

/* From the stack pointer of a signal handler's caller to x0 in the kernel's frame. */
#define SIGNAL_REGISTERS_AT 312

enum arm64_role {
	ROLE_ENTRY,	/* of a thread */
	ROLE_COROUTINE, /* the same, but its function is given this as a return address */
	ROLE_FORK,	/* parent and child both run this */
	ROLE_SIGNAL,
	ROLE_LAZY_BINDING, /* the PLT's header has pushed two words */
};

struct arm64_pattern {
	uint32_t words[PATTERN_MAX];
	/* The instructions at which it is recognized: as interrupted, and as a return address. */
	uint8_t first, last, first_return, last_return;
	uint8_t role;
};

#define NEVER 1, 0

static const struct arm64_pattern patterns[] = {
	{{SIGRETURN}, 0, 1, 0, 0, ROLE_SIGNAL},
	{{MOV_X8(220), SVC, CMP_X0_ZERO, BRANCH}, 2, 3, NEVER, ROLE_FORK},
	{{MOV_X8(435), SVC, CMP_X0_ZERO, BRANCH}, 2, 3, NEVER, ROLE_FORK},
	{{MUSL_CLONE_RETURNS}, 1, 1, NEVER, ROLE_FORK},
	{{MUSL_THREAD}, 0, 4, 2, 2, ROLE_ENTRY},
	{{ANY, START_CONTEXT}, 0, 3, 0, 0, ROLE_COROUTINE},
	{{FCONTEXT_FINISH}, NEVER, 1, 1, ROLE_ENTRY},
	{{PLT_HEADER}, 1, 5, NEVER, ROLE_LAZY_BINDING},
};

bool code_follows_call(struct elf_file *file, uint64_t address)
{
	return instruction_at(file, address - INSTRUCTION_BYTES).flow == FLOW_CALL;
}

bool code_follows_pointer_call(struct elf_file *file, uint64_t address)
{
	struct arm64_instruction call = instruction_at(file, address - INSTRUCTION_BYTES);

	return call.flow == FLOW_CALL && !call.target;
}

struct unwind_row code_bare_row(bool ends)
{
	return (struct unwind_row){
		.cfa = {.recovery = RECOVER_REGISTER, .base = REGISTER_SP},
		.columns[REGISTER_LINK] = {.recovery = ends ? RECOVER_UNDEFINED : RECOVER_DEFAULT},
		.return_column = REGISTER_LINK,
	};
}

/* The kernel keeps x0 to x30, sp and the pc in a row, as they are numbered here. */
static struct unwind_row signal_row(void)
{
	struct unwind_row row = code_bare_row(false);

	row.cfa.offset = SIGNAL_REGISTERS_AT;
	row.return_column = REGISTER_PC;
	row.flags = RULE_SIGNAL;
	for (int64_t number = 0; number < REGISTER_COUNT; number++)
		row.columns[number] =
			(struct unwind_column){.recovery = RECOVER_AT_OFFSET, .offset = 8 * number};
	return row;
}

static struct unwind_row row_for(enum arm64_role role)
{
	struct unwind_row row = code_bare_row(role == ROLE_ENTRY || role == ROLE_COROUTINE);

	if (role == ROLE_FORK)
		row.flags = RULE_FORKS;
	if (role == ROLE_LAZY_BINDING)
		row.cfa.offset = 16;
	return role == ROLE_SIGNAL ? signal_row() : row;
}

/* The same instructions are common in other places, but not at the start of a function. */
static bool starts_coroutine(struct elf_file *file, uint64_t start)
{
	uint64_t before = start - INSTRUCTION_BYTES;

	return is_hint(instruction_word(file, start)) &&
	       (instruction_word(file, before) == NOP ||
		instruction_at(file, before).flow == FLOW_JUMP) &&
	       instruction_at(file, start + 2 * INSTRUCTION_BYTES).target < start &&
	       instruction_at(file, start + 3 * INSTRUCTION_BYTES).flow == FLOW_JUMP;
}

static bool matches(struct elf_file *file, const struct arm64_pattern *pattern, uint64_t start)
{
	for (size_t i = 0; i < PATTERN_MAX && pattern->words[i]; i++) {
		struct arm64_instruction found =
			instruction_at(file, start + i * INSTRUCTION_BYTES);
		uint32_t wanted = pattern->words[i];

		if (wanted == BRANCH ? found.flow != FLOW_BRANCH
		    : wanted == CALL ? found.flow != FLOW_CALL
				     : wanted != ANY && wanted != found.word)
			return false;
	}
	return pattern->role != ROLE_COROUTINE || starts_coroutine(file, start);
}

/* The PLT's header is shorter with some linkers, and a stub may follow it at once. */
static bool leads_straight_to(struct elf_file *file, uint64_t from, uint64_t address)
{
	for (; from < address; from += INSTRUCTION_BYTES) {
		if (instruction_at(file, from).flow != FLOW_NEXT)
			return false;
	}
	return true;
}

/* Within sigreturn the pc is past the trampoline, where another function may begin. */
static bool is_in_sigreturn(struct elf_file *file, uint64_t address)
{
	uint32_t word = instruction_word(file, address);
	struct elf_section text;

	if (!matches(file, &patterns[0], address - 2 * INSTRUCTION_BYTES))
		return false;
	return !word || word == NOP ||
	       (elf_file_section(file, ".text", &text) && address == text.address + text.size);
}

/* glibc's _start ends with a function that jumps to main, and that its table takes for its own. */
static bool is_in_main_wrapper(struct elf_file *file, uint64_t address)
{
	uint64_t jump = address + INSTRUCTION_BYTES * is_hint(instruction_word(file, address));

	return address - file->header.e_entry < START_INSTRUCTIONS_MAX * INSTRUCTION_BYTES &&
	       instruction_at(file, jump).flow == FLOW_JUMP &&
	       is_hint(instruction_word(file, jump - INSTRUCTION_BYTES)) &&
	       code_follows_call(file, jump - INSTRUCTION_BYTES) &&
	       code_follows_call(file, jump - 2 * INSTRUCTION_BYTES);
}

bool code_match_pattern(struct elf_file *file, uint64_t address, enum pc_kind kind,
			struct unwind_row *row, uint64_t *start)
{
	if (kind == PC_INTERRUPTED && is_in_sigreturn(file, address)) {
		*row = signal_row();
		*start = address - 2 * INSTRUCTION_BYTES;
		return true;
	}
	/* The table of glibc's _start gives it a caller for the length of one instruction. */
	bool starts = address == file->header.e_entry && code_is_program_start(file, address);

	if (kind == PC_INTERRUPTED && (starts || is_in_main_wrapper(file, address))) {
		*row = code_bare_row(starts);
		*start = address;
		return true;
	}
	for (const struct arm64_pattern *pattern = patterns;
	     pattern < patterns + ARRAY_SIZE(patterns); pattern++) {
		size_t first = kind == PC_RETURN ? pattern->first_return : pattern->first;
		size_t last = kind == PC_RETURN ? pattern->last_return : pattern->last;
		bool is_function = pattern->role == ROLE_SIGNAL || pattern->role == ROLE_COROUTINE;

		for (size_t index = first; index <= last; index++) {
			uint64_t from = address - index * INSTRUCTION_BYTES;

			if (!matches(file, pattern, from) ||
			    (pattern->role == ROLE_LAZY_BINDING &&
			     !leads_straight_to(file, from, address)))
				continue;
			*row = row_for(pattern->role);
			*start = is_function ? from : address;
			return true;
		}
	}
	return false;
}

/* glibc's and musl's clear the frame pointer and the link register, and end in a call or jump. */
bool code_is_program_start(struct elf_file *file, uint64_t address)
{
	static const struct arm64_pattern start = {.words = {CLEAR_FRAME}};
	uint64_t entry = file->header.e_entry;

	if (address - entry >= START_INSTRUCTIONS_MAX * INSTRUCTION_BYTES)
		return false;
	if (is_hint(instruction_word(file, entry)))
		entry += INSTRUCTION_BYTES;
	return matches(file, &start, entry) &&
	       leads_straight_to(file, entry, address & -(uint64_t)INSTRUCTION_BYTES);
}
