/* Recognizes well-known sequences of x86-64 code by their bytes. */
#include "unwind/code.h"
#include "unwind/x86_64/decode.h"

/* Enough on either side of an address for any code pattern that holds it. */
#define WINDOW_REACH 64
#define ENDBR64 "\xf3\x0f\x1e\xfa"
/* In a pattern, any byte. No code pattern needs this one itself. */
#define ANY "\xf1"

enum x86_role {
	ROLE_ENTRY,   /* of a thread or coroutine */
	ROLE_PROGRAM, /* the same, but only at the file's entry point */
	ROLE_FORK,    /* parent and child both run this */
	ROLE_VFORK,   /* the return address is in rdx, out of the child's way */
	ROLE_SIGNAL,
};

struct x86_pattern {
	const char *bytes;
	uint8_t size;
	/* The offsets at which it is recognized: as interrupted, and as a return address. */
	uint8_t first, last, first_return, last_return;
	uint8_t role;
	bool is_function; /* a function starts with these bytes */
};

#define BYTES(text) text, sizeof(text) - 1
#define NEVER 1, 0

/* test %rax,%rax; jl; jz; ret; xor %ebp,%ebp */
#define GLIBC_CLONE_RETURNS "\x0f\x05\x48\x85\xc0\x7c" ANY "\x74\x01\xc3\x31\xed"
/* mov %rcx,(%rsi); syscall; test %eax,%eax; jnz; xor %ebp,%ebp; pop %rdi; call *%r9 */
#define MUSL_CLONE_RETURNS "\x48\x89\x0e\x0f\x05\x85\xc0\x75\x0f\x31\xed\x5f\x41\xff\xd1"
/* pop %rdx; mov $58,%eax; syscall; push %rdx */
#define MUSL_VFORK "\x5a\xb8\x3a\0\0\0\x0f\x05\x52"
/* mov $15,%rax; syscall */
#define SIGRETURN "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"
/* mov %rbx,%rsp; mov (%rsp),%rdi; test %rdi,%rdi; jz; call setcontext; mov; call exit */
#define START_CONTEXT "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"
/* mov %rsp,%rdi; call _dl_start; mov %rax,%r12 */
#define GLIBC_LOADER "\x48\x89\xe7\xe8" ANY ANY ANY ANY "\x49\x89\xc4"
/* xor %ebp,%ebp; mov %rdx,%r9; pop %rsi. It ends with a call and a hlt. */
#define GLIBC_START "\x31\xed\x49\x89\xd1\x5e"
#define HLT 0xf4
/* A Boost.Context fiber's function, or a bthread's, returns here: xor %rdi,%rdi; call; hlt */
#define FCONTEXT_FINISH "\x48\x31\xff\xe8" ANY ANY ANY ANY "\xf4"
/* The same for libaco: and $-16,%rsp; call; call; ret */
#define ACO_PROTECTOR "\x48\x83\xe4\xf0\xe8" ANY ANY ANY ANY "\xe8" ANY ANY ANY ANY "\xc3"
/* xor %rbp,%rbp; mov %rsp,%rdi; lea _DYNAMIC,%rsi; and $-16,%rsp; call */
#define MUSL_START "\x48\x31\xed\x48\x89\xe7\x48\x8d\x35" ANY ANY ANY ANY "\x48\x83\xe4\xf0\xe8"

static const struct x86_pattern patterns[] = {
	{BYTES(GLIBC_CLONE_RETURNS), 2, 7, NEVER, ROLE_FORK, false},
	{BYTES(MUSL_CLONE_RETURNS), 5, 7, NEVER, ROLE_FORK, false},
	{BYTES(MUSL_CLONE_RETURNS), 9, 23, 15, 15, ROLE_ENTRY, false},
	{BYTES(MUSL_VFORK), 1, 8, NEVER, ROLE_VFORK, true},
	{BYTES(SIGRETURN), 0, 7, 0, 0, ROLE_SIGNAL, true},
	/* Within the system call. Only padding tells this from the start of the next function. */
	{BYTES(SIGRETURN "\x0f\x1f"), 9, 9, NEVER, ROLE_SIGNAL, true},
	{BYTES(SIGRETURN "\x66\x2e\x0f\x1f"), 9, 9, NEVER, ROLE_SIGNAL, true},
	{BYTES(SIGRETURN "\x66\x0f\x1f"), 9, 9, NEVER, ROLE_SIGNAL, true},
	{BYTES(SIGRETURN "\xcd\x03"), 9, 9, NEVER, ROLE_SIGNAL, true}, /* Go's */
	{BYTES(START_CONTEXT), 0, 25, 0, 25, ROLE_ENTRY, true},
	{BYTES(ENDBR64 START_CONTEXT), 0, 0, 0, 0, ROLE_ENTRY, true},
	{BYTES(FCONTEXT_FINISH), 0, 3, 0, 0, ROLE_ENTRY, false},
	{BYTES(ENDBR64 FCONTEXT_FINISH), 0, 0, 0, 0, ROLE_ENTRY, false},
	{BYTES(ACO_PROTECTOR), 0, 4, 0, 0, ROLE_ENTRY, true},
	{BYTES(GLIBC_LOADER), 0, 58, 8, 58, ROLE_PROGRAM, true},
	{BYTES(ENDBR64 GLIBC_LOADER), 0, 0, NEVER, ROLE_PROGRAM, true},
	{BYTES(ENDBR64 MUSL_START), 0, 0, NEVER, ROLE_PROGRAM, true},
	{BYTES(MUSL_START), 0, 17, 22, 22, ROLE_PROGRAM, true},
};

