/*
 * check_libdw SEED STOPS COMMAND...
 *
 * Stops the command's running threads at random instants, and unwinds each with backdraft and with
 * elfutils' libdwfl. The command is run again until there are enough stops. Prints each
 * difference, from the last frame that both agree on, and then the counts as JSON.
 */
#include <elfutils/libdwfl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "oracles/tracee.h"

#define PAUSE_US_MAX 1500

struct run {
	uint64_t seed;
	struct tracee tracee;
	struct map threads; /* a set */
	unsigned long stops, frames, whole, same, newborn, further, shorter, different;
};

static uint64_t next_random(struct run *run, uint64_t bound)
{
	return hash_pair(++run->seed, 1) % bound;
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct trace *trace = context;

	if (!dwfl_frame_pc(frame, &trace->pc[trace->depth], NULL))
		return DWARF_CB_ABORT;
	return ++trace->depth < TRACE_DEPTH_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static int no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			 const char *path, const char *link, GElf_Word checksum, char **found)
{
	(void)module, (void)data, (void)name, (void)base, (void)path, (void)link, (void)checksum;
	*found = NULL;
	return -1;
}

static void unwind_with_libdw(pid_t tid, struct trace *trace)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
						 .find_debuginfo = no_debug_file};
	Dwfl *session = dwfl_begin(&callbacks);

	CHECK(session);
	trace->depth = 0;
	if (!dwfl_linux_proc_report(session, tid) && !dwfl_report_end(session, NULL, NULL) &&
	    !dwfl_linux_proc_attach(session, tid, true))
		dwfl_getthread_frames(session, tid, add_frame, trace);
	dwfl_end(session);
}

/* Whether a system call has just returned 0. */
static bool is_newborn(const struct run *run, const struct user_registers *registers)
{
	char before[2];

	return registers->value[RAX] == 0 &&
	       tracee_read(&run->tracee, registers->value[REGISTER_PC] - 2, before, 2) &&
	       memcmp(before, "\x0f\x05", 2) == 0;
}

static void compare(struct run *run, pid_t tid)
{
	struct user_registers registers;
	struct trace ours, theirs;
	size_t same;

	tracee_refresh(&run->tracee, tid);
	if (!tracee_registers(&run->tracee, &registers))
		return;
	tracee_unwind(&run->tracee, &registers, &ours);
	unwind_with_libdw(tid, &theirs);
	/* Another thread may have ended the process meanwhile. */
	if (!tracee_registers(&run->tracee, &registers))
		return;
	same = trace_agreement(&ours, &theirs);
	run->stops++;
	run->frames += same;
	run->whole += ours.cut == BD_CUT_NONE;
	if (ours.cut != BD_CUT_NONE)
		trace_print(&run->tracee, bd_cut_name(ours.cut), &ours, ours.depth - 1);
	/* Just after clone, libdwfl takes whatever lies on the child's stack for a caller. */
	if (ours.depth == 1 && ours.cut == BD_CUT_NONE && is_newborn(run, &registers)) {
		run->newborn++;
		return;
	}
	if (same == ours.depth && same == theirs.depth) {
		run->same++;
		return;
	}
	*(same == theirs.depth ? &run->further
	  : same == ours.depth ? &run->shorter
			       : &run->different) += 1;
	trace_print(&run->tracee, "backdraft", &ours, same - (same > 0));
	trace_print(&run->tracee, "  libdwfl", &theirs, same - (same > 0));
}

/* Lets a thread that has reported go on. */
static void resume(struct run *run, pid_t tid, int status)
{
	if (!WIFSTOPPED(status)) {
		map_remove(&run->threads, tid);
		return;
	}
	CHECK(!map_put(&run->threads, tid, run));
	ptrace(PTRACE_CONT, tid, 0, status >> 16 ? 0 : WSTOPSIG(status));
}

static bool is_running(pid_t tid)
{
	char path[64], state = 0;
	FILE *stat;

	snprintf(path, sizeof(path), "/proc/%d/stat", tid);
	stat = fopen(path, "re");
	if (!stat)
		return false;
	if (fscanf(stat, "%*d (%*[^)]) %c", &state) != 1)
		state = 0;
	fclose(stat);
	return state == 'R';
}

/* 0 if none is running. */
static pid_t choose_thread(struct run *run)
{
	pid_t chosen = 0;
	uint64_t seen = 0;

	map_for_each(entry, &run->threads) {
		if (is_running((pid_t)entry->key) && !next_random(run, ++seen))
			chosen = (pid_t)entry->key;
	}
	return chosen;
}

static void follow(struct run *run, char **command, unsigned long stops)
{
	pid_t tid = tracee_start(command,
				 PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK);
	int status = W_STOPCODE(0);

	resume(run, tid, status);
	while (run->stops < stops) {
		usleep(next_random(run, PAUSE_US_MAX));
		tid = choose_thread(run);
		if (tid)
			ptrace(PTRACE_INTERRUPT, tid, 0, 0);
		/* A new thread's first stop looks the same, and is as good an instant. */
		while ((tid = waitpid(-1, &status, __WALL | WNOHANG)) > 0) {
			if (status >> 16 == PTRACE_EVENT_STOP && run->stops < stops)
				compare(run, tid);
			resume(run, tid, status);
		}
		if (tid < 0)
			return;
	}
	map_for_each(entry, &run->threads)
		kill((pid_t)entry->key, SIGKILL);
}

int main(int argc, char **argv)
{
	struct run run = {0};
	unsigned long stops;

	if (argc < 4)
		errx(2, "usage: check_libdw SEED STOPS COMMAND...");
	run.seed = strtoull(argv[1], NULL, 0) << 32;
	stops = strtoul(argv[2], NULL, 0);
	setlinebuf(stdout);
	while (run.stops < stops)
		follow(&run, argv + 3, stops);
	printf("{\"stops\": %lu, \"frames\": %lu, \"whole\": %lu, \"same\": %lu, \"further\": %lu, "
	       "\"shorter\": %lu, \"different\": %lu, \"newborn\": %lu}\n",
	       run.stops, run.frames, run.whole, run.same, run.further, run.shorter, run.different,
	       run.newborn);
	map_deinit(&run.threads);
	tracee_deinit(&run.tracee);
	return 0;
}
