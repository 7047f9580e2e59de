#include "binary/elf_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "binary/elf_contents.h"
#include "binary/elf_headers.h"

#define EXPANSION_MAX 64
#define NOTES_MAX (4 * KIB)
#define SECTION_NAME_MAX 64
#define DYNAMIC_MAX (64 * KIB)

#define BLOCK_SIZE (2 * KIB)
#define BLOCK_COUNT 512
/*
 * The cache is set-associative with LRU order, so that code that is read once does not evict the
 * search tables.
 */
#define BLOCK_WAYS 4

struct elf_block {
	uint64_t offset;
	uint8_t *bytes; /* NULL until used */
};

static bool within_file(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset;
}

static bool same_time(struct timespec left, struct timespec right)
{
	return left.tv_sec == right.tv_sec && left.tv_nsec == right.tv_nsec;
}

bool elf_file_changed(const struct elf_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status) || (uint64_t)status.st_size != file->base + file->size ||
	    !same_time(status.st_mtim, file->modified))
		return true;
	if (same_time(status.st_ctim, file->changed))
		return false;
	/* It was renamed, linked or deleted; or it was rewritten, and then dated back. */
	if (file->fingerprint ? elf_fingerprint(file) != file->fingerprint : status.st_nlink > 0)
		return true;
	/* This only spares the next call the same work. */
	((struct elf_file *)file)->changed = status.st_ctim;
	return false;
}

static uint64_t end_within(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return within_file(file, offset, size) ? offset + size : file->size;
}

uint64_t elf_file_extent(const struct elf_file *file)
{
	const GElf_Ehdr *header = &file->header;
	uint64_t end = MAX(end_within(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)),
			   end_within(file, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)));

	vec_for_each(segment, &file->segments)
		end = MAX(end, end_within(file, segment->offset, segment->size));
	vec_for_each(section, &file->sections) {
		if (section->sh_type != SHT_NOBITS)
			end = MAX(end, end_within(file, section->sh_offset, section->sh_size));
	}
	return end;
}

bool elf_file_is_cut_short(const struct elf_file *file)
{
	return !within_file(file, file->header.e_shoff,
			    (uint64_t)file->header.e_shnum * file->header.e_shentsize);
}

uint64_t elf_file_stored_size(const struct elf_file *file)
{
	off_t first_hole = lseek(file->fd, 0, SEEK_HOLE);
	struct stat status = {0};

	/* A filesystem that compresses counts too few blocks, and an early hole hides the rest. */
	fstat(file->fd, &status);
	return MIN(file->size,
		   first_hole < 0 ? file->size : (uint64_t)MAX(first_hole, status.st_blocks * 512));
}

int elf_file_read_once(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	int err = read_exactly_at(file->fd, bytes, size, file->base + offset);

	/* A write sets the time before it changes the bytes, so the check comes after the read. */
	return elf_file_changed(file) ? -ESTALE : err;
}

static int fill_block(const struct elf_file *file, struct elf_block *block, uint64_t offset)
{
	size_t size = MIN(BLOCK_SIZE, file->size - offset);
	int err;

	if (!block->bytes && !(block->bytes = malloc(BLOCK_SIZE)))
		return -ENOMEM;
	err = file->checked_by_owner
		      ? read_exactly_at(file->fd, block->bytes, size, file->base + offset)
		      : elf_file_read_once(file, offset, block->bytes, size);
	block->offset = err ? UINT64_MAX : offset;
	return err;
}

static bool holds(const struct elf_block *block, uint64_t offset)
{
	return block->bytes && block->offset == offset;
}

static int load_block(struct elf_file *file, uint64_t offset, const uint8_t **bytes)
{
	struct elf_block *set =
		&file->blocks[hash_u64(offset) % (BLOCK_COUNT / BLOCK_WAYS) * BLOCK_WAYS];
	struct elf_block moved = set[0];

	for (size_t way = 1; way < BLOCK_WAYS && !holds(&moved, offset); way++) {
		struct elf_block older = set[way];

		set[way] = moved;
		moved = older;
	}
	set[0] = moved;

	int err = holds(set, offset) ? 0 : fill_block(file, set, offset);

	*bytes = set->bytes;
	return err;
}

int elf_file_read(struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
	if (!within_file(file, offset, size))
		return -ENODATA;
	if (size > BLOCK_SIZE)
		return elf_file_read_once(file, offset, bytes, size);
	for (size_t done = 0; done < size;) {
		size_t skip = (offset + done) % BLOCK_SIZE;
		size_t part = MIN(size - done, BLOCK_SIZE - skip);
		const uint8_t *block;
		int err = load_block(file, offset + done - skip, &block);

		if (err)
			return err;
		/* gcc would expand a memcpy into a string instruction, which is slow to start. */
		memmove((uint8_t *)bytes + done, block + skip, part);
		done += part;
	}
	return 0;
}

const struct elf_segment *elf_file_segment_at(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments) {
		if (address - segment->address < segment->size)
			return segment;
	}
	return NULL;
}

