#include "unwind/cfi_section.h"

#include <dwarf.h>

#define CIE_SIZE_MAX (4 * KIB)
#define FDE_SIZE_MAX (32 * MIB)
/* An FDE's first bytes, which hold the addresses that it covers. */
#define FDE_HEAD_SIZE 32
#define INFLATED_SIZE_MAX (128 * MIB)
#define INDEXED_RECORDS_MAX (4 << 20)
/*
 * Each search is bounded, but a crafted file can make every one read megabytes. A real record has
 * tens of bytes.
 */
#define BUDGET_AT_FIRST (256 * MIB)
#define BUDGET_PER_SEARCH (64 * KIB)

/* What every record begins with. Offsets count from the start of the section. */
struct cfi_entry {
	bool is_cie;
	uint64_t cie_offset;
	uint64_t body, end;
};

uint64_t cfi_read_pointer(struct cursor *in, uint8_t encoding, uint64_t address)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? address + in->at : 0;

	if ((encoding & 0x70) > DW_EH_PE_pcrel)
		cursor_fail(in);
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return base + cursor_u64(in);
	case DW_EH_PE_uleb128:
		return base + cursor_uleb(in);
	case DW_EH_PE_sleb128:
		return base + cursor_sleb(in);
	case DW_EH_PE_udata2:
		return base + cursor_u16(in);
	case DW_EH_PE_sdata2:
		return base + (int16_t)cursor_u16(in);
	case DW_EH_PE_udata4:
		return base + cursor_u32(in);
	case DW_EH_PE_sdata4:
		return base + (int32_t)cursor_u32(in);
	}
	cursor_fail(in);
	return 0;
}

static int read_file(struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	int err = elf_file_read(file, offset, bytes, size);

	return err && err != -ENOMEM ? -ENOEXEC : err;
}

static int read_bytes(struct cfi_section *section, uint64_t offset, void *bytes, size_t size)
{
	if (offset > section->size || size > section->size - offset)
		return -ENOEXEC;
	if (!section->inflated)
		return read_file(section->file, section->offset + offset, bytes, size);
	memcpy(bytes, section->inflated + offset, size);
	return 0;
}

/* -ENOENT for the terminator. */
static int read_record(struct cfi_section *section, uint64_t offset, struct cfi_entry *record)
{
	uint8_t bytes[20];
	struct cursor in = cursor_over(bytes, MIN(sizeof(bytes), section->size - offset));
	int err = read_bytes(section, offset, bytes, in.size);
	uint64_t length, id_at, id;
	size_t id_size = 4;

	if (err)
		return err;
	length = cursor_u32(&in);
	if (!length)
		return -ENOENT;
	if (length == UINT32_MAX) {
		length = cursor_u64(&in);
		id_size = section->is_debug ? 8 : 4;
	}
	id_at = offset + in.at;
	id = cursor_uint(&in, id_size);
	if (in.failed || length < id_size || length > section->size - id_at)
		return -ENOEXEC;
	record->is_cie = id == (section->is_debug ? UINT64_MAX >> (64 - 8 * id_size) : 0);
	record->cie_offset = section->is_debug ? id : id_at - id;
	record->body = id_at + id_size;
	record->end = id_at + length;
	return 0;
}

static bool spend(struct cfi_section *section, uint64_t bytes)
{
	if (bytes > section->budget)
		return false;
	section->budget -= bytes;
	return true;
}

static int load_body(struct cfi_section *section, const struct cfi_entry *record, size_t limit,
		     uint8_t **bytes, struct cursor *in)
{
	uint64_t size = record->end - record->body;

	if (!size || size > limit || !spend(section, size))
		return -ENOEXEC;
	free(*bytes);
	*bytes = malloc(size);
	if (!*bytes)
		return -ENOMEM;
	*in = cursor_over(*bytes, size);
	return read_bytes(section, record->body, *bytes, size);
}

static bool parse_augmentation(const char *letters, struct cursor data, struct cie *cie)
{
	for (; *letters; letters++) {
		switch (*letters) {
		case 'R':
			cie->pointer_encoding = cursor_u8(&data);
			break;
		case 'P':
			cfi_read_pointer(&data, cursor_u8(&data) & 0x0f, 0);
			break;
		case 'L':
			cursor_u8(&data);
			break;
		case 'S':
			cie->is_signal_frame = true;
			break;
		case 'B':
		case 'G':
			/* arm64: return addresses are signed with key B; the stack is tagged. */
			break;
		default:
			/* Its data, and whatever follows it, can be skipped but not read. */
			return !data.failed && !strchr(letters, 'R');
		}
	}
	return !data.failed;
}

