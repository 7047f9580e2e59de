#include "command/agent/settings.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/typed_text.h"
#include "command/common/debug_files.h"
#include "command/common/message.h"

#define FILE_BYTES_MAX MIB
#define FREQUENCY 97
#define WINDOW_NS (300 * NS_PER_S)
#define BEFORE_NS (60 * NS_PER_S)
#define GAP_NS (60 * NS_PER_S)
#define PUSH_INTERVAL_NS (15 * NS_PER_S)
#define SNAPSHOT_DIRECTORY "/var/lib/backdraft"

#define SETTING(kind, member) OPTION(kind, struct agent_settings, member)

static int option_ending(const char *text, void *field, struct bd_error *error)
{
	if (*text != '.' || strchr(text, '/') || !bd_format_for_path(text))
		return fail(error, -EINVAL,
			    "'%s' is the ending of no format: try .bdr, .html or .pb.gz", text);
	return option_text(text, field, error);
}

static int option_size_or_zero(const char *text, void *field, struct bd_error *error)
{
	return parse_size(text, field, error);
}

/* These two check each value alone, so that a mistake is reported with its line. */
static int option_push_url(const char *text, void *field, struct bd_error *error)
{
	return push_check(&(struct push_settings){.urls = (const char *[]){text, NULL}}, error)
		       ?: option_text_list(text, field, error);
}

static int option_push_label(const char *text, void *field, struct bd_error *error)
{
	return push_check(&(struct push_settings){.labels = (const char *[]){text, NULL}}, error)
		       ?: option_text_list(text, field, error);
}

static const struct cli_option window_options[] = {
	{"window", 0, "DURATION", "how much of the past to keep in memory (default 5m)",
	 SETTING(duration, sampling.collector.window_ns)},
	{"window-size", 0, "SIZE", "keep less of it past this much memory (default 256M)",
	 SETTING(size, sampling.collector.window_bytes)},
	{"no-dwarf", 0, NULL, "read symbol tables only: less memory, but no lines or inlines",
	 SETTING(flag, sampling.collector.no_dwarf)},
	{"debug-dir", 0, "DIR", "look for debug files in DIR too, by build id; may be repeated",
	 SETTING(debug_dir, sampling.collector.debug_dirs)},
	{0},
};

static const struct cli_option saving_options[] = {
	{"last", 0, "DURATION", "how much from before its trigger a snapshot holds (default 1m)",
	 SETTING(duration, saving.before_ns)},
	{"snapshot-dir", 0, "DIR",
	 "where snapshots and history/ go (default " SNAPSHOT_DIRECTORY ")",
	 SETTING(text, saving.directory)},
	{"snapshot-ending", 0, "ENDING", "of their names, which chooses the format (default .bdr)",
	 SETTING(ending, saving.ending)},
	{"snapshot-limit", 0, "SIZE", "remove the oldest to stay within SIZE (default 1G)",
	 SETTING(size, saving.limit)},
	{"snapshot-gap", 0, "DURATION", "the least time between two triggered ones (default 1m)",
	 SETTING(duration, saving.gap_ns)},
	{"history-limit", 0, "SIZE", "disk space for history/; 0 keeps no history (default 1G)",
	 SETTING(size_or_zero, saving.history_limit)},
	{0},
};

static const struct cli_option push_options[] = {
	{"push", 0, "URL",
	 "send profiles to pyroscope+http[s]://HOST:PORT or otlp+http[s]://HOST:PORT; may be "
	 "repeated",
	 SETTING(push_url, push.urls)},
	{"push-interval", 0, "DURATION", "how often (default 15s)",
	 SETTING(duration, push_interval_ns)},
	{"push-label", 0, "NAME=VALUE", "a label for every profile; may be repeated",
	 SETTING(push_label, push.labels)},
	{"push-service", 0, "NAME", "the service (default: each container's or process's name)",
	 SETTING(text, push.service)},
	{"push-tenant", 0, "NAME", "sent as X-Scope-OrgID", SETTING(text, push.tenant)},
	{"push-token-file", 0, "FILE", "holds a bearer token", SETTING(text, push.token_file)},
	{"push-basic-auth-file", 0, "FILE", "holds USER:PASSWORD",
	 SETTING(text, push.basic_auth_file)},
	{"push-headers-file", 0, "FILE", "holds further headers, a line each",
	 SETTING(text, push.headers_file)},
	{"push-ca-file", 0, "FILE", "the authorities to trust, in place of the system's",
	 SETTING(text, push.ca_file)},
	{"push-cert-file", 0, "FILE", "a client certificate", SETTING(text, push.certificate_file)},
	{"push-key-file", 0, "FILE", "and its key", SETTING(text, push.key_file)},
	{"push-timeout", 0, "DURATION", "for one try of a request (default 10s)",
	 SETTING(duration, push.timeout_ns)},
	{"push-backoff", 0, "DURATION", "before the second try, and doubling (default 500ms)",
	 SETTING(duration, push.backoff_ns)},
	{"push-queue-size", 0, "SIZE", "what may wait for each receiver (default 8M)",
	 SETTING(size, push.queue_bytes)},
	{0},
};

