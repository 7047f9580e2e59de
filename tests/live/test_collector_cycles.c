/*
 * A collector leaves its process as it found it. $BACKDRAFT_CYCLES is how many are made, started,
 * stopped and destroyed.
 */
#include "support/test.h"

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/text.h"
#include "base/util.h"
#include "base/vec.h"
#include "support/allocator.h"
#include "support/collectors.h"
#include "workloads/spin.h"

#define DEFAULT_CYCLES 12
#define VARIANTS 4
/* glibc keeps the stacks of up to 40 MiB of threads, and the top of its heap. */
#define ANONYMOUS_SLACK (96 * MIB)

static const struct object_kind {
	const char *field; /* in /proc/self/fdinfo */
	int (*next_id)(__u32 id, __u32 *next);
} object_kinds[] = {
	{"\nprog_id:", bpf_prog_get_next_id},
	{"\nmap_id:", bpf_map_get_next_id},
	{"\nlink_id:", bpf_link_get_next_id},
	{"\nbtf_id:", bpf_btf_get_next_id},
};

static VEC(struct object {
	const struct object_kind *kind;
	uint32_t id;
}) objects;

/* Notes the BPF objects that we hold, and checks that no descriptor would survive an exec. */
static void inspect_descriptors(const bool *inherited, size_t inherited_count)
{
	DIR *directory = opendir("/proc/self/fdinfo");

	assert_non_null(directory);
	for (struct dirent *entry; (entry = readdir(directory));) {
		size_t fd = strtoul(entry->d_name, NULL, 10);
		AUTO_FREE char *text = NULL;

		if ((fd < inherited_count && inherited[fd]) ||
		    read_file_at(dirfd(directory), entry->d_name, MIB, &text, NULL))
			continue;
		assert_true(strtoul(strstr(text, "flags:") + strlen("flags:"), NULL, 8) &
			    O_CLOEXEC);
		for (size_t i = 0; i < ARRAY_SIZE(object_kinds); i++) {
			const char *at = strstr(text, object_kinds[i].field);
			uint32_t id = at ? strtoul(strchr(at, ':') + 1, NULL, 10) : 0;

			if (id)
				assert_int_equal(
					vec_push(&objects, (struct object){&object_kinds[i], id}),
					0);
		}
	}
	closedir(directory);
}

/* The kernel frees some after a grace period. It gives no id out twice. */
static void expect_objects_gone(void)
{
	uint64_t deadline = now_ns() + 60 * NS_PER_S;

	vec_for_each(object, &objects) {
		for (__u32 next;
		     !object->kind->next_id(object->id - 1, &next) && next == object->id;) {
			if (now_ns() > deadline)
				fail_msg("%s %u is still there", object->kind->field + 1,
					 object->id);
			usleep(10000);
		}
	}
}

struct footprint {
	long blocks;
	size_t descriptors, named_mappings;
	uint64_t anonymous_bytes;
};

static struct footprint measure(void)
{
	wait_until_alone();

	struct footprint footprint = {.descriptors = entries_in("/proc/self/fd")};
	char *maps = NULL;

	assert_int_equal(read_file_at(AT_FDCWD, "/proc/self/maps", GIB, &maps, NULL), 0);
	for (char *rest = maps, *line; (line = strsep(&rest, "\n")) && *line;) {
		uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, NULL, 16);

		if (strstr(line, " 00:00 0 "))
			footprint.anonymous_bytes += end - start;
		else
			footprint.named_mappings++;
	}
	free(maps);
	footprint.blocks = blocks_in_use;
	return footprint;
}

static enum bd_resolution decline(void *context, const char *cgroup, struct bd_container *container)
{
	(void)context;
	(void)cgroup;
	(void)container;
	return BD_RESOLVE_DECLINED;
}

