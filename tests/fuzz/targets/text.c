/* What is read from /proc and /sys, cgroups' paths, and the agent's settings. */
#include <sys/stat.h>

#include "binary/mounts.h"
#include "capture/events/format.h"
#include "capture/perf/discover.h"
#include "capture/process_scan.h"
#include "command/agent/settings.h"
#include "command/common/proc_status.h"
#include "container/path.h"
#include "container/usage.h"
#include "fuzz/fuzz.h"
#include "fuzz/sandbox.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/perf_map/owner.h"
#include "runtime/table.h"
#include "symbol/kernel.h"

#define KERNEL_TEXT 0xffffffff81000000

static char *next_text(struct cursor *in)
{
	struct cursor part = fuzz_part(in, SANDBOX_SEPARATOR);

	return fuzz_text(part.data, part.size);
}

static size_t read_maps(struct cursor in)
{
	AUTO_FREE char *text = next_text(&in);
	CLEANUP(record_list_clear) struct record_list mappings = {0};
	size_t count = 0;

	MUST(parse_maps(text, 1, &mappings) == 0);
	queue_for_each(record, &mappings) {
		MUST(record->mapping.start < record->mapping.end);
		MUST(!strchr(record->mapping.path, '\n'));
		count++;
	}
	return count;
}

static size_t read_kallsyms(struct cursor in)
{
	AUTO_FREE char *symbols = next_text(&in);
	AUTO_FREE char *modules = next_text(&in);
	struct cursor notes = fuzz_part(&in, SANDBOX_SEPARATOR);
	struct kernel_symbols *table = kernel_symbols_create();
	struct kernel_listing *listing;
	struct kernel_symbol found;
	size_t count = 0;

	for (uint64_t since = 0; since < 2; since++) {
		MUST(kernel_listing_parse(symbols, modules, notes.data, notes.size, &listing) == 0);
		MUST(table && kernel_symbols_add_listing(table, listing, since) == 0);
	}
	for (uint64_t at = 0; at < 0x4000; at += 0x400) {
		if (!kernel_symbols_find(table, KERNEL_TEXT + at, 2, &found))
			continue;
		fuzz_touch_text(found.name);
		fuzz_touch_text(found.module);
		fuzz_touch_text(found.build_id);
		count++;
	}
	kernel_symbols_destroy(table);
	return count;
}

static size_t read_tracepoint(struct cursor in)
{
	CLEANUP(event_format_deinit) struct event_format format;
	AUTO_FREE char *text = next_text(&in);
	struct event_fields fields;

	if (event_format_parse(&format, text))
		return 0;
	event_format_decode(&format, in.data + in.at, cursor_left(&in), &fields);
	for (size_t i = 0; i < fields.count; i++)
		fuzz_check_clean(fields.items[i].text);
	return fields.count;
}

/* The rest read their files themselves. */

static size_t read_mounts(void)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts;
	struct cgroup_identity identity;
	struct bd_error error;

	if (cgroup_mounts_init(&mounts, &error))
		fuzz_check_clean(error.message);
	if (cgroup_identify("4:cpu:/a", &identity, &error))
		fuzz_check_clean(error.message);
	cgroup_label_hierarchy();
	for (int file = 0; file < 2; file++)
		MUST(mounts_resolve(SANDBOX_DEVICE, "/a/b", "") < 0);
	return mounts.all.count;
}

static size_t read_process(void)
{
	char comm[RECORD_COMM_SIZE] = "";
	struct jit_owner owner = JIT_OWNER_CLOSED;
	size_t count = thread_read_name(1, 1, comm);

	MUST(!comm[RECORD_COMM_SIZE - 1]);
	count += jit_owner_refresh(&owner);
	count += proc_status_number(1, "VmSize") != 0;
	count += jit_runtime_frames_flag(&hotspot_runtime, -1) == JIT_FLAG_MISSING;
	return count + (time_namespace_offset() != 0);
}

static size_t read_usage(void)
{
	struct cgroup_mount both[] = {{.point = "/", .root = ""},
				      {1, "cpu,cpuacct", .point = "/", .root = ""}};
	struct cgroup_usage usages[2];
	struct stat status;

	MUST(fstat(fuzz_empty_root(), &status) == 0);
	both[0].device = both[1].device = status.st_dev;
	for (size_t i = 0; i < 2; i++)
		usages[i] = cgroup_usage_read(&(struct cgroup_mounts){{both, i + 1, 2}}, "/a");
	cgroup_load_between(&usages[0], &usages[1]);
	return usages[0].cpu_seconds > 0;
}

/* The first byte chooses the parser. */
FUZZ_TARGET(proc_text)
{
	struct cursor in = cursor_over(data, size);
	uint8_t choice = cursor_u8(&in);
	size_t count;

	sandbox_open(in);
	count = choice == 'm'	? read_maps(in)
		: choice == 'k' ? read_kallsyms(in)
		: choice == 't' ? read_tracepoint(in)
		: choice == 'i' ? read_mounts()
		: choice == 'p' ? read_process()
		: choice == 'u' ? read_usage()
				: 0;
	sandbox_close();
	return count;
}

static size_t check_labels(const struct container_labels *labels)
{
	const char *texts[] = {labels->id, labels->name, labels->pod_uid, labels->pod,
			       labels->pod_namespace};
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		fuzz_check_clean(texts[i]);
		count += *texts[i] != '\0';
	}
	container_matches("w*", labels->id, labels->name);
	pod_matches("*/c*", labels->pod_namespace, labels->pod);
	return count;
}

/* A path, and then the files of container runtimes. */
FUZZ_TARGET(cgroup_path)
{
	struct cursor in = cursor_over(data, size);
	AUTO_FREE char *path = next_text(&in);
	struct container_names *names;
	struct container_labels labels;
	size_t count;

	container_labels_from_path(path, &labels);
	count = check_labels(&labels);
	if (!cursor_left(&in))
		return count;
	sandbox_open(in);
	names = container_names_create("/host");
	MUST(names);
	container_names_find(names, path, &labels);
	container_names_destroy(names);
	sandbox_close();
	return count + check_labels(&labels);
}

/* The file of settings, and then those that it names. */
FUZZ_TARGET(settings)
{
	char *argv[] = {"agent", "--config", "settings", NULL};
	struct agent_settings *settings;
	int status;

	sandbox_open(cursor_over(data, size));
	settings = agent_settings_load(ARRAY_SIZE(argv) - 1, argv, &status);
	sandbox_close();
	MUST(!settings != !status);
	if (!settings)
		return 0;
	MUST(settings->saving.before_ns <= settings->sampling.collector.window_ns);
	agent_settings_release(settings);
	return 1;
}