static bool parse_cie(struct cursor in, struct cie *cie)
{
	uint8_t version = cursor_u8(&in);
	const char *augmentation = cursor_string(&in);

	*cie = (struct cie){.has_augmentation_data = augmentation[0] == 'z'};
	if (version != 1 && version != 3 && version != 4)
		return false;
	/* Version 4 adds the sizes of an address and of a segment selector. */
	if (version == 4 && cursor_u16(&in) != 8)
		return false;
	cie->code_alignment = cursor_uleb(&in);
	cie->data_alignment = cursor_sleb(&in);
	cie->return_column = version == 1 ? cursor_u8(&in) : cursor_uleb(&in);
	if (cie->has_augmentation_data) {
		if (!parse_augmentation(augmentation + 1, cursor_slice(&in, cursor_uleb(&in)), cie))
			return false;
	} else if (strcmp(augmentation, "S") == 0) {
		cie->is_signal_frame = true;
	} else if (augmentation[0]) {
		return false;
	}
	cie->program = in;
	return !in.failed;
}

static int load_cie(struct cfi_section *section, uint64_t offset, struct fde *fde)
{
	struct cfi_entry record;
	struct cursor in;
	int err = read_record(section, offset, &record);

	if (err == -ENOENT || (!err && !record.is_cie))
		return -ENOEXEC;
	if (!err)
		err = load_body(section, &record, CIE_SIZE_MAX, &fde->cie_bytes, &in);
	return err ? err : parse_cie(in, &fde->cie) ? 0 : -ENOEXEC;
}

/* Reads which addresses an FDE covers, and gives the size of that part. Its CIE must be loaded. */
static int load_range(struct cfi_section *section, const struct cfi_entry *record, struct fde *fde,
		      size_t *size)
{
	uint8_t bytes[FDE_HEAD_SIZE];
	struct cursor in = cursor_over(bytes, MIN(sizeof(bytes), record->end - record->body));
	int err = read_bytes(section, record->body, bytes, in.size);

	if (err)
		return err;
	fde->program_address = section->address + record->body;
	fde->start = cfi_read_pointer(&in, fde->cie.pointer_encoding, fde->program_address);
	fde->size = cfi_read_pointer(&in, fde->cie.pointer_encoding & 0x0f, 0);
	*size = in.at;
	return in.failed ? -ENOEXEC : 0;
}

static int load_fde(struct cfi_section *section, uint64_t offset, uint64_t address, struct fde *fde)
{
	struct cfi_entry record;
	size_t head_size;
	int err = read_record(section, offset, &record);

	if (err == -ENOENT || (!err && record.is_cie))
		return -ENOEXEC;
	err = err ?: load_cie(section, record.cie_offset, fde) ?: load_range(section, &record, fde, &head_size);
	if (!err && address - fde->start >= fde->size)
		return -ENOENT;
	err = err ?: load_body(section, &record, FDE_SIZE_MAX, &fde->bytes, &fde->program);
	if (err)
		return err;
	cursor_take(&fde->program, head_size);
	if (fde->cie.has_augmentation_data)
		cursor_take(&fde->program, cursor_uleb(&fde->program));
	return fde->program.failed ? -ENOEXEC : 0;
}

void fde_release(struct fde *fde)
{
	free(TAKE(fde->cie_bytes));
	free(TAKE(fde->bytes));
}

static int compare_entries(const void *left, const void *right)
{
	const struct cfi_index_entry *first = left, *second = right;

	return COMPARE(first->start, second->start);
}

/* Linkers leave the FDEs of discarded functions in place, at address 0 or -1. */
static bool describes_code(const struct cfi_section *section, const struct fde *fde)
{
	const struct elf_segment *segment = elf_file_segment_at(section->file, fde->start);

	return fde->start && fde->size && segment && segment->executable;
}

