/* The mappings that BPF reports, against perf's own records and against /proc/PID/maps. */
#include "support/test.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "capture/capture.h"
#include "capture/ring/decode.h"
#include "support/spaces.h"

#define PAGE 4096ULL
#define AREA_PAGES 600
#define CALLS 10000
#define CALLS_PER_ROUND 50
#define FILES 3
#define LOADERS 40
#define CPUS_MAX 1024

/* A child that waits for a byte before each step, and is a capture's only target. */
struct subject {
	pid_t pid;
	int socket;
	struct capture *capture;
};

static void await_turn(int socket)
{
	char byte = 0;

	if (write(socket, &byte, 1) != 1 || read(socket, &byte, 1) != 1)
		_exit(0);
}

/* False once the child has ended. */
static bool run_step(const struct subject *subject)
{
	char byte = 0;

	assert_int_equal(write(subject->socket, &byte, 1), 1);
	return read(subject->socket, &byte, 1) == 1;
}

static struct subject start_subject(void (*work)(int socket))
{
	struct capture_targets targets = {0};
	struct process_scan scan = {0};
	struct bd_error error;
	int sockets[2];
	char byte;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);

	struct subject subject = {.pid = fork(), .socket = sockets[0]};
	const struct capture_options options = {
		.ring_bytes = 64 * KIB, .metadata_bytes = 4 * MIB, .targets = &targets};

	if (!subject.pid) {
		close(sockets[0]);
		await_turn(sockets[1]);
		work(sockets[1]);
		_exit(0);
	}
	close(sockets[1]);
	assert_int_equal(read(subject.socket, &byte, 1), 1);
	assert_int_equal(
		vec_push(&targets.processes, (struct process_target){subject.pid, true, false}), 0);
	if (capture_create(&options, &subject.capture, &error))
		fail_msg("%s", error.message);
	assert_string_not_equal(capture_facts(subject.capture)->mapping_source, "perf/mmap2");
	assert_int_equal(capture_prepare_process_scan(subject.capture, &scan), 0);
	assert_int_equal(process_scan_run(&scan), 0);
	process_scan_deinit(&scan);
	vec_free(&targets.processes);
	return subject;
}

static void end_subject(struct subject *subject)
{
	int status;

	close(subject->socket);
	assert_int_equal(waitpid(subject->pid, &status, 0), subject->pid);
	assert_int_equal(status, 0);
	capture_destroy(subject->capture);
}

/* ---- Against /proc ---- */

static void random_call(uint64_t *seed, char *area, const int *files)
{
	static const int protections[] = {PROT_NONE,
					  PROT_READ,
					  PROT_READ | PROT_WRITE,
					  PROT_READ | PROT_EXEC,
					  PROT_READ | PROT_EXEC,
					  PROT_READ | PROT_WRITE | PROT_EXEC};
	char *at = area + random_below(seed, AREA_PAGES - 40) * PAGE;
	char *to = area + random_below(seed, AREA_PAGES - 40) * PAGE;
	size_t size = (1 + random_below(seed, random_below(seed, 8) ? 4 : 20)) * PAGE;
	size_t new_size = (1 + random_below(seed, 20)) * PAGE;
	int protection = protections[random_below(seed, ARRAY_SIZE(protections))];
	/* Offsets that follow the address let neighbours merge. */
	off_t offset = random_below(seed, 2) ? at - area : (off_t)(random_below(seed, 50) * PAGE);
	uint64_t call = random_below(seed, 10);

	/* Many of these fail, on a hole or across mappings; some fail half done. */
	if (call < 3)
		(void)!mmap(at, size, protection, MAP_PRIVATE | MAP_FIXED,
			    files[random_below(seed, FILES)], offset);
	else if (call < 4)
		(void)!mmap(at, size, protection, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0);
	else if (call < 7)
		mprotect(at, size, protection);
	else if (call < 8)
		(void)!mremap(at, size, new_size, MREMAP_MAYMOVE | MREMAP_FIXED, to);
	else if (call < 9)
		(void)!mremap(at, size, new_size, 0);
	else
		munmap(at, size);
}

static char *random_area;

static void make_random_calls(int socket)
{
	int files[FILES];
	uint64_t seed = 0;

	for (size_t i = 0; i < FILES; i++)
		files[i] = memfd_create("random", 0);
	for (size_t call = 1; call <= CALLS; call++) {
		random_call(&seed, random_area, files);
		if (call % CALLS_PER_ROUND == 0)
			await_turn(socket);
	}
}

/* Returns the number of executable pages, all of which must be as BPF has said. */
static size_t compare_with_proc(pid_t pid, const struct mappings *seen)
{
	CLEANUP(record_list_clear) struct record_list listed = {0};
	uint64_t area = (uintptr_t)random_area;
	AUTO_FREE char *text = NULL;
	size_t pages = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	assert_int_equal(read_file_at(AT_FDCWD, path, 4 * MIB, &text, NULL), 0);
	assert_int_equal(parse_maps(text, 0, &listed), 0);
	queue_for_each(record, &listed) {
		const struct mapping_record *truth = &record->mapping;

		if (truth->start < area || truth->start >= area + AREA_PAGES * PAGE)
			continue;
		for (uint64_t at = truth->start; at < truth->end; at += PAGE, pages++) {
			const struct mapping *mapping = mappings_find(seen, at);

			assert_non_null(mapping);

			bool has_file = mapping->binary && !mapping->binary->moved;

			assert_int_equal(has_file ? mapping->binary->identity.inode : 0,
					 truth->backing == BACKING_FILE ? truth->file.inode : 0);
			if (!has_file)
				continue;
			assert_int_equal(mapping->offset - mapping->start,
					 truth->offset - truth->start);
			assert_string_equal(mapping->binary->path, truth->path);
		}
	}
	return pages;
}

