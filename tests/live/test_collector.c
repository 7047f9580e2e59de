/* The collector through backdraft.h, as a program that embeds it uses it. */
#include "support/test.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>

#include "backdraft.h"
#include "base/util.h"
#include "workloads/spin.h"

#define check(call)                                                                                \
	({                                                                                         \
		struct bd_error error = {0};                                                       \
		if (call)                                                                          \
			fail_msg("%s: %s", #call, error.message);                                  \
	})

FRAME static void earlier_phase(int milliseconds)
{
	SPIN_MS(milliseconds);
}

FRAME static void later_phase(int milliseconds)
{
	SPIN_MS(milliseconds);
}

static struct bd_collector *watch_ourselves(struct bd_options options)
{
	const struct bd_target ourselves = {
		.size = sizeof(ourselves), .kind = BD_TARGET_PROCESS, .pid = getpid()};
	struct bd_collector *collector = NULL;

	options.size = sizeof(options);
	options.no_dwarf = true;
	check(bd_collector_create(&options, &collector, &error));
	check(bd_collector_add_target(collector, &ourselves, &error));
	check(bd_collector_start(collector, &error));
	return collector;
}

static uint64_t samples_in(struct bd_collector *collector, const char *function)
{
	struct bd_function functions[200];
	struct bd_profile *profile = NULL;
	uint64_t total = 0, weight;

	check(bd_collector_snapshot(collector, &profile, &error));

	int count = bd_profile_hottest(profile, 0, functions, ARRAY_SIZE(functions), &weight);

	for (int i = 0; i < count; i++)
		total += strncmp(functions[i].name, function, strlen(function))
				 ? 0
				 : functions[i].total;
	bd_profile_destroy(profile);
	return total;
}

static struct bd_stats stats_of(struct bd_collector *collector)
{
	struct bd_stats stats = {.size = sizeof(stats)};

	assert_int_equal(bd_collector_stats(collector, &stats), 0);
	return stats;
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

static size_t entries_in(const char *path)
{
	DIR *directory = opendir(path);
	size_t count = 0;

	assert_non_null(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

TEST(two_collectors_work_side_by_side_and_leave_no_descriptor)
{
	size_t descriptors = entries_in("/proc/self/fd");
	struct bd_collector *slow = watch_ourselves((struct bd_options){.frequency = 499});
	struct bd_collector *fast = watch_ourselves((struct bd_options){.frequency = 1999});

	earlier_phase(300);
	assert_in_range(samples_in(slow, "earlier_phase"), 90, 225);
	bd_collector_destroy(slow);
	assert_in_range(samples_in(fast, "earlier_phase"), 360, 900);
	bd_collector_destroy(fast);
	assert_int_equal(entries_in("/proc/self/fd"), descriptors);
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
	assert_int_equal(bd_collector_start(collector, &error), -EINVAL);
	assert_non_null(strstr(error.message, "no target"));
	assert_int_equal(bd_collector_add_event(collector, &wall, &error), 0);
	assert_int_equal(bd_collector_add_event(collector, &wall, &error), -EEXIST);
	assert_int_equal(bd_collector_add_event(collector, &off_cpu, &error), -EINVAL);
	bd_collector_destroy(collector);
	collector = watch_ourselves((struct bd_options){0});
	assert_int_equal(bd_collector_start(collector, &error), -EBUSY);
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
		cmocka_unit_test(two_collectors_work_side_by_side_and_leave_no_descriptor),
		cmocka_unit_test(calls_out_of_turn_are_refused_with_a_reason),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
