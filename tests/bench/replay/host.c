#include "host.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/hash.h"
#include "capture/backend.h"
#include "capture/ring/decode.h"
#include "event/free_list.h"
#include "shared/events.h"

#define FIRST_PID 5000000 /* above any real one */
#define PROCESSES_PER_CGROUP 10
#define SAMPLES_PER_SLICE 4
#define RECORDS_PER_DRAIN 20000
#define WARMING_RATE 10000 /* samples a second */

struct host host;

struct made_up_cpu {
	struct perf_ring ring;
	struct perf_event_mmap_page control;
	uint64_t written, paced;
};

struct made_up_capture {
	struct capture base;
	struct made_up_cpu *cpus;
	struct ring_copy copy;
	struct free_list free_list;
	unsigned int announced;
	size_t warmed;
	uint64_t warming_since;
	uint64_t generation; /* of every process */
	atomic_bool sampling;
};

static bool is_own_code(const struct record *record)
{
	return (uintptr_t)is_own_code - record->mapping.start <
	       record->mapping.end - record->mapping.start;
}

int host_read_mappings(unsigned int mappings)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	int status = read_file_at(AT_FDCWD, "/proc/self/maps", MIB, &text, &size)
			     ?: parse_maps(text, 0, &host.own_mappings);
	unsigned int count = 0;

	for (struct record *record = host.own_mappings.first; record; record = record->next) {
		count++;
		if (is_own_code(record))
			host.layout = (struct layout){record->mapping.start, record->mapping.end,
						      64 * MIB, 1};
	}
	host.layout.copies += mappings > count ? mappings - count : 0;
	return status;
}

static struct record *add_record(enum record_kind kind, unsigned int process, uint64_t version,
				 struct record_list *out)
{
	struct record *record = record_create(kind, now_ns(), 32);

	if (!record)
		abort();
	record->pid = record->tid = FIRST_PID + process;
	record->space = kind == RECORD_CGROUP ? 0 : 1 + process;
	record->version = version;
	record->own_root = true;
	record_list_push(out, record);
	return record;
}

static uint64_t cgroup_of(unsigned int process)
{
	return 2 + process / PROCESSES_PER_CGROUP;
}

/* Returns its generation. */
static uint64_t announce(unsigned int process, struct record_list *out)
{
	uint64_t generation = 0;

	if (process % PROCESSES_PER_CGROUP == 0) {
		struct record *record = add_record(RECORD_CGROUP, process, 0, out);

		record->cgroup.id = cgroup_of(process);
		record->cgroup.path = record_extra(record);
		snprintf(record_extra(record), 32, "/made-up/%u", process / PROCESSES_PER_CGROUP);
	}
	add_record(RECORD_EXEC, process, 0, out);
	queue_for_each(own, &host.own_mappings) {
		if (own->mapping.backing == BACKING_NONE)
			continue; /* the vsyscall page, which BPF never reports */
		for (uint64_t copy = 0; copy < (is_own_code(own) ? host.layout.copies : 1);
		     copy++) {
			struct record *record =
				add_record(RECORD_MAPPING, process, ++generation, out);

			record->mapping = own->mapping;
			record->mapping.start += copy * host.layout.stride;
			record->mapping.end += copy * host.layout.stride;
		}
	}
	return generation;
}

static void put(struct made_up_cpu *cpu, uint64_t *at, const void *bytes, size_t size)
{
	uint8_t *data = (uint8_t *)cpu->ring.data;
	size_t offset = *at & (cpu->ring.size - 1),
	       before_edge = MIN(size, cpu->ring.size - offset);

	memcpy(data + offset, bytes, before_edge);
	memcpy(data, (const uint8_t *)bytes + before_edge, size - before_edge);
	*at += size;
}

static void write_sample(struct made_up_capture *capture, unsigned int number, uint64_t time,
			 size_t stack_number, unsigned int thread)
{
	const struct stack_sample *stack = &host.stacks.samples.items[stack_number];
	struct made_up_cpu *cpu = &capture->cpus[number];
	unsigned int process = thread % host.processes;
	struct ring_section section = {SECTION_USER_STACK, stack->size, stack->address};
	struct perf_event_header header = {
		.type = PERF_RECORD_SAMPLE,
		.size = sizeof(header) + sizeof(struct ring_record) + sizeof(section) + stack->size,
	};
	struct ring_record record = {
		.raw_size = header.size - sizeof(header) - sizeof(record.raw_size),
		.lane = number,
		.flags = SAMPLE_USER,
		.sequence = cpu->written++,
		.time = time,
		.pid = FIRST_PID + process,
		.tid = FIRST_PID + thread,
		.space = 1 + process,
		.generation = capture->generation,
		.cgroup = cgroup_of(process),
		.initial_sp = host.stacks.initial_sp,
		.comm = "worker",
		.process_name = "server",
	};
	uint64_t at = cpu->control.data_head -= header.size;

	memcpy(record.registers, &stack->registers, sizeof(record.registers));
	put(cpu, &at, &header, sizeof(header));
	put(cpu, &at, &record, sizeof(record));
	put(cpu, &at, &section, sizeof(section));
	put(cpu, &at, stack->words, stack->size);
	host.bytes += header.size;
	host.written++;
}

