/*
 * V8, as Node has it. All its code keeps frame pointers. Its builtins are code that its own
 * compiler made, embedded in the program or in libnode as one block. The walk in bpf/runtimes/v8/
 * finds out what each frame runs, and stack.c names the frames by that.
 */
#include "base/text.h"
#include "runtime/frame_pointer.h"
#include "runtime/table.h"
#include "runtime/v8/dialect.h"
#include "runtime/v8/layouts.h"
#include "runtime/v8/stack.h"
#include "runtime/v8/stale.h"
#include "unwind/generated.h"

#define BUILTINS_BYTES_MIN MIB
#define BUILTINS_BYTES_MAX (4 * MIB)
/* A short script's source can be read only if its first samples are walked at once. */
#define HURRY_NS NS_PER_S
#define PRUNE_NS (30 * NS_PER_S)

struct v8_process {
	struct v8_frames frames;
	uint64_t pruned_at;
};

static bool owns_file(const char *path)
{
	const char *file = path_base(path);

	return text_starts_with(file, "libnode.so") || strcmp(file, "node") == 0 ||
	       strcmp(file, "nodejs") == 0;
}

static unwind_rule_fn *embedded_code(struct elf_file *file)
{
	return v8_is_in(file) ? generated_rule_in_file : NULL;
}

static void init(struct runtime_process *process)
{
	struct v8_process *v8 = process->state;

	v8->frames.scripts.all_bytes = process->shared;
	v8->pruned_at = *process->host->now;
	process->hurry_until = *process->host->now + HURRY_NS;
}

static void forget_frames(struct runtime_process *process, const struct selection *selection)
{
	(void)selection;
	map_deinit(&((struct v8_process *)process->state)->frames.cache);
}

static void deinit(struct runtime_process *process)
{
	forget_frames(process, NULL);
	v8_scripts_deinit(&((struct v8_process *)process->state)->frames.scripts);
}

/* The frames of a sample that the walk has seen are named together, once it has been unwound. */
static int name_frame(struct runtime_process *process, struct runtime_step *step)
{
	const struct interpreted_stack *walked = step->sample->sample.interpreted;

	process->is_read_directly = process->is_walked;
	if (!process->interpreter || !walked || walked->runtime != RUNTIME_V8)
		return STEP_NOT_MINE;

	/* Where V8 cannot map its builtins a second time, it copies them. */
	const struct mapping *mapping = step_mapping_at(step, step->walk->pc + 1);
	uint64_t size = mapping ? mapping->end - mapping->start : 0;

	step->is_interpreter = size >= BUILTINS_BYTES_MIN && size <= BUILTINS_BYTES_MAX;
	return STEP_DONE;
}

static int unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	/* The perf backend copies no instructions, which would show whether there is a frame. */
	bool is_blind =
		step->walk->pc_kind == PC_INTERRUPTED && !step->sample->sample.stack.code.size;
	int is_stale = is_blind ? v8_top_is_stale(step) : false;

	(void)process;
	if (is_stale < 0)
		return is_stale;
	return is_stale ? step_out_of_frame(step, FRAME_POINTERS_KEPT)
			: step_by_frame_pointer(step, FRAME_POINTERS_KEPT);
}

static int name_stack(struct runtime_process *process, struct runtime_stack *stack)
{
	struct v8_process *v8 = process->state;
	struct v8_naming naming = {&v8->frames, process->host, .sample = stack->sample};

	v8->frames.scripts.now = *process->host->now;

	int status = v8_name_stack(&naming, v8_of(process->interpreter), stack);

	return status ?: naming.awaits_source && stack->may_wait ? STEP_NEEDS_READING : STEP_DONE;
}

static void *begin_reading(struct runtime_process *process, const struct space *space)
{
	struct v8_process *v8 = process->state;
	uint64_t now = *process->host->now;

	(void)space;
	process->is_read_directly = process->is_walked;
	if (!process->is_walked)
		return NULL;
	/* Without the cache, the frames that are still sampled ask for their scripts again. */
	if (now - v8->pruned_at > PRUNE_NS) {
		v8_scripts_prune(&v8->frames.scripts, v8->pruned_at);
		forget_frames(process, NULL);
		v8->pruned_at = now;
	}
	return v8_scripts_begin_reading(&v8->frames.scripts, v8_of(process->interpreter));
}

static int end_reading(struct runtime_process *process, void *reading)
{
	v8_scripts_end_reading(&((struct v8_process *)process->state)->frames.scripts, reading);
	return 0;
}

static const struct interpreter_type interpreter_type = {
	.walk = RUNTIME_V8,
	.is_aside = true,
	.command = "node",
	.module = MODULE_JAVASCRIPT,
	.recognise = v8_recognise,
};

const struct runtime v8_runtime = {
	.name = "Node",
	.owns_file = owns_file,
	.state_size = sizeof(struct v8_process),
	.shared_size = sizeof(size_t),
	.init = init,
	.deinit = deinit,
	.name_frame = name_frame,
	.unwind_frame = unwind_frame,
	.name_stack = name_stack,
	.begin_reading = begin_reading,
	.read = v8_scripts_read,
	.end_reading = end_reading,
	.free_reading = v8_scripts_free_reading,
	.remap = forget_frames,
	.embedded_code = embedded_code,
	.interpreter = &interpreter_type,
	.perf_map = &v8_dialect,
};
