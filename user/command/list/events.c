/* `backdraft list events`: what -e can be given on this machine. */
#include <fnmatch.h>

#include "capture/events/kinds.h"
#include "command/common/commands.h"
#include "command/common/message.h"
#include "command/common/options.h"
#include "command/list/table.h"

static const char *const kinds[] = {
	[EVENT_OURS] = "waiting", [EVENT_SOFTWARE] = "software", [EVENT_HARDWARE] = "hardware",
	[EVENT_CACHE] = "cache",  [EVENT_PMU] = "pmu",		 [EVENT_TRACEPOINT] = "tracepoint",
};

static const struct list_column columns[] = {
	{.title = "EVENT"},
	{.title = "KIND"},
	{.title = "ALIAS", .optional = true},
	{.title = "DESCRIPTION", .optional = true, .if_room = true},
};

struct event_listing {
	char **patterns; /* ends with NULL */
	bool all;
	struct list_table *table;
	size_t hardware, tracepoints_left_out;
};

static const struct cli_option list_options[] = {
	{"all", 'a', NULL, "list the tracepoints too, without a pattern",
	 OPTION(flag, struct event_listing, all)},
	{0},
};

static bool is_wanted(const struct event_listing *listing, const char *name, const char *kind)
{
	for (char **pattern = listing->patterns; *pattern; pattern++) {
		if (strcmp(*pattern, kind) == 0 || strcasestr(name, *pattern) ||
		    fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
			return true;
	}
	return !*listing->patterns;
}

/* Without the right to open it, there is no telling, and it is listed. */
static bool can_be_sampled(const char *name)
{
	CLEANUP(event_spec_deinit) struct event_spec spec = {0};

	if (event_spec_parse(&(struct bd_event){.name = name}, 1, &spec, NULL))
		return false;

	int status = event_try(spec.attr);

	if (status == -EACCES) {
		spec.attr.exclude_kernel = spec.attr.exclude_hv = 1;
		status = event_try(spec.attr);
	}
	return !status || status == -EACCES || status == -EPERM;
}

static void add_row(struct event_listing *listing, const char *name, const char *kind,
		    const char *alias, const char *about)
{
	if (!is_wanted(listing, name, kind))
		return;
	list_table_add(listing->table, "%s", name);
	list_table_add(listing->table, "%s", kind);
	list_table_add(listing->table, "%s", alias);
	list_table_add(listing->table, "%s", about);
}

static void add_event(const struct event_entry *entry, void *context)
{
	struct event_listing *listing = context;

	if (entry->kind != EVENT_TRACEPOINT && !can_be_sampled(entry->name))
		return;
	listing->hardware += entry->kind == EVENT_HARDWARE;
	if (entry->kind == EVENT_TRACEPOINT && !listing->all && !*listing->patterns)
		listing->tracepoints_left_out++;
	else
		add_row(listing, entry->name, kinds[entry->kind], entry->alias, entry->about);
}

static void add_forms(struct event_listing *listing)
{
	uint32_t type;

	if (listing->hardware)
		add_row(listing, "rNNNN", "raw", "",
			"an event's code in hex, from the CPU's manual");
	if (pmu_type("uprobe", &type) == 0) {
		add_row(listing, "uprobe:PATH:SYMBOL", "probe", "",
			"calls of a program's function");
		add_row(listing, "usdt:PATH:PROVIDER:NAME", "probe", "",
			"hits of a program's static probe");
	}
	if (pmu_type("kprobe", &type) == 0)
		add_row(listing, "kprobe:SYMBOL", "probe", "", "calls of a kernel function");
}

static int list_events(struct event_listing *listing)
{
	struct bd_error problem = {0};

	generic_events_visit(add_event, listing);
	pmu_events_visit(add_event, listing);
	add_forms(listing);
	tracepoints_visit(add_event, listing, &problem);
	if (listing->table->cells.count && list_table_print(listing->table))
		return failure_no_memory();
	fflush(stdout);
	if (problem.code)
		print_notice("%s", problem.message);
	if (!listing->table->cells.count) {
		print_error("no event on this machine matches '%s'", listing->patterns[0]);
		return STATUS_FAILED;
	}
	if (!listing->hardware && !*listing->patterns)
		print_notice("this machine has no hardware counters");
	if (listing->tracepoints_left_out)
		print_notice(
			"and %zu tracepoints: list them with --all, or a pattern such as sched",
			listing->tracepoints_left_out);
	return STATUS_OK;
}

int list_events_main(int argc, char **argv)
{
	CLEANUP(list_table_deinit)
	struct list_table table = {.columns = columns, .column_count = ARRAY_SIZE(columns)};
	struct event_listing listing = {.patterns = argv, .table = &table};
	const struct option_group groups[] = {{"Options", list_options, &listing}, {0}};
	const struct syntax syntax = {
		.command = "list events",
		.usage = "[OPTION]... [PATTERN]...",
		.about = "Lists the events that -e can sample on this machine. A PATTERN is a part "
			 "of a name, a glob, or a kind.",
		.examples = "  backdraft list events hardware cache\n"
			    "  sudo backdraft list events 'sched:*'\n",
		.groups = groups,
	};

	return options_parse(&syntax, &argc, argv) ?: list_events(&listing);
}
