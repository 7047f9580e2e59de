/*
 * read_dotnet PID LIBRARY START END OFFSET [IMAGE]
 *
 * Reads a .NET process whose runtime is mapped as given. Each line of input is an address, and the
 * offset and path of its file. Prints the offsets of the runtime's fields, and the name of each
 * address by its file and by the process's memory. IMAGE gets what the first addresses need.
 */
#include <fcntl.h>
#include <limits.h>

#include "runtime/interpreter.h"
#include "support/dotnet_image.h"
#include "support/memory_image.h"

#define PIECE_BYTES_MIN 32
#define SURVEY SURVEY_COLLECTIBLE

static void print_layout(struct runtime_reader *reader, const struct interpreter *interpreter)
{
	struct clr_layout layout;

	if (clr_read_layout(reader, interpreter, &layout))
		exit(1);
#define PRINT(name, type, field, in_8, in_9)                                                       \
	printf("field\t" type "\t" field "\t%d\n", layout.name);
	FOR_EACH_CLR_FIELD(PRINT)
}

static void print_from_file(uint64_t address, uint64_t offset, const char *path)
{
	static struct ready_to_run *image;
	static char loaded[PATH_MAX];
	char name[METHOD_NAME_MAX];
	struct managed_code code;

	if (strcmp(path, loaded) != 0) {
		AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

		ready_to_run_free(image);
		image = ready_to_run_load(fd);
		snprintf(loaded, sizeof(loaded), "%s", path);
	}
	printf("\t%s", image && ready_to_run_find(image, offset, address, &code, name)
			       ? code.name ?: ""
			       : "");
}

static void print_from_memory(struct runtime_reader *reader, struct dotnet_notes notes,
			      uint64_t address)
{
	notes = (struct dotnet_notes){notes.interpreter, {address}};

	struct clr_reading *reading = dotnet_read(reader, &notes, 0);
	const struct code_block *block = blocks_at(&reading->found, address);

	printf("\t%s\n", block && block->name ? block->name : "");
	clr_free_reading(reading);
	reader->bytes_left = READING_BYTES_MAX;
}

static uint64_t hash_findings(struct memory_image *image, const struct dotnet_notes *notes)
{
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader = memory_image_reader(image);
	struct clr_reading *reading = dotnet_read(&reader, notes, SURVEY);
	uint64_t hash = 0;

	vec_for_each(entry, &reading->found.entries)
		hash = hash_pair(hash, entry->block->identity);
	clr_free_reading(reading);
	return hash;
}

/* Zeroes each piece that makes no difference, so that a fuzzer's mutations fall on the rest. */
static void shrink(struct memory_image *image, const struct dotnet_notes *notes, size_t size)
{
	static const uint8_t zeros[READER_PAGE_BYTES];
	uint64_t wanted = hash_findings(image, notes);
	uint8_t kept[READER_PAGE_BYTES];

	map_for_each(entry, &image->pages) {
		for (uint64_t at = 0; at < READER_PAGE_BYTES; at += size) {
			uint64_t address = entry->key * READER_PAGE_BYTES + at;

			memory_image_read(image, address, kept, size);
			if (memcmp(kept, zeros, size) == 0)
				continue;
			memory_image_write(image, address, zeros, size);
			if (hash_findings(image, notes) != wanted)
				memory_image_write(image, address, kept, size);
		}
	}
}

static bool save(struct runtime_reader *reader, const struct dotnet_notes *notes, const char *path)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	FILE *file = fopen(path, "we");

	if (!file)
		return false;
	runtime_reader_forget(reader);
	memory_image_capture(&image, reader);
	clr_free_reading(dotnet_read(reader, notes, SURVEY));
	for (size_t size = READER_PAGE_BYTES; size >= PIECE_BYTES_MIN; size /= 4)
		shrink(&image, notes, size);
	memory_image_write(&image, IMAGE_NOTES, notes, sizeof(*notes));
	memory_image_save(&image, file);
	return !fclose(file);
}

int main(int argc, char **argv)
{
	struct dotnet_notes notes = {0};
	struct elf_file *library;
	char line[PATH_MAX];

	if (argc < 6 || elf_file_open(open(argv[2], O_RDONLY | O_CLOEXEC), &library, NULL))
		return 2;

	uint32_t pid = strtoul(argv[1], NULL, 10);
	uint64_t start = strtoull(argv[3], NULL, 10), end = strtoull(argv[4], NULL, 10);
	int status = runtime_recognise(library, strtoull(argv[5], NULL, 10), end - start,
				       &notes.interpreter, NULL);
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader;

	elf_file_close(library);
	runtime_reader_init(&reader, pid, pid, now_ns(), NULL);
	if (status)
		return 1;
	notes.interpreter.base = start;
	print_layout(&reader, &notes.interpreter);
	for (size_t count = 0; fgets(line, sizeof(line), stdin); count++) {
		char *rest;
		uint64_t address = strtoull(line, &rest, 16), offset = strtoull(rest, &rest, 16);

		rest[strcspn(rest, "\n")] = 0;
		if (count < NOTED_ADDRESSES)
			notes.addresses[count] = address;
		printf("code");
		print_from_file(address, offset, rest + 1);
		print_from_memory(&reader, notes, address);
	}
	return argc > 6 && !save(&reader, &notes, argv[6]);
}
