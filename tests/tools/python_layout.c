/*
 * python_layout FILE: prints the numbers of the struct python_layout that backdraft gives the
 * interpreter in FILE, or why it gives none.
 */
#include <fcntl.h>
#include <stdio.h>

#include "runtime/interpreter.h"
#include "runtime/python/layout.h"
#include "runtime/table.h"

int main(int argc, char **argv)
{
	struct interpreter interpreter = {0};
	struct bd_error error = {0};
	struct elf_file *file;
	uint16_t numbers[sizeof(struct python_layout) / sizeof(uint16_t)];

	if (argc != 2 || elf_file_open(open(argv[1], O_RDONLY | O_CLOEXEC), &file, &error))
		return 2;

	int status = python_runtime.interpreter->recognise(file, 0, &interpreter, &error);

	elf_file_close(file);
	if (status) {
		printf("%s\n", error.message);
		return 1;
	}
	memcpy(numbers, &python_of(&interpreter)->layout, sizeof(numbers));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		printf("%u\n", numbers[i]);
	return 0;
}
