#include "unwind/v8.h"

/* Builtins do not follow the C calling convention, so nothing is guessed about them. */
struct unwind_rule *v8_builtin_rule(struct elf_file *file, uint64_t address, enum pc_kind kind)
{
	(void)file, (void)address, (void)kind;
	return rule_ending(BD_CUT_NO_UNWIND_INFO);
}