static const struct cli_option file_options[] = {
	{"config", 0, "FILE",
	 "read lines of NAME = VALUE, with these options' names; flags win over them",
	 SETTING(text, path)},
	{"check", 0, NULL, "check the settings, and exit", SETTING(flag, check_only)},
	{0},
};

enum {
	COLLECTING_GROUPS = 3, /* the first ones */
	FLAGS_ONLY_GROUP = 7,
	GROUP_COUNT,
};

struct groups {
	struct option_group items[GROUP_COUNT + 1];
};

static struct groups groups_of(struct agent_settings *settings)
{
	return (struct groups){{
		{TARGETS_TITLE, target_options, &settings->sampling},
		{"Sampling, at 97 Hz by default whatever the target", sampling_options,
		 &settings->sampling},
		{NULL, window_options, settings},
		{"History, and automatic snapshots, which SIGUSR2 asks for too", trigger_options,
		 &settings->triggers},
		{NULL, saving_options, settings},
		{"Serving", access_options, &settings->access},
		{"Pushing", push_options, settings},
		{"Settings", file_options, settings},
	}};
}

static int parse_flags(struct agent_settings *settings, int argc, char **argv)
{
	const struct groups groups = groups_of(settings);
	const struct syntax syntax = {
		.command = "agent",
		.usage = "[TARGET] [OPTION]...",
		.about = "Keeps the past of TARGET, or of the whole machine, in memory and on "
			 "disk, and serves it: / is the viewer, and there are /snapshot, "
			 "/debug/pprof/profile, /diff, /values, /overview, /targets, /metrics and "
			 "/healthz. SIGHUP reloads the settings. SIGTERM flushes and stops.",
		.examples =
			"  sudo backdraft agent --window 10m --trigger 'cpu>80%' --after 5s\n"
			"  curl 'localhost:7071/snapshot?last=30s&format=svg&container=web'\n"
			"  go tool pprof 'http://localhost:7071/debug/pprof/profile?seconds=10'\n",
		.groups = groups.items,
	};
	AUTO_FREE char **words = calloc(argc + 1, sizeof(*words));

	if (!words)
		return failure_no_memory();
	memcpy(words, argv, argc * sizeof(*words));

	int status = options_parse(&syntax, &argc, words);

	if (argc && status != STATUS_USAGE)
		return usage_error("agent", "'%s' is no option, and the agent runs no command",
				   words[0]);
	return status;
}

static int parse_line(struct agent_settings *settings, char *line, struct bd_error *error)
{
	struct groups groups = groups_of(settings);
	char *name, *value;
	int group, err = settings_line_split(line, &name, &value, error);

	if (err || !name)
		return err;
	groups.items[FLAGS_ONLY_GROUP].options = NULL;
	group = named_option_set(groups.items, name, value, error);
	if (group >= 0 && group < COLLECTING_GROUPS)
		writer_printf(&settings->collecting_lines, "%s=%s\n", name, value ?: "");
	return MIN(group, 0);
}

