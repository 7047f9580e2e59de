/*
 * Pushes made-up profiles as its input says, for harness.pusher. A command is a line of words
 * between tabs, and its answer ends with a line that holds a dot. The log goes to standard error.
 *
 *	configure NAME=VALUE...                  answers with the error, if any
 *	random SEED SAMPLES STACKS EVENTS HOSTILE
 *	add COUNT PID COMM CONTAINER POD STACK TID THREAD_NAME   see support/profiles.h
 *	label KEY=VALUE...                       of the program, for the last sample
 *	submit FOLDED_FILE                       of what was made since the last one
 *	flush MILLISECONDS                       answers 1 if the queues are empty
 *	metrics
 */
#include <fcntl.h>
#include <stdio.h>

#include "command/agent/push/push.h"
#include "profile/labels.h"
#include "support/profiles.h"

#define LIST_MAX 64

struct state {
	struct push *push;
	struct bd_profile *profile;
};

static char *word(char **line)
{
	char *text = strsep(line, "\t\n");

	return text && *text ? text : NULL;
}

static uint64_t number(char **line)
{
	const char *text = word(line);

	return text ? strtoull(text, NULL, 0) : 0;
}

static void log_to_stderr(void *context, enum bd_log_level level, const char *message)
{
	(void)context;
	(void)level;
	fprintf(stderr, "%s\n", message);
}

static void configure(struct state *state, char *line)
{
	const char *urls[LIST_MAX + 1] = {0}, *labels[LIST_MAX + 1] = {0};
	struct push_settings settings = {.urls = urls, .labels = labels};
	size_t url_count = 0, label_count = 0;
	struct bd_error error;

#define IS(setting) (strcmp(name, #setting) == 0)
#define TEXT(setting) (settings.setting = IS(setting) ? value : settings.setting)
#define NUMBER(setting) (settings.setting = IS(setting) ? number(&value) : settings.setting)
	for (char *value; (value = word(&line));) {
		const char *name = strsep(&value, "=");

		if (IS(urls) && url_count < LIST_MAX)
			urls[url_count++] = value;
		if (IS(labels) && label_count < LIST_MAX)
			labels[label_count++] = value;
		TEXT(service), TEXT(tenant), TEXT(ca_file), TEXT(certificate_file), TEXT(key_file);
		TEXT(token_file), TEXT(basic_auth_file), TEXT(headers_file);
		NUMBER(timeout_ns), NUMBER(backoff_ns), NUMBER(queue_bytes);
	}
	if (push_configure(state->push, &settings, &error))
		puts(error.message);
}

static void label_last(struct state *state, char *line)
{
	struct bd_profile *profile = state->profile;
	struct profile_sample *sample = &profile->samples.items[profile->samples.count - 1];
	struct profile_task task = profile->tasks.items[sample->task];
	struct label_set set = {0};

	for (char *value; (value = word(&line));) {
		const char *key = strsep(&value, "=");

		label_set_add(&set, key, strlen(key), value, strlen(value));
	}
	task.program_labels = label_set_intern(&set, profile);
	sample->task = profile_intern_task(profile, &task);
}

static void make_random(struct state *state, char *line)
{
	uint64_t seed = number(&line);
	struct random_shape shape = {.samples = number(&line)};

	shape.stacks = number(&line);
	shape.events = number(&line);
	shape.hostile = number(&line);
	bd_profile_destroy(state->profile);
	state->profile = build_random_profile(seed, &shape);
}

static void add(struct state *state, char *line)
{
	struct built_sample sample = {.count = number(&line)};

	sample.pid = number(&line);
	sample.process_name = word(&line);
	sample.container = word(&line);
	sample.pod = word(&line);
	sample.pod_namespace = sample.pod ? "shop" : NULL;
	sample.stack = word(&line) ?: "";
	sample.tid = number(&line);
	sample.comm = word(&line) ?: sample.process_name;
	build_add(state->profile, &sample);
}

static void submit(struct state *state, char *line)
{
	AUTO_CLOSE int fd = open(word(&line) ?: "", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct bd_error error;

	if (bd_profile_write(state->profile, fd, NULL, &error))
		puts(error.message);
	state->profile->info.wall_start = clock_ns(CLOCK_REALTIME);
	push_submit(state->push, state->profile);
	state->profile = build_profile();
}

static void flush(struct state *state, char *line)
{
	printf("%d\n", push_flush(state->push, now_ns() + number(&line) * NS_PER_MS));
}

static void metrics(const struct state *state)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(STDOUT_FILENO);

	push_write_metrics(state->push, false, &out);
	writer_flush(&out);
}

int main(void)
{
	static const struct {
		const char *name;
		void (*run)(struct state *state, char *line);
	} commands[] = {{"configure", configure}, {"random", make_random}, {"add", add},
			{"label", label_last},	  {"submit", submit},	   {"flush", flush}};
	struct state state = {.push = push_create(log_to_stderr)};
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	if (!state.push)
		return 1;
	state.profile = build_profile();
	while (getline(&line, &capacity, stdin) > 0) {
		char *rest = line;
		const char *name = word(&rest) ?: "";

		for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
			if (strcmp(name, commands[i].name) == 0)
				commands[i].run(&state, rest);
		}
		if (strcmp(name, "metrics") == 0)
			metrics(&state);
		puts(".");
		fflush(stdout);
	}
	push_destroy(state.push);
	bd_profile_destroy(state.profile);
	return 0;
}
