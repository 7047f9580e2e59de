/* HotSpot, the JVM of OpenJDK: when it is read, and which samples wait for that. */
#include "base/text.h"
#include "runtime/frame_pointer.h"
#include "runtime/hotspot/fallback.h"
#include "runtime/hotspot/walk.h"
#include "runtime/interpreter.h"
#include "runtime/mapped_file.h"
#include "runtime/notices.h"
#include "runtime/table.h"

#define JVM_BYTES_MAX (64 * MIB)
#define ALL_JVMS_BYTES_MAX (256 * MIB)
#define IDLE_NS (30 * NS_PER_S)
#define PRUNE_PAUSE_NS (5 * NS_PER_S)
/* How long a JVM is watched for whether it frees code, before its first samples are named. */
#define WATCH_NS (200 * NS_PER_MS)
/* Samples are hurried for this long after a reading has found something new. */
#define HURRY_NS (250 * NS_PER_MS)

struct jvm {
	struct known_code code;
	struct jvm_reading *reading; /* NULL while a job has it */
	uint32_t begun, finished;    /* counts of readings */
	uint32_t awaited;	     /* the one that samples wait for */
	uint64_t pruned_at;
	size_t method_bytes, counted_bytes;
	struct fallback fallback;
};

struct all_jvms {
	size_t bytes;
};

/* One of the two is set. */
struct any_reading {
	struct jvm_reading *direct;
	struct fallback_reading *fallback;
};

static bool owns_file(const char *path)
{
	return text_starts_with(path_base(path), "libjvm.so");
}

#define VM_SYMBOL_NAME(name) "gHotSpotVM" #name,

static int recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
		     struct bd_error *error)
{
	static const char *const names[] = {FOR_EACH_VM_SYMBOL(VM_SYMBOL_NAME)};
	Elf64_Sym symbol;

	_Static_assert(VM_SYMBOLS <= ARRAY_SIZE(interpreter->own), "each symbol needs a word");
	(void)error;
	for (size_t i = 0; i < VM_SYMBOLS; i++) {
		if (!runtime_symbol(file, names[i], &symbol))
			return -ENOENT;
		interpreter->own[i] = symbol.st_value - origin;
	}
	return 0;
}

static bool is_direct(const struct runtime_process *process)
{
	return process->interpreter && !process->has_given_up;
}

static void count_bytes(struct runtime_process *process, size_t bytes)
{
	struct jvm *jvm = process->state;
	struct all_jvms *all = process->shared;

	all->bytes += bytes - jvm->counted_bytes;
	jvm->counted_bytes = bytes;
}

static void deinit(struct runtime_process *process)
{
	struct jvm *jvm = process->state;

	count_bytes(process, 0);
	known_code_deinit(&jvm->code);
	jvm_reading_destroy(jvm->reading);
}

static bool is_watching(const struct known_code *code)
{
	return code->since && code->read_at < code->since + WATCH_NS && !code->has_ended;
}

/* Returns STEP_DONE once a reading has looked for all that is on the stack. */
static int await_code(struct jvm *jvm, const struct runtime_step *step)
{
	uint32_t *awaited = &step->walk->runtime_notes[0], *notes = java_notes(step);
	struct known_code *code = &jvm->code;

	if (!step->may_wait || code->has_ended)
		return STEP_DONE;
	if (*awaited > jvm->finished ||
	    (step->sample->time < code->since && is_watching(code) && (*notes & NOTE_HAS_ASKED)))
		return STEP_NEEDS_READING;
	/* Where the code cache lies must be known first. One reading may try to find out. */
	if ((*notes & NOTE_HAS_ASKED) || (*awaited && !code->facts.heaps.count))
		return STEP_DONE;
	if (code->facts.heaps.count) {
		if (java_want_stack(code, step))
			return -ENOMEM;
		*notes |= NOTE_HAS_ASKED;
	}
	*awaited = jvm->awaited = jvm->begun + 1;
	return STEP_NEEDS_READING;
}

/* Other generated code in the process, such as a JNI library's, is left to others. */
static bool is_java(const struct jvm *jvm, const struct runtime_step *step)
{
	return code_heaps_span(&jvm->code.facts.heaps, step->walk->pc);
}

static int name_frame(struct runtime_process *process, struct runtime_step *step)
{
	struct jvm *jvm = process->state;

	if (!is_direct(process) || (jvm->code.facts.heaps.count && !is_java(jvm, step)))
		return STEP_NOT_MINE;

	int result = await_code(jvm, step);

	if (result != STEP_DONE)
		return result;
	return is_java(jvm, step) ? java_name_frame(&jvm->code, *process->host->profile, step)
				  : STEP_NOT_MINE;
}

static int unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	struct jvm *jvm = process->state;

	if (!is_direct(process))
		return fallback_unwind(&jvm->fallback, step);
	if (is_java(jvm, step))
		return java_unwind_frame(&jvm->code, step);
	/* The JVM ended before it was read, and its code keeps no frame pointers. */
	return jvm->code.facts.heaps.count ? STEP_NOT_MINE : step_cut(step, BD_CUT_UNREADABLE);
}

