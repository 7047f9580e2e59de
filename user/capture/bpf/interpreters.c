#include "capture/bpf/interpreters.h"

#include <bpf/bpf.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/util.h"
#include "capture/ring/decode.h"

/* What the walk has from its surroundings in the kernel. */
#define VERIFIED_ALONE static
#define SPLIT_LOOP(step, kind)
#define at_most(value, limit) MIN((uint64_t)(value), (uint64_t)(limit))
#define bpf_loop(count, body, context, flags)                                                      \
	for (uint32_t step = 0; step < (count); step++) {                                          \
		if (body(step, context))                                                           \
			break;                                                                     \
	}

#include "runtimes/runtimes.h"

#define CACHED_PAGES 256
#define CACHED_PAGE_BYTES (4 * KIB)
#define THREAD_STATES_MAX (1 << 17)
/* A thread that ends while the list is being read can hide the rest of it. */
#define LIST_READINGS_MAX 3

/* The threads are blocked, so what their frames refer to stays as it is. */
struct cached_page {
	uint64_t space, address;
	uint8_t bytes[CACHED_PAGE_BYTES];
};

struct outside_walk {
	struct interpreter_walk walk;
	struct outside_reader *reader;
	pid_t tid;
	struct cached_page pages[CACHED_PAGES];
};

/* One process's thread states, so that each thread need not search the list of all. */
struct thread_index {
	VEC(struct thread_hint) states; /* in order of `owner`, which is the thread's id here */
	unsigned int readings;
};

void interpreter_tables_add_file(const struct interpreter_tables *tables,
				 const struct file_identity *file, uint64_t offset,
				 const struct interpreter *interpreter)
{
	const struct interpreter_file key = {
		.inode = file->inode,
		.file_size = file->size,
		.modified_ns = file->modified_ns,
		.offset = offset,
		.device = major(file->device) << KERNEL_MINOR_BITS | minor(file->device),
	};

	*tables->in_use = true;
	bpf_map_update_elem(tables->files_fd, &key, interpreter, BPF_ANY);
}

void interpreter_tables_attach(const struct interpreter_tables *tables, uint64_t space,
			       const struct interpreter *interpreter)
{
	*tables->in_use = true;
	bpf_map_update_elem(tables->spaces_fd, &space, interpreter, BPF_ANY);
}

void interpreter_tables_detach(const struct interpreter_tables *tables, uint64_t space)
{
	bpf_map_delete_elem(tables->spaces_fd, &space);
}

static const uint8_t *read_page(struct outside_walk *outside, uint64_t address)
{
	struct cached_page *page = &outside->pages[address / CACHED_PAGE_BYTES % CACHED_PAGES];
	const struct iovec ours = {page->bytes, sizeof(page->bytes)};
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct iovec theirs = {(void *)(uintptr_t)address, sizeof(page->bytes)};

	if (page->space == outside->walk.space && page->address == address)
		return page->bytes;
	page->space = 0;
	if (process_vm_readv(outside->tid, &ours, 1, &theirs, 1, 0) != sizeof(page->bytes))
		return NULL;
	page->space = outside->walk.space;
	page->address = address;
	return page->bytes;
}

static bool read_target(struct interpreter_walk *walk, void *to, __u64 size, __u64 address)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % CACHED_PAGE_BYTES;
		const uint8_t *page =
			read_page((struct outside_walk *)walk, address + done - offset);

		if (!page) {
			memset(to, 0, size);
			return false;
		}
		part = MIN(size - done, CACHED_PAGE_BYTES - offset);
		memcpy((uint8_t *)to + done, page + offset, part);
	}
	return true;
}

static bool function_is_known(struct interpreter_walk *walk)
{
	return map_get(&((struct outside_walk *)walk)->reader->described, walk->function.key);
}

/* Without memory the function stays unnamed. */
static void send_function(struct interpreter_walk *walk, __u64 size)
{
	struct outside_reader *reader = ((struct outside_walk *)walk)->reader;

	if (reader->functions.bytes < 32 * MIB &&
	    !decode_metadata(&walk->function, size, &reader->functions))
		map_put(&reader->described, walk->function.key, reader);
}

