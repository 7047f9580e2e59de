/* `backdraft list containers`: what is running, busiest first. */
#include <limits.h>
#include <math.h>

#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/common/options.h"
#include "command/list/table.h"
#include "container/path.h"
#include "container/running.h"
#include "container/usage.h"
#include "export/json.h"

struct list_settings {
	const char *host_root;
	uint64_t interval_ns;
	bool json;
};

static const struct cli_option list_options[] = {
	{"interval", 0, "DURATION", "measure for this long (default 500ms)",
	 OPTION(duration, struct list_settings, interval_ns)},
	{"json", 0, NULL, "print a JSON array, with whole ids and totals",
	 OPTION(flag, struct list_settings, json)},
	{"host-root", 0, "DIR", "look for container runtimes' files under DIR",
	 OPTION(directory, struct list_settings, host_root)},
	{0},
};

struct container_row {
	const struct running_container *container;
	struct cgroup_usage usage;
	struct cgroup_load load;
};

static void measure(struct container_row *rows, size_t count, const struct cgroup_mounts *mounts,
		    uint64_t interval_ns)
{
	struct timespec left = {interval_ns / NS_PER_S, interval_ns % NS_PER_S};

	for (size_t i = 0; i < count; i++)
		rows[i].usage = cgroup_usage_read(mounts, rows[i].container->cgroup);
	while (count && nanosleep(&left, &left) && errno == EINTR)
		continue;
	for (size_t i = 0; i < count; i++) {
		struct cgroup_usage before = rows[i].usage;

		rows[i].usage = cgroup_usage_read(mounts, rows[i].container->cgroup);
		rows[i].load = cgroup_load_between(&before, &rows[i].usage);
	}
}

/* Those that look equally busy keep their order by name. */
static int busiest_first(const void *left, const void *right)
{
	const struct container_row *a = left, *b = right;
	double a_shown = round(fmax(a->load.cpus, -1) * 1000);
	double b_shown = round(fmax(b->load.cpus, -1) * 1000);

	return COMPARE(b_shown, a_shown) ?: COMPARE(a->container, b->container);
}

static void add_percentage(struct list_table *table, double share)
{
	if (isnan(share))
		list_table_add(table, "%s", "");
	else
		list_table_add(table, "%.1f%%", share * 100);
}

static int print_table(const struct container_row *rows, size_t count)
{
	static const struct list_column columns[] = {
		{.title = "ID"},
		{.title = "NAME"},
		{.title = "POD", .optional = true},
		{.title = "CPU", .to_right = true},
		{.title = "LIMIT", .to_right = true},
		{.title = "THROTTLED", .to_right = true},
		{.title = "CGROUP", .if_room = true},
	};
	CLEANUP(list_table_deinit)
	struct list_table table = {.columns = columns, .column_count = ARRAY_SIZE(columns)};

	for (const struct container_row *row = rows; row < rows + count; row++) {
		const struct container_labels *labels = &row->container->labels;
		int digits = is_generated_id(labels->id) ? CONTAINER_SHORT_ID_DIGITS : INT_MAX;

		list_table_add(&table, "%.*s", digits, labels->id);
		list_table_add(&table, "%s", labels->name);
		list_table_add(&table, "%s%s%s", labels->pod_namespace, *labels->pod ? "/" : "",
			       labels->pod);
		add_percentage(&table, row->load.cpus);
		add_percentage(&table, row->usage.limit);
		add_percentage(&table, row->load.throttled);
		list_table_add(&table, "%s", row->container->cgroup);
	}
	return list_table_print(&table);
}

static void put_text(struct writer *out, const char *key, const char *text)
{
	char clean[4 * PATH_MAX];

	if (!text_clean(clean, sizeof(clean), text, strlen(text))) {
		writer_printf(out, "\"%s\": null, ", key);
		return;
	}
	writer_printf(out, "\"%s\": \"", key);
	json_escape(out, clean);
	writer_text(out, "\", ");
}

