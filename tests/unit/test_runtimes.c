/*
 * The runtime interface, with two made-up runtimes in one process. Toy keeps no frame pointers,
 * inlines, and describes its code in its memory, which here is the test's own. Plain only has
 * names.
 */
#include "support/test.h"

#include <semaphore.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "collector/runtimes/runtimes.h"
#include "runtime/frame_pointer.h"
#include "runtime/frames.h"
#include "runtime/interpreter.h"
#include "runtime/table.h"
#include "support/spaces.h"
#include "unwind/rule.h"

#define SPACE 1
#define CODE_BYTES 0x1000
#define TOY_CODE 0x10000
#define PLAIN_CODE 0x20000
#define OTHER_CODE 0x30000
#define LIBRARIES 0x40000
#define STACK 0x70000

static const struct toy_method {
	uint64_t frame_bytes;
	char name[8], inlined[8];
} toy_method = {24, "outer", "inner"};

static size_t toys_alive;
static struct runtime_process *toy_process;
static const char *toy_thread_name;

static bool is_in(const struct runtime_step *step, uint64_t code)
{
	return step->walk->pc - code < CODE_BYTES;
}

static int give_names(struct runtime_process *process, struct runtime_step *step,
		      const struct source_line *lines, size_t count)
{
	int frame = runtime_frame(*process->host->profile, "[made up]", lines, count);

	assert_true(frame > 0);
	step->frame = frame;
	return STEP_DONE;
}

static bool toy_owns_file(const char *path)
{
	return strcmp(path, "/libtoy.so") == 0;
}

static void toy_init(struct runtime_process *process)
{
	assert_int_equal(((struct toy_method *)process->state)->frame_bytes, 0);
	toys_alive++;
	toy_process = process;
}

static void toy_deinit(struct runtime_process *process)
{
	(void)process;
	toys_alive--;
}

static void *toy_begin_reading(struct runtime_process *process, const struct space *space)
{
	const struct toy_method *method = process->state;

	return space && (!method->frame_bytes || process->wants_thread_names)
		       ? calloc(1, sizeof(*method))
		       : NULL;
}

static void toy_read(void *reading, struct runtime_reader *reader)
{
	runtime_read(reader, (uintptr_t)&toy_method, reading, sizeof(toy_method));
}

static int toy_end_reading(struct runtime_process *process, void *reading)
{
	memcpy(process->state, reading, sizeof(toy_method));
	runtime_name_thread(process, gettid(), toy_thread_name);
	free(reading);
	return 0;
}

static int toy_name_frame(struct runtime_process *process, struct runtime_step *step)
{
	const struct toy_method *method = process->state;
	const struct source_line lines[] = {{method->inlined, "", "a.toy", 7},
					    {method->name, "", "a.toy", 3}};

	if (!is_in(step, TOY_CODE))
		return STEP_NOT_MINE;
	if (!method->frame_bytes && step->may_wait)
		return STEP_NEEDS_READING;
	return give_names(process, step, lines, method->frame_bytes ? ARRAY_SIZE(lines) : 0);
}

static int toy_unwind_frame(struct runtime_process *process, struct runtime_step *step)
{
	const struct toy_method *method = process->state;
	const struct unwind_rule rule = {.kind = RULE_COMMON,
					 .flags = RULE_GENERATED,
					 .cfa_offset = (int32_t)method->frame_bytes,
					 .return_at = -8,
					 .kept = PRESERVED_MASK};

	if (!is_in(step, TOY_CODE))
		return STEP_NOT_MINE;
	if (!method->frame_bytes)
		return step_cut(step, BD_CUT_UNREADABLE);
	step->moved = unwind_step(step->walk, &rule, &step->sample->sample.stack);
	return STEP_DONE;
}

static const struct runtime toy_runtime = {
	.name = "Toy",
	.owns_file = toy_owns_file,
	.state_size = sizeof(struct toy_method),
	.names_threads = true,
	.init = toy_init,
	.deinit = toy_deinit,
	.name_frame = toy_name_frame,
	.unwind_frame = toy_unwind_frame,
	.begin_reading = toy_begin_reading,
	.read = toy_read,
	.end_reading = toy_end_reading,
	.free_reading = free,
};

static bool plain_owns_file(const char *path)
{
	return strcmp(path, "/libplain.so") == 0;
}

