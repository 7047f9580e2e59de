/*
 * walk_image IMAGE COMMAND...   runs the command until it sends itself SIGUSR1, walks its main
 *                               thread's interpreted frames, and saves what the walk has read
 * walk_image IMAGE              walks the saved image
 *
 * Both print the frames, as walked_print() does. Neither needs privileges.
 */
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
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

static void take_registers(pid_t child, struct walk_start *start)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &(struct iovec){&r, sizeof(r)}))
		err(2, "cannot read the registers");
#ifdef __x86_64__
	const uint64_t by_number[] = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
				      r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};

	memcpy(start->registers, by_number, MIN(sizeof(by_number), sizeof(start->registers)));
	start->thread_pointer = r.fs_base;
#else
	memcpy(start->registers, &r, sizeof(start->registers));
	ptrace(PTRACE_GETREGSET, child, NT_ARM_TLS,
	       &(struct iovec){&start->thread_pointer, sizeof(start->thread_pointer)});
#endif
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
	take_registers(child, &start);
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
