/* From an ELF file to names and to unwound stacks. The seeds tell these targets apart. */
#include "fuzz/fuzz.h"
#include "runtime/interpreter.h"
#include "runtime/mapped_file.h"
#include "runtime/table.h"
#include "symbol/demangle/demangle.h"
#include "symbol/symbolizer.h"
#include "unwind/cfi_section.h"
#include "unwind/frame.h"
#include "unwind/go.h"
#include "unwind/rule.h"
#include "unwind/table.h"

#define ADDRESSES_MAX 24
#define STACK_AT 0x7ffc00000000ULL
#define STACK_WORDS 64
/* Less than a real walk has, so that a loop costs the fuzzer little. */
#define EXPRESSION_BUDGET 512

struct addresses {
	uint64_t items[ADDRESSES_MAX];
	size_t count;
};

/* Spread over the file's code. */
static struct addresses choose_addresses(const struct elf_file *file)
{
	struct addresses chosen = {0};
	struct elf_section text;

	if (elf_file_section(file, ".text", &text)) {
		while (chosen.count < ADDRESSES_MAX - 4) {
			chosen.items[chosen.count] =
				text.address + text.size / (ADDRESSES_MAX - 4) * chosen.count;
			chosen.count++;
		}
	}
	if (elf_file_section(file, ".plt", &text))
		chosen.items[chosen.count++] = text.address + text.size - 1;
	vec_for_each(segment, &file->segments) {
		size_t wanted = segment->executable ? ADDRESSES_MAX - chosen.count : 0;

		for (size_t i = 0; i < wanted; i++)
			chosen.items[chosen.count++] =
				segment->address + segment->size / wanted * i;
	}
	return chosen;
}

static struct elf_file *open_input(const uint8_t *data, size_t size)
{
	struct elf_file *file = NULL;
	struct bd_error error;

	if (elf_file_open(fuzz_file(data, size), &file, &error))
		fuzz_check_clean(error.message);
	return file;
}

/* Takes `file` over. Returns how many functions were named. */
static size_t name_addresses(struct elf_file *file)
{
	struct symbol_search search = {"/program", fuzz_empty_root(), .log = &fuzz_log};
	struct addresses addresses = choose_addresses(file);
	struct symbolizer *symbolizer;
	size_t named = 0;

	MUST(symbolizer_create(file, &search, &symbolizer) == 0);
	for (size_t i = 0; i < addresses.count; i++) {
		const struct source_line *lines;
		int count = symbolizer_find(symbolizer, addresses.items[i], &lines);

		MUST(count >= 0);
		for (int j = 0; j < count; j++, named++) {
			fuzz_touch_text(lines[j].name);
			fuzz_touch_text(lines[j].system_name);
			fuzz_touch_text(lines[j].file);
		}
	}
	symbolizer_warn(symbolizer, &fuzz_log);
	symbolizer_destroy(symbolizer);
	return named;
}

/* A stack of return addresses and pointers into itself, with a gap in it. */
struct scene {
	uint64_t words[STACK_WORDS];
	struct stack_segment segments[2];
	struct stack_copy stack;
	struct user_registers registers;
};

static void scene_init(struct scene *scene, const struct addresses *addresses)
{
	const uint8_t *bytes = (const uint8_t *)scene->words;
	const size_t half = sizeof(scene->words) / 2;

	for (size_t i = 0; i < STACK_WORDS; i++)
		scene->words[i] = i % 3 == 2 ? STACK_AT + 8 * (i + 3)
					     : addresses->items[i % ADDRESSES_MAX] | 0x1000;
	scene->segments[0] = (struct stack_segment){STACK_AT, half, bytes};
	scene->segments[1] = (struct stack_segment){STACK_AT + half + 8, half, bytes + half};
	scene->stack = (struct stack_copy){
		.segments = scene->segments,
		.count = 2,
		.goroutine = {STACK_AT + half, STACK_AT + 2 * half, STACK_AT + half + 16,
			      addresses->items[1], STACK_AT + 64},
	};
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		scene->registers.value[i] = STACK_AT + 8 * i;
}

/* Takes `rule` over. However it reads, following it must come to an end. Says if a step is taken.
 */
static bool follow(struct unwind_rule *rule, struct scene *scene, uint64_t pc, enum pc_kind kind)
{
	struct unwind_walk walk;
	size_t steps = 0;

	MUST(rule);
	scene->registers.value[REGISTER_PC] = pc;
	scene->stack.lacks_red_zone = pc % 3 == 0;
	unwind_begin(&walk, &scene->registers);
	walk.pc_kind = kind;
	walk.budget = EXPRESSION_BUDGET;
	while (unwind_step(&walk, rule, &scene->stack))
		MUST(++steps < 8 * STACK_WORDS * (STACK_SWITCHES_MAX + 1));
	MUST(bd_cut_name(walk.cut));
	free(rule);
	return steps;
}

