#include "unwind/v8.h"

#include "base/util.h"
#include "unwind/code.h"
#include "unwind/x86_64/paths.h"

/* The block is over a megabyte. The assembly that such a program also has is far smaller. */
#define BLOCK_BYTES_MIN (256 * KIB)
#define NAMES_SEARCHED_MAX (8 * MIB)
#define V8_PREFIX "_ZN2v8"
/* In instructions decoded. */
#define SEARCH_BUDGET 2048

/* Its interface is exported, for add-ons, so this holds for a stripped file too. */
static bool exports_v8(struct elf_file *file)
{
	size_t size = MIN(elf_file_dynamic(file, DT_STRSZ), NAMES_SEARCHED_MAX);
	AUTO_FREE char *names = malloc(size + 1);
	struct elf_section section;

	return names && elf_file_dynamic_table(file, DT_STRTAB, size, &section) &&
	       !elf_file_read_once(file, section.offset, names, size) &&
	       memmem(names, size, V8_PREFIX, strlen(V8_PREFIX));
}

bool v8_is_builtin(struct v8_builtins *builtins, struct cfi_section *eh_frame, uint64_t address)
{
	CLEANUP(fde_release) struct fde before = {0};

	if (cfi_section_find(eh_frame, address, &before) != -ENOENT ||
	    before.next - (before.start + before.size) < BLOCK_BYTES_MIN)
		return false;
	if (!builtins->searched)
		*builtins = (struct v8_builtins){true, exports_v8(eh_frame->file)};
	return builtins->file_has_v8;
}

/* With the return address `above` the stack pointer, and the frame pointer still the caller's. */
static struct unwind_rule *frameless_rule(int32_t above)
{
	struct unwind_row row = code_bare_row(false);

	if (above < 0)
		return rule_ending(BD_CUT_NO_UNWIND_INFO);
	row.cfa.offset += above;
	row.flags = RULE_INFERRED;
	return rule_from_row(&row);
}

static struct unwind_rule *framed_rule(void)
{
	struct unwind_rule *rule = malloc(sizeof(*rule));

	if (rule)
		*rule = *unwind_rule_frame_pointer();
	return rule;
}

static bool restores_frame_pointer(const struct instruction *instruction)
{
	bool loads = instruction->effect == EFFECT_POP ||
		     (instruction->effect == EFFECT_LOAD && instruction->base == RBP);

	return instruction->effect == EFFECT_LEAVE || (loads && instruction->reg == RBP);
}

/*
 * Many builtins make a frame only on their slow paths, and the interpreter's handlers only for a
 * call. What the code goes on to do tells whether it has one now.
 */
struct unwind_rule *v8_builtin_rule(struct elf_file *file, uint64_t address, enum pc_kind kind)
{
	uint32_t budget = kind == PC_INTERRUPTED ? SEARCH_BUDGET : 0;
	CLEANUP(paths_deinit) struct paths paths;
	const struct instruction *next = &paths.instruction;
	struct path first = path_at(address);
	struct place leaves_at = {0};

	paths_init(&paths, file, &budget, &first);
	while (budget && paths_next(&paths)) {
		struct place sp = paths.path.sp;

		if (sp.anchor == ANCHOR_FP || restores_frame_pointer(next))
			return framed_rule();
		/* The call may never return, so what follows it says nothing. */
		paths.running &= sp.anchor == ANCHOR_SP && next->effect != EFFECT_CALL;
		if (sp.anchor != ANCHOR_SP)
			continue;
		if (next->effect == EFFECT_RETURN ||
		    (next->effect == EFFECT_PUSH && next->reg == RBP))
			return frameless_rule(sp.offset);
		if (next->effect == EFFECT_SET && next->reg == RBP && next->base == RSP)
			return frameless_rule(sp.offset + 8);
		/* A tail call, unless another path shows it to be a switch. */
		if (next->effect == EFFECT_JUMP_COMPUTED)
			leaves_at = sp;
	}
	return leaves_at.anchor ? frameless_rule(leaves_at.offset) : framed_rule();
}
