#include "capture/bpf/remote_walk.h"

#include <bpf/bpf.h>
#include <sys/uio.h>

#include "capture/ring/decode.h"
#include "runtime/walk_host.h"

typedef void list_thread_fn(struct interpreter_walk *walk, __u32 step, struct thread_hint *at);
typedef bool try_thread_fn(struct interpreter_walk *walk, __u64 thread);

/*
 * For a runtime that keeps its threads in a list. Sets the walk's hint to the state of its thread,
 * if that is running code. `list_thread` moves `at` one step along the list, which ends when
 * `at->instance` is 0; a step that reaches a thread sets `at->owner` to its pthread_self().
 */
static bool find_listed_thread(struct interpreter_walk *walk, list_thread_fn *list_thread,
			       try_thread_fn *try_thread);

#include "runtimes/table.h"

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

struct remote_walk {
	struct interpreter_walk walk;
	struct remote_reader *reader;
	uint32_t tid;
	struct cached_page pages[CACHED_PAGES];
};

/* One process's thread states, so that each thread need not search the list of all. */
struct thread_index {
	VEC(struct thread_hint) states; /* in order of `owner`, which is the thread's id here */
	unsigned int readings;
};

size_t remote_read(uint32_t tid, uint64_t address, void *to, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct iovec ours = {to, size}, theirs = {(void *)(uintptr_t)address, size};
	ssize_t done = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0);

	return MAX(done, 0);
}

static const uint8_t *read_page(struct remote_walk *remote, uint64_t address)
{
	struct cached_page *page = &remote->pages[address / CACHED_PAGE_BYTES % CACHED_PAGES];

	if (page->space == remote->walk.space && page->address == address)
		return page->bytes;
	page->space = 0;
	if (remote_read(remote->tid, address, page->bytes, sizeof(page->bytes)) !=
	    sizeof(page->bytes))
		return NULL;
	page->space = remote->walk.space;
	page->address = address;
	return page->bytes;
}

static bool read_target(struct interpreter_walk *walk, void *to, __u64 size, __u64 address)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % CACHED_PAGE_BYTES;
		const uint8_t *page =
			read_page((struct remote_walk *)walk, address + done - offset);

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
	return map_get(&((struct remote_walk *)walk)->reader->described, walk->function.key);
}

/* Without memory the function stays unnamed. */
static void send_function(struct interpreter_walk *walk, __u64 size)
{
	struct remote_reader *reader = ((struct remote_walk *)walk)->reader;

	if (reader->functions.bytes < 32 * MIB &&
	    !decode_metadata(&walk->function, size, &reader->functions))
		map_put(&reader->described, walk->function.key, reader);
}

static int compare_owners(const void *a, const void *b)
{
	return COMPARE(((const struct thread_hint *)a)->owner,
		       ((const struct thread_hint *)b)->owner);
}

static void read_threads(struct remote_walk *remote, struct thread_index *index,
			 list_thread_fn *list_thread)
{
	struct interpreter_walk *walk = &remote->walk;
	struct thread_hint at = {0};

	for (size_t i = 0; index->readings && i < CACHED_PAGES; i++)
		remote->pages[i].space = 0;
	index->readings++;
	index->states.count = 0;
	for (uint32_t step = 0; step < THREAD_STATES_MAX; step++) {
		list_thread(walk, step, &at);
		if (!at.instance || has_cycle(walk, step, at.thread ?: at.instance) ||
		    (at.thread && vec_push(&index->states, at)))
			break;
	}
	vec_sort(&index->states, compare_owners);
}

/* Sets the walk's hint to a state of its thread that is running code. */
static bool look_up_thread(struct interpreter_walk *walk, const struct thread_index *index,
			   try_thread_fn *try_thread)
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
		if (try_thread(walk, walk->hint.thread))
			return true;
	}
	return false;
}

static bool find_listed_thread(struct interpreter_walk *walk, list_thread_fn *list_thread,
			       try_thread_fn *try_thread)
{
	struct remote_walk *remote = (struct remote_walk *)walk;
	uint64_t key = interpreter_key(walk->space, walk->interpreter.runtime);
	struct map *indexes = &remote->reader->thread_indexes;
	struct thread_index *index = map_get(indexes, key);

	if (!index) {
		index = calloc(1, sizeof(*index));
		if (!index || map_put(indexes, key, index)) {
			free(index);
			return false;
		}
	}
	while (!look_up_thread(walk, index, try_thread)) {
		if (index->readings == LIST_READINGS_MAX)
			return false;
		read_threads(remote, index, list_thread);
	}
	return true;
}

void remote_reader_init(struct remote_reader *reader, int spaces_fd)
{
	*reader = (struct remote_reader){.spaces_fd = spaces_fd};
}

/* False if the process has nothing in that slot. */
static bool walk_slot(struct remote_reader *reader, const struct ring_record *record,
		      uint64_t thread_pointer, uint32_t slot)
{
	struct interpreter_walk *walk = &reader->walk->walk;
	__u64 key = interpreter_key(record->space, slot);
	struct interpreter interpreter;

	if (bpf_map_lookup_elem(reader->spaces_fd, &key, &interpreter))
		return false;
	walk->hint = (struct thread_hint){0};
	interpreter_walk_init(walk, &interpreter, record, thread_pointer);
	run_walk(walk);
	return true;
}

uint8_t *remote_reader_add(struct remote_reader *reader, const struct ring_record *record,
			   uint64_t thread_pointer, uint8_t *end)
{
	struct ring_section section = {SECTION_INTERPRETED, 0, 0};

	reader->walk = reader->walk ?: calloc(1, sizeof(*reader->walk));
	if (!reader->walk)
		return end;

	struct interpreter_walk *walk = &reader->walk->walk;

	reader->walk->reader = reader;
	reader->walk->tid = record->tid;
	if (walk_slot(reader, record, thread_pointer, LABELS_SLOT) && walk->has_labels) {
		const struct ring_section labels = {SECTION_LABELS, take_labels_size(walk), 0};

		end = mempcpy(end, &labels, sizeof(labels));
		end = mempcpy(end, &walk->labels, sizeof(walk->labels));
		end = mempcpy(end, walk->label_bytes, labels.size - sizeof(walk->labels));
	}
	/* As in the sampler, the first interpreter that has frames in this thread is taken. */
	for (uint32_t slot = 0; slot < INTERPRETER_SLOTS && section.size <= sizeof(walk->stack) &&
				walk_slot(reader, record, thread_pointer, slot);
	     slot++)
		section.size = walked_size(walk);
	if (!section.size)
		return end;
	end = mempcpy(end, &section, sizeof(section));
	end = mempcpy(end, &walk->stack, sizeof(walk->stack));
	return mempcpy(end, walk->frames, section.size - sizeof(walk->stack));
}

void remote_reader_deinit(struct remote_reader *reader)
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
