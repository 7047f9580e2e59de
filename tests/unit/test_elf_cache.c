#include "support/test.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/util.h"
#include "binary/elf_headers.h"

#define FILE_BYTES (4 * MIB)

/* This program's headers, and then noise: several times what the cache holds. */
static struct elf_file *open_noise(uint8_t *image, uint64_t *seed)
{
	AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct elf_file *file;

	for (size_t i = 0; i < FILE_BYTES; i++)
		image[i] = random_below(seed, 256);
	assert_int_equal(read_exactly_at(self, image, 4 * KIB, 0), 0);
	((Elf64_Ehdr *)image)->e_shoff = ((Elf64_Ehdr *)image)->e_shnum = 0;
	assert_int_equal(elf_file_open_memory(image, FILE_BYTES, &file, NULL), 0);
	return file;
}

TEST(reads_in_any_order_give_the_files_bytes)
{
	AUTO_FREE uint8_t *image = malloc(FILE_BYTES);
	uint64_t seed = 1;
	struct elf_file *file = open_noise(image, &seed);
	uint8_t bytes[5 * KIB];

	for (int i = 0; i < 20000; i++) {
		size_t size = 1 + random_below(&seed, i % 8 ? 64 : sizeof(bytes));
		uint64_t offset = random_below(&seed, (i % 2 ? FILE_BYTES : 256 * KIB) - size + 1);

		assert_int_equal(elf_file_read(file, offset, bytes, size), 0);
		assert_int_equal(memcmp(bytes, image + offset, size), 0);
	}
	assert_int_equal(elf_file_read(file, FILE_BYTES - 1, bytes, 2), -ENODATA);
	elf_file_close(file);
}

TEST(a_failed_read_leaves_nothing_in_the_cache)
{
	AUTO_FREE uint8_t *image = malloc(FILE_BYTES);
	uint64_t seed = 2, word;
	struct elf_file *file = open_noise(image, &seed);

	assert_int_equal(ftruncate(file->fd, 2 * MIB), 0);
	for (int i = 0; i < 2; i++)
		assert_int_equal(elf_file_read(file, MIB, &word, sizeof(word)), -ESTALE);
	file->checked_by_owner = true;
	for (int i = 0; i < 2; i++)
		assert_int_equal(elf_file_read(file, 3 * MIB, &word, sizeof(word)), -ENODATA);
	assert_true(elf_file_changed(file));
	elf_file_close(file);
}

TEST(the_headers_are_those_that_libelf_reads)
{
	struct elf_file *file;
	GElf_Ehdr header;
	GElf_Shdr section;
	GElf_Phdr ours, theirs;

	assert_int_equal(elf_file_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), &file, NULL),
			 0);
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);

	assert_memory_equal(gelf_getehdr(elf, &header), &file->header, sizeof(header));
	assert_int_equal(file->sections.count, header.e_shnum);
	for (size_t i = 0; i < header.e_shnum; i++)
		assert_memory_equal(gelf_getshdr(elf_getscn(elf, i), &section),
				    elf_file_section_header(file, i), sizeof(section));
	for (int i = 0; i < header.e_phnum; i++) {
		assert_true(elf_read_segment_header(file, i, &ours));
		assert_memory_equal(gelf_getphdr(elf, i, &theirs), &ours, sizeof(ours));
	}
	assert_null(elf_file_section_header(file, header.e_shnum));
	assert_false(elf_read_segment_header(file, header.e_phnum, &ours));
	elf_end(elf);
	elf_file_close(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_in_any_order_give_the_files_bytes),
		cmocka_unit_test(a_failed_read_leaves_nothing_in_the_cache),
		cmocka_unit_test(the_headers_are_those_that_libelf_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