/* Every CPU is busy, with threads and stacks drawn evenly from them all: the worst for caches. */
static void write_what_is_due(struct made_up_capture *capture)
{
	uint64_t period = NS_PER_S / host.rate, now = now_ns();

	for (unsigned int number = 0; number < host.cpus; number++) {
		struct made_up_cpu *cpu = &capture->cpus[number];
		uint64_t first = host.start + period * number / host.cpus;

		for (; cpu->paced < host.samples_per_cpu && first + cpu->paced * period < now;
		     cpu->paced++)
			write_sample(capture, number, first + cpu->paced * period,
				     hash_pair(number, cpu->paced) % host.stacks.samples.count,
				     hash_pair(~number, cpu->paced / SAMPLES_PER_SLICE) %
					     host.threads);
	}
}

static void play_kernel(struct made_up_capture *capture, struct record_list *out)
{
	size_t stacks = host.stacks.samples.count;

	if (capture->announced < host.processes) {
		for (uint64_t sent = 0;
		     capture->announced < host.processes && sent < RECORDS_PER_DRAIN;
		     sent += capture->generation)
			capture->generation = announce(capture->announced++, out);
	} else if (capture->warmed < stacks) {
		uint64_t now = now_ns(), due;

		capture->warming_since = capture->warming_since ?: now;
		due = (now - capture->warming_since) *
		      MIN(WARMING_RATE, 5 * host.rate * host.cpus) / NS_PER_S;
		for (; capture->warmed < MIN(stacks, due); capture->warmed++)
			write_sample(capture, capture->warmed % host.cpus, now_ns(),
				     capture->warmed, capture->warmed % host.threads);
	} else if (host.start) {
		write_what_is_due(capture);
	}
}

static int drain_all(struct capture *base, struct record_list *out)
{
	struct made_up_capture *capture = (struct made_up_capture *)base;
	uint64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	int status = 0;

	if (capture->sampling)
		play_kernel(capture, out);

	uint64_t written_at = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	host.writing_ns += written_at - before;
	free_list_collect(&capture->free_list, now_ns());
	for (unsigned int cpu = 0; !status && cpu < host.cpus; cpu++) {
		struct perf_ring *ring = &capture->cpus[cpu].ring;
		size_t unfinished;

		if (backward_ring_has_unread(ring))
			status = backward_ring_copy(ring, &capture->copy)
					 ?: backward_ring_settle(ring, 0, &capture->copy)
					 ?: decode_samples(&capture->copy, cpu, out, &unfinished);
	}
	host.reading_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - written_at;
	return status;
}

static int drain_metadata(struct capture *capture, struct record_list *out)
{
	(void)capture, (void)out;
	return 0;
}

static int start_sampling(struct capture *capture, struct bd_error *error)
{
	(void)error;
	((struct made_up_capture *)capture)->sampling = true;
	return 0;
}

static void stop_sampling(struct capture *capture)
{
	((struct made_up_capture *)capture)->sampling = false;
}

/* It begins at time 0, so that it takes no process for gone. */
static int prepare_process_scan(const struct capture *capture, struct process_scan *scan)
{
	(void)capture;
	scan->link = -1;
	return 0;
}

static void count(const struct capture *capture, size_t event, struct bd_ledger *ledger)
{
	(void)capture;
	ledger->taken = event ? 0 : host.written;
}

static uint64_t written(const struct capture *capture, size_t event, size_t lane)
{
	return event ? 0 : ((const struct made_up_capture *)capture)->cpus[lane].written;
}

static void tear_down(struct capture *base)
{
	struct made_up_capture *capture = (struct made_up_capture *)base;

	for (unsigned int cpu = 0; cpu < host.cpus; cpu++)
		munmap((void *)capture->cpus[cpu].ring.data, host.ring_bytes);
	free(capture->cpus);
	ring_copy_deinit(&capture->copy);
	free_list_deinit(&capture->free_list);
}

/* The linker puts these two in place of the real ones. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*) */
int __wrap_capture_create(const struct capture_options *options, struct capture **capture,
			  struct bd_error *error);
long __wrap_sysconf(int name);
long __real_sysconf(int name);

int __wrap_capture_create(const struct capture_options *options, struct capture **capture,
			  struct bd_error *error)
{
	static const struct capture_backend backend = {
		.tear_down = tear_down,
		.start_sampling = start_sampling,
		.stop_sampling = stop_sampling,
		.detach = stop_sampling,
		.drain_metadata = drain_metadata,
		.drain_all = drain_all,
		.prepare_process_scan = prepare_process_scan,
		.count = count,
		.written = written,
	};
	struct made_up_capture *made = calloc(1, sizeof(*made));

	(void)error;
	if (!made || !(made->cpus = calloc(host.cpus, sizeof(*made->cpus))))
		abort();
	host.ring_bytes = options->ring_bytes;
	host.metadata_bytes = options->metadata_bytes;
	made->base = (struct capture){
		.backend = &backend,
		.facts = {host.cpus, host.cpus, .backend = "replay", .mapping_source = "replay"},
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.wake_fd = -1,
	};
	free_list_init(&made->free_list);
	made->base.facts.free_list = made->copy.free_list = &made->free_list;
	/* Shared, so that they are counted apart from the collector's own memory. */
	for (struct made_up_cpu *cpu = made->cpus; cpu < made->cpus + host.cpus; cpu++) {
		cpu->ring = (struct perf_ring){.control = &cpu->control, .size = host.ring_bytes};
		cpu->ring.data = mmap(NULL, host.ring_bytes, PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		if (cpu->ring.data == MAP_FAILED)
			abort();
	}
	*capture = &made->base;
	return 0;
}

long __wrap_sysconf(int name)
{
	return name == _SC_NPROCESSORS_ONLN ? host.cpus : __real_sysconf(name);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*) */
