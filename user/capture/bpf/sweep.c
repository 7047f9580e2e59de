#include "capture/bpf/sweep.h"

#include "base/util.h"
#include "capture/iterator.h"
#include "capture/ring/decode.h"
#include "shared/events.h"

/* The threads that do not fit are left to the next sweep. */
#define SWEEP_BYTES_MAX (64 * MIB)

struct stack_range {
	uint64_t start, size;
	bool limited;
};

static struct stack_range live_stack(const struct blocked_thread *blocked, size_t limit)
{
	uint64_t sp = blocked->record.registers[REGISTER_SP], start = (sp - RED_ZONE) & ~7ULL;
	uint64_t depth = MIN(blocked->record.initial_sp + 16 - sp, blocked->thread_pointer - sp);
	bool foreign = depth > STACK_DEPTH_BYTES_MAX;
	uint64_t size = ALIGN_UP(sp + (foreign ? FOREIGN_STACK_BYTES : depth), 8) - start;

	return (struct stack_range){start, MIN(size, limit), foreign || size > limit};
}

static bool must_skip_memory(const struct sweep *sweep, uint32_t pid)
{
	for (size_t i = 0; i < sweep->stuck_count; i++) {
		if (sweep->stuck_pids[i] == pid)
			return true;
	}
	return sweep->stuck_count == SWEEP_STUCK_MAX;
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
	if ((record->flags & (SAMPLE_USER | SAMPLE_32_BIT)) == SAMPLE_USER &&
	    !must_skip_memory(sweep, record->pid)) {
		struct stack_range range = live_stack(blocked, sweep->stack_limit);

		sweep->reading_pid = record->pid;
		section = (void *)end;
		*section = (struct ring_section){
			SECTION_USER_STACK,
			remote_read(record->tid, range.start, section + 1, range.size) & ~7UL,
			range.start};
		end = (uint8_t *)(section + 1) + section->size;
		record->flags |= range.limited ? SAMPLE_LIMITED : 0;
		end = remote_reader_add(&sweep->interpreted, record, blocked->thread_pointer, end);
		sweep->reading_pid = 0;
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
	size_t bytes = 0;

	for (const struct blocked_thread *blocked; (blocked = next_thread(&listing));) {
		if (bytes > SWEEP_BYTES_MAX) {
			sweep->is_partial = true;
			break;
		}

		struct record *record = buffer ? read_thread(sweep, blocked, buffer) : NULL;

		if (!record || map_put(&sweep->samples, blocked->serial, record)) {
			free(record);
			return -ENOMEM;
		}
		bytes += record->bytes;
		sweep->first_serial = sweep->first_serial ?: blocked->serial;
		sweep->last_serial = blocked->serial;
		sweep->threads_read++;
	}
	return 0;
}

int sweep_read(struct sweep *sweep)
{
	AUTO_VEC iterator_output output = {0};

	return iterator_run(sweep->link, &output) ?: read_threads(sweep, iterator_cursor(&output));
}

void sweep_deinit(struct sweep *sweep)
{
	close_fd(&sweep->link);
	remote_reader_deinit(&sweep->interpreted);
	map_for_each(entry, &sweep->samples)
		free(entry->value);
	map_deinit(&sweep->samples);
}
