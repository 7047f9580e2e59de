/* Runs the unwinder on a child that ptrace has stopped. Any failure ends the program. */
#pragma once

#include <err.h>
#include <sys/types.h>

#include "base/map.h"
#include "base/util.h"
#include "unwind/table.h"

#define TRACE_DEPTH_MAX 2048

#define CHECK(condition) ((condition) ? (void)0 : err(2, "%s", #condition))

struct traced_file {
	char *path;
	struct elf_file *elf;
	struct unwind_table *table;
	struct map sites;
};

struct tracee_mapping {
	uint64_t start, end, offset;
	bool executable;
	struct traced_file *file;
};

/* A zeroed one is ready. */
struct tracee {
	pid_t tid;
	uint64_t initial_sp;
	VEC(struct tracee_mapping) mappings;
	VEC(struct traced_file *) files;
};

struct trace {
	uint64_t pc[TRACE_DEPTH_MAX];
	size_t depth;
	enum bd_cut cut;
};

/* Starts a command with its output discarded, and returns once it has stopped at its exec. */
pid_t tracee_start(char **command, long options);
/* Turns to a thread, and reads its mappings afresh. */
void tracee_refresh(struct tracee *tracee, pid_t tid);
void tracee_deinit(struct tracee *tracee);

bool tracee_registers(const struct tracee *tracee, struct user_registers *registers);
bool tracee_read(const struct tracee *tracee, uint64_t address, void *bytes, size_t size);
void tracee_unwind(struct tracee *tracee, const struct user_registers *registers,
		   struct trace *trace);

/* Prints a line: the label, then a few frames as file+offset, from the one at `first` on. */
void trace_print(const struct tracee *tracee, const char *label, const struct trace *trace,
		 size_t first);
/* How many of the innermost frames are the same. */
size_t trace_agreement(const struct trace *left, const struct trace *right);
