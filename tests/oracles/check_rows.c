/*
 * check_rows STRIDE FILE
 *
 * Goes through every instruction that the file's unwind tables cover, and compares the row that
 * backdraft reads there with libdw's. At every STRIDE-th it also infers a row from the code, as if
 * there were no tables, and compares that. Prints each difference, and then the counts as JSON.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "oracles/tracee.h"
#include "unwind/cfi_section.h"
#include "unwind/code.h"
#include "unwind/rule.h"
#include "unwind/x86_64/decode.h"

struct run {
	struct elf_file *file;
	Dwarf_CFI *reference;
	unsigned long stride;
	unsigned long instructions, rejected, different, expressions;
	unsigned long inferences, right, unknown, wrong, incomparable;
};

/* Whether libdw's operations for a register say what the column does. */
static bool same_column(const struct unwind_column *column, const Dwarf_Op *ops, size_t count)
{
	bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;

	switch (column->recovery) {
	case RECOVER_DEFAULT:
	case RECOVER_UNDEFINED:
		return count == 0;
	case RECOVER_REGISTER:
		return count == 0 || (ops[0].atom == DW_OP_regx && ops[0].number == column->base);
	case RECOVER_OFFSET:
	case RECOVER_AT_OFFSET:
		return count && is_value == (column->recovery == RECOVER_OFFSET) &&
		       (int64_t)(count - is_value == 2 ? ops[1].number : 0) == column->offset;
	default:
		return count > 1 && is_value == (column->recovery == RECOVER_EXPRESSION) &&
		       ops[1].atom == column->code[0];
	}
}

static bool same_row(const struct run *run, uint64_t address, const struct unwind_row *row)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op room[3], *ops;
	size_t count;
	bool is_signal;

	/* It refuses some tables that runtime unwinders take, such as OpenSSL's. */
	if (dwarf_cfi_addrframe(run->reference, address, &frame) ||
	    dwarf_frame_cfa(frame, &ops, &count))
		return true;
	if (row->cfa.recovery == RECOVER_REGISTER
		    ? ops[0].number != row->cfa.base || (int64_t)ops[0].number2 != row->cfa.offset
		    : ops[0].atom != row->cfa.code[0])
		return false;
	if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != row->return_column ||
	    is_signal != !!(row->flags & RULE_SIGNAL))
		return false;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		if (number == REGISTER_SP && row->columns[number].recovery == RECOVER_DEFAULT)
			continue;
		if (dwarf_frame_register(frame, number, room, &ops, &count) ||
		    !same_column(&row->columns[number], ops, count))
			return false;
	}
	return true;
}

/* Evaluates a column where every register and every word points to the middle of the stack. */
static bool can_evaluate(struct run *run, const struct unwind_column *column, bool is_cfa)
{
	static uint64_t words[1 << 14];
	const struct stack_segment segment = {(uintptr_t)words, sizeof(words), (uint8_t *)words};
	const struct stack_copy stack = {.segments = &segment, .count = 1};
	uint64_t middle = segment.address + segment.size / 2, result;
	struct user_registers registers;
	struct unwind_walk walk;

	if (!column->code_size)
		return true;
	run->expressions++;
	for (size_t i = words[0] ? ARRAY_SIZE(words) : 0; i < ARRAY_SIZE(words); i++)
		words[i] = middle;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers.value[i] = middle;
	/* OpenSSL scales r9, the length of a number, into the size of a frame. */
	registers.value[R9] = 0;
	unwind_begin(&walk, &registers);
	return expression_evaluate(column, is_cfa ? NULL : &middle, &walk, &stack, &result);
}

static bool can_follow(struct run *run, const struct unwind_row *row)
{
	bool can = row->cfa.recovery != RECOVER_DEFAULT && can_evaluate(run, &row->cfa, true);

	for (int number = 0; number < REGISTER_COUNT; number++)
		can &= can_evaluate(run, &row->columns[number], false);
	return can;
}

static void check_inference(struct run *run, uint64_t address, enum pc_kind kind,
			    const struct unwind_row *row)
{
	const struct unwind_column *fp = &row->columns[REGISTER_FP];
	struct unwind_row inferred;

	if (row->cfa.recovery != RECOVER_REGISTER ||
	    row->columns[row->return_column].recovery != RECOVER_AT_OFFSET)
		return;
	run->inferences++;
	if (!code_infer_row(run->file, address, kind, &inferred)) {
		printf("unknown: %#" PRIx64 "\n", address);
		run->unknown++;
	} else if (inferred.cfa.base != row->cfa.base) {
		run->incomparable++;
	} else if (inferred.cfa.offset != row->cfa.offset ||
		   (inferred.columns[REGISTER_FP].recovery == RECOVER_AT_OFFSET &&
		    fp->recovery == RECOVER_AT_OFFSET &&
		    inferred.columns[REGISTER_FP].offset != fp->offset)) {
		printf("wrong: %#" PRIx64 " %" PRId64 " for %" PRId64 "\n", address,
		       inferred.cfa.offset, row->cfa.offset);
		run->wrong++;
	} else {
		run->right++;
	}
}

static void check_function(struct run *run, const struct fde *fde)
{
	struct x86_instruction instruction;
	struct unwind_row row;

	for (uint64_t at = fde->start; at < fde->start + fde->size; at += instruction.size) {
		instruction = decode_instruction(run->file, at);
		run->instructions++;
		if (!cfi_program_row(fde, at, &row) || !can_follow(run, &row)) {
			printf("rejected: %#" PRIx64 "\n", at);
			run->rejected++;
		} else if (!same_row(run, at, &row)) {
			printf("different: %#" PRIx64 "\n", at);
			run->different++;
		} else if (hash_u64(at) % run->stride == 0 &&
			   instruction.effect != EFFECT_PADDING) {
			check_inference(run, at, PC_INTERRUPTED, &row);
			if (instruction.effect == EFFECT_CALL)
				check_inference(run, at + instruction.size, PC_RETURN, &row);
		}
	}
}

int main(int argc, char **argv)
{
	struct cfi_section section;
	struct run run = {0};
	Elf *elf;

	if (argc != 3)
		errx(2, "usage: check_rows STRIDE FILE");
	run.stride = strtoul(argv[1], NULL, 0);
	CHECK(run.stride && !elf_file_open(open(argv[2], O_RDONLY), &run.file, NULL));
	elf_version(EV_CURRENT);
	elf = elf_begin(run.file->fd, ELF_C_READ, NULL);
	run.reference = dwarf_getcfi_elf(elf);
	CHECK(run.reference);
	cfi_section_init(&section, run.file, false);
	for (uint64_t address = 0; address != UINT64_MAX;) {
		CLEANUP(fde_release) struct fde fde = {0};
		int result = cfi_section_find(&section, address, &fde);

		CHECK(!result || result == -ENOENT);
		if (!result)
			check_function(&run, &fde);
		address = fde.next;
	}
	printf("{\"instructions\": %lu, \"rejected\": %lu, \"different\": %lu, \"expressions\": "
	       "%lu, "
	       "\"inferences\": %lu, \"right\": %lu, \"unknown\": %lu, \"wrong\": %lu, "
	       "\"incomparable\": %lu}\n",
	       run.instructions, run.rejected, run.different, run.expressions, run.inferences,
	       run.right, run.unknown, run.wrong, run.incomparable);
	cfi_section_deinit(&section);
	dwarf_cfi_end(run.reference);
	elf_end(elf);
	elf_file_close(run.file);
	return 0;
}
