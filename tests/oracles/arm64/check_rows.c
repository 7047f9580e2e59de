/*
 * check_rows STRIDE FILE
 *
 * For an arm64 file whose tables hold at every instruction, as gcc's do. Reads the row at each. At
 * every STRIDE-th it infers one from the code as if there were no tables, and has the table's row
 * corrected, and compares both with the table. Prints each difference, then the counts as JSON.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "oracles/tracee.h"
#include "unwind/arm64/instructions.h"
#include "unwind/cfi_section.h"
#include "unwind/code.h"

struct run {
	struct elf_file *file;
	unsigned long stride;
	unsigned long instructions, rejected, inferences, unknown, wrong, spoiled;
};

/* Rows that count from different registers agree as far as can be told. */
static bool agree(const struct unwind_row *table, const struct unwind_row *other)
{
	const struct unwind_column *link = &table->columns[REGISTER_LINK];
	const struct unwind_column *other_link = &other->columns[REGISTER_LINK];

	if (table->cfa.base == other->cfa.base && table->cfa.offset != other->cfa.offset)
		return false;
	/* Once it is saved, it stays in the register too for a while. */
	return other_link->recovery != RECOVER_AT_OFFSET ||
	       (link->recovery == RECOVER_AT_OFFSET ? link->offset == other_link->offset
						    : table->cfa.offset > 0);
}

static void count(unsigned long *counter, const char *label, uint64_t address)
{
	printf("%s: %#" PRIx64 "\n", label, address);
	++*counter;
}

static void check_inference(struct run *run, uint64_t address, enum pc_kind kind,
			    const struct unwind_row *row)
{
	struct unwind_row inferred;

	run->inferences++;
	if (!code_infer_row(run->file, address, kind, &inferred))
		run->unknown++;
	else if (!agree(row, &inferred))
		count(&run->wrong, "wrong", address);
}

static void check_function(struct run *run, const struct fde *fde)
{
	for (uint64_t at = fde->start; at < fde->start + fde->size; at += INSTRUCTION_BYTES) {
		struct arm64_instruction instruction = instruction_at(run->file, at);
		struct unwind_row row, corrected;

		run->instructions++;
		if (!cfi_program_row(fde, at, &row)) {
			count(&run->rejected, "rejected", at);
			continue;
		}
		if (hash_u64(at) % run->stride || instruction.word == NOP ||
		    row.cfa.recovery != RECOVER_REGISTER ||
		    row.columns[REGISTER_LINK].recovery == RECOVER_UNDEFINED)
			continue;
		check_inference(run, at, PC_INTERRUPTED, &row);
		if (instruction.flow == FLOW_CALL)
			check_inference(run, at + INSTRUCTION_BYTES, PC_RETURN, &row);
		corrected = row;
		code_correct_row(run->file, fde->start, fde->start + fde->size, at, PC_INTERRUPTED,
				 &corrected);
		if (!agree(&row, &corrected))
			count(&run->spoiled, "spoiled", at);
	}
}

int main(int argc, char **argv)
{
	struct cfi_section section;
	struct run run = {.stride = argc == 3 ? strtoul(argv[1], NULL, 0) : 0};

	if (!run.stride)
		errx(2, "usage: check_rows STRIDE FILE");
	CHECK(!elf_file_open(open(argv[2], O_RDONLY), &run.file, NULL));
	cfi_section_init(&section, run.file, false);
	for (uint64_t address = 0; address != UINT64_MAX;) {
		CLEANUP(fde_release) struct fde fde = {0};

		if (!cfi_section_find(&section, address, &fde))
			check_function(&run, &fde);
		address = fde.next;
	}
	printf("{\"instructions\": %lu, \"rejected\": %lu, \"inferences\": %lu, \"unknown\": %lu, "
	       "\"wrong\": %lu, \"spoiled\": %lu}\n",
	       run.instructions, run.rejected, run.inferences, run.unknown, run.wrong, run.spoiled);
	cfi_section_deinit(&section);
	elf_file_close(run.file);
	return 0;
}
