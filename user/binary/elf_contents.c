#include "binary/elf_contents.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"

#define CHUNK_BYTES (64 * KIB)
/* A smaller file is hashed whole, since a patch leaves its build id as it was. */
#define SMALL_FILE_MAX MIB
#define HASHED_MAX (16 * MIB)
/* How far an embedded file's code may lie from its header, and how many headers are tried. */
#define EMBEDDED_REACH_MAX (512 * MIB)
#define EMBEDDED_TRIES_MAX 16

static bool hash_range(const struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *hash)
{
	AUTO_FREE uint8_t *chunk = malloc(CHUNK_BYTES);

	for (uint64_t done = 0; chunk && done < size; done += CHUNK_BYTES) {
		size_t part = MIN(size - done, CHUNK_BYTES);

		if (read_exactly_at(file->fd, chunk, part, file->base + offset + done))
			return false;
		*hash = hash_pair(*hash, hash_bytes(chunk, part));
	}
	return chunk;
}

uint64_t elf_fingerprint(const struct elf_file *file)
{
	uint64_t extent = elf_file_extent(file), hash = 0;
	struct elf_section note;
	/* Without a build id, more of the end is taken, where the symbols are. */
	uint64_t tail = MIN(extent, file->build_id[0] && extent > SMALL_FILE_MAX ? CHUNK_BYTES
										 : HASHED_MAX);
	bool good = hash_range(file, 0, MIN(extent - tail, CHUNK_BYTES), &hash) &&
		    hash_range(file, extent - tail, tail, &hash);

	/* Not every linker puts the notes first. */
	vec_for_each(section, &file->sections) {
		if (good && section->sh_type == SHT_NOTE &&
		    elf_file_section_of(file, section, &note))
			good = hash_range(file, note.offset, MIN(note.size, KIB), &hash);
	}
	return good ? hash | 1 : 0;
}

static int replace_by_copy(struct elf_file *file, uint64_t extent)
{
	struct stat status;
	AUTO_CLOSE int copy = memfd_create("backdraft-copy", MFD_CLOEXEC);
	AUTO_FREE void *buffer = malloc(COPY_BUFFER_BYTES);
	int err = copy < 0 ? last_errno() : buffer ? 0 : -ENOMEM;

	err = err ?: copy_range(file->fd, file->base, extent, copy, buffer);
	if (err)
		return err;
	if (elf_file_changed(file) || fstat(copy, &status))
		return -ESTALE;
	close(file->fd);
	file->fd = take_fd(&copy);
	file->base = 0;
	file->size = extent;
	file->modified = status.st_mtim;
	file->changed = status.st_ctim;
	return 0;
}

int elf_copy_to_memory(struct elf_file *file, struct copy_budget *budget)
{
	uint64_t extent = elf_file_extent(file);
	struct copy_charge *charge = copy_charge_create(budget, extent);
	int err = charge ? replace_by_copy(file, extent) : -EFBIG;

	if (err)
		copy_charge_release(charge);
	else
		file->copy = charge;
	return err;
}

static bool has_code_at(int fd, uint64_t base, uint64_t offset, struct embedded_elf *found)
{
	uint64_t page = getpagesize();
	int second = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	struct elf_file *file;
	bool has_code = false;

	if (second < 0 || elf_file_open_at(second, base, &file, NULL))
		return false;
	vec_for_each(segment, &file->segments) {
		if (has_code || !segment->executable || segment->offset > file->size ||
		    segment->size > file->size - segment->offset)
			continue;
		*found = (struct embedded_elf){
			.base = base,
			.text_start = base + segment->offset / page * page,
			.text_end = base + ALIGN_UP(segment->offset + segment->size, page),
		};
		has_code = offset >= found->text_start && offset < found->text_end;
	}
	elf_file_close(file);
	return has_code;
}

bool elf_find_embedded(int fd, uint64_t offset, struct embedded_elf *found)
{
	uint64_t page = getpagesize();
	int tries = 0;

	for (uint64_t base = offset / page * page;
	     base && offset - base < EMBEDDED_REACH_MAX && tries < EMBEDDED_TRIES_MAX;
	     base -= page) {
		char magic[SELFMAG];

		if (read_exactly_at(fd, magic, sizeof(magic), base))
			return false;
		if (memcmp(magic, ELFMAG, SELFMAG) != 0)
			continue;
		if (has_code_at(fd, base, offset, found))
			return true;
		tries++;
	}
	return false;
}
