#include "capture/ring/perf_ring.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/error.h"

int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	attr->size = sizeof(*attr);

	long fd = syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? last_errno() : (int)fd;
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t size, bool backward)
{
	size_t page = getpagesize();
	uint8_t *memory = mmap(NULL, page + size, backward ? PROT_READ : PROT_READ | PROT_WRITE,
			       MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED) {
		int error = last_errno();

		close(fd);
		return error;
	}
	*ring = (struct perf_ring){
		.fd = fd, .control = (void *)memory, .data = memory + page, .size = size};
	return 0;
}

void *perf_ring_map_aux(struct perf_ring *ring, size_t size, bool overwrite)
{
	ring->control->aux_offset = getpagesize() + ring->size;
	ring->control->aux_size = size;
	return mmap(NULL, size, PROT_READ | (overwrite ? 0 : PROT_WRITE), MAP_SHARED, ring->fd,
		    (off_t)ring->control->aux_offset);
}

int perf_ring_add_writer(const struct perf_ring *ring, int fd, fd_list *writers)
{
	int status = ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ? last_errno()
								    : vec_push(writers, fd);

	if (status)
		close(fd);
	return status;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (!ring->control)
		return;
	munmap(ring->control, getpagesize() + ring->size);
	close(ring->fd);
	*ring = (struct perf_ring){0};
}

void ring_copy_deinit(struct ring_copy *copy)
{
	vec_free(&copy->bytes);
	vec_free(&copy->offsets);
}

static uint64_t read_head(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static int copy_out(const struct perf_ring *ring, uint64_t from, uint64_t wanted,
		    struct ring_copy *copy)
{
	size_t size = MIN(wanted, ring->size), at = from & (ring->size - 1);
	size_t before_edge = MIN(size, ring->size - at);

	copy->bytes.count = 0;
	copy->offsets.count = 0;
	return vec_append(&copy->bytes, ring->data + at, before_edge)
		       ?: vec_append(&copy->bytes, ring->data, size - before_edge);
}

/* The oldest record after a wrap keeps its header but has lost its tail: only its size tells. */
static int find_records(struct ring_copy *copy, size_t limit)
{
	for (size_t at = 0; at + sizeof(struct perf_event_header) <= limit;) {
		const struct perf_event_header *header = (const void *)(copy->bytes.items + at);

		if (!header->size || header->size % 8 || header->size > limit - at)
			break;
		if (vec_push(&copy->offsets, (uint32_t)at))
			return -ENOMEM;
		at += header->size;
	}
	return 0;
}

int forward_ring_read(struct perf_ring *ring, struct ring_copy *copy)
{
	uint64_t head = read_head(ring), tail = ring->control->data_tail;

	if (copy_out(ring, tail, head - tail, copy))
		return -ENOMEM;
	if (head != tail)
		__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
	return find_records(copy, copy->bytes.count);
}

bool forward_ring_has_filled(const struct perf_ring *ring, uint64_t tail)
{
	/* The largest is a mapping, with its path. */
	return read_head(ring) - tail + PATH_MAX + 256 > ring->size;
}

bool backward_ring_has_unread(const struct perf_ring *ring)
{
	return read_head(ring) != ring->seen;
}

int backward_ring_copy(struct perf_ring *ring, struct ring_copy *copy)
{
	ring->seen = read_head(ring);
	return copy_out(ring, ring->seen, ring->consumed - ring->seen, copy);
}

int backward_ring_settle(struct perf_ring *ring, size_t margin, struct ring_copy *copy)
{
	/* The copy must be complete before the head is read again. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);

	uint64_t unsafe = ring->seen - read_head(ring) + margin;
	size_t safe = unsafe < ring->size ? ring->size - unsafe : 0;

	if (find_records(copy, MIN(copy->bytes.count, safe)))
		return -ENOMEM;
	ring->consumed = ring->seen;

	uint32_t *offsets = copy->offsets.items;

	for (size_t low = 0, high = copy->offsets.count; low + 1 < high; low++, high--) {
		uint32_t newer = offsets[low];

		offsets[low] = offsets[high - 1];
		offsets[high - 1] = newer;
	}
	return 0;
}

void backward_ring_put_back(struct perf_ring *ring, const struct ring_copy *copy, size_t index)
{
	if (index < copy->offsets.count)
		ring->consumed = ring->seen + copy->offsets.items[index] +
				 ring_copy_record(copy, index)->size;
}
