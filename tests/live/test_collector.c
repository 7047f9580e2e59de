/* The collector through backdraft.h, as a program that embeds it uses it. */
#include "support/test.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>

#include "backdraft.h"
#include "base/util.h"
#include "support/collectors.h"
#include "workloads/spin.h"

FRAME static void earlier_phase(int milliseconds)
{
	SPIN_MS(milliseconds);
}

FRAME static void later_phase(int milliseconds)
{
	SPIN_MS(milliseconds);
}

TEST(a_snapshot_holds_all_up_to_its_instant_while_sampling_goes_on)
{
	struct bd_collector *collector = watch_ourselves((struct bd_options){.frequency = 997});

	earlier_phase(200);

	uint64_t earlier = samples_in(collector, "earlier_phase");

	assert_in_range(earlier, 120, 300);
	later_phase(200);
	check(bd_collector_stop(collector, &error));
	assert_int_equal(samples_in(collector, "earlier_phase"), earlier);
	assert_in_range(samples_in(collector, "later_phase"), 120, 300);

	struct bd_stats stats = stats_of(collector);

	assert_int_equal(stats.samples.taken, stats.samples.delivered);
	bd_collector_destroy(collector);
}

TEST(a_window_forgets_the_past_and_names_code_that_comes_back)
{
	struct bd_collector *collector =
		watch_ourselves((struct bd_options){.frequency = 997, .window_ns = 2 * NS_PER_S});

	earlier_phase(100);
	/* Long enough for the profile to be replaced twice. */
	for (uint64_t end = now_ns() + 6500 * NS_PER_MS; now_ns() < end; usleep(50000))
		later_phase(10);
	assert_int_equal(samples_in(collector, "earlier_phase"), 0);
	assert_true(samples_in(collector, "later_phase") > 20);
	earlier_phase(50);
	assert_true(samples_in(collector, "earlier_phase") > 10);
	assert_int_equal(stats_of(collector).window_evicted, 0);
	bd_collector_destroy(collector);
}

TEST(a_window_keeps_to_its_memory_limit_and_counts_what_that_costs)
{
	const uint64_t limit = 192 * KIB;
	struct bd_collector *collector = watch_ourselves((struct bd_options){
		.frequency = 9973, .window_ns = 600 * NS_PER_S, .window_bytes = limit});

	earlier_phase(100);
	later_phase(1200);
	assert_int_equal(samples_in(collector, "earlier_phase"), 0);
	assert_true(samples_in(collector, "later_phase") > 100);
	assert_true(stats_of(collector).window_evicted > 1000);
	assert_true(stats_of(collector).profile_bytes < 2 * limit);
	bd_collector_destroy(collector);
}

struct story {
	char text[1024];
	uint64_t last_time;
	bool ended;
};

static void tell(void *context, const struct bd_occurrence *occurrence)
{
	struct story *story = context;
	const struct bd_field *field = &occurrence->fields[occurrence->field_count - 1];
	size_t length = strlen(story->text);
	char *end = story->text + length;

	assert_true(occurrence->time >= story->last_time);
	story->last_time = occurrence->time;
	if (occurrence->pid == getpid() ||
	    (occurrence->kind == BD_OCCURRENCE_MMAP && strcmp(field->text, "[vdso]") != 0))
		return;
	if (field->kind == BD_FIELD_TEXT)
		snprintf(end, sizeof(story->text) - length, "%s %s, ", occurrence->event,
			 strrchr(field->text, '/') ?: field->text);
	else
		snprintf(end, sizeof(story->text) - length, "%s %s=%d, ", occurrence->event,
			 field->name,
			 field->number == (uint64_t)gettid() ? -1 : (int)field->number);
	story->ended = occurrence->kind == BD_OCCURRENCE_EXIT;
}

TEST(a_child_s_life_is_told_in_order_through_the_descriptor)
{
	struct story story = {0};
	struct bd_collector *collector = watch_ourselves((struct bd_options){
		.on_occurrence = tell, .context = &story, .live_processes = true});
	struct pollfd ready = {.fd = bd_collector_fd(collector), .events = POLLIN};
	pid_t child = fork();

	if (!child)
		_exit(execl("/bin/false", "false", NULL));
	assert_int_equal(waitpid(child, NULL, 0), child);
	while (!story.ended) {
		assert_int_equal(poll(&ready, 1, 30000), 1);
		check(bd_collector_step(collector, &error));
	}
	assert_string_equal(story.text,
			    "fork parent_tid=-1, exec /false, mmap [vdso], exit status=1, ");
	bd_collector_destroy(collector);
}