static int plain_name_frame(struct runtime_process *process, struct runtime_step *step)
{
	return is_in(step, PLAIN_CODE)
		       ? give_names(process, step, &(struct source_line){"plain", "", "b", 1}, 1)
		       : STEP_NOT_MINE;
}

static const struct runtime plain_runtime = {
	.name = "Plain",
	.owns_file = plain_owns_file,
	.name_frame = plain_name_frame,
	.interpreter = &(struct interpreter_type){.walk = NO_WALK},
};

/* It names any frame after the runtime that it stands in for. */
static int fallback_name_frame(struct runtime_process *process, struct runtime_step *step)
{
	const char *name = process->stands_in_for ? process->stands_in_for->name : "nobody";

	name = process->is_superseded ? "superseded" : name;
	return give_names(process, step, &(struct source_line){name, "", "", 0}, 1);
}

static const struct runtime fallback_runtime = {.is_fallback = true,
						.name_frame = fallback_name_frame};

static struct world {
	struct test_spaces test;
	struct context context;
	struct runtimes runtimes;
	struct part part;
	uint64_t version;
	struct job *job; /* the one that has run */
	sem_t has_run;
	struct waiter waiter;
} world;

static void note_job(struct job *job, void *arg)
{
	(void)arg;
	world.job = job;
	sem_post(&world.has_run);
}

static void apply(struct record record)
{
	record.pid = record.tid = getpid();
	record.space = SPACE;
	record.time = now_ns();
	assert_int_equal(spaces_apply(&world.test.spaces, &record, &world.test.binaries), 0);
	world.part.apply(world.part.self, &record);
}

/* Without a path it is generated code. */
static void map_code(uint64_t start, const char *path)
{
	apply((struct record){.kind = RECORD_MAPPING,
			      .version = ++world.version,
			      .mapping = {start,
					  start + CODE_BYTES,
					  0,
					  path ? BACKING_FILE : BACKING_NONE,
					  {.inode = start, .size = 1},
					  path ?: "",
					  ""}});
}

static int set_up(void **state)
{
	static const struct runtime *const table[] = {&fallback_runtime, &plain_runtime,
						      &toy_runtime, NULL};
	static const struct bd_options options;
	static const struct logger log;

	(void)state;
	world = (struct world){
		.context = {.options = &options,
			    .log = &log,
			    .profile = profile_create(),
			    .urgent_pool = pool_create("test", 1, PRIORITY_HIGH, note_job, NULL),
			    .now = now_ns()}};
	world.part = runtimes_init(&world.runtimes, &world.context, &world.test.spaces, table);
	apply((struct record){.kind = RECORD_EXEC});
	map_code(TOY_CODE, NULL);
	map_code(PLAIN_CODE, NULL);
	map_code(OTHER_CODE, NULL);
	return sem_init(&world.has_run, 0, 0);
}

static int tear_down(void **state)
{
	(void)state;
	pool_destroy(world.context.urgent_pool);
	world.part.deinit(world.part.self);
	assert_int_equal(toys_alive, 0);
	test_spaces_deinit(&world.test);
	bd_profile_destroy(world.context.profile);
	return sem_destroy(&world.has_run);
}

static void finish_job(void)
{
	assert_int_equal(sem_wait(&world.has_run), 0);
	world.job->type->finish(world.job, ((struct pipeline_job *)world.job)->part);
	world.job->type->destroy(world.job);
}

/* Lets the merge pass the reading. Samples that have waited for it are then ready. */
static void finish_reading(void)
{
	finish_job();
	world.context.watermark = now_ns();
	world.part.poll(world.part.self);
}

static int no_native_rule(const struct runtime_step *step, uint64_t address,
			  const struct unwind_rule **rule)
{
	(void)step, (void)address;
	*rule = NULL;
	return 0;
}

/*
 * Toy, called by Plain, called by code of neither. Toy leaves the frame pointer at Plain's frame,
 * so following it from Toy's would skip Plain. Returns the names, innermost first, or "waits".
 */
