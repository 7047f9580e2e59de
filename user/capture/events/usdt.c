/* Looks for a static probe among a file's notes, to say what is wrong before libbpf fails on it. */
#include <stdio.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/file.h"
#include "binary/elf_file.h"
#include "capture/events/kinds.h"

#define NOTES_BYTES_MAX (16 * MIB)
/* The addresses of the site, of the base and of the semaphore come before the names. */
#define NOTE_ADDRESSES 3

static bool has_probe(struct cursor notes, size_t word_size, struct spelling *spelling)
{
	const Elf64_Nhdr *header;

	while ((header = cursor_take(&notes, sizeof(*header))) &&
	       cursor_take(&notes, ALIGN_UP((size_t)header->n_namesz, 4))) {
		const char *body = cursor_take(&notes, ALIGN_UP((size_t)header->n_descsz, 4));
		size_t at = NOTE_ADDRESSES * word_size;
		char name[256];

		if (!body || header->n_descsz <= at || body[header->n_descsz - 1])
			continue;

		size_t next = at + strlen(body + at) + 1;

		snprintf(name, sizeof(name), "%s:%s", body + at,
			 next < header->n_descsz ? body + next : "");
		if (strcmp(name, spelling->typed) == 0)
			return true;
		spelling_offer_copy(spelling, name);
	}
	return false;
}

int usdt_check(const struct event_spec *spec, struct bd_error *error)
{
	int fd = open_regular_in_root(-1, spec->probed);
	AUTO_FREE void *notes = NULL;
	struct elf_section section;
	struct elf_file *file;
	size_t size = 0;
	char wanted[256];

	if (fd < 0 || elf_file_open(fd, &file, NULL))
		return fail(error, fd < 0 ? fd : -ENOEXEC, "cannot probe %s: %s", spec->probed,
			    fd < 0 ? errno_text(fd) : "it is no ELF program or library");

	size_t word_size = elf_file_word_size(file);
	bool has_notes = elf_file_section(file, ".note.stapsdt", &section) &&
			 !elf_file_load_section(file, &section, NOTES_BYTES_MAX, &notes, &size);

	elf_file_close(file);
	if (!has_notes)
		return fail(error, -ENOENT, "%s has no static probes", spec->probed);
	snprintf(wanted, sizeof(wanted), "%s:%s", spec->provider, usdt_name(spec));

	struct spelling spelling = spelling_of(wanted);

	if (has_probe(cursor_over(notes, size), word_size, &spelling))
		return 0;
	return event_not_found(&spelling, "`readelf -n` lists those that it has", error,
			       "%s has no static probe '%s'", spec->probed, wanted);
}