static void expect_labels(struct bd_collector *collector, const char *labels)
{
	struct bd_task task = {.size = sizeof(task)};
	size_t labelled = 0;
	struct bd_profile *profile = NULL;

	check(bd_collector_snapshot(collector, &profile, &error));
	for (size_t i = 0; bd_profile_task(profile, i, &task) == 0; i++) {
		if (*task.labels)
			assert_string_equal(task.labels, labels);
		labelled += *task.labels != '\0';
	}
	assert_true(labelled > 0);
	bd_profile_destroy(profile);
}

static void *start_labelled(void *labels)
{
	struct bd_collector *collector = watch_ourselves((struct bd_options){.frequency = 499});

	check(bd_collector_set_labels(collector, ourselves(), labels, &error));
	return collector;
}

TEST(two_collectors_do_not_disturb_each_other)
{
	size_t descriptors = entries_in("/proc/self/fd");
	pthread_t other;
	void *slow;

	assert_int_equal(pthread_create(&other, NULL, start_labelled, "who=slow"), 0);

	struct bd_collector *fast = start_labelled("who=fast");

	pthread_join(other, &slow);
	check(bd_collector_set_frequency(fast, 0, 1999, &error));
	earlier_phase(300);
	assert_in_range(samples_in(slow, "earlier_phase"), 90, 225);
	expect_labels(slow, "who=slow");
	bd_collector_destroy(slow);
	later_phase(300);
	check(bd_collector_stop(fast, &error));
	assert_in_range(samples_in(fast, "earlier_phase"), 360, 900);
	assert_in_range(samples_in(fast, "later_phase"), 360, 900);
	expect_labels(fast, "who=fast");
	assert_int_equal(stats_of(fast).samples.taken, stats_of(fast).samples.delivered);
	bd_collector_destroy(fast);
	wait_until_alone();
	assert_int_equal(entries_in("/proc/self/fd"), descriptors);
}

TEST(a_snapshot_that_was_begun_is_announced_and_taken)
{
	struct bd_collector *collector = watch_ourselves((struct bd_options){.frequency = 997});
	struct pollfd ready = {.fd = bd_collector_fd(collector), .events = POLLIN};
	struct bd_profile *profile;

	earlier_phase(200);
	check(bd_collector_begin_snapshot(collector, 0, &error));
	assert_int_equal(bd_collector_begin_snapshot(collector, 0, NULL), -EBUSY);
	later_phase(50);
	do {
		assert_int_equal(poll(&ready, 1, 30000), 1);
		check(bd_collector_step(collector, &error));
	} while (bd_collector_take_snapshot(collector, &profile, NULL) == -EAGAIN);
	assert_in_range(weight_in(profile, "earlier_phase"), 120, 300);
	assert_int_equal(weight_in(profile, "later_phase"), 0);
	bd_profile_destroy(profile);

	/* Other calls come after it, and do not swallow the news. */
	check(bd_collector_begin_snapshot(collector, 0, &error));
	check(bd_collector_stop(collector, &error));
	assert_int_equal(poll(&ready, 1, 0), 1);
	check(bd_collector_take_snapshot(collector, &profile, &error));
	bd_profile_destroy(profile);
	check(bd_collector_step(collector, &error));
	assert_int_equal(poll(&ready, 1, 0), 0);
	check(bd_collector_begin_snapshot(collector, 0, &error));
	bd_collector_destroy(collector);
}

struct tally {
	uint64_t samples, unread;
};

static void count_occurrence(void *context, const struct bd_occurrence *occurrence)
{
	struct tally *tally = context;

	if (occurrence->kind == BD_OCCURRENCE_SAMPLE) {
		assert_string_equal(occurrence->task->labels, "team=db");
		assert_int_equal(occurrence->task->pid, getpid());
		tally->samples++;
	} else if (strcmp(occurrence->fields[0].text, "unread") == 0) {
		tally->unread += occurrence->fields[1].number;
	}
}

TEST(live_samples_carry_labels_and_those_past_the_limit_are_counted)
{
	struct tally tally = {0};
	const struct bd_options options = {.size = sizeof(options),
					   .no_dwarf = true,
					   .on_occurrence = count_occurrence,
					   .context = &tally,
					   .occurrence_limit = 10};
	const struct bd_event clock = {
		.size = sizeof(clock), .name = "cpu-clock", .frequency = 997, .live = true};
	struct bd_collector *collector = NULL;

	check(bd_collector_create(&options, &collector, &error));
	check(bd_collector_add_target(collector, ourselves(), &error));
	check(bd_collector_add_event(collector, &clock, &error));
	check(bd_collector_set_labels(collector, ourselves(), "team=db", &error));
	check(bd_collector_start(collector, &error));
	earlier_phase(200);
	check(bd_collector_stop(collector, &error));
	assert_in_range(tally.samples, 10, 20);
	assert_int_equal(tally.samples + tally.unread, stats_of(collector).samples.delivered);
	bd_collector_destroy(collector);
}