static int compare_owners(const void *a, const void *b)
{
	return COMPARE(((const struct thread_hint *)a)->owner,
		       ((const struct thread_hint *)b)->owner);
}

static void read_python_threads(struct outside_walk *outside, struct thread_index *index)
{
	struct interpreter_walk *walk = &outside->walk;
	const struct python_layout *layout = python_layout(walk);
	uint64_t state = walk->interpreter.base + walk->interpreter.python.state;
	struct thread_hint at = {0};

	for (size_t i = 0; index->readings && i < CACHED_PAGES; i++)
		outside->pages[i].space = 0;
	index->readings++;
	index->states.count = 0;
	for (uint32_t step = 0; step < THREAD_STATES_MAX; step++) {
		if (at.thread) {
			at.owner = read_word(walk, at.thread + layout->thread_id);
			if (vec_push(&index->states, at))
				break;
			at.thread = read_word(walk, at.thread + layout->thread_next);
		} else {
			at.instance = read_word(walk, step ? at.instance + layout->interpreter_next
							   : state + layout->runtime_interpreters);
			at.thread = read_word(walk, at.instance + layout->interpreter_threads);
		}
		if (!at.instance || has_come_round(walk, step, at.thread ?: at.instance))
			break;
	}
	vec_sort(&index->states, compare_owners);
}

/* Sets the walk's hint to a state of its thread that is running code. */
static bool look_up_python_thread(struct interpreter_walk *walk, const struct thread_index *index)
{
	const struct thread_hint *states = index->states.items;
	size_t low = 0, high = index->states.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (states[middle].owner <= walk->thread_pointer)
			low = middle + 1;
		else
			high = middle;
	}
	while (low-- && walk->thread_pointer - states[low].owner <= THREAD_BLOCK_BYTES) {
		walk->hint = states[low];
		if (python_try_thread(walk, walk->hint.thread))
			return true;
	}
	return false;
}

static bool find_python_thread(struct outside_walk *outside)
{
	struct map *indexes = &outside->reader->thread_indexes;
	struct thread_index *index = map_get(indexes, outside->walk.space);

	if (!index) {
		index = calloc(1, sizeof(*index));
		if (!index || map_put(indexes, outside->walk.space, index)) {
			free(index);
			return false;
		}
	}
	while (!look_up_python_thread(&outside->walk, index)) {
		if (index->readings == LIST_READINGS_MAX)
			return false;
		read_python_threads(outside, index);
	}
	return true;
}

uint8_t *outside_reader_add(struct outside_reader *reader, const struct ring_record *record,
			    uint64_t thread_pointer, uint8_t *end)
{
	struct interpreter interpreter;

	if (bpf_map_lookup_elem(reader->spaces_fd, &record->space, &interpreter))
		return end;
	reader->walk = reader->walk ?: calloc(1, sizeof(*reader->walk));
	if (!reader->walk)
		return end;

	struct interpreter_walk *walk = &reader->walk->walk;

	reader->walk->reader = reader;
	reader->walk->tid = (pid_t)record->tid;
	walk->interpreter = interpreter;
	walk->thread_pointer = thread_pointer;
	walk->space = record->space;
	walk->hint = (struct thread_hint){0};
	if (interpreter.runtime == RUNTIME_PYTHON && !find_python_thread(reader->walk))
		return end;

	const struct ring_section section = {SECTION_INTERPRETED, walk_interpreter(walk, record),
					     0};

	if (!section.size)
		return end;
	end = mempcpy(end, &section, sizeof(section));
	end = mempcpy(end, &walk->stack, sizeof(walk->stack));
	return mempcpy(end, walk->frames, section.size - sizeof(walk->stack));
}

void outside_reader_deinit(struct outside_reader *reader)
{
	close_fd(&reader->spaces_fd);
	free(TAKE(reader->walk));
	map_deinit(&reader->described);
	map_for_each(entry, &reader->thread_indexes) {
		struct thread_index *index = entry->value;

		vec_free(&index->states);
		free(index);
	}
	map_deinit(&reader->thread_indexes);
	record_list_clear(&reader->functions);
}
