#include "command/annotate/objdump.h"

#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "command/common/message.h"

#define CODE_BYTES_MAX MIB
#define OUTPUT_BYTES_MAX (128 * MIB)

static const struct machine {
	uint16_t number;
	const char *name, *program, *package;
} machines[] = {
	{EM_X86_64, "i386:x86-64", "x86_64-linux-gnu-objdump", "binutils-x86-64-linux-gnu"},
	{EM_386, "i386", "x86_64-linux-gnu-objdump", "binutils-x86-64-linux-gnu"},
	{EM_AARCH64, "aarch64", "aarch64-linux-gnu-objdump", "binutils-aarch64-linux-gnu"},
};

/* Returns whether the program ran, and succeeded. */
static bool run(const char *program, const struct machine *machine, uint64_t start, int code,
		int output)
{
	char offset[48];
	const char *argv[] = {program,	     "-Dzw", "--no-show-raw-insn", "-b", "binary", "-m",
			      machine->name, offset, "/dev/stdin",	   NULL};
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t child;

	snprintf(offset, sizeof(offset), "--adjust-vma=0x%" PRIx64, start);
	posix_spawn_file_actions_init(&actions);
	if (!posix_spawn_file_actions_adddup2(&actions, code, STDIN_FILENO) &&
	    !posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) &&
	    !posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) &&
	    !posix_spawnp(&child, program, &actions, NULL, (char *const *)argv, environ))
		waitpid(child, &status, 0);
	posix_spawn_file_actions_destroy(&actions);
	return status == 0;
}

/* A line is "  ADDRESS:\tMNEMONIC OPERANDS". On arm64 a tab precedes the operands. */
static bool parse_line(char *line, struct instruction *instruction)
{
	char *text, *last, *end, joined[INSTRUCTION_MAX];

	*instruction = (struct instruction){.address = strtoull(line, &text, 16)};
	if (text == line || !text_starts_with(text, ":\t"))
		return false;
	text += strlen(":\t");
	last = strsep(&text, "\t");
	snprintf(joined, sizeof(joined), "%-*s%s%s", text ? 6 : 0, last, text ? " " : "",
		 text ?: "");
	for (char *tab = joined; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	for (end = joined + strlen(joined); end > joined && end[-1] == ' ';)
		*--end = '\0';
	text_clean(instruction->text, sizeof(instruction->text), joined, strlen(joined));

	/* What adrp ends in is only a page. */
	last = strrchr(joined, ' ');
	if (last && text_starts_with(last, " 0x") && !text_starts_with(joined, "adrp")) {
		uint64_t target = strtoull(last, &end, 16);

		instruction->target = *end ? 0 : target;
	}
	return true;
}

static int parse_output(int output, instruction_list *instructions)
{
	AUTO_FREE char *text = NULL;
	struct instruction instruction;
	int err = lseek(output, 0, SEEK_SET) ? last_errno()
					     : read_to_end(output, OUTPUT_BYTES_MAX, &text, NULL);

	for (char *rest = text; rest && !err;) {
		if (parse_line(strsep(&rest, "\n"), &instruction))
			err = vec_push(instructions, instruction);
	}
	return err;
}

int objdump_read(struct elf_file *file, uint64_t start, uint64_t size,
		 instruction_list *instructions, struct bd_error *error)
{
	AUTO_CLOSE int code = memfd_create("code", MFD_CLOEXEC);
	AUTO_CLOSE int output = memfd_create("instructions", MFD_CLOEXEC);
	const struct machine *machine = NULL;
	AUTO_FREE char *bytes = NULL;
	int err;

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		machine = machines[i].number == file->header.e_machine ? &machines[i] : machine;
	if (!machine)
		return fail(error, -ENOEXEC, "the binary is neither for x86 nor for arm64");
	if (code < 0 || output < 0)
		return fail_errno(error, "cannot make a file for objdump");
	if (size > CODE_BYTES_MAX)
		return fail(error, -EFBIG, "the function is larger than 1 MiB");
	bytes = malloc(size + 1);
	err = bytes ? elf_file_read_address(file, start, bytes, size) : -ENOMEM;
	err = err ?: write_all(code, bytes, size);
	if (err)
		return fail(error, err, "cannot read the function's code: %s", errno_text(err));
	if (!run(machine->program, machine, start, code, output) &&
	    !run("objdump", machine, start, code, output))
		return fail(error, -ENOENT, "no objdump here reads %s: install binutils, or %s",
			    machine->name, machine->package);
	err = parse_output(output, instructions);
	return err ? fail(error, err, "cannot read objdump's output: %s", errno_text(err)) : 0;
}