static int parse_file(struct agent_settings *settings, const char *path)
{
	struct bd_error error;
	size_t size;
	int err = read_file_at(AT_FDCWD, path, FILE_BYTES_MAX, &settings->text, &size);
	char *rest;

	if (err) {
		print_error("cannot read %s: %s", path, errno_text(err));
		return STATUS_USAGE;
	}
	rest = typed_text_start(settings->text);
	for (unsigned int number = 1; rest; number++) {
		char *line = typed_text_next_line(&rest);

		if (!rest && line + strlen(line) != settings->text + size)
			err = fail(&error, -EINVAL, "this " TYPED_TEXT_REFUSAL);
		if (err || parse_line(settings, line, &error)) {
			print_error("%s:%u: %s", path, number, error.message);
			return STATUS_USAGE;
		}
	}
	return STATUS_OK;
}

static int settle_spans(struct agent_settings *settings, struct bd_error *error)
{
	struct saving_settings *saving = &settings->saving;
	uint64_t window = settings->sampling.collector.window_ns ?: WINDOW_NS;

	settings->sampling.collector.window_ns = saving->window_ns = window;
	saving->after_ns = settings->triggers.after_ns;
	if (window < NS_PER_S)
		return fail(error, -ERANGE, "--window must be at least 1s");
	if (saving->after_ns >= window || saving->before_ns > window - saving->after_ns)
		return fail(error, -ERANGE, "--last and --after must fit in --window, which is %s",
			    show_duration(window).text);
	saving->before_ns = saving->before_ns ?: MIN(BEFORE_NS, window - saving->after_ns);
	/* The other half is for a push that is late. */
	if (settings->push_interval_ns > window / 2)
		return fail(error, -ERANGE, "--push-interval may be half of --window, which is %s",
			    show_duration(window).text);
	settings->push_interval_ns =
		settings->push_interval_ns ?: MIN(PUSH_INTERVAL_NS, window / 2);
	return 0;
}

static int settle(struct agent_settings *settings)
{
	struct session_settings *sampling = &settings->sampling;
	struct saving_settings *saving = &settings->saving;
	int status = session_settle(sampling, "agent");
	struct bd_error error;

	if (status)
		return status;
	sampling->collector.frequency = sampling->events.common.frequency ?: FREQUENCY;
	saving->directory = saving->directory ?: SNAPSHOT_DIRECTORY;
	saving->ending = saving->ending ?: ".bdr";
	saving->limit = saving->limit ?: GIB;
	saving->gap_ns = saving->gap_ns ?: GAP_NS;
	if (settle_spans(settings, &error) || access_settle(&settings->access, &error) ||
	    push_check(&settings->push, &error))
		return usage_error("agent", "%s", error.message);
	return STATUS_OK;
}

/* The flags alone if `path` is NULL. */
static struct agent_settings *read_settings(const char *path, int argc, char **argv, int *status)
{
	struct agent_settings *settings = calloc(1, sizeof(*settings));

	if (!settings) {
		*status = failure_no_memory();
		return NULL;
	}
	settings->owners = 1;
	settings->saving.history_limit = GIB;
	settings->collecting_lines = writer_to_memory();
	*status = (path ? parse_file(settings, path) : STATUS_OK)
			  ?: parse_flags(settings, argc, argv);
	if (*status)
		agent_settings_release(TAKE(settings));
	return settings;
}

struct agent_settings *agent_settings_load(int argc, char **argv, int *status)
{
	struct agent_settings *settings = read_settings(NULL, argc, argv, status);
	const char *path = settings ? settings->path : NULL;

	if (path) {
		agent_settings_release(settings);
		settings = read_settings(path, argc, argv, status);
	}
	if (!settings)
		return NULL;
	*status = settle(settings);
	if (*status)
		agent_settings_release(TAKE(settings));
	return settings;
}

void agent_settings_release(struct agent_settings *settings)
{
	if (!settings || --settings->owners)
		return;
	targets_deinit(&settings->sampling.targets);
	access_deinit(&settings->access);
	option_list_free(settings->sampling.collector.debug_dirs);
	option_list_free(settings->push.urls);
	option_list_free(settings->push.labels);
	writer_deinit(&settings->collecting_lines);
	free(settings->text);
	free(settings);
}

bool agent_settings_collect_alike(const struct agent_settings *a, const struct agent_settings *b)
{
	size_t size = a->collecting_lines.buffer.count;

	return size == b->collecting_lines.buffer.count &&
	       (!size ||
		!memcmp(a->collecting_lines.buffer.items, b->collecting_lines.buffer.items, size));
}