static const char *walk_stack(enum bd_cut *cut)
{
	static const uint64_t words[] = {1, 2, PLAIN_CODE + 8, STACK + 40, OTHER_CODE + 8, 0, 0};
	static char names[128];
	const struct bd_profile *profile = world.context.profile;
	const struct stack_segment segment = {STACK, sizeof(words), (const uint8_t *)words};
	const struct record sample = {.kind = RECORD_SAMPLE,
				      .time = now_ns(),
				      .space = SPACE,
				      .sample.stack = {&segment, 1}};
	struct space_view view;
	struct unwind_walk walk;
	struct runtime_step step = {&sample, &view, &walk, .native_rule = no_native_rule};
	char *end = names;

	assert_true(spaces_peek(&world.test.spaces, SPACE, world.version, &view));
	unwind_begin(&walk, &(struct user_registers){{[REGISTER_PC] = TOY_CODE + 8,
						      [REGISTER_SP] = STACK,
						      [REGISTER_FP] = STACK + 24}});
	do {
		int status = runtimes_step(&world.runtimes, &step, true, &world.waiter);

		if (status == MUST_WAIT)
			return "waits";
		assert_int_equal(status, 0);

		const struct profile_frame *frame = &profile->frames.items[step.frame];

		for (size_t i = 0; i < frame->line_count; i++) {
			string_id name = profile->lines.items[frame->first_line + i].name;

			end = stpcpy(stpcpy(end, i ? "+" : ""), profile_string(profile, name));
		}
		end = stpcpy(end, ";");
	} while (step.moved);
	*cut = walk.cut;
	return names;
}

TEST(each_runtime_of_a_process_names_and_unwinds_its_own_frames)
{
	enum bd_cut cut;

	map_code(LIBRARIES, "/libtoy.so");
	map_code(LIBRARIES + CODE_BYTES, "/libplain.so");
	assert_string_equal(walk_stack(&cut), "waits");
	world.part.poll(world.part.self);
	assert_null(world.context.ready.first);
	finish_reading();
	assert_ptr_equal(world.context.ready.first, &world.waiter);
	assert_string_equal(walk_stack(&cut), "inner+outer;plain;Toy;");

	size_t frames = world.context.profile->frames.count;

	assert_string_equal(walk_stack(&cut), "inner+outer;plain;Toy;");
	assert_int_equal(world.context.profile->frames.count, frames);
}

TEST(a_runtime_is_asked_only_once_its_file_is_mapped)
{
	enum bd_cut cut;

	assert_string_equal(walk_stack(&cut), "nobody;nobody;");
	assert_int_equal(toys_alive, 0);
	map_code(LIBRARIES, "/libtoy.so");
	assert_string_equal(walk_stack(&cut), "waits");
	assert_int_equal(toys_alive, 1);
}

TEST(a_runtime_whose_file_has_another_name_is_found_by_its_contents)
{
	const struct record seen = {.time = now_ns(), .pid = getpid(), .space = SPACE};
	enum bd_cut cut;

	map_code(LIBRARIES, "/libtoy.so");
	world.part.poll(world.part.self);
	finish_reading();
	assert_string_equal(walk_stack(&cut), "inner+outer;Toy;Toy;");
	runtimes_attach(&world.runtimes, &seen, &plain_runtime, &(struct interpreter){0}, false);
	assert_string_equal(walk_stack(&cut), "inner+outer;plain;Toy;");
}

TEST(a_reading_is_dated_by_its_start_once_it_has_ended)
{
	uint64_t began = world.context.now;

	map_code(LIBRARIES, "/libtoy.so");
	world.part.poll(world.part.self);
	assert_int_equal(toy_process->read_at, 0);
	world.context.now += NS_PER_S;
	finish_reading();
	assert_int_equal(toy_process->read_at, began);
}

TEST(samples_do_not_wait_for_a_reading_that_is_stuck)
{
	enum bd_cut cut = BD_CUT_NONE;

	map_code(LIBRARIES, "/libtoy.so");
	assert_string_equal(walk_stack(&cut), "waits");
	world.part.poll(world.part.self);
	world.context.now += JOB_TIMEOUT_NS + 1;
	world.part.poll(world.part.self);
	assert_ptr_equal(world.context.ready.first, &world.waiter);
	assert_string_equal(walk_stack(&cut), ";");
	assert_int_equal(cut, BD_CUT_UNREADABLE);
	finish_reading();
	assert_string_equal(walk_stack(&cut), "inner+outer;Toy;Toy;");
}

TEST(a_process_keeps_its_state_until_it_is_forgotten_and_no_longer_read)
{
	map_code(LIBRARIES, "/libtoy.so");
	world.part.poll(world.part.self);
	apply((struct record){.kind = RECORD_SPACE_END});
	spaces_forget(&world.test.spaces, UINT64_MAX);
	world.part.poll(world.part.self);
	assert_int_equal(toys_alive, 1);
	finish_reading();
	assert_int_equal(toys_alive, 0);
}

