#include "support/image_walk.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/proc.h"
#include "runtime/walk_host.h"
#include "support/v8_walk.h"

/* As in BPF, the walk searches the list of threads itself. */
#define find_listed_thread(walk, list_thread, try_thread) true

#include "runtimes/table.h"

struct hosted_walk {
	struct interpreter_walk walk;
	struct runtime_reader *reader;
	struct functions *functions;
};

static bool read_target(struct interpreter_walk *walk, void *to, __u64 size, __u64 address)
{
	if (runtime_read(((struct hosted_walk *)walk)->reader, address, to, size) == (ssize_t)size)
		return true;
	memset(to, 0, size);
	return false;
}

static bool function_is_known(struct interpreter_walk *walk)
{
	return map_get(&((struct hosted_walk *)walk)->functions->by_key, walk->function.key);
}

static void send_function(struct interpreter_walk *walk, __u64 size)
{
	const struct record record = {.kind = RECORD_FUNCTION, .function = {&walk->function, size}};

	if (functions_add(((struct hosted_walk *)walk)->functions, &record, 0))
		abort();
}

void walk_through(struct runtime_reader *reader, const struct walk_start *start,
		  struct walked *walked)
{
	struct hosted_walk *hosted = calloc(1, sizeof(*hosted));
	/* As if it were not the main thread, whose name no walk looks for. */
	struct ring_record record = {.flags = SAMPLE_USER, .space = 1, .tid = 1};

	if (!hosted)
		abort();
	*walked = (struct walked){.walk = &hosted->walk};
	hosted->reader = reader;
	hosted->functions = &walked->functions;
	memcpy(record.registers, start->registers, sizeof(record.registers));
	interpreter_walk_init(walked->walk, &start->interpreter, &record, start->thread_pointer);
	run_walk(walked->walk);
	if (start->interpreter.runtime < RUNTIME_KINDS && walked_size(walked->walk))
		walked->sample.interpreted = &walked->walk->stack;
	if (walked->sample.interpreted && start->interpreter.runtime == RUNTIME_V8) {
		size_t size;
		FILE *file = open_memstream(&walked->printed, &size);

		if (!file)
			abort();
		walked->named = v8_walk_print(walked, reader, file);
		fclose(file);
	}
}

void walk_image(struct memory_image *image, struct walked *walked)
{
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader = memory_image_reader(image);
	struct walk_start start = {0};

	memory_image_read(image, IMAGE_NOTES, &start, sizeof(start));
	walk_through(&reader, &start, walked);
}

void walked_deinit(struct walked *walked)
{
	functions_deinit(&walked->functions);
	free(walked->walk);
	free(walked->printed);
}

size_t walked_print(struct walked *walked, FILE *file)
{
	const struct interpreted_stack *stack = walked->sample.interpreted;
	struct interleaving interleaving = {0};
	size_t named = 0;

	if (!stack || interpreter_type_of(stack->runtime)->is_aside) {
		fputs(walked->printed ?: "", file);
		return walked->named;
	}

	struct bd_profile *profile = profile_create();

	if (!profile ||
	    functions_interleave(&walked->functions, profile, &walked->sample, &interleaving))
		abort();
	if (stack->flags & INTERPRETED_CUT)
		fputs("[truncated]\n", file);
	for (size_t i = stack->depth; i--;) {
		if (interleaving.interpreted[i] < 0)
			continue;

		const struct profile_frame *frame =
			&profile->frames.items[interleaving.interpreted[i]];
		struct profile_line line = profile_frame_line(profile, frame, 0);

		named += frame->line_count;
		fprintf(file, "%s\t%s\t%u\n", profile_string(profile, line.system_name),
			profile_string(profile, line.file), line.line);
	}
	functions_forget_frames(&walked->functions);
	bd_profile_destroy(profile);
	return named;
}

static bool recognise_mapping(const char *line, struct interpreter *interpreter)
{
	char *end;
	uint64_t start = strtoull(line, &end, 16), size = strtoull(end + 1, &end, 16) - start;
	const char *path = strchr(line, '/');
	struct elf_file *file;

	if (!path || end[3] != 'x' || size < INTERPRETER_BYTES_MIN ||
	    elf_file_open(open(path, O_RDONLY | O_CLOEXEC), &file, NULL))
		return false;

	int status = runtime_recognise(file, strtoull(end + 5, NULL, 16), size, interpreter, NULL);

	elf_file_close(file);
	interpreter->base = start;
	return !status;
}

bool recognise_in_process(pid_t pid, struct interpreter *interpreter)
{
	AUTO_FREE char *maps = NULL;

	if (proc_read(pid, "maps", 16 * MIB, &maps))
		return false;
	for (char *rest = maps, *line; (line = strsep(&rest, "\n")) && *line;) {
		if (recognise_mapping(line, interpreter))
			return true;
	}
	return false;
}

bool traced_registers(pid_t tid, uint64_t registers[REGISTER_COUNT], uint64_t *thread_pointer)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){&r, sizeof(r)}))
		return false;
#ifdef __x86_64__
	const uint64_t by_number[] = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
				      r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};

	memcpy(registers, by_number, sizeof(by_number));
	*thread_pointer = r.fs_base;
	return true;
#else
	memcpy(registers, &r, REGISTER_COUNT * sizeof(*registers));
	return !ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS,
		       &(struct iovec){thread_pointer, sizeof(*thread_pointer)});
#endif
}