int elf_file_read_address(struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
	const struct elf_segment *segment = elf_file_segment_at(file, address);

	if (!segment || size > segment->size - (address - segment->address))
		return -ENODATA;
	return elf_file_read(file, segment->offset + (address - segment->address), bytes, size);
}

uint32_t elf_file_u32_at(struct elf_file *file, uint64_t address, uint32_t otherwise)
{
	uint32_t word;

	return elf_file_read_address(file, address, &word, sizeof(word)) ? otherwise : word;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	vec_for_each(segment, &file->segments) {
		if (segment->executable && offset - segment->offset < segment->size) {
			*address = segment->address + (offset - segment->offset);
			return true;
		}
	}
	return false;
}

uint64_t elf_file_dynamic(struct elf_file *file, uint64_t tag)
{
	size_t word = elf_file_word_size(file);

	for (uint64_t at = 0; at < MIN(file->dynamic.size, DYNAMIC_MAX); at += 2 * word) {
		uint8_t bytes[sizeof(Elf64_Dyn)];
		struct cursor in = cursor_over(bytes, sizeof(bytes));
		uint64_t found;

		if (elf_file_read(file, file->dynamic.offset + at, bytes, 2 * word))
			break;
		found = cursor_uint(&in, word);
		if (found == tag)
			return cursor_uint(&in, word);
		if (found == DT_NULL)
			break;
	}
	return 0;
}

bool elf_file_dynamic_table(struct elf_file *file, uint64_t tag, uint64_t size,
			    struct elf_section *section)
{
	uint64_t address = elf_file_dynamic(file, tag);
	const struct elf_segment *segment = elf_file_segment_at(file, address);
	uint64_t offset = segment ? segment->offset + (address - segment->address) : 0;

	if (!address || !segment || !size || !within_file(file, offset, size))
		return false;
	*section = (struct elf_section){.address = address, .offset = offset, .size = size};
	return true;
}

/* The table of names is not loaded, since it may claim any size. */
static bool section_is_named(const struct elf_file *file, const GElf_Shdr *names,
			     const GElf_Shdr *section, const char *name)
{
	char found[SECTION_NAME_MAX];
	size_t size = strlen(name) + 1;

	/* Reading changes nothing but the cache. */
	return size <= sizeof(found) &&
	       !elf_file_read((struct elf_file *)file, names->sh_offset + section->sh_name, found,
			      size) &&
	       memcmp(found, name, size) == 0;
}

bool elf_file_section_of(const struct elf_file *file, const GElf_Shdr *header,
			 struct elf_section *section)
{
	if (!header || header->sh_type == SHT_NOBITS || !header->sh_size ||
	    !within_file(file, header->sh_offset, header->sh_size))
		return false;
	*section = (struct elf_section){header->sh_addr, header->sh_offset, header->sh_size,
					header->sh_flags & SHF_COMPRESSED};
	return true;
}

bool elf_file_section(const struct elf_file *file, const char *name, struct elf_section *section)
{
	const GElf_Shdr *names = elf_file_section_header(file, file->header.e_shstrndx);

	for (size_t i = 1; names && i < file->sections.count; i++) {
		const GElf_Shdr *header = &file->sections.items[i];

		if (section_is_named(file, names, header, name) &&
		    elf_file_section_of(file, header, section))
			return true;
	}
	return false;
}

/* libelf has zstd only from 0.189 on, and sets no limit on what it inflates. */
static int decompress(const struct elf_file *file, struct cursor in, size_t limit, void **contents,
		      size_t *size)
{
	size_t word = elf_file_word_size(file);
	uint32_t type = cursor_uint(&in, word);
	uint64_t claimed = cursor_uint(&in, word);
	uLongf produced = claimed;
	AUTO_FREE void *out = NULL;
	bool good;

	cursor_take(&in, word);
	if (in.failed || !claimed)
		return -ENOEXEC;
	if (claimed > limit)
		return -EFBIG;
	out = malloc(claimed);
	if (!out)
		return -ENOMEM;
	if (type == ELFCOMPRESS_ZSTD)
		good = ZSTD_decompress(out, claimed, in.data + in.at, cursor_left(&in)) == claimed;
	else
		good = type == ELFCOMPRESS_ZLIB &&
		       uncompress(out, &produced, in.data + in.at, cursor_left(&in)) == Z_OK;
	if (!good || produced != claimed)
		return -ENOEXEC;
	*contents = TAKE(out);
	*size = claimed;
	return 0;
}

int elf_file_load_section(struct elf_file *file, const struct elf_section *section, size_t limit,
			  void **contents, size_t *size)
{
	AUTO_FREE void *stored = NULL;
	int err;

	/* Against sparse files and compression bombs, the limit follows the bytes on disk. */
	if (section->size > MIB || section->compressed)
		limit = MIN(limit, MIB + EXPANSION_MAX * elf_file_stored_size(file));
	if (section->size > limit)
		return -EFBIG;
	stored = malloc(section->size);
	if (!stored)
		return -ENOMEM;
	err = elf_file_read_once(file, section->offset, stored, section->size);
	if (err || section->compressed)
		return err
			       ?: decompress(file, cursor_over(stored, section->size), limit,
					     contents, size);
	*contents = TAKE(stored);
	*size = section->size;
	return 0;
}