static size_t follow_tables(struct elf_file *file, bool is_debug)
{
	CLEANUP(cfi_section_deinit) struct cfi_section section;
	struct addresses addresses = choose_addresses(file);
	struct scene scene;
	size_t followed = 0;

	scene_init(&scene, &addresses);
	cfi_section_init(&section, file, is_debug);
	for (size_t i = 0; i < addresses.count; i++) {
		CLEANUP(fde_release) struct fde fde = {0};
		uint64_t pc = addresses.items[i];
		struct unwind_row row;

		if (!cfi_section_find(&section, pc, &fde) && cfi_program_row(&fde, pc, &row))
			followed += follow(rule_from_row(&row), &scene, pc, i % 2);
	}
	return followed;
}

static size_t follow_go(struct elf_file *file)
{
	struct addresses addresses = choose_addresses(file);
	struct go_table table;
	struct scene scene;
	size_t followed = 0;

	scene_init(&scene, &addresses);
	go_table_init(&table, file);
	for (size_t i = 0; i < addresses.count; i++) {
		uint64_t pc = addresses.items[i];
		enum pc_kind kind = i % 4 == 3 ? PC_RETURN : PC_INTERRUPTED;
		struct unwind_site site = {.address = pc - (kind == PC_RETURN)};

		if (go_find_rule(&table, pc, kind, &site))
			followed += follow(site.rule, &scene, pc, kind);
	}
	return followed;
}

FUZZ_TARGET(elf, .keeps_layout = true)
{
	struct elf_file *file = open_input(data, size);
	struct interpreter interpreter;

	if (!file)
		return 0;
	runtime_recognise(file, 0, 2 * MIB, &interpreter, NULL);
	runtime_symbol(file, "outer", &(Elf64_Sym){0});
	return name_addresses(file);
}

FUZZ_TARGET(eh_frame, .keeps_layout = true)
{
	struct elf_file *file = open_input(data, size);
	size_t followed = file ? follow_tables(file, false) + follow_tables(file, true) : 0;

	elf_file_close(file);
	return followed;
}

FUZZ_TARGET(go_table, .keeps_layout = true)
{
	struct elf_file *file = open_input(data, size);
	size_t followed = file ? follow_go(file) : 0;

	return file ? followed * name_addresses(file) : 0;
}

/*
 * The unwinder's whole search, which without tables reads the code itself. That is slow, so there
 * is one address: the entry point, of the kind that the header's flags say.
 */
FUZZ_TARGET(machine_code, .keeps_layout = true)
{
	struct elf_file *file = open_input(data, size);
	struct unwind_table *table;
	struct unwind_site site;
	struct scene scene;

	if (!file)
		return 0;

	struct addresses addresses = choose_addresses(file);
	enum pc_kind kind = file->header.e_flags & 1 ? PC_RETURN : PC_INTERRUPTED;
	uint64_t pc = file->header.e_entry;

	scene_init(&scene, &addresses);
	MUST(unwind_table_create(file, runtime_embedded_code, &table) == 0);
	MUST(unwind_table_find(table, pc, kind, &site) == 0);
	unwind_table_destroy(table);
	elf_file_close(file);
	return follow(site.rule, &scene, pc, kind);
}

FUZZ_TARGET(expression)
{
	struct unwind_column column = {.code = data, .code_size = MIN(size, UINT16_MAX)};
	const uint64_t cfa = STACK_AT + 16;
	struct scene scene;
	size_t evaluated = 0;

	scene_init(&scene, &(struct addresses){0});
	for (int with_cfa = 0; with_cfa < 2; with_cfa++) {
		struct unwind_walk walk;
		uint64_t result;

		unwind_begin(&walk, &scene.registers);
		walk.budget = EXPRESSION_BUDGET;
		if (expression_evaluate(&column, with_cfa ? &cfa : NULL, &walk, &scene.stack,
					&result))
			evaluated++;
		else
			MUST(walk.cut != BD_CUT_NONE && bd_cut_name(walk.cut));
	}
	return evaluated;
}

FUZZ_TARGET(demangle)
{
	AUTO_FREE char *name = fuzz_text(data, size);
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();

	demangle(&out, name);
	shorten_source_name(&out, name);
	shorten_go_name(&out, name);
	MUST(writer_flush(&out) == 0 && out.buffer.count <= MIB + 8 * size);
	return out.buffer.count;
}
