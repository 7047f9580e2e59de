/*
 * A JVM resumes a virtual thread by copying only its innermost frames back from the heap. The last
 * of those returns to a stub, the return barrier, which fetches more. A stack that passes through
 * the barrier therefore lacks frames, however sound its frame pointers are. So a JVM's samples wait
 * until its flags have been read and its code has been searched for barriers.
 */
#include "runtime/hotspot/fallback.h"

#include <stdio.h>

#include "base/text.h"
#include "runtime/frame_pointer.h"
#include "runtime/hotspot/attach.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/table.h"

#define BARRIER_BYTES 12
#define CODE_RANGES_MAX 32
/* The stubs are among the first code that a JVM generates, at the start of one of its heaps. */
#define SEARCHED_MAX (READING_BYTES_MAX / CODE_RANGES_MAX)

struct fallback_reading {
	struct fallback_facts found;
	size_t range_count;
	struct code_range {
		uint64_t start, size;
	} ranges[CODE_RANGES_MAX];
};

static bool needs_reading(const struct fallback *jvm)
{
	return jvm->found.stage < MAX(jvm->stage, STAGE_LOADED) && !jvm->found.barrier_count;
}

struct fallback_reading *fallback_begin(const struct fallback *jvm, const struct space *space)
{
	const struct mappings *mappings = space && jvm->stage ? space->mappings : NULL;
	struct fallback_reading *reading = needs_reading(jvm) ? calloc(1, sizeof(*reading)) : NULL;

	if (!reading)
		return NULL;
	reading->found = jvm->found;
	reading->found.stage = MAX(jvm->stage, STAGE_LOADED);
	mappings_for_each(mapping, mappings) {
		if ((!mapping->binary || mapping->binary->moved) &&
		    reading->range_count < CODE_RANGES_MAX)
			reading->ranges[reading->range_count++] = (struct code_range){
				mapping->start, MIN(mapping->end - mapping->start, SEARCHED_MAX)};
	}
	return reading;
}

/* The barrier loads the stack pointer from the thread, and then saves the returned value. */
static bool starts_barrier(const uint8_t *code)
{
	/* ldr x8,[x28,#any]; mov sp,x8; fmov x8,d0 */
	if (MACHINE_ELF == EM_AARCH64)
		return code[0] == 0x88 && code[3] == 0xf9 &&
		       memcmp(code + 4, "\x1f\x01\x00\x91\x08\x00\x66\x9e", 8) == 0;
	/* mov any(%r15),%rsp; push %rax; sub $any,%rsp */
	return memcmp(code, "\x49\x8b\xa7", 3) == 0 &&
	       memcmp(code + 5, "\0\0\x50\x48\x83\xec", 6) == 0;
}

static void find_barriers(struct fallback_reading *reading, struct runtime_reader *reader)
{
	struct fallback_facts *found = &reading->found;
	AUTO_FREE uint8_t *bytes = malloc(SEARCHED_MAX);

	found->knows_barriers = bytes;
	for (size_t i = 0;
	     i < reading->range_count && found->knows_barriers && !found->barrier_count; i++) {
		const struct code_range *range = &reading->ranges[i];
		ssize_t got = runtime_read(reader, range->start, bytes, range->size);

		/* A range that has been unmapped meanwhile holds no barrier. */
		found->knows_barriers = got >= 0 || got == -EFAULT;
		for (ssize_t at = 0; at + BARRIER_BYTES <= got; at++) {
			if (starts_barrier(bytes + at) && found->barrier_count < BARRIERS_MAX)
				found->barriers[found->barrier_count++] = range->start + at;
		}
	}
}

void fallback_read(struct fallback_reading *reading, struct runtime_reader *reader)
{
	int proc = runtime_reader_proc(reader);

	if (proc < 0)
		return;
	if (reading->found.frames_flag == JIT_FLAG_UNKNOWN)
		reading->found.frames_flag = jit_runtime_frames_flag(&hotspot_runtime, proc);
	if (reading->range_count)
		find_barriers(reading, reader);
}

void fallback_end(struct fallback *jvm, const struct fallback_reading *reading)
{
	jvm->found = reading->found;
}

int fallback_unwind(struct fallback *jvm, struct runtime_step *step)
{
	const struct fallback_facts *found = &jvm->found;
	bool is_caller = step->walk->pc_kind == PC_RETURN;

	jvm->stage = MAX(jvm->stage, is_caller ? STAGE_MAKES_CALLS : STAGE_RUNS_STUBS);
	if (needs_reading(jvm) && step->may_wait)
		return STEP_NEEDS_READING;
	/* Without a look at the code, any return address may be a barrier. */
	if (is_caller && !found->knows_barriers)
		return step_cut(step, BD_CUT_UNREADABLE);
	for (size_t i = 0; is_caller && i < found->barrier_count; i++) {
		if (found->barriers[i] == step->walk->pc)
			return step_cut_before(step, BD_CUT_CONTINUATION);
	}
	return step_by_frame_pointer(step, found->frames_flag == JIT_FLAG_SET
						   ? FRAME_POINTERS_KEPT
						   : FRAME_POINTERS_SAVED);
}

/* Whether `word` is the class, jar or module that `java` runs. What follows is not the JVM's. */
static bool is_java_program(const char *previous, const char *word)
{
	bool is_value =
		strcmp(previous, "-cp") == 0 || strcmp(previous, "-classpath") == 0 ||
		strcmp(previous, "-p") == 0 ||
		(text_starts_with(previous, "--") && !strchr(previous, '=') &&
		 strcmp(previous, "--module") != 0 && strcmp(previous, "--enable-preview") != 0);

	return text_starts_with(word, "--module=") || (*word != '-' && *word != '@' && !is_value);
}

static const char *flag_in(const char *program, const char *previous, const char *argument)
{
	if (strcmp(path_base(program), "java") == 0 && is_java_program(previous, argument))
		return NULL;
	/* The JDK's other tools pass such words on to their JVM. */
	return text_starts_with(argument, "-J") ? argument + 2 : argument;
}

/* "long package.Class.method(int, long)". Overloads get one name. */
static bool parse_name(struct jit_name *name, const char *raw)
{
	const char *method = raw + strcspn(raw, " (");
	size_t length = *method == ' ' ? strcspn(++method, " (") : 0;

	if (!length || method[length] != '(' || !memchr(method, '.', length) ||
	    !text_ends_with(raw, ")"))
		return false;
	snprintf(name->text, sizeof(name->text), "%.*s", (int)length, method);
	name->line.name = name->text;
	return true;
}

const struct perf_map_dialect hotspot_dialect = {
	.names_flags = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
	.names_otherwise = " (a JVM that outlives the recording gives its names to --jvm-attach)",
	.frames_flag = "-XX:+PreserveFramePointer",
	.frames_flag_undone = "-XX:-PreserveFramePointer",
	.frames_loss = "its stacks are cut in compiled code",
	.variables_before = {"JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS="},
	.variable_after = "_JAVA_OPTIONS=",
	.flag_in = flag_in,
	.parse_name = parse_name,
	.writes_snapshots = true,
	.ask_for_map = jvm_ask_for_map,
};
