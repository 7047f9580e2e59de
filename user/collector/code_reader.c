#include "collector/code_reader.h"

#include <fcntl.h>
#include <sys/auxv.h>

int code_reader_open(struct code_reader *reader, const struct file_clues *clues)
{
	/* The root goes first, since it is gone as soon as the process is. */
	AUTO_CLOSE int root = clues->own_root ? -1 : locate_root(clues);
	int fd = locate_file(clues);
	struct statx status;

	if (fd < 0)
		return fd;
	reader->fd = fd;
	reader->root = root < 0 ? -1 : take_fd(&root);
	reader->identity = clues->identity;
	if (!clues->identity.size && !statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status))
		reader->identity = file_identity_of(&status);
	return 0;
}

static int open_vdso(struct elf_file **file, struct bd_error *error)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return fail(error, -ENOENT, "the collector has no vDSO of its own");
	/* The section headers come last. */
	return elf_file_open_memory(header,
				    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
				    file, error);
}

int open_elf(int fd, const struct file_identity *identity, struct elf_file **file,
	     struct bd_error *error)
{
	if (fd < 0)
		return open_vdso(file, error);

	int status = elf_file_open(fd, file, error);

	/* From here on the file notices changes itself. */
	if (status || file_is_unchanged((*file)->fd, identity))
		return status;
	elf_file_close(TAKE(*file));
	return fail(error, -ESTALE, "it was rewritten after it was mapped");
}

int code_reader_parse(struct code_reader *reader, bool is_vdso, struct bd_error *error)
{
	if (reader->table)
		return 0;

	int status = open_elf(is_vdso ? -1 : take_fd(&reader->fd), &reader->identity, &reader->file,
			      error);

	if (!status && unwind_table_create(reader->file, &reader->table))
		return fail_no_memory(error);
	return status;
}

static int compare_lookups(const void *left, const void *right)
{
	const struct site_lookup *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

int code_reader_find(struct code_reader *reader, struct site_lookup *lookups, size_t count)
{
	/* Neighbours share the blocks of their code and of their rules. */
	qsort(lookups, count, sizeof(*lookups), compare_lookups);
	reader->file->checked_by_owner = true;
	for (struct site_lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		/* A return address may lie just past the end of its segment. */
		uint64_t back = lookup->kind == PC_RETURN, address;

		if (!elf_file_address_of(reader->file, lookup->offset - back, &address))
			continue;
		if (unwind_table_find(reader->table, address + back, lookup->kind, &lookup->found))
			return -ENOMEM;
	}
	return elf_file_changed(reader->file) ? -ESTALE : 0;
}

void code_reader_close(struct code_reader *reader)
{
	if (reader->table)
		unwind_table_destroy(reader->table);
	if (reader->file)
		elf_file_close(reader->file);
	close_fd(&reader->fd);
	close_fd(&reader->root);
	*reader = CODE_READER_CLOSED;
}
