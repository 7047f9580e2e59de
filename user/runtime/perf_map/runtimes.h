/* What is particular to each runtime: how it is known, the flags it needs, how it writes names. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "runtime/perf_map/table.h"

enum jit_runtime {
	JIT_OTHER,
	JIT_NODE,
	JIT_JVM,
	JIT_ERLANG,
	JIT_RUNTIMES,
};

/* What a process was started without. */
enum jit_lack {
	JIT_LACKS_NAMES = 1 << 0,
	JIT_LACKS_FRAMES = 1 << 1,
	JIT_LACKS_RULES = 1 << 2, /* no flag helps: its own stubs cannot be unwound here */
};

/* By the path of a file that a process maps. */
enum jit_runtime jit_runtime_of(const char *path);
bool jit_is_dump_path(const char *path);

enum jit_flag {
	JIT_FLAG_UNKNOWN,
	JIT_FLAG_MISSING,
	JIT_FLAG_SET,
};

/* Looks for the flag for JIT_LACKS_FRAMES. `proc` is the process's directory in /proc. */
enum jit_flag jit_runtime_frames_flag(enum jit_runtime runtime, int proc);
/* Says which flags to add. `lacks` holds enum jit_lack bits, at least one. */
void jit_runtime_advise(enum jit_runtime runtime, unsigned int lacks, uint32_t pid,
			const struct logger *log);

/* The strings of `line` lie in `text`, and in the name that it was made from. */
struct jit_name {
	struct source_line line;
	char text[2 * (JIT_NAME_MAX + 32)];
};

/* Takes a map's name apart, so that all compiled forms of a function have one name. */
void jit_name_parse(struct jit_name *name, enum jit_runtime runtime, const char *raw);
