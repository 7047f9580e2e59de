/*
 * step_java IMAGE COMMAND...
 *
 * Runs a Java program that prints a thread's id and then waits for a line. From there until it
 * calls Thread.yield(), that thread runs an instruction at a time. At each new place in the JVM's
 * own code, this prints the address and what java_walk() does. The deepest of those samples is
 * saved as an image.
 */
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "support/image_walk.h"
#include "support/java_walk.h"

#define STACK_BYTES (8 * KIB)

struct stepping {
	pid_t pid;
	const char *image_path;
	struct java_sample sample;
	struct java_walker walker;
	struct runtime_reader reader;
	struct map seen;	  /* a set of places */
	uint64_t code, code_size; /* of libjvm */
	size_t deepest;
};

static int start(struct stepping *run, char **command)
{
	int input[2], output[2];
	char line[32] = "";

	if (pipe(input) || pipe(output) || (run->pid = fork()) < 0)
		err(2, "cannot start %s", command[0]);
	if (!run->pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		execvp(command[0], command);
		err(2, "%s", command[0]);
	}
	close(output[1]);
	if (read(output[0], line, sizeof(line) - 1) <= 0)
		errx(2, "the program has not given its thread");
	run->sample.tid = strtoul(line, NULL, 10);
	return input[1];
}

static void find_symbols(struct stepping *run)
{
	struct interpreter library;

	if (!recognise_in_process(run->pid, &library))
		errx(2, "the command holds no JVM");
	run->code = library.base + library.code;
	run->code_size = library.code_size;
	for (size_t i = 0; i < VM_SYMBOLS; i++)
		run->sample.symbols[i] = library.base + library.own[i];
}

/* Each step is then two plain switches, and wakes no other CPU. */
static void share_cpu(pid_t tid)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	sched_setaffinity(tid, sizeof(cpus), &cpus);
}

static void save_image(const struct stepping *run)
{
	CLEANUP(memory_image_deinit) struct memory_image image = {0};
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader;
	CLEANUP(java_walker_deinit) struct java_walker walker;
	FILE *file = fopen(run->image_path, "we"), *nowhere = fopen("/dev/null", "we");

	if (!file || !nowhere)
		err(2, "%s", run->image_path);
	java_walker_init(&walker, NULL);
	runtime_reader_init(&reader, run->pid, run->pid, now_ns(), NULL);
	memory_image_capture(&image, &reader);
	java_walk(&walker, &run->sample, &reader, &reader, nowhere);
	memory_image_write(&image, IMAGE_NOTES, &run->sample, sizeof(run->sample));
	memory_image_save(&image, file);
	fclose(nowhere);
	if (fclose(file))
		err(2, "%s", run->image_path);
}

static void look(struct stepping *run)
{
	const uint64_t *registers = run->sample.registers.value;
	uint64_t place = hash_pair(registers[REGISTER_PC], registers[REGISTER_SP]);
	AUTO_FREE char *text = NULL;
	size_t length;

	if (map_get(&run->seen, place) || registers[REGISTER_PC] - run->code < run->code_size)
		return;

	FILE *line = open_memstream(&text, &length);

	if (!line || map_put(&run->seen, place, run))
		err(2, "cannot note a step");

	size_t depth = java_walk(&run->walker, &run->sample, &run->reader, &run->reader, line);

	fclose(line);
	if (strncmp(text, "no_mapping", strlen("no_mapping")) != 0)
		printf("%" PRIx64 "\t%s", registers[REGISTER_PC], text);
	if (depth > run->deepest) {
		run->deepest = depth;
		save_image(run);
	}
	if (strstr(text, "java.lang.Thread.yield"))
		kill(run->pid, SIGKILL);
}

int main(int argc, char **argv)
{
	static struct stepping run = {.sample.stack_bytes = STACK_BYTES};
	int status;

	if (argc < 3)
		errx(2, "usage: step_java IMAGE COMMAND...");
	run.image_path = argv[1];

	int input = start(&run, argv + 2);
	pid_t tid = (pid_t)run.sample.tid;

	find_symbols(&run);
	share_cpu(tid);
	java_walker_init(&run.walker, NULL);
	runtime_reader_init(&run.reader, run.pid, run.pid, now_ns(), NULL);
	if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_EXITKILL) ||
	    ptrace(PTRACE_INTERRUPT, tid, 0, 0) || write(input, "\n", 1) != 1)
		err(2, "cannot trace the thread");
	while (waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status)) {
		long number = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);

		run.reader.bytes_left = READING_BYTES_MAX;
		if (traced_registers(tid, run.sample.registers.value, &(uint64_t){0}))
			look(&run);
		ptrace(PTRACE_SINGLESTEP, tid, 0, number);
	}
	waitpid(run.pid, NULL, 0);
	java_walker_deinit(&run.walker);
	runtime_reader_deinit(&run.reader);
	map_deinit(&run.seen);
	return 0;
}
