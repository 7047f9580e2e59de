/*
 * Merges recordings, and prints each sample with its labels and its stack. A snapshot is walked in
 * the same way.
 *
 *     cc walk.c $(pkg-config --cflags --libs backdraft) -o walk
 *     ./walk RECORDING...
 */
#include <backdraft.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NS_PER_S UINT64_C(1000000000)

static void print_frame(const struct bd_frame *frame)
{
	if (*frame->name)
		printf("\t%s%s", frame->name, frame->inlined ? " (inlined)" : "");
	else
		printf("\t0x%" PRIx64, frame->address);
	if (*frame->file)
		printf("\t%s:%" PRIu32 "\n", frame->file, frame->line);
	else
		printf("\t%s\n", frame->module);
}

static void print_stack(const struct bd_profile *profile, size_t index)
{
	struct bd_stack stack = {.size = sizeof(stack)};
	struct bd_frame_info info = {.size = sizeof(info)};

	bd_profile_stack(profile, index, &stack);
	for (size_t i = 0; i < stack.depth; i++) {
		for (size_t j = 0; !bd_profile_frame(profile, stack.locations[i], j, &info); j++)
			print_frame(&info.frame);
	}
	if (stack.cut)
		printf("\t[truncated]\t%s\n", bd_cut_description(stack.cut));
}

static void print_sample(const struct bd_profile *profile, const struct bd_sample *sample)
{
	struct bd_event_info event = {.size = sizeof(event)};
	struct bd_task task = {.size = sizeof(task)};
	struct bd_label label = {.size = sizeof(label)};

	bd_profile_event(profile, sample->event, &event);
	bd_profile_task(profile, sample->task, &task);
	printf("%" PRIu64 ".%09" PRIu64 " %s %" PRIu64 " %s/%d", sample->time / NS_PER_S,
	       sample->time % NS_PER_S, event.name, sample->weight, task.comm, task.tid);
	for (size_t i = 0; !bd_task_label(&task, i, &label); i++)
		printf(" %s=%s", label.key, label.value);
	printf("\n");
	print_stack(profile, sample->stack);
	printf("\n");
}

static struct bd_profile *read_recording(const char *path)
{
	const struct bd_read_options options = {.size = sizeof(options), .name = path};
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct bd_profile *profile = NULL;
	struct bd_error error;

	if (fd < 0) {
		perror(path);
		return NULL;
	}
	if (bd_profile_read(fd, &options, &profile, &error))
		fprintf(stderr, "walk: %s\n", error.message);
	close(fd);
	return profile;
}

int main(int argc, char **argv)
{
	struct bd_profile **profiles = calloc(argc, sizeof(struct bd_profile *)), *merged = NULL;
	struct bd_sample sample = {.size = sizeof(sample)};
	size_t wanted = argc - 1, count = 0;
	struct bd_error error;

	while (profiles && count < wanted && (profiles[count] = read_recording(argv[count + 1])))
		count++;
	if (count == wanted && bd_profile_merge((const struct bd_profile *const *)profiles, count,
						NULL, &merged, &error))
		fprintf(stderr, "walk: %s\n", error.message);
	while (count)
		bd_profile_destroy(profiles[--count]);
	free(profiles);
	if (!merged)
		return 1;
	for (size_t i = 0; !bd_profile_sample(merged, i, &sample); i++)
		print_sample(merged, &sample);
	bd_profile_destroy(merged);
	return 0;
}
