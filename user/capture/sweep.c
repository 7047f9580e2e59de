#include "capture/sweep.h"

#include <sys/uio.h>

#include "base/map.h"
#include "base/util.h"
#include "capture/decode.h"
#include "capture/iterator.h"
#include "events.h"

/* As in the sampler: for a stack whose top is not known. */
#define FOREIGN_STACK_BYTES (64 * KIB)
#define STACK_BYTES_MAX GIB

struct range {
	uint64_t start, size;
	bool limited;
};

static struct range live_stack(const struct blocked_thread *blocked, size_t limit)
{
	uint64_t sp = blocked->record.registers[REGISTER_SP], start = (sp - RED_ZONE) & ~7ULL;
	uint64_t depth = MIN(blocked->record.initial_sp + 16 - sp, blocked->thread_pointer - sp);
	bool foreign = depth > STACK_BYTES_MAX;
	uint64_t size = ALIGN_UP(sp + (foreign ? FOREIGN_STACK_BYTES : depth), 8) - start;

	return (struct range){start, MIN(size, limit), foreign || size > limit};
}

/* A read that meets an unmapped page gives what lies before it. */
static size_t read_memory(uint32_t tid, struct range range, void *bytes)
{
	const struct iovec ours = {bytes, range.size};
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct iovec theirs = {(void *)(uintptr_t)range.start, range.size};
	ssize_t size = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0);

	return size > 0 ? size & ~7L : 0;
}

/* `buffer` has room for a record with all its stacks. */
static struct record *read_thread(struct sweep *sweep, const struct blocked_thread *blocked,
				  void *buffer)
{
	struct ring_record *record = buffer;
	struct ring_section *section = (void *)(record + 1);
	uint8_t *end = mempcpy(section + 1, blocked->kernel_stack, blocked->kernel_stack_size);

	*record = blocked->record;
	*section = (struct ring_section){SECTION_KERNEL_STACK, blocked->kernel_stack_size, 0};
	if ((record->flags & (SAMPLE_USER | SAMPLE_32_BIT)) == SAMPLE_USER) {
		struct range range = live_stack(blocked, sweep->stack_limit);

		section = (void *)end;
		*section = (struct ring_section){SECTION_USER_STACK,
						 read_memory(record->tid, range, section + 1),
						 range.start};
		end = (uint8_t *)(section + 1) + section->size;
		record->flags |= range.limited ? SAMPLE_LIMITED : 0;
		end = outside_reader_add(&sweep->interpreted, record, blocked->thread_pointer, end);
	}
	record->raw_size = end - (uint8_t *)record - sizeof(record->raw_size);
	return decode_whole_sample(record);
}

static const struct blocked_thread *next_thread(struct cursor *listing)
{
	const struct blocked_thread *blocked =
		cursor_take(listing, offsetof(struct blocked_thread, kernel_stack));

	return blocked && blocked->kernel_stack_size <= sizeof(blocked->kernel_stack) &&
			       cursor_take(listing, blocked->kernel_stack_size)
		       ? blocked
		       : NULL;
}

static int read_threads(struct sweep *sweep, struct cursor listing)
{
	AUTO_FREE void *buffer =
		malloc(sizeof(struct blocked_thread) + 2 * sizeof(struct ring_section) +
		       sweep->stack_limit + INTERPRETED_SECTION_MAX);

	for (const struct blocked_thread *blocked; (blocked = next_thread(&listing));) {
		struct record *record = buffer ? read_thread(sweep, blocked, buffer) : NULL;

		if (!record)
			return -ENOMEM;
		record_list_push(&sweep->samples, record);
	}
	return 0;
}

/* The samples are in the listing's order. */
static int check_threads(struct sweep *sweep, struct cursor listing)
{
	CLEANUP(iterator_output_deinit) struct iterator_output output = {0};
	CLEANUP(record_list_clear) struct record_list found = {0};
	CLEANUP(map_deinit) struct map by_tid = {0};
	int status = iterator_run(sweep->recount_link, &output);
	struct cursor recount = iterator_cursor(&output);
	const struct thread_progress *now;

	while (!status && (now = cursor_take(&recount, sizeof(*now))))
		status = map_put(&by_tid, now->tid, (void *)now);
	record_list_move(&found, &sweep->samples);
	for (const struct blocked_thread *blocked; !status && (blocked = next_thread(&listing));) {
		struct record *record = record_list_pop(&found);

		now = map_get(&by_tid, blocked->progress.tid);
		if (!now || now->running || now->switches != blocked->progress.switches) {
			record->sample.stack.count = 0;
			record->sample.stack.limited = false;
			record->sample.interpreted = NULL;
		}
		/* It came back just before it was marked, so no record will end this wait. */
		if (now && now->running && now->timed &&
		    now->switches == blocked->progress.switches)
			free(record);
		else
			record_list_push(&sweep->samples, record);
	}
	return status;
}

int sweep_take(struct sweep *sweep)
{
	CLEANUP(iterator_output_deinit) struct iterator_output output = {0};
	int status = iterator_run(sweep->sweep_link, &output)
			     ?: read_threads(sweep, iterator_cursor(&output));

	if (!status && sweep->samples.first)
		status = check_threads(sweep, iterator_cursor(&output));
	record_clock_apply(&sweep->clock, &sweep->samples);
	record_list_move(&sweep->samples, &sweep->interpreted.functions);
	return status;
}

void sweep_deinit(struct sweep *sweep)
{
	close_fd(&sweep->sweep_link);
	close_fd(&sweep->recount_link);
	outside_reader_deinit(&sweep->interpreted);
	record_list_clear(&sweep->samples);
}