static void prune(struct runtime_process *process)
{
	struct jvm *jvm = process->state;
	uint64_t now = *process->host->now;

	if (now - jvm->pruned_at < PRUNE_PAUSE_NS || !jvm->reading)
		return;
	jvm->pruned_at = now;
	known_code_prune(&jvm->code, now - MIN(now, IDLE_NS));
	jvm->method_bytes = method_cache_prune(&jvm->reading->compiled_methods);
	count_bytes(process, jvm->code.bytes + jvm->method_bytes);
}

static int ask_for_threads(struct jvm_reading *reading, const struct thread_names *names)
{
	map_for_each(entry, &names->by_tid) {
		const struct named_thread *thread = entry->value;

		if (thread->own_tid ? vec_push(&reading->threads,
					       (struct java_thread){.own_tid = thread->own_tid})
				    : vec_push(&reading->new_tids, thread->tid))
			return -ENOMEM;
	}
	return 0;
}

static bool is_due(struct runtime_process *process)
{
	const struct jvm *jvm = process->state;

	process->poll_at = is_watching(&jvm->code) ? jvm->code.since + WATCH_NS : 0;
	return !jvm->code.has_ended &&
	       (!jvm->begun || jvm->awaited > jvm->begun || process->wants_thread_names ||
		(process->poll_at && process->poll_at <= *process->host->now));
}

static struct jvm_reading *begin_direct(struct runtime_process *process)
{
	struct jvm *jvm = process->state;

	if (!jvm->reading && !(jvm->reading = calloc(1, sizeof(*jvm->reading))))
		return NULL;
	for (size_t i = 0; i < VM_SYMBOLS; i++)
		jvm->reading->symbols[i] =
			process->interpreter->base + process->interpreter->own[i];
	if (known_code_ask(&jvm->code, jvm->reading, *process->host->now) ||
	    (process->wants_thread_names && ask_for_threads(jvm->reading, process->thread_names))) {
		jvm_reading_clear(jvm->reading);
		return NULL;
	}
	jvm->begun++;
	return TAKE(jvm->reading);
}

static void free_reading(void *argument)
{
	struct any_reading *reading = argument;

	jvm_reading_destroy(reading->direct);
	free(reading->fallback);
	free(reading);
}

static void *begin_reading(struct runtime_process *process, const struct space *space)
{
	struct jvm *jvm = process->state;
	struct any_reading wanted = {0};

	process->is_read_directly = is_direct(process);
	prune(process);
	if (!is_direct(process))
		wanted.fallback = fallback_begin(&jvm->fallback, space);
	else if (is_due(process))
		wanted.direct = begin_direct(process);

	struct any_reading *reading =
		wanted.direct || wanted.fallback ? malloc(sizeof(wanted)) : NULL;

	if (reading)
		return memcpy(reading, &wanted, sizeof(wanted));
	jvm_reading_destroy(wanted.direct);
	free(wanted.fallback);
	return NULL;
}

static void read_jvm(void *argument, struct runtime_reader *reader)
{
	struct any_reading *reading = argument;

	if (reading->direct)
		jvm_read(reading->direct, reader);
	else
		fallback_read(reading->fallback, reader);
}

static int end_direct(struct runtime_process *process)
{
	struct jvm *jvm = process->state;
	const struct all_jvms *all = process->shared;
	struct jvm_reading *reading = jvm->reading;
	uint64_t now = *process->host->now;
	size_t others = all->bytes - jvm->counted_bytes;
	size_t room = MIN(JVM_BYTES_MAX, ALL_JVMS_BYTES_MAX - MIN(ALL_JVMS_BYTES_MAX, others));
	int found = known_code_take(&jvm->code, reading, process->read_at, now,
				    room - MIN(room, jvm->method_bytes));

	jvm->finished = jvm->begun;
	count_bytes(process, jvm->code.bytes + jvm->method_bytes);
	if (found > 0 || jvm->finished == 1)
		process->hurry_until = now + HURRY_NS;
	vec_for_each(thread, &reading->threads) {
		if (thread->is_checked)
			runtime_name_thread(process, thread->own_tid, thread->name);
	}
	jvm_reading_clear(reading);
	if (reading->status == -ENOTSUP)
		runtime_give_up(process, reading->error.message);
	return found < 0 || reading->status == -ENOMEM ? -ENOMEM : 0;
}

static int end_reading(struct runtime_process *process, void *argument)
{
	struct any_reading *reading = argument;
	struct jvm *jvm = process->state;
	int status = 0;

	if (reading->direct) {
		jvm->reading = TAKE(reading->direct);
		status = end_direct(process);
	} else {
		fallback_end(&jvm->fallback, reading->fallback);
	}
	free_reading(reading);
	return status;
}

static void remap(struct runtime_process *process, const struct selection *selection)
{
	(void)selection;
	known_code_forget_frames(&((struct jvm *)process->state)->code);
}

const struct runtime hotspot_runtime = {
	.name = "Java",
	.owns_file = owns_file,
	.names_threads = true,
	.state_size = sizeof(struct jvm),
	.shared_size = sizeof(struct all_jvms),
	.deinit = deinit,
	.name_frame = name_frame,
	.unwind_frame = unwind_frame,
	.begin_reading = begin_reading,
	.read = read_jvm,
	.end_reading = end_reading,
	.free_reading = free_reading,
	.remap = remap,
	.interpreter = &(const struct interpreter_type){.walk = NO_WALK, .recognise = recognise},
	.perf_map = &hotspot_dialect,
};