static void put_number(struct writer *out, const char *key, double number, const char *after)
{
	if (isfinite(number))
		writer_printf(out, "\"%s\": %.15g%s", key, round(number * 1e6) / 1e6, after);
	else
		writer_printf(out, "\"%s\": null%s", key, after);
}

static int print_json(const struct container_row *rows, size_t count)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();

	writer_char(&out, '[');
	for (const struct container_row *row = rows; row < rows + count; row++) {
		const struct container_labels *labels = &row->container->labels;

		writer_text(&out, "\n  {");
		put_text(&out, "id", labels->id);
		put_text(&out, "name", labels->name);
		put_text(&out, "pod", labels->pod);
		put_text(&out, "namespace", labels->pod_namespace);
		put_text(&out, "pod_uid", labels->pod_uid);
		put_text(&out, "cgroup", row->container->cgroup);
		put_number(&out, "cpus", row->load.cpus, ", ");
		put_number(&out, "cpu_limit", row->usage.limit, ", ");
		put_number(&out, "throttled", row->load.throttled, ", ");
		put_number(&out, "pressure", row->load.pressure, ", ");
		put_number(&out, "cpu_seconds", row->usage.cpu_seconds, ", ");
		put_number(&out, "throttled_seconds", row->usage.throttled_seconds,
			   row + 1 < rows + count ? "}," : "}\n");
	}
	writer_text(&out, "]\n");
	if (!out.error)
		fwrite(out.buffer.items, 1, out.buffer.count, stdout);
	return out.error;
}

static void explain_gaps(const struct container_row *rows, size_t count)
{
	size_t unnamed = 0;

	for (size_t i = 0; i < count; i++)
		unnamed += !rows[i].container->labels.name[0];
	if (!count)
		print_notice("no container is running");
	else if (unnamed && geteuid() != 0)
		print_notice("some names are missing: run with sudo to read the runtimes' files");
	else if (unnamed == count)
		print_notice("found no runtime's files to take names from; from inside a "
			     "container, mount the host's / and name it with --host-root");
}

static int show(const struct running_containers *running, const struct cgroup_mounts *mounts,
		const struct list_settings *settings)
{
	size_t count = running->all.count;
	AUTO_FREE struct container_row *rows = calloc(count + 1, sizeof(*rows));
	int err = 0;

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		rows[i].container = &running->all.items[i];
	measure(rows, count, mounts, settings->interval_ns);
	qsort(rows, count, sizeof(*rows), busiest_first);
	if (settings->json)
		err = print_json(rows, count);
	else if (count)
		err = print_table(rows, count);
	explain_gaps(rows, count);
	return err;
}

static int list_containers(const struct list_settings *settings, struct bd_error *error)
{
	CLEANUP(cgroup_mounts_deinit) struct cgroup_mounts mounts = {0};
	CLEANUP(running_containers_deinit) struct running_containers running = {0};
	struct container_names *names = container_names_create(settings->host_root);
	int err = names ? cgroup_mounts_init(&mounts, error) : fail_no_memory(error);

	if (!err)
		err = running_containers_init(&running, &mounts, names, error);
	container_names_destroy(names);
	if (!err && show(&running, &mounts, settings))
		return fail_no_memory(error);
	return err;
}

int list_containers_main(int argc, char **argv)
{
	struct list_settings settings = {.interval_ns = 500 * NS_PER_MS};
	const struct option_group groups[] = {{"Options", list_options, &settings}, {0}};
	const struct syntax syntax = {
		.command = "list containers",
		.usage = "[OPTION]...",
		.about = "Lists the running containers, busiest first. CPU and LIMIT are shares of "
			 "one CPU. THROTTLED is the share of scheduling periods in which the limit "
			 "stopped the container.",
		.groups = groups,
	};
	struct bd_error error;
	int status = options_parse(&syntax, &argc, argv);

	if (status)
		return status;
	if (argc)
		return usage_error(syntax.command, "unexpected argument '%s'", argv[0]);
	return list_containers(&settings, &error) ? failure(&error) : STATUS_OK;
}