/* The bytes around an address, with zeros for those outside its segment. */
struct code_window {
	uint8_t bytes[2 * WINDOW_REACH];
};

static struct code_window read_window(struct elf_file *file, uint64_t address)
{
	const struct elf_segment *segment =
		elf_file_segment_at(file, address - 1) ?: elf_file_segment_at(file, address);
	struct code_window window = {0};
	uint64_t before, after;

	if (!segment || !segment->executable)
		return window;
	before = MIN(WINDOW_REACH, address - segment->address);
	after = MIN(WINDOW_REACH, segment->size - (address - segment->address));
	if (elf_file_read_address(file, address - before, window.bytes + WINDOW_REACH - before,
				  before + after))
		return (struct code_window){0};
	return window;
}

/* Whether a `call *operand` ends at `end`. */
static bool indirect_call_before(const uint8_t *end)
{
	for (size_t size = 2; size <= 7; size++) {
		const struct stack_segment call = {.bytes = end - size, .size = size};

		if (call.bytes[0] == 0xff && (call.bytes[1] & 0x38) == 0x10 &&
		    decode_copied(&call, 0).size == size)
			return true;
	}
	return false;
}

bool code_follows_call(struct elf_file *file, uint64_t address)
{
	struct code_window window = read_window(file, address);
	const uint8_t *end = window.bytes + WINDOW_REACH;

	return end[-5] == 0xe8 || indirect_call_before(end);
}

bool code_follows_pointer_call(struct elf_file *file, uint64_t address)
{
	struct code_window window = read_window(file, address);

	return indirect_call_before(window.bytes + WINDOW_REACH);
}

struct unwind_row code_bare_row(bool ends)
{
	return (struct unwind_row){
		.cfa = {.recovery = RECOVER_REGISTER, .base = RSP, .offset = 8},
		.columns[REGISTER_PC] = {.recovery = ends ? RECOVER_UNDEFINED : RECOVER_AT_OFFSET,
					 .offset = -8},
		.return_column = REGISTER_PC,
	};
}

/* The stack pointer is at a ucontext_t. */
static struct unwind_row signal_row(void)
{
	static const uint8_t order[] = {R8,  R9,  R10, R11, R12, R13, R14, R15,	       RDI,
					RSI, RBP, RBX, RDX, RAX, RCX, RSP, REGISTER_PC};
	struct unwind_row row = code_bare_row(false);

	row.cfa.offset = 40;
	row.flags = RULE_SIGNAL;
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		row.columns[order[i]] = (struct unwind_column){.recovery = RECOVER_AT_OFFSET,
							       .offset = 8 * (int64_t)i};
	return row;
}

static struct unwind_row row_for(enum x86_role role)
{
	struct unwind_row row = code_bare_row(role == ROLE_ENTRY || role == ROLE_PROGRAM);

	if (role == ROLE_FORK)
		row.flags = RULE_FORKS;
	if (role == ROLE_VFORK) {
		row.cfa.offset = 0;
		row.columns[REGISTER_PC] =
			(struct unwind_column){.recovery = RECOVER_REGISTER, .base = RDX};
	}
	return role == ROLE_SIGNAL ? signal_row() : row;
}

static bool matches(const struct x86_pattern *pattern, const uint8_t *bytes)
{
	for (size_t i = 0; i < pattern->size; i++) {
		if (pattern->bytes[i] != (char)bytes[i] && pattern->bytes[i] != ANY[0])
			return false;
	}
	return true;
}

/* Allows for an endbr64. */
static bool is_entry_point(const struct elf_file *file, uint64_t address)
{
	return address == file->header.e_entry || address == file->header.e_entry + 4;
}

bool code_match_pattern(struct elf_file *file, uint64_t address, enum pc_kind kind,
			struct unwind_row *row, uint64_t *start)
{
	struct code_window window = read_window(file, address);

	for (const struct x86_pattern *pattern = patterns;
	     pattern < patterns + ARRAY_SIZE(patterns); pattern++) {
		size_t first = kind == PC_RETURN ? pattern->first_return : pattern->first;
		size_t last = kind == PC_RETURN ? pattern->last_return : pattern->last;

		for (size_t offset = first; offset <= last; offset++) {
			if (!matches(pattern, window.bytes + WINDOW_REACH - offset) ||
			    (pattern->role == ROLE_PROGRAM &&
			     !is_entry_point(file, address - offset)))
				continue;
			*row = row_for(pattern->role);
			*start = pattern->is_function ? address - offset : address;
			return true;
		}
	}
	return false;
}

bool code_is_program_start(struct elf_file *file, uint64_t address)
{
	uint64_t entry = file->header.e_entry;

	if (address - entry >= WINDOW_REACH)
		return false;

	struct code_window window = read_window(file, entry);
	const uint8_t *code = window.bytes + WINDOW_REACH;
	size_t landing = memcmp(code, BYTES(ENDBR64)) == 0 ? sizeof(ENDBR64) - 1 : 0;

	if (memcmp(code + landing, BYTES(GLIBC_START)) != 0)
		return false;
	for (size_t end = 0; end < WINDOW_REACH; end++) {
		if (code[end] == HLT && code_follows_call(file, entry + end))
			return address - entry <= end;
	}
	return false;
}