/* Indexes the records up to the first whose length is damaged. */
static int build_index(struct cfi_section *section)
{
	CLEANUP(fde_release) struct fde fde = {0};
	uint64_t offset = 0, loaded_cie = UINT64_MAX;
	struct cfi_entry record;
	int err, cie_error = -ENOEXEC;
	size_t head_size;

	for (size_t count = 0; count < INDEXED_RECORDS_MAX; count++, offset = record.end) {
		err = read_record(section, offset, &record);
		if (err == -ENOMEM)
			return err;
		if (err || !spend(section, section->file->segments.count))
			break;
		if (record.is_cie)
			continue;
		if (record.cie_offset != loaded_cie)
			cie_error = load_cie(section, loaded_cie = record.cie_offset, &fde);
		err = cie_error ? cie_error : load_range(section, &record, &fde, &head_size);
		if (!err && describes_code(section, &fde))
			err = vec_push(&section->index,
				       (struct cfi_index_entry){fde.start, offset});
		if (err == -ENOMEM)
			return err;
	}
	vec_sort(&section->index, compare_entries);
	return 0;
}

/* Finds .eh_frame through the program headers, and the table in the form that linkers write. */
static void open_by_header(struct cfi_section *section)
{
	const struct elf_segment *header = &section->file->eh_frame_header, *segment;
	uint8_t bytes[24], version, frame_encoding, count_encoding, table_encoding;
	struct cursor in = cursor_over(bytes, MIN(sizeof(bytes), header->size));
	uint64_t count;

	if (elf_file_read(section->file, header->offset, bytes, in.size))
		return;
	version = cursor_u8(&in);
	frame_encoding = cursor_u8(&in);
	count_encoding = cursor_u8(&in);
	table_encoding = cursor_u8(&in);
	section->address = cfi_read_pointer(&in, frame_encoding, header->address);
	segment = elf_file_segment_at(section->file, section->address);
	if (in.failed || version != 1 || !segment)
		return;
	section->offset = segment->offset + (section->address - segment->address);
	section->size = segment->size - (section->address - segment->address);
	count = cfi_read_pointer(&in, count_encoding, header->address);
	if (in.failed || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    count > (header->size - in.at) / 8)
		return;
	section->table_offset = header->offset + in.at;
	section->table_count = count;
}

static int open_section(struct cfi_section *section)
{
	struct elf_section found;

	if (!section->is_debug)
		open_by_header(section);
	if (section->table_count)
		return 0;
	if (!elf_file_section(section->file, section->is_debug ? ".debug_frame" : ".eh_frame",
			      &found))
		return build_index(section);
	section->address = found.address;
	section->offset = found.offset;
	section->size = found.size;
	if (found.compressed) {
		size_t size;
		int err = elf_file_load_section(section->file, &found, INFLATED_SIZE_MAX,
						(void **)&section->inflated, &size);

		if (err)
			return err == -ENOMEM ? err : -ENOEXEC;
		section->size = size;
	}
	return build_index(section);
}

static int read_entry(struct cfi_section *section, uint64_t position, struct cfi_index_entry *entry)
{
	uint64_t base = section->file->eh_frame_header.address;
	int32_t pair[2];
	int err;

	if (!section->table_count) {
		*entry = section->index.items[position];
		return 0;
	}
	err = read_file(section->file, section->table_offset + position * sizeof(pair), pair,
			sizeof(pair));
	if (!err)
		*entry =
			(struct cfi_index_entry){base + pair[0], base + pair[1] - section->address};
	return err;
}

/* The last entry that starts at or before `address`, and the start of the one after it. */
static int search(struct cfi_section *section, uint64_t address, uint64_t *offset, uint64_t *next)
{
	uint64_t low = 0, high = section->table_count + section->index.count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		struct cfi_index_entry entry;
		int err = read_entry(section, middle, &entry);

		if (err)
			return err;
		if (entry.start <= address) {
			*offset = entry.offset;
			low = middle + 1;
		} else {
			*next = entry.start;
			high = middle;
		}
	}
	return low ? 0 : -ENOENT;
}

int cfi_section_find(struct cfi_section *section, uint64_t address, struct fde *fde)
{
	uint64_t offset = 0;
	int err;

	*fde = (struct fde){.next = UINT64_MAX};
	if (!section->opened) {
		section->open_error = open_section(section);
		section->opened = true;
	}
	section->budget += BUDGET_PER_SEARCH;
	err = section->open_error ?: search(section, address, &offset, &fde->next);
	return err ?: load_fde(section, offset, address, fde);
}

void cfi_section_init(struct cfi_section *section, struct elf_file *file, bool is_debug)
{
	*section =
		(struct cfi_section){.file = file, .is_debug = is_debug, .budget = BUDGET_AT_FIRST};
}

void cfi_section_deinit(struct cfi_section *section)
{
	free(section->inflated);
	vec_free(&section->index);
}
