/*
 * walk_image IMAGE COMMAND...   runs the command until it sends itself SIGUSR1, walks its main
 *                               thread's interpreted frames, and saves what the walk has read
 * walk_image IMAGE              walks the saved image
 *
 * Both print the frames, as walked_print() does. Neither needs privileges.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/file.h"
#include "support/image_walk.h"

static pid_t run_until_signal(char **command)
{
	pid_t child = fork();
	int status = 0;

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(command[0], command);
		err(2, "%s", command[0]);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		long number = WSTOPSIG(status);

		if (number == SIGUSR1)
			return child;
		ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
		ptrace(PTRACE_CONT, child, 0, number == SIGTRAP ? 0 : number);
	}
	errx(2, "the command has ended without SIGUSR1");
}

static void capture(const char *path, char **command, struct walked *walked)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader;
	struct walk_start start = {0};
	pid_t child = run_until_signal(command);

	runtime_reader_init(&reader, child, child, now_ns(), NULL);
	if (!recognise_in_process(child, &start.interpreter))
		errx(2, "the command holds no interpreter that is known");
	if (!traced_registers(child, start.registers, &start.thread_pointer))
		err(2, "cannot read the registers");
	memory_image_write(&image, IMAGE_NOTES, &start, sizeof(start));
	memory_image_capture(&image, &reader);
	walk_through(&reader, &start, walked);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);

	FILE *file = fopen(path, "we");

	if (!file)
		err(2, "%s", path);
	memory_image_save(&image, file);
	if (fclose(file))
		err(2, "%s", path);
}

static void replay(const char *path, struct walked *walked)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	AUTO_FREE char *bytes = NULL;
	size_t size;

	if (read_file_at(AT_FDCWD, path, GIB, &bytes, &size))
		errx(2, "cannot read %s", path);
	memory_image_load(&image, cursor_over(bytes, size));
	walk_image(&image, walked);
}

int main(int argc, char **argv)
{
	struct walked walked;

	if (argc < 2)
		errx(2, "usage: walk_image IMAGE [COMMAND...]");
	if (argc > 2)
		capture(argv[1], argv + 2, &walked);
	else
		replay(argv[1], &walked);
	walked_print(&walked, stdout);
	walked_deinit(&walked);
	return 0;
}