static void cycle(size_t number)
{
	static const struct bd_options variants[VARIANTS] = {
		{.frequency = 997},
		{.frequency = 997, .changing_targets = true, .resolve = decline},
		{.frequency = 997, .backend = BD_BACKEND_PERF},
		{.frequency = 997, .window_ns = NS_PER_S},
	};
	bool inherited[256];

	for (size_t fd = 0; fd < ARRAY_SIZE(inherited); fd++)
		inherited[fd] = fcntl((int)fd, F_GETFD) >= 0;

	struct bd_collector *collector = watch_ourselves(variants[number % VARIANTS]);

	check(bd_collector_set_labels(collector, ourselves(), "a=b", &error));
	SPIN_MS(5);
	inspect_descriptors(inherited, ARRAY_SIZE(inherited));
	check(bd_collector_stop(collector, &error));
	/* Names cost more than all the rest. */
	if (number < 2 * VARIANTS || number % 25 == 0)
		samples_in(collector, "cycle");
	bd_collector_destroy(collector);
}

TEST(cycles_leak_no_memory_descriptor_mapping_thread_or_bpf_object)
{
	size_t cycles = strtoul(getenv("BACKDRAFT_CYCLES") ?: "0", NULL, 10) ?: DEFAULT_CYCLES;

	/* Each of glibc's other arenas is a large mapping, made whenever it sees fit. */
	mallopt(M_ARENA_MAX, 1);
	for (size_t i = 0; i < VARIANTS; i++)
		cycle(i);

	struct footprint before = measure();

	for (size_t i = 0; i < cycles; i++)
		cycle(i);

	struct footprint after = measure();

	expect_objects_gone();
	assert_true(objects.count > 10 * cycles);
	assert_int_equal(after.descriptors, before.descriptors);
	assert_int_equal(after.named_mappings, before.named_mappings);
	if (COUNTS_BLOCKS) {
		/* Each of the stacks that glibc keeps holds a block. */
		assert_true(after.blocks <= before.blocks + 4);
		assert_true(after.anonymous_bytes <= before.anonymous_bytes + ANONYMOUS_SLACK);
		print_message(
			"%zu cycles: %+ld heap blocks, %+lld KiB mapped, %zu BPF ids all gone\n",
			cycles, after.blocks - before.blocks,
			(long long)(after.anonymous_bytes - before.anonymous_bytes) / 1024,
			objects.count);
	}
	vec_free(&objects);
}

struct settings {
	struct rlimit limits[RLIM_NLIMITS];
	sighandler_t handlers[NSIG];
	bool blocked[NSIG];
	int niceness;
	uint64_t environment;
};

static void read_settings(struct settings *settings)
{
	sigset_t mask;

	memset(settings, 0, sizeof(*settings));
	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int i = 0; i < RLIM_NLIMITS; i++)
		getrlimit(i, &settings->limits[i]);
	for (int i = 1; i < SIGRTMIN - 2; i++) {
		struct sigaction action = {0};

		sigaction(i, NULL, &action);
		settings->handlers[i] = action.sa_handler;
		settings->blocked[i] = sigismember(&mask, i);
	}
	settings->niceness = getpriority(PRIO_PROCESS, 0);
	for (char **variable = environ; *variable; variable++)
		settings->environment += hash_bytes(*variable, strlen(*variable));
}

static void expect_settings(const struct settings *expected)
{
	struct settings now;

	read_settings(&now);
	assert_memory_equal(&now, expected, sizeof(now));
}

static void expect_settings_at_message(void *expected, enum bd_log_level level, const char *message)
{
	(void)level;
	(void)message;
	expect_settings(expected);
}

TEST(no_limit_signal_priority_or_variable_changes)
{
	struct settings before;
	const struct bd_symbol_options symbols = {.size = sizeof(symbols),
						  .debuginfod_urls = "file:///nowhere",
						  .on_log = expect_settings_at_message,
						  .context = &before};
	struct bd_profile *profile = NULL;

	read_settings(&before);

	struct bd_collector *collector = watch_ourselves((struct bd_options){.frequency = 997});

	SPIN_MS(50);
	check(bd_collector_snapshot(collector, &profile, &error));
	expect_settings(&before);
	check(bd_profile_symbolize(profile, &symbols, &error));
	bd_profile_destroy(profile);
	bd_collector_destroy(collector);
	expect_settings(&before);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cycles_leak_no_memory_descriptor_mapping_thread_or_bpf_object),
		cmocka_unit_test(no_limit_signal_priority_or_variable_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