/* The test's own memory plays the next program, which has the same data at the same address. */
static void check_reading_after(struct record unseen)
{
	enum bd_cut cut = BD_CUT_NONE;

	map_code(LIBRARIES, "/libtoy.so");
	assert_string_equal(walk_stack(&cut), "waits");
	unseen.pid = unseen.tid = getpid();
	unseen.time = now_ns();
	world.part.poll(world.part.self);
	finish_job();
	assert_null(world.context.ready.first);
	assert_true(world.context.hurry_to > unseen.time);

	assert_int_equal(spaces_apply(&world.test.spaces, &unseen, &world.test.binaries), 0);
	world.part.apply(world.part.self, &unseen);
	world.context.watermark = now_ns();
	world.part.poll(world.part.self);
	assert_ptr_equal(world.context.ready.first, &world.waiter);
	assert_string_equal(walk_stack(&cut), ";");
	assert_int_equal(cut, BD_CUT_UNREADABLE);
}

TEST(a_reading_after_the_address_space_has_ended_names_nothing)
{
	check_reading_after((struct record){.kind = RECORD_SPACE_END, .space = SPACE});
}

TEST(a_reading_after_an_exec_names_nothing_though_the_address_space_lives_on)
{
	check_reading_after((struct record){.kind = RECORD_EXEC, .space = SPACE + 1});
}

TEST(memory_is_not_opened_once_an_exec_would_go_unseen)
{
	map_code(LIBRARIES, "/libtoy.so");
	world.context.watermark = UINT64_MAX;
	world.part.poll(world.part.self);
	finish_job();
	world.part.poll(world.part.self);
	assert_int_equal(((struct toy_method *)toy_process->state)->frame_bytes, 0);
	finish_job();
}

TEST(the_fallback_stands_back_for_a_runtime_that_is_read_directly)
{
	enum bd_cut cut;

	map_code(LIBRARIES, "/libtoy.so");
	map_code(LIBRARIES + CODE_BYTES, "/libplain.so");
	world.part.poll(world.part.self);
	finish_reading();
	toy_process->is_read_directly = true;
	assert_string_equal(walk_stack(&cut), "inner+outer;plain;superseded;");
	for (int i = 0; i < 2; i++)
		runtime_give_up(toy_process, "Toy 9 cannot be read");
	assert_string_equal(walk_stack(&cut), "inner+outer;plain;Toy;");
	assert_int_equal(world.runtimes.notices.count, 1);
}

/* Returns the name, "waits", or "" for none. */
static const char *name_of_thread(uint32_t tid, const char *comm, uint64_t time)
{
	struct record sample = {
		.kind = RECORD_SAMPLE, .time = time, .pid = getpid(), .tid = tid, .space = SPACE};
	const char *name;

	snprintf(sample.comm, sizeof(sample.comm), "%s", comm);
	world.context.ready = (struct wait_queue){0};
	return runtimes_note_sample(&world.runtimes, &sample, &world.waiter, &name) ? "waits"
										    : name ?: "";
}

static void check_name_is_read(uint32_t tid, const char *comm, uint64_t time, const char *name)
{
	assert_string_equal(name_of_thread(tid, comm, time), "waits");
	world.context.now = time + 1;
	world.part.poll(world.part.self);
	finish_reading();
	assert_string_equal(name_of_thread(tid, comm, time), name);
}

TEST(a_thread_s_name_is_read_at_its_first_sample_and_whenever_it_may_have_changed)
{
	uint64_t time = now_ns();

	map_code(LIBRARIES, "/libtoy.so");
	toy_thread_name = "a name of more than fifteen bytes";
	check_name_is_read(gettid(), "a", time, toy_thread_name);
	assert_string_equal(name_of_thread(gettid(), "a", time + NS_PER_MS), toy_thread_name);
	toy_thread_name = "the kernel's has changed too";
	check_name_is_read(gettid(), "b", time + 2 * NS_PER_MS, toy_thread_name);
	toy_thread_name = "changed unseen";
	check_name_is_read(gettid(), "b", time + 2 * NS_PER_S, toy_thread_name);
	check_name_is_read(1, "gone", time + 3 * NS_PER_S, "");
}

