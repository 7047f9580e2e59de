/*
 * Reads an .xdata record from standard input, and prints the row that .NET's unwinder makes of it
 * at each instruction: the CFA's register and offset, and where each register is saved.
 */
#include <stdio.h>

/* The library holds only the decoder of the machine that it was built for. */
#include "runtime/dotnet/arm64/unwind_info.c" /* NOLINT(bugprone-suspicious-include) */

int main(void)
{
	uint8_t bytes[UNWIND_INFO_BYTES_MAX];
	struct cursor info = cursor_over(bytes, fread(bytes, 1, sizeof(bytes), stdin));
	struct runtime_function measured;
	struct unwind_row row;

	if (!unwind_info_measure(&(struct table_entry){0}, info, &measured))
		return 1;

	const struct managed_function function = {.end = measured.end,
						  .info = cursor_slice(&info, measured.info_size)};

	for (uint64_t pc = 0; pc < function.end; pc += INSTRUCTION_BYTES) {
		if (!unwind_info_row(&function, pc, PC_INTERRUPTED, NULL, &row))
			return 1;
		printf("%d %lld", row.cfa.base, (long long)row.cfa.offset);
		for (int number = 0; number < REGISTER_COUNT; number++) {
			if (row.columns[number].recovery == RECOVER_AT_OFFSET)
				printf(" %d %lld", number, (long long)row.columns[number].offset);
		}
		printf("\n");
	}
	return 0;
}
