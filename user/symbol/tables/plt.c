#include "symbol/tables/plt.h"

#include "base/cursor.h"
#include "symbol/tables/elf_symbols.h"

#define RELOCATIONS_MAX (256 * MIB)
#define RELOCATIONS_AT_ONCE 512
#define SHORT_STUB 8
#define LONG_STUB 16
#define ARM64_BTI_C 0xd503245f
#define ARM64_BR_X17 0xd61f0220

static bool is_arm64(const struct plt *plt)
{
	return plt->file->header.e_machine == EM_AARCH64;
}

void plt_init(struct plt *plt, struct elf_file *file)
{
	static const char *const names[ARRAY_SIZE(plt->sections)] = {".plt", ".plt.sec", ".plt.got",
								     ".plt.bnd", ".iplt"};

	*plt = (struct plt){.file = file};
	if ((file->header.e_machine != EM_X86_64 && !is_arm64(plt)) ||
	    file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		plt->section_count +=
			elf_file_section(file, names[i], &plt->sections[plt->section_count]);
}

void plt_deinit(struct plt *plt)
{
	vec_free(&plt->slots);
}

size_t plt_memory(const struct plt *plt)
{
	return plt->slots.capacity * sizeof(struct plt_slot);
}

static const struct elf_section *section_at(const struct plt *plt, uint64_t address)
{
	for (size_t i = 0; i < plt->section_count; i++) {
		if (address - plt->sections[i].address < plt->sections[i].size)
			return &plt->sections[i];
	}
	return NULL;
}

bool plt_contains(const struct plt *plt, uint64_t address)
{
	return section_at(plt, address);
}

static int add_slot(struct plt *plt, const struct elf_symbols *symbols,
		    const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
	uint32_t symbol = ELF64_R_SYM(relocation->r_info);
	struct plt_slot slot = {relocation->r_offset, 0,
				symbol < symbols->count ? elf_symbols_get(symbols, symbol).st_name
							: 0};

	if (type == (is_arm64(plt) ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE))
		slot.resolver = relocation->r_addend;
	if (slot.resolver || type == (is_arm64(plt) ? R_AARCH64_JUMP_SLOT : R_X86_64_JUMP_SLOT) ||
	    type == (is_arm64(plt) ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT))
		return vec_push(&plt->slots, slot);
	return 0;
}

static int add_slots(struct plt *plt, const struct elf_symbols *symbols, const char *section_name)
{
	Elf64_Rela relocations[RELOCATIONS_AT_ONCE];
	struct elf_section section;
	uint64_t at = 0, end;
	int err = 0;

	if (!elf_file_section(plt->file, section_name, &section) || section.compressed ||
	    section.size > MIN(RELOCATIONS_MAX, MIB + elf_file_stored_size(plt->file)))
		return 0;
	/* The relative ones come first, and fill no slot. A browser has a million. */
	if (section.address == elf_file_dynamic(plt->file, DT_RELA))
		at = elf_file_dynamic(plt->file, DT_RELACOUNT);
	for (end = section.size / sizeof(*relocations); !err && at < end;
	     at += RELOCATIONS_AT_ONCE) {
		size_t count = MIN(RELOCATIONS_AT_ONCE, end - at);

		err = elf_file_read_once(plt->file, section.offset + at * sizeof(*relocations),
					 relocations, count * sizeof(*relocations));
		for (size_t i = 0; !err && i < count; i++)
			err = add_slot(plt, symbols, &relocations[i]);
	}
	return err == -ENOMEM ? err : 0;
}

static int compare_slots(const void *left, const void *right)
{
	const struct plt_slot *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static int load(struct plt *plt)
{
	CLEANUP(elf_symbols_deinit) struct elf_symbols symbols;
	bool failed = elf_symbols_init_entries(&symbols, plt->file, SHT_DYNSYM) == -ENOMEM ||
		      add_slots(plt, &symbols, ".rela.plt") ||
		      add_slots(plt, &symbols, ".rela.iplt") ||
		      add_slots(plt, &symbols, ".rela.dyn");

	plt->names = symbols.names_place;
	vec_sort(&plt->slots, compare_slots);
	plt->loaded = true;
	return failed ? -ENOMEM : 0;
}

/* Steps over `opcode` if it comes next. */
static bool accept(struct cursor *code, const char *opcode)
{
	size_t size = strlen(opcode);

	if (cursor_left(code) < size || memcmp(code->data + code->at, opcode, size) != 0)
		return false;
	return cursor_take(code, size);
}

static uint64_t slot_of_relocation(struct plt *plt, uint32_t index)
{
	struct elf_section section;
	Elf64_Rela relocation;

	if (!elf_file_section(plt->file, ".rela.plt", &section) ||
	    index >= section.size / sizeof(relocation) ||
	    elf_file_read(plt->file, section.offset + index * sizeof(relocation), &relocation,
			  sizeof(relocation)))
		return 0;
	return relocation.r_offset;
}

/* The slot that the stub of `size` bytes at `start` uses, or 0 if there is no such stub. */
static uint64_t decode_stub(struct plt *plt, uint64_t start, size_t size)
{
	uint8_t bytes[LONG_STUB];
	struct cursor code = cursor_over(bytes, size);
	int32_t distance;
	bool guarded;

	if (elf_file_read_address(plt->file, start, bytes, size))
		return 0;
	guarded = accept(&code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	/* push $index: the lazy half of a stub whose jump is in .plt.sec */
	if (guarded && accept(&code, "\x68"))
		return size == LONG_STUB ? slot_of_relocation(plt, cursor_u32(&code)) : 0;
	if (accept(&code, "\x41\xbb")) /* mold's mov $index, %r11d */
		cursor_u32(&code);
	accept(&code, "\xf2");		/* bnd */
	if (!accept(&code, "\xff\x25")) /* jmp *distance(%rip) */
		return 0;
	distance = (int32_t)cursor_u32(&code);
	start += code.at + (int64_t)distance;
	/* The padding tells a short stub from the start of a long one. */
	if (size == SHORT_STUB && !accept(&code, "\x66\x90") && !accept(&code, "\x90") &&
	    !accept(&code, "\xcc\xcc"))
		return 0;
	return code.failed ? 0 : start;
}

static uint64_t slot_on_x86_64(struct plt *plt, uint64_t address, uint64_t offset)
{
	return decode_stub(plt, address - offset % SHORT_STUB, SHORT_STUB)
		       ?: decode_stub(plt, address - offset % LONG_STUB, LONG_STUB);
}

/* A stub is `adrp x16; ldr x17,[x16,#offset]` and more up to `br x17`, perhaps after a `bti c`. */
static uint64_t slot_on_arm64(struct plt *plt, uint64_t address)
{
	uint32_t words[2];

	for (uint64_t at = address; address - at < LONG_STUB + 4; at -= 4) {
		if (elf_file_read_address(plt->file, at, words, sizeof(*words)))
			return 0;
		if (words[0] == ARM64_BR_X17 && at != address)
			return 0;

		uint64_t start = words[0] == ARM64_BTI_C ? at + 4 : at;

		if (elf_file_read_address(plt->file, start, words, sizeof(words)) ||
		    (words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
			continue;

		uint64_t pages = (words[0] >> 3 & 0x1ffffc) | (words[0] >> 29 & 3);

		pages = (pages ^ 0x100000) - 0x100000;
		return ((start >> 12) + pages) << 12 | (words[1] >> 10 & 0x1ff) * 8;
	}
	return 0;
}

int plt_find(struct plt *plt, uint64_t address, struct plt_target *target)
{
	const struct elf_section *section = section_at(plt, address);
	const struct plt_slot *slot;
	uint64_t wanted;
	size_t after;

	if (!section)
		return -ENOENT;
	if (!plt->loaded && load(plt))
		return -ENOMEM;
	wanted = is_arm64(plt) ? slot_on_arm64(plt, address & ~3ULL)
			       : slot_on_x86_64(plt, address, address - section->address);
	after = vec_count_up_to(&plt->slots, address, wanted);
	if (!wanted || !after || plt->slots.items[after - 1].address != wanted)
		return -ENOENT;
	slot = &plt->slots.items[after - 1];
	*target = (struct plt_target){.resolver = slot->resolver};
	if (slot->resolver)
		return 0;
	if (!slot->name || slot->name >= plt->names.size || plt->names.compressed)
		return -ENOENT;

	size_t size = MIN(plt->names.size - slot->name, MANGLED_MAX);

	if (elf_file_read_once(plt->file, plt->names.offset + slot->name, target->name, size))
		return -ENOENT;
	/* The end of a damaged table may have cut it. */
	return target->name[0] && (size == MANGLED_MAX || strlen(target->name) < size) ? 0
										       : -ENOENT;
}
