#include "oracles/tracee.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/file.h"
#include "runtime/table.h"

#define STACKS_MAX 4
#define STACK_SIZE_MAX (8 * MIB)
#define STAT_FIELD_START_STACK 28

pid_t tracee_start(char **command, long options)
{
	pid_t pid = fork();
	int status;

	CHECK(pid >= 0);
	if (!pid) {
		CHECK(freopen("/dev/null", "w", stdout));
		raise(SIGSTOP);
		execvp(command[0], command);
		err(2, "%s", command[0]);
	}
	CHECK(waitpid(pid, &status, WUNTRACED) == pid);
	CHECK(!ptrace(PTRACE_SEIZE, pid, 0, options | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL));
	CHECK(!kill(pid, SIGCONT));
	for (;;) {
		CHECK(waitpid(pid, &status, 0) == pid && WIFSTOPPED(status));
		if (status >> 16 == PTRACE_EVENT_EXEC)
			return pid;
		CHECK(!ptrace(PTRACE_CONT, pid, 0, 0));
	}
}

bool tracee_read(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
	struct iovec local = {bytes, size}, remote = {(void *)address, size};

	return process_vm_readv(tracee->tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

#ifndef BD_ARM64
bool tracee_registers(const struct tracee *tracee, struct user_registers *registers)
{
	struct user_regs_struct in;

	if (ptrace(PTRACE_GETREGS, tracee->tid, 0, &in))
		return false;
	*registers = (struct user_registers){{in.rax, in.rdx, in.rcx, in.rbx, in.rsi, in.rdi,
					      in.rbp, in.rsp, in.r8, in.r9, in.r10, in.r11, in.r12,
					      in.r13, in.r14, in.r15, in.rip}};
	return true;
}
#endif

static struct traced_file *open_file(struct tracee *tracee, const char *path,
				     const struct tracee_mapping *mapping)
{
	struct traced_file *file;

	vec_for_each(known, &tracee->files) {
		if (strcmp((*known)->path, path) == 0)
			return *known;
	}
	file = calloc(1, sizeof(*file));
	CHECK(file && !vec_push(&tracee->files, file));
	file->path = strdup(path);
	if (strcmp(path, "[vdso]") == 0) {
		size_t size = mapping->end - mapping->start;
		AUTO_FREE void *image = malloc(size);

		CHECK(image && tracee_read(tracee, mapping->start, image, size));
		CHECK(!elf_file_open_memory(image, size, &file->elf, NULL));
	} else if (path[0] == '/') {
		elf_file_open(open(path, O_RDONLY | O_CLOEXEC), &file->elf, NULL);
	}
	CHECK(!file->elf || !unwind_table_create(file->elf, runtime_embedded_code, &file->table));
	return file;
}

/* NULL if the thread has gone. */
static char *read_proc(pid_t tid, const char *name)
{
	char path[64], *text;

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	return read_file_at(AT_FDCWD, path, 16 * MIB, &text, NULL) ? NULL : text;
}

void tracee_refresh(struct tracee *tracee, pid_t tid)
{
	AUTO_FREE char *maps = read_proc(tid, "maps"), *stat = read_proc(tid, "stat");
	char *field = stat ? strrchr(stat, ')') : NULL;

	tracee->tid = tid;
	tracee->mappings.count = 0;
	for (int number = 2; field && number < STAT_FIELD_START_STACK; number++)
		field = strchr(field + 1, ' ');
	tracee->initial_sp = field ? strtoull(field, NULL, 10) : 0;
	for (char *rest = maps, *line; (line = strsep(&rest, "\n")) && *line;) {
		struct tracee_mapping mapping = {0};
		char access[5];
		int path_at = 0;

		CHECK(sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n",
			     &mapping.start, &mapping.end, access, &mapping.offset, &path_at) == 4);
		mapping.executable = access[2] == 'x';
#ifdef BD_ARM64
		/* The emulator only reads the code that it runs. */
		mapping.executable |= access[1] != 'w' && line[path_at] == '/';
#endif
		if (mapping.executable)
			mapping.file = open_file(tracee, line + path_at, &mapping);
		CHECK(!vec_push(&tracee->mappings, mapping));
	}
}

void tracee_deinit(struct tracee *tracee)
{
	vec_for_each(file, &tracee->files) {
		map_for_each(entry, &(*file)->sites)
			free(entry->value);
		map_deinit(&(*file)->sites);
		unwind_table_destroy((*file)->table);
		elf_file_close((*file)->elf);
		free((*file)->path);
		free(*file);
	}
	vec_free(&tracee->files);
	vec_free(&tracee->mappings);
}

static const struct tracee_mapping *mapping_at(const struct tracee *tracee, uint64_t address)
{
	vec_for_each(mapping, &tracee->mappings) {
		if (address >= mapping->start && address < mapping->end)
			return mapping;
	}
	return NULL;
}

static bool link_address(const struct tracee_mapping *mapping, uint64_t pc, uint64_t *address)
{
	return mapping->file->elf &&
	       elf_file_address_of(mapping->file->elf, pc - mapping->start + mapping->offset,
				   address);
}

static const struct unwind_rule *rule_for(struct tracee *tracee, const struct unwind_walk *walk)
{
	const struct tracee_mapping *mapping = mapping_at(tracee, walk->pc);
	bool returns = walk->pc_kind == PC_RETURN;
	struct unwind_site site;
	uint64_t address, key;

	if (!mapping || !mapping->executable)
		return NULL;
	if (!link_address(mapping, walk->pc - returns, &address) &&
	    !link_address(mapping, walk->pc - (returns = false), &address))
		return &frame_pointer_rule;
	address += returns;
	key = 2 * address + walk->pc_kind;
	site.rule = map_get(&mapping->file->sites, key);
	if (!site.rule) {
		CHECK(!unwind_table_find(mapping->file->table, address, walk->pc_kind, &site));
		CHECK(!map_put(&mapping->file->sites, key, site.rule));
	}
	return site.rule;
}

/* Copies the stack that holds `sp`, unless it is there already. */
static void copy_stack(const struct tracee *tracee, uint64_t sp, struct stack_segment *segments,
		       size_t *count)
{
	const struct tracee_mapping *mapping;
	uint64_t start, size;
	uint8_t *bytes;

	for (size_t i = 0; i < *count; i++) {
		if (sp - segments[i].address < segments[i].size)
			return;
	}
	mapping = mapping_at(tracee, sp);
	if (!mapping || *count == STACKS_MAX)
		return;
	start = MAX(mapping->start, sp - RED_ZONE);
	size = MIN(mapping->end - start, STACK_SIZE_MAX);
	bytes = malloc(size);
	if (bytes && tracee_read(tracee, start, bytes, size))
		segments[(*count)++] = (struct stack_segment){start, size, bytes};
	else
		free(bytes);
}

void tracee_unwind(struct tracee *tracee, const struct user_registers *registers,
		   struct trace *trace)
{
	struct stack_segment segments[STACKS_MAX];
	struct stack_copy stack = {.segments = segments, .initial_sp = tracee->initial_sp};
	const struct unwind_rule *rule;
	struct unwind_walk walk;

	/* The stack may have grown. */
	if (!mapping_at(tracee, registers->value[REGISTER_SP]))
		tracee_refresh(tracee, tracee->tid);
	trace->depth = 0;
	unwind_begin(&walk, registers);
	do {
		trace->pc[trace->depth++] = walk.pc;
		copy_stack(tracee, walk.sp, segments, &stack.count);
		rule = rule_for(tracee, &walk);
		walk.cut = rule ? BD_CUT_STACK_LIMIT : BD_CUT_NO_MAPPING;
	} while (rule && trace->depth < TRACE_DEPTH_MAX && unwind_step(&walk, rule, &stack));
	trace->depth -= walk.unconfirmed;
	trace->cut = walk.cut;
	for (size_t i = 0; i < stack.count; i++)
		free((void *)segments[i].bytes);
}

void trace_print(const struct tracee *tracee, const char *label, const struct trace *trace,
		 size_t first)
{
	printf("%s:", label);
	for (size_t i = first; i < MIN(trace->depth, first + 3); i++) {
		const struct tracee_mapping *mapping = mapping_at(tracee, trace->pc[i]);
		uint64_t address;

		if (mapping && mapping->file && link_address(mapping, trace->pc[i], &address))
			printf(" %s+%#" PRIx64, basename(mapping->file->path), address);
		else
			printf(" %#" PRIx64, trace->pc[i]);
	}
	printf("\n");
}

size_t trace_agreement(const struct trace *left, const struct trace *right)
{
	size_t same = 0;

	while (same < MIN(left->depth, right->depth) && left->pc[same] == right->pc[same])
		same++;
	return same;
}
