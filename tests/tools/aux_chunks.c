/*
 * aux_chunks EVENT PID WINDOW_SECONDS: traces a process through the library, and takes snapshots
 * until enough has come. Prints each chunk that the callback gets, in hex, and then how many the
 * last snapshot holds.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "backdraft.h"

#define ENOUGH_CHUNKS 200
#define SNAPSHOTS_MIN 3

static void print_chunk(void *count, const struct bd_aux_chunk *chunk)
{
	++*(size_t *)count;
	printf("%d %s %llu %llu ", chunk->tid, chunk->comm, (unsigned long long)chunk->start,
	       (unsigned long long)chunk->end);
	for (size_t i = 0; i < chunk->length; i++)
		printf("%02x", ((const unsigned char *)chunk->bytes)[i]);
	putchar('\n');
}

static int count_kept(struct bd_collector *collector, size_t *kept, struct bd_error *error)
{
	struct bd_aux_chunk chunk = {.size = sizeof(chunk)};
	struct bd_profile *profile = NULL;
	int status = bd_collector_snapshot(collector, &profile, error);

	for (*kept = 0; !status && bd_profile_aux_chunk(profile, *kept, &chunk) == 0;)
		++*kept;
	bd_profile_destroy(profile);
	return status;
}

static int trace(char **argv, struct bd_collector **collector, size_t *kept, struct bd_error *error)
{
	static size_t given;
	const struct bd_options options = {
		.size = sizeof(options),
		.on_aux = print_chunk,
		.context = &given,
		.no_dwarf = true,
		.window_ns = strtoull(argv[3], NULL, 10) * 1000000000,
	};
	const struct bd_target target = {sizeof(target), BD_TARGET_PROCESS,
					 .pid = (int)strtol(argv[2], NULL, 10)};
	const struct bd_event event = {sizeof(event), .name = argv[1]};
	int status = bd_collector_create(&options, collector, error)
			     ?: bd_collector_add_target(*collector, &target, error)
			     ?: bd_collector_add_event(*collector, &event, error)
			     ?: bd_collector_start(*collector, error);

	for (int i = 0; !status && (i < SNAPSHOTS_MIN || given < ENOUGH_CHUNKS); i++) {
		poll(NULL, 0, 100);
		status = count_kept(*collector, kept, error);
	}
	return status ?: bd_collector_stop(*collector, error) ?: count_kept(*collector, kept, error);
}

int main(int argc, char **argv)
{
	struct bd_error error = {.message = "usage: aux_chunks EVENT PID WINDOW_SECONDS"};
	struct bd_collector *collector = NULL;
	size_t kept = 0;
	int failed = argc != 4 || trace(argv, &collector, &kept, &error);

	if (failed)
		fprintf(stderr, "%s\n", error.message);
	else
		printf("%zu\n", kept);
	bd_collector_destroy(collector);
	return failed;
}
