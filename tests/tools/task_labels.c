/*
 * task_labels FUNCTION < RECORDING
 *
 * For each sample taken in FUNCTION, prints its cgroup, container id, container name, pod and
 * namespace, between tabs.
 */
#include <stdio.h>
#include <unistd.h>

#include "profile/profile.h"

static bool is_within(const struct bd_profile *profile, uint32_t stack_id, const char *function)
{
	const struct profile_stack *stack = &profile->stacks.items[stack_id];

	for (size_t i = 0; i < stack->depth; i++) {
		const struct profile_frame *frame =
			&profile->frames.items[profile_stack_frames(profile, stack)[i]];
		string_id name =
			frame->line_count ? profile->lines.items[frame->first_line].name : 0;

		if (strcmp(profile_string(profile, name), function) == 0)
			return true;
	}
	return false;
}

int main(int argc, char **argv)
{
	struct bd_read_options options = {.size = sizeof(options)};
	struct bd_error error = {.message = "name one function"};
	struct bd_profile *profile;

	if (argc != 2 || bd_profile_read(STDIN_FILENO, &options, &profile, &error)) {
		fprintf(stderr, "task_labels: %s\n", error.message);
		return 1;
	}
	vec_for_each(sample, &profile->samples) {
		const struct profile_task *task = &profile->tasks.items[sample->task];

		if (is_within(profile, sample->stack, argv[1]))
			printf("%s\t%s\t%s\t%s\t%s\n", profile_string(profile, task->cgroup),
			       profile_string(profile, task->container_id),
			       profile_string(profile, task->container_name),
			       profile_string(profile, task->pod),
			       profile_string(profile, task->pod_namespace));
	}
	bd_profile_destroy(profile);
	return 0;
}