bool elf_notes_build_id(const void *notes, size_t size, char *build_id)
{
	struct cursor in = cursor_over(notes, size);

	while (cursor_left(&in)) {
		uint64_t name_size = cursor_u32(&in), id_size = cursor_u32(&in);
		uint32_t type = cursor_u32(&in);
		const char *name = cursor_take(&in, ALIGN_UP(name_size, 4));
		const void *id = cursor_take(&in, id_size);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0 && id_size && id_size <= BUILD_ID_MAX) {
			text_hex(build_id, id, id_size);
			return true;
		}
		cursor_take(&in, ALIGN_UP(id_size, 4) - id_size);
	}
	return false;
}

static void find_build_id(struct elf_file *file, uint64_t offset, uint64_t size)
{
	uint8_t notes[NOTES_MAX];

	size = MIN(size, sizeof(notes));
	if (!file->build_id[0] && !elf_file_read(file, offset, notes, size))
		elf_notes_build_id(notes, size, file->build_id);
}

static int read_segments(struct elf_file *file)
{
	struct elf_section note;
	GElf_Phdr header;

	/* The section first: a debug file keeps the segment's header, but not its place. */
	if (elf_file_section(file, ".note.gnu.build-id", &note))
		find_build_id(file, note.offset, note.size);
	for (size_t i = 0; elf_read_segment_header(file, i, &header); i++) {
		struct elf_segment segment = {header.p_vaddr, header.p_offset, header.p_filesz,
					      header.p_flags & PF_X, header.p_flags & PF_W};

		if (header.p_type == PT_LOAD && vec_push(&file->segments, segment))
			return -ENOMEM;
		if (header.p_type == PT_GNU_EH_FRAME)
			file->eh_frame_header = segment;
		if (header.p_type == PT_DYNAMIC)
			file->dynamic = segment;
		if (header.p_type == PT_NOTE)
			find_build_id(file, header.p_offset, header.p_filesz);
	}
	return 0;
}

int elf_file_open(int fd, struct elf_file **file, struct bd_error *error)
{
	return elf_file_open_at(fd, 0, file, error);
}

int elf_file_open_at(int fd, uint64_t base, struct elf_file **file, struct bd_error *error)
{
	struct elf_file *opened = calloc(1, sizeof(*opened));
	struct stat status;

	if (!opened) {
		close(fd);
		return fail_no_memory(error);
	}
	opened->fd = fd;
	if (!fstat(fd, &status) && base <= (uint64_t)status.st_size) {
		opened->base = base;
		opened->size = status.st_size - base;
		opened->changed = status.st_ctim;
		opened->modified = status.st_mtim;
	}
	opened->blocks = calloc(BLOCK_COUNT, sizeof(*opened->blocks));

	const char *fault = opened->blocks ? elf_read_header(opened) : NULL;

	if (!opened->blocks || fault || elf_read_section_headers(opened) || read_segments(opened)) {
		elf_file_close(opened);
		return fault ? fail(error, -ENOEXEC, "%s", fault) : fail_no_memory(error);
	}
	*file = opened;
	return 0;
}

int elf_file_open_memory(const void *image, size_t size, struct elf_file **file,
			 struct bd_error *error)
{
	AUTO_CLOSE int fd = memfd_create("backdraft-image", MFD_CLOEXEC);
	int err = fd < 0 ? last_errno() : write_all(fd, image, size);

	if (err)
		return fail(error, err, "cannot copy an ELF image: %s", errno_text(err));
	return elf_file_open(take_fd(&fd), file, error);
}

struct elf_file *elf_file_duplicate(const struct elf_file *file)
{
	struct elf_file *copy = malloc(sizeof(*copy));

	if (!copy)
		return NULL;
	*copy = *file;
	memset(&copy->sections, 0, sizeof(copy->sections));
	memset(&copy->segments, 0, sizeof(copy->segments));
	copy->checked_by_owner = false;
	copy_charge_share(copy->copy);
	copy->blocks = calloc(BLOCK_COUNT, sizeof(*copy->blocks));
	copy->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (copy->blocks && copy->fd >= 0 &&
	    !vec_append(&copy->sections, file->sections.items, file->sections.count) &&
	    !vec_append(&copy->segments, file->segments.items, file->segments.count))
		return copy;
	elf_file_close(copy);
	return NULL;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	for (size_t i = 0; file->blocks && i < BLOCK_COUNT; i++)
		free(file->blocks[i].bytes);
	free(file->blocks);
	vec_free(&file->segments);
	vec_free(&file->sections);
	close_fd(&file->fd);
	copy_charge_release(file->copy);
	free(file);
}