static enum bd_resolution resolve_slowly(void *context, const char *cgroup,
					 struct bd_container *container)
{
	atomic_int *stage = context;

	(void)cgroup;
	(void)container;
	*stage = 1;
	/* Longer than the collector waits for a job that hangs. */
	usleep(1500000);
	*stage = 2;
	return BD_RESOLVE_DECLINED;
}

TEST(a_small_backlog_loses_no_count)
{
	atomic_int stage = 0;
	/* The resolver keeps the samples waiting. */
	struct bd_collector *collector =
		watch_ourselves((struct bd_options){.frequency = 4999,
						    .backlog_bytes = MIB,
						    .resolve = resolve_slowly,
						    .context = &stage});
	uint64_t unwound = 0;

	earlier_phase(300);
	do {
		usleep(1000);
		for (size_t cut = 0; cut < BD_CUT_SLOTS; cut++)
			unwound += stats_of(collector).stacks[cut];
	} while (!unwound && stage < 2);
	assert_true(stage > 0);
	assert_true(unwound > 0);
	check(bd_collector_stop(collector, &error));

	struct bd_ledger ledger = stats_of(collector).samples;

	assert_true(ledger.delivered > 500);
	assert_int_equal(ledger.taken, ledger.delivered + ledger.overwritten + ledger.dropped);
	bd_collector_destroy(collector);
}

TEST(destroying_waits_for_the_resolver)
{
	atomic_int stage = 0;
	struct bd_collector *collector =
		watch_ourselves((struct bd_options){.resolve = resolve_slowly, .context = &stage});

	while (!stage)
		usleep(1000);
	bd_collector_destroy(collector);
	assert_int_equal(stage, 2);
	stage = 3;
	usleep(200000);
	assert_int_equal(stage, 3);
}

TEST(calls_out_of_turn_are_refused_with_a_reason)
{
	const struct bd_event wall = {.size = sizeof(wall), .name = "wall"};
	const struct bd_event off_cpu = {.size = sizeof(off_cpu), .name = "off-cpu"};
	struct bd_collector *collector;
	struct bd_profile *profile;
	struct bd_error error;

	assert_int_equal(bd_collector_create(NULL, &collector, &error), 0);
	assert_int_equal(bd_collector_snapshot(collector, &profile, &error), -EINVAL);
	assert_int_equal(bd_collector_add_target(collector, ourselves(), &error), 0);
	assert_int_equal(bd_collector_remove_target(collector, ourselves(), &error), 0);
	assert_int_equal(bd_collector_remove_target(collector, ourselves(), &error), -ENOENT);
	assert_int_equal(bd_collector_start(collector, &error), -EINVAL);
	assert_non_null(strstr(error.message, "no target"));
	assert_int_equal(bd_collector_add_event(collector, &wall, &error), 0);
	assert_int_equal(bd_collector_add_event(collector, &wall, &error), -EEXIST);
	assert_int_equal(bd_collector_add_event(collector, &off_cpu, &error), -EINVAL);
	bd_collector_destroy(collector);
	collector = watch_ourselves((struct bd_options){0});
	assert_int_equal(bd_collector_start(collector, &error), -EBUSY);
	assert_int_equal(bd_collector_add_target(collector, ourselves(), &error), -EBUSY);
	assert_int_equal(bd_collector_remove_target(collector, ourselves(), &error), -EBUSY);
	assert_int_equal(bd_collector_set_frequency(collector, 1, 100, &error), -ENOENT);
	assert_int_equal(bd_collector_take_snapshot(collector, &profile, &error), -EINVAL);
	assert_int_equal(bd_collector_finish_recording(collector, NULL, &error), -EINVAL);
	bd_collector_destroy(collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_snapshot_holds_all_up_to_its_instant_while_sampling_goes_on),
		cmocka_unit_test(a_window_forgets_the_past_and_names_code_that_comes_back),
		cmocka_unit_test(a_window_keeps_to_its_memory_limit_and_counts_what_that_costs),
		cmocka_unit_test(a_child_s_life_is_told_in_order_through_the_descriptor),
		cmocka_unit_test(two_collectors_do_not_disturb_each_other),
		cmocka_unit_test(a_snapshot_that_was_begun_is_announced_and_taken),
		cmocka_unit_test(live_samples_carry_labels_and_those_past_the_limit_are_counted),
		cmocka_unit_test(a_small_backlog_loses_no_count),
		cmocka_unit_test(destroying_waits_for_the_resolver),
		cmocka_unit_test(calls_out_of_turn_are_refused_with_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
