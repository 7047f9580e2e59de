/* The lifecycle of the pipeline's parts, and the assertions that guard it. */
#include "support/test.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "collector/pipeline/recorder.h"
#include "collector/pipeline/window.h"
#include "profile/selection.h"
#include "support/profiles.h"

/* Runs `body` in a child, and returns its wait status and what it wrote to standard error. */
static int run_in_child(void (*body)(void), char *output, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("stderr", 0);
	pid_t child = fork();
	int status = 0;

	if (!child) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		dup2(fd, STDERR_FILENO);
		body();
		_exit(0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	memset(output, 0, size);
	assert_in_range(pread(fd, output, size - 1, 0), 0, size);
	return status;
}

static void *use_context(void *context)
{
	context_check(context, 0);
	return NULL;
}

static void use_context_from_another_thread(void)
{
	struct context context = {.thread = pthread_self()};
	pthread_t other;

	pthread_create(&other, NULL, use_context, &context);
	pthread_join(other, NULL);
}

TEST(a_broken_invariant_aborts_a_test_and_says_where)
{
	char output[512];
	int status = run_in_child(use_context_from_another_thread, output, sizeof(output));

	assert_true(WIFSIGNALED(status));
	assert_int_equal(WTERMSIG(status), SIGABRT);
	assert_non_null(strstr(output, "user/collector/context/context.c:"));
	assert_non_null(strstr(output, "assertion failed: is_own_thread(context)"));
}

static void do_so_with_assertions_off(void)
{
	assertion_handler = NULL;
	use_context_from_another_thread();
}

TEST(with_assertions_off_nothing_is_aborted_or_printed)
{
	char output[512];

	assert_int_equal(run_in_child(do_so_with_assertions_off, output, sizeof(output)), 0);
	assert_string_equal(output, "");
}

static void remap_stack(void *self, struct selection *selection)
{
	uint32_t *stack = self;

	*stack = selection_stack(selection, *stack);
}

TEST(the_window_remaps_every_part_in_the_table)
{
	const struct bd_options options = {.window_ns = NS_PER_S, .window_bytes = GIB};
	struct context context = {.options = &options,
				  .profile = build_profile(),
				  .sampling = true,
				  .has_published = true};
	struct window window;
	uint32_t held[PARTS_MAX - 1];

	build_samples(context.profile, "main;gone", .time = BUILT_START + 1);
	build_samples(context.profile, "main;held", .time = BUILT_START + 2);
	build_samples(context.profile, "main;recent", .time = BUILT_START + 10 * NS_PER_S);
	context.now = context.profile->info.end;
	context.parts[0] = window_init(&window, &context);
	for (size_t i = 1; i < ARRAY_SIZE(held); i++) {
		held[i] = context.profile->samples.items[1].stack;
		context.parts[i] = (struct part){&held[i], .remap = remap_stack};
	}
	call_parts(&context, flush);

	struct bd_profile *profile = context.profile;

	assert_int_equal(profile->samples.count, 1);
	for (size_t i = 1; i < ARRAY_SIZE(held); i++) {
		profile->samples.items[0].stack = held[i];

		AUTO_FREE char *folded = written_profile(
			profile,
			(struct bd_write_options){.size = sizeof(struct bd_write_options),
						  .format = "folded"},
			NULL);

		assert_string_equal(folded, "app;main;held 1\n");
	}
	bd_profile_destroy(profile);
}

static void discard_job(struct job *job, void *unused __attribute__((unused)))
{
	job->type->destroy(job);
}

/* A recording never reads an entry again, so what was added to it would be missing there. */
TEST(no_loss_is_joined_to_one_that_the_first_block_has_taken)
{
	const struct bd_options options = {0};
	struct context context = {
		.options = &options,
		.profile = build_profile(),
		.urgent_pool = pool_create("test", 1, PRIORITY_NORMAL, discard_job, NULL),
		.now = BUILT_START,
		.sampling = true,
		.has_published = true,
	};
	const struct record loss = {.kind = RECORD_METADATA_LOST,
				    .time = BUILT_START,
				    .loss = {.count = 1, .end = BUILT_START}};
	struct live live = {.context = &context};
	struct ledgers ledgers;
	struct recorder recorder;
	struct summing summing = {.context = &context};
	int fd = memfd_create("recording", 0);

	context.parts[0] = recorder_init(&recorder, &context, &ledgers, &summing, &fd);
	context.parts[1] = ledgers_init(&ledgers, &context, &live, NULL);
	assert_int_equal(context.parts[0].start(&recorder), 0);
	ledgers_apply(&ledgers, &loss, false);
	ledgers_apply(&ledgers, &loss, false);
	assert_int_equal(context.profile->losses.count, 1);
	call_parts(&context, flush);
	assert_true(recorder.writing);
	ledgers_apply(&ledgers, &loss, false);
	assert_int_equal(context.profile->losses.count, 2);
	assert_int_equal(context.profile->losses.items[0].count, 2);
	pool_destroy(context.urgent_pool);
	call_parts(&context, deinit);
	bd_profile_destroy(context.profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_broken_invariant_aborts_a_test_and_says_where),
		cmocka_unit_test(with_assertions_off_nothing_is_aborted_or_printed),
		cmocka_unit_test(the_window_remaps_every_part_in_the_table),
		cmocka_unit_test(no_loss_is_joined_to_one_that_the_first_block_has_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
