#include "support/collectors.h"

#include <dirent.h>

#include "base/text.h"
#include "base/util.h"
#include "support/test.h"

const struct bd_target *ourselves(void)
{
	static __thread struct bd_target target;

	target = (struct bd_target){
		.size = sizeof(target), .kind = BD_TARGET_PROCESS, .pid = getpid()};
	return &target;
}

struct bd_collector *watch_ourselves(struct bd_options options)
{
	struct bd_collector *collector = NULL;

	options.size = sizeof(options);
	options.no_dwarf = true;
	check(bd_collector_create(&options, &collector, &error));
	check(bd_collector_add_target(collector, ourselves(), &error));
	check(bd_collector_start(collector, &error));
	return collector;
}

struct bd_stats stats_of(struct bd_collector *collector)
{
	struct bd_stats stats = {.size = sizeof(stats)};

	assert_int_equal(bd_collector_stats(collector, &stats), 0);
	return stats;
}

uint64_t weight_in(const struct bd_profile *profile, const char *function)
{
	struct bd_function functions[200];
	uint64_t total = 0, weight;
	int count = bd_profile_hottest(profile, 0, functions, ARRAY_SIZE(functions), &weight);

	for (int i = 0; i < count; i++)
		total += text_starts_with(functions[i].name, function) ? functions[i].total : 0;
	return total;
}

uint64_t samples_in(struct bd_collector *collector, const char *function)
{
	struct bd_profile *profile = NULL;

	check(bd_collector_snapshot(collector, &profile, &error));

	uint64_t total = weight_in(profile, function);

	bd_profile_destroy(profile);
	return total;
}

size_t entries_in(const char *directory_path)
{
	DIR *directory = opendir(directory_path);
	size_t count = 0;

	assert_non_null(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

void wait_until_alone(void)
{
#ifdef __SANITIZE_THREAD__
	const size_t alone = 4;
#else
	const size_t alone = 3; /* with "." and ".." */
#endif
	uint64_t deadline = now_ns() + 50 * NS_PER_S;

	for (; entries_in("/proc/self/task") > alone; usleep(2000))
		assert_true(now_ns() < deadline);
}