TEST(frames_differ_by_what_they_are_inlined_into)
{
	const struct source_line a[] = {{"f", "", "x", 1}, {"g", "", "x", 2}};
	const struct source_line b[] = {{"f", "", "x", 1}, {"g", "", "x", 3}};
	struct bd_profile *profile = world.context.profile;
	int frame = runtime_frame(profile, "[m]", a, 2);

	assert_int_not_equal(runtime_frame(profile, "[m]", a, 1), frame);
	assert_int_not_equal(runtime_frame(profile, "[m]", b, 2), frame);
	assert_int_equal(runtime_frame(profile, "[m]", a, 2), frame);
}

TEST(a_reading_is_bounded_and_reads_only_its_own_process)
{
	struct runtime_reader reader;
	char bytes[sizeof(toy_method)];

	runtime_reader_init(&reader, getpid(), gettid(), now_ns(), NULL);
	assert_int_equal(runtime_read(&reader, 8, bytes, 1), -EFAULT);
	assert_int_equal(runtime_read(&reader, UINT64_MAX, bytes, 2), -EFAULT);
	assert_int_equal(runtime_read(&reader, (uintptr_t)&toy_method, bytes, sizeof(bytes)),
			 sizeof(bytes));
	assert_int_equal(
		runtime_read(&reader, (uintptr_t)&toy_method, bytes, READING_BYTES_MAX - 3),
		-E2BIG);
	runtime_reader_deinit(&reader);

	/* The pid was seen before this process began, so it was another's. */
	runtime_reader_init(&reader, getpid(), gettid(), 1, NULL);
	assert_int_equal(runtime_read(&reader, (uintptr_t)&toy_method, bytes, 1), -ESRCH);
	runtime_reader_deinit(&reader);
}

static void *read_after_leader(void *arg)
{
	struct runtime_reader reader;
	struct proc_stat stat;
	struct toy_method copy;

	(void)arg;
	while (proc_stat_of(getpid(), &stat) && stat.state != 'Z')
		usleep(1000);
	runtime_reader_init(&reader, getpid(), gettid(), now_ns(), NULL);
	_exit(runtime_read(&reader, (uintptr_t)&toy_method, &copy, sizeof(copy)) != sizeof(copy));
}

TEST(a_process_is_read_after_its_first_thread_has_exited)
{
	pid_t child = fork();
	pthread_t thread;
	int status;

	if (!child) {
		if (pthread_create(&thread, NULL, read_after_leader, NULL))
			_exit(2);
		syscall(SYS_exit, 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

TEST(the_table_is_complete)
{
	for (uint32_t kind = 0; kind < RUNTIME_KINDS; kind++)
		assert_non_null(interpreter_type_of(kind));
	assert_null(runtime_table[RUNTIMES_MAX]);
	for (const struct runtime *const *at = runtime_table; *at; at++) {
		const struct runtime *runtime = *at;

		assert_non_null(runtime->name);
		if (runtime->begin_reading)
			assert_true(runtime->read && runtime->end_reading && runtime->free_reading);
		if (runtime->name_frame || runtime->unwind_frame)
			assert_true(runtime->owns_file || runtime->interpreter ||
				    runtime->is_fallback);
	}
}

#define IN_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_WORLD(each_runtime_of_a_process_names_and_unwinds_its_own_frames),
		IN_WORLD(a_runtime_is_asked_only_once_its_file_is_mapped),
		IN_WORLD(a_runtime_whose_file_has_another_name_is_found_by_its_contents),
		IN_WORLD(a_reading_is_dated_by_its_start_once_it_has_ended),
		IN_WORLD(samples_do_not_wait_for_a_reading_that_is_stuck),
		IN_WORLD(a_process_keeps_its_state_until_it_is_forgotten_and_no_longer_read),
		IN_WORLD(a_reading_after_the_address_space_has_ended_names_nothing),
		IN_WORLD(a_reading_after_an_exec_names_nothing_though_the_address_space_lives_on),
		IN_WORLD(memory_is_not_opened_once_an_exec_would_go_unseen),
		IN_WORLD(the_fallback_stands_back_for_a_runtime_that_is_read_directly),
		IN_WORLD(
			a_thread_s_name_is_read_at_its_first_sample_and_whenever_it_may_have_changed),
		IN_WORLD(frames_differ_by_what_they_are_inlined_into),
		cmocka_unit_test(a_reading_is_bounded_and_reads_only_its_own_process),
		cmocka_unit_test(a_process_is_read_after_its_first_thread_has_exited),
		cmocka_unit_test(the_table_is_complete),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