TEST(mappings_agree_with_proc_through_random_calls)
{
	struct test_spaces test = {0};
	uint64_t space = 0, version = 0;
	size_t pages = 0;

	random_area = mmap(NULL, AREA_PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(random_area, MAP_FAILED);

	struct subject subject = start_subject(make_random_calls);

	while (run_step(&subject)) {
		CLEANUP(record_list_clear) struct record_list records = {0};

		assert_int_equal(capture_drain_metadata(subject.capture, &records), 0);
		queue_for_each(record, &records) {
			assert_int_not_equal(record->kind, RECORD_METADATA_LOST);
			if (record->kind != RECORD_MAPPING)
				continue;
			space = record->space;
			assert_int_equal(record->version, ++version);
			assert_int_equal(spaces_apply(&test.spaces, record, &test.binaries), 0);
		}
		pages += compare_with_proc(subject.pid, spaces_find(&test.spaces, space)->mappings);
	}
	print_message("%zu pages compared, %zu mappings sent\n", pages, (size_t)version);
	assert_true(pages > CALLS);
	end_subject(&subject);
	test_spaces_deinit(&test);
}

/* ---- Against perf ---- */

static void run_to_end(char *const *argv)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		if (argv)
			execvp(argv[0], argv);
		_exit(argv || !dlopen("libresolv.so.2", RTLD_NOW));
	}
	if (waitpid(pid, &status, 0) != pid || status)
		_exit(1);
}

static void load_and_compile(int socket)
{
	char *const compile[] = {"gcc", "-c", "-xc", "/dev/null", "-o", "/dev/null", NULL};

	for (int i = 0; i < LOADERS; i++) {
		run_to_end(NULL);
		run_to_end((char *const[]){"true", NULL});
	}
	run_to_end(compile);
	await_turn(socket);
}

static void listen_to_perf(pid_t pid, struct perf_ring *rings, size_t count)
{
	for (size_t cpu = 0; cpu < count; cpu++) {
		struct perf_event_attr attr = {
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.sample_type = NOTICE_SAMPLE_TYPE,
			.sample_id_all = 1,
			.inherit = 1,
			.mmap = 1,
			.mmap2 = 1,
		};
		int fd = perf_event_open(&attr, pid, (int)cpu);

		if (fd != -ENODEV)
			assert_int_equal(perf_ring_map(&rings[cpu], fd, 256 * KIB, false), 0);
	}
}

static void read_perf(struct perf_ring *rings, size_t count, struct record_list *out)
{
	CLEANUP(ring_copy_deinit) struct ring_copy copy = {0};

	for (struct perf_ring *ring = rings; ring < rings + count; ring++) {
		if (!ring->control)
			continue;
		assert_int_equal(forward_ring_read(ring, &copy), 0);
		for (size_t i = 0; i < copy.offsets.count; i++)
			assert_int_equal(decode_notice(ring_copy_record(&copy, i),
						       &(struct notice_source){0}, out),
					 0);
		perf_ring_unmap(ring);
	}
}

static bool is_same(const struct record *a, const struct record *b)
{
	const struct mapping_record *x = &a->mapping, *y = &b->mapping;

	return b->kind == RECORD_MAPPING && a->pid == b->pid && x->start == y->start &&
	       x->end == y->end && x->offset == y->offset && x->backing == y->backing &&
	       (x->backing != BACKING_FILE || ((uint32_t)x->file.inode == (uint32_t)y->file.inode &&
					       strcmp(x->path, y->path) == 0));
}

/* Returns the number of mappings in `some`. */
static size_t assert_all_among(const struct record_list *some, const struct record_list *others,
			       const char *missed_by)
{
	size_t count = 0;

	queue_for_each(record, some) {
		bool found = false;

		assert_int_not_equal(record->kind, RECORD_METADATA_LOST);
		if (record->kind != RECORD_MAPPING)
			continue;
		queue_for_each(other, others)
			found |= is_same(record, other);
		if (!found)
			fail_msg("%s missed %s at %zx in %u", missed_by, record->mapping.path,
				 (size_t)record->mapping.start, record->pid);
		count++;
	}
	return count;
}

TEST(mappings_agree_with_perf_for_loaders_and_a_compiler)
{
	CLEANUP(record_list_clear) struct record_list by_bpf = {0};
	CLEANUP(record_list_clear) struct record_list by_perf = {0};
	static struct perf_ring rings[CPUS_MAX];
	struct subject subject = start_subject(load_and_compile);
	size_t cpus = MIN(capture_facts(subject.capture)->cpu_count, CPUS_MAX);

	listen_to_perf(subject.pid, rings, cpus);
	assert_true(run_step(&subject));
	assert_int_equal(capture_drain_metadata(subject.capture, &by_bpf), 0);
	read_perf(rings, cpus, &by_perf);

	size_t count = assert_all_among(&by_perf, &by_bpf, "BPF");

	print_message("%zu mappings from perf, %zu from BPF\n", count,
		      assert_all_among(&by_bpf, &by_perf, "perf"));
	assert_true(count > (size_t)5 * LOADERS);
	end_subject(&subject);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(mappings_agree_with_proc_through_random_calls),
		cmocka_unit_test(mappings_agree_with_perf_for_loaders_and_a_compiler),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
