#include "collector/modules/reader.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include "base/text.h"
#include "binary/elf_contents.h"
#include "binary/mounts.h"
#include "runtime/table.h"

/* A program may rename or delete itself just while it is being opened. */
#define OPEN_TRIES 3

void module_source_deinit(struct module_source *source)
{
	file_locator_release(&source->locator);
	copy_budget_release(source->copies);
}

static int open_owners_copy(const struct module_source *source, size_t copy_max,
			    struct elf_file **file, struct bd_error *error)
{
	int fd = copy_as_owner(&source->locator, MIN(copy_max, copy_budget_room(source->copies)));
	int status = fd < 0 ? fd : elf_file_open_at(fd, source->locator.identity.base, file, error);

	if (status)
		return status;
	(*file)->copy = copy_charge_create(source->copies, (*file)->base + (*file)->size);
	if ((*file)->copy)
		return 0;
	elf_file_close(TAKE(*file));
	return -EFBIG;
}

/* -EAGAIN if the file's status changed in the middle. */
static int open_file(struct file_locator *locator, struct elf_file **file, struct bd_error *error)
{
	struct file_locator found = *locator;
	int fd = locate_and_identify(&found);
	int status = fd < 0 ? fd : elf_file_open_at(fd, locator->identity.base, file, error);
	struct statx after;

	if (status)
		return status;
	(*file)->fingerprint = elf_fingerprint(*file);
	if (locator->fingerprint)
		status = (*file)->fingerprint == locator->fingerprint ? 0 : -ESTALE;
	else if (!file_status(fd, &after) || !file_is_untouched(&after, &found.identity))
		status = -EAGAIN;
	if (status) {
		elf_file_close(TAKE(*file));
		return status;
	}
	locator->identity = found.identity;
	locator->fingerprint = (*file)->fingerprint;
	return 0;
}

int module_reader_open(struct module_reader *reader, struct module_source *source, size_t copy_max,
		       struct bd_error *error)
{
	struct file_locator *locator = &source->locator;
	int status = -EAGAIN;

	/* The root directory is opened first, since it is gone as soon as the process is. */
	if (!locator->own_root)
		reader->root = directory_keep(locate_root(locator));
	reader->root_pid = locator->pid;
	reader->base = locator->identity.base;
	for (int tries = 0; status == -EAGAIN && tries < OPEN_TRIES; tries++)
		status = open_file(locator, &reader->file, error);
	if (status == -EACCES)
		status = open_owners_copy(source, copy_max, &reader->file, error);
	if (status)
		module_reader_close(reader);
	return status == -EAGAIN ? -ESTALE : status;
}

int module_reader_open_vdso(struct module_reader *reader, struct bd_error *error)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return fail(error, -ENOEXEC, "the collector has no vDSO of its own");
	/* The section headers come last. */
	return elf_file_open_memory(header,
				    header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
				    &reader->file, error);
}

void module_reader_leave_mount(struct module_reader *reader, const struct module_source *source,
			       size_t copy_max)
{
	struct elf_file *file = reader->file;

	reader->pins_mount =
		!file->copy && !text_starts_with(source->locator.path, "/memfd:") &&
		mounts_pinned_by(file->fd, reader->root.fd) &&
		(elf_file_extent(file) > copy_max || elf_copy_to_memory(file, source->copies));
}

static int compare_lookups(const void *left, const void *right)
{
	const struct site_lookup *a = left, *b = right;

	return COMPARE(a->offset, b->offset);
}

int module_reader_find(struct module_reader *reader, struct site_lookup *lookups, size_t count)
{
	if (!reader->table &&
	    unwind_table_create(reader->file, runtime_embedded_code, &reader->table))
		return -ENOMEM;
	/* Sorted lookups reuse the cached blocks of their neighbours' code and tables. */
	qsort(lookups, count, sizeof(*lookups), compare_lookups);
	reader->file->checked_by_owner = true;
	for (struct site_lookup *lookup = lookups; lookup < lookups + count; lookup++) {
		/* A return address may lie just past the end of its segment. */
		uint64_t back = lookup->kind == PC_RETURN, address;

		if (!elf_file_address_of(reader->file, lookup->offset - back - reader->base,
					 &address))
			continue;
		if (unwind_table_find(reader->table, address + back, lookup->kind, &lookup->found))
			return -ENOMEM;
	}
	return elf_file_changed(reader->file) ? -ESTALE : 0;
}

void module_reader_close(struct module_reader *reader)
{
	unwind_table_destroy(reader->table);
	elf_file_close(reader->file);
	directory_release(&reader->root);
	*reader = MODULE_READER_CLOSED;
}
