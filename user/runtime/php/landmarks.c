/* Finds the native functions of a PHP, stripped or not, by which its frames are put in order. */
#include "runtime/mapped_file.h"
#include "runtime/php/php.h"
#include "unwind/cfi_section.h"
#include "unwind/code.h"

/* The loop has about 40 KiB, and a call in every few dozen bytes. */
#define LOOP_BYTES_MAX (4 * MIB)
#define CALL_SEARCH_BYTES (4 * KIB)
#define COLD_CANDIDATES_MAX 64
/* x86-64's conditional jump with a 32-bit distance: 0f 8x, and the distance. */
#define BRANCH_BYTES 6

static struct php_span span_at(uint64_t code_start, uint64_t start, uint64_t size)
{
	if (start - code_start > UINT32_MAX || size > UINT32_MAX)
		return (struct php_span){0};
	return (struct php_span){start - code_start, size};
}

static struct php_span span_of(struct elf_file *file, uint64_t code_start, const char *name)
{
	Elf64_Sym symbol;

	return runtime_symbol(file, name, &symbol)
		       ? span_at(code_start, symbol.st_value, symbol.st_size)
		       : (struct php_span){0};
}

/* Any call will do, since the loop's frame is the same at all of them. 0 if none is found. */
static uint64_t find_return_address(struct elf_file *file, const Elf64_Sym *loop)
{
	for (uint64_t at = loop->st_size / 2;
	     at < loop->st_size && at < loop->st_size / 2 + CALL_SEARCH_BYTES; at++) {
		if ((MACHINE_ELF == EM_X86_64 || at % 4 == 0) &&
		    code_follows_call(file, loop->st_value + at))
			return loop->st_value + at;
	}
	return 0;
}

/* Gives the function that holds `address`, and the rule for its frame's address there. */
static bool find_frame(struct cfi_section *tables, uint64_t address, struct php_span *function,
		       uint64_t code_start, struct unwind_column *cfa)
{
	struct unwind_row row;
	struct fde fde;
	bool found =
		!cfi_section_find(tables, address, &fde) && cfi_program_row(&fde, address, &row);

	if (found) {
		*function = span_at(code_start, fde.start, fde.size);
		*cfa = row.cfa;
	}
	fde_release(&fde);
	return found && cfa->recovery == RECOVER_REGISTER;
}

/*
 * On x86-64, GCC splits the rarely used part off the loop, and only a symbol table would name that.
 * The loop branches into it, and its tables describe the loop's own frame.
 */
static struct php_span find_cold_loop(struct elf_file *file, const Elf64_Sym *loop,
				      uint64_t code_start, uint64_t return_address)
{
	AUTO_FREE uint8_t *code = malloc(loop->st_size);
	CLEANUP(cfi_section_deinit) struct cfi_section tables;
	struct unwind_column wanted, cfa;
	struct php_span function;
	unsigned int tried = 0;

	cfi_section_init(&tables, file, false);
	if (!code || elf_file_read_address(file, loop->st_value, code, loop->st_size) ||
	    !find_frame(&tables, return_address - 1, &function, code_start, &wanted))
		return (struct php_span){0};
	for (size_t at = 0; at + BRANCH_BYTES <= loop->st_size && tried < COLD_CANDIDATES_MAX;
	     at++) {
		int32_t distance;

		if (code[at] != 0x0f || code[at + 1] >> 4 != 8)
			continue;
		memcpy(&distance, code + at + 2, sizeof(distance));

		uint64_t target = loop->st_value + at + BRANCH_BYTES + distance;

		if (target - loop->st_value < loop->st_size || !elf_file_segment_at(file, target))
			continue;
		tried++;
		/* A whole function has no frame yet at its first instruction. */
		if (find_frame(&tables, target, &function, code_start, &cfa) &&
		    find_frame(&tables, code_start + function.start, &function, code_start, &cfa) &&
		    cfa.base == wanted.base && cfa.offset == wanted.offset)
			return function;
	}
	return (struct php_span){0};
}

bool php_find_landmarks(struct elf_file *file, uint64_t origin, struct interpreter *interpreter)
{
	struct php_interpreter *php = php_of(interpreter);
	uint64_t code_start = origin + interpreter->code;
	Elf64_Sym loop;

	if (!runtime_symbol(file, "execute_ex", &loop) || !loop.st_size ||
	    loop.st_size > LOOP_BYTES_MAX)
		return false;

	uint64_t return_address = find_return_address(file, &loop);

	interpreter->loop = loop.st_value - origin;
	interpreter->loop_size = loop.st_size;
	php->loop_return = return_address ? return_address - origin : 0;
	php->landmarks = (struct php_landmarks){
		.call_function = span_of(file, code_start, "zend_call_function"),
		.collect_cycles = span_of(file, code_start, "zend_gc_collect_cycles"),
		.compile_file = span_of(file, code_start, "compile_file"),
	};
	php->loop_callers[0] = span_of(file, code_start, "zend_execute");
	php->loop_callers[1] = span_of(file, code_start, "zend_generator_resume");
	php->loop_callers[2] = php->landmarks.call_function;
	if (MACHINE_ELF == EM_X86_64 && return_address)
		php->landmarks.cold_loop = find_cold_loop(file, &loop, code_start, return_address);
	return true;
}
