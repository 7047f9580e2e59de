/*
 * Which program a sample's process was running. A profile holds only the kernel's name for a
 * process, which is cut to 15 bytes, is a script's name for its interpreter, and can be changed.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "analysis/modules.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "command/agent/push/batch.h"

#define DELETED " (deleted)"

/* What is known of one pid while it had one name. */
struct named_process {
	string_id executable;
	bool has_two; /* it ran two programs under that name */
	bool was_looked_up;
};

static int intern_base_name(struct bd_profile *profile, const char *path)
{
	const char *base = path_base(path);
	char name[NAME_MAX + 1];

	snprintf(name, sizeof(name), "%.*s",
		 (int)(strlen(base) - (text_ends_with(base, DELETED) ? strlen(DELETED) : 0)), base);
	return strings_intern(&profile->strings, name);
}

/* The main thread's entry point lies in the executable. Other threads begin in a library. */
static int name_by_stack(struct bd_profile *profile, const struct profile_stack *stack)
{
	if (stack->cut != BD_CUT_NONE || !stack->depth)
		return 0;

	uint32_t outermost = profile_stack_frames(profile, stack)[stack->depth - 1];
	const struct profile_frame *frame = &profile->frames.items[outermost];

	if (frame->kind != FRAME_NATIVE || !module_is_program(profile, frame->module))
		return 0;
	return intern_base_name(
		profile, profile_string(profile, profile->modules.items[frame->module].path));
}

/* A process with another name has called exec since, or is a later one with the same pid. */
static int name_by_proc(struct bd_profile *profile, const struct profile_task *task)
{
	char path[32], program[PATH_MAX] = "", comm[64], clean[4 * sizeof(comm)];

	snprintf(path, sizeof(path), "/proc/%u/exe", task->pid);
	if (readlink(path, program, sizeof(program) - 1) < 0)
		return 0;
	snprintf(path, sizeof(path), "/proc/%u/comm", task->pid);
	if (read_file_start(AT_FDCWD, path, comm, sizeof(comm)) || !*comm)
		return 0;
	text_clean(clean, sizeof(clean), comm, strlen(comm) - 1);
	if (strcmp(clean, profile_string(profile, task->process_name)) != 0)
		return 0;
	return intern_base_name(profile, program);
}

/* Points each task at the item of `processes` that the threads of its process share. */
static int join_threads(const struct bd_profile *profile, struct named_process *processes,
			struct named_process **of_task)
{
	CLEANUP(map_deinit) struct map by_name = {0};

	for (size_t i = 0; i < profile->tasks.count; i++) {
		const struct profile_task *task = &profile->tasks.items[i];
		uint64_t key = (uint64_t)task->pid << 32 | task->process_name;

		of_task[i] = map_get(&by_name, key) ?: &processes[i];
		if (map_put(&by_name, key, of_task[i]))
			return -ENOMEM;
	}
	return 0;
}

int executables_find(struct bd_profile *profile, string_id *names)
{
	AUTO_FREE struct named_process *processes =
		calloc(profile->tasks.count + 1, sizeof(*processes));
	AUTO_FREE struct named_process **of_task = calloc(profile->tasks.count + 1, sizeof(void *));
	const struct profile_sample *samples = profile->samples.items;

	if (!processes || !of_task || join_threads(profile, processes, of_task))
		return -ENOMEM;
	for (size_t i = 0; i < profile->samples.count; i++) {
		struct named_process *process = of_task[samples[i].task];
		int name = name_by_stack(profile, &profile->stacks.items[samples[i].stack]);

		if (name < 0)
			return name;
		names[i] = name;
		process->has_two |= name && process->executable && process->executable != names[i];
		process->executable = process->executable ?: names[i];
	}
	for (size_t i = 0; i < profile->samples.count; i++) {
		struct named_process *process = of_task[samples[i].task];

		if (!process->executable && !process->was_looked_up) {
			int name = name_by_proc(profile, &profile->tasks.items[samples[i].task]);

			if (name < 0)
				return name;
			process->executable = name;
			process->was_looked_up = true;
		}
		if (!process->has_two)
			names[i] = process->executable;
	}
	return 0;
}
