#include "command/agent/past.h"

#include <fcntl.h>
#include <inttypes.h>

#include "command/common/message.h"
#include "command/common/trusted_path.h"
#include "command/history/reader.h"
#include "profile/clip.h"
#include "profile/coverage.h"

/* Five minutes of 64 busy CPUs keep every sample. Two such answers fit the unit's memory. */
#define ROWS_MAX 2500000
#define BYTES_MAX (256 * MIB)

static const struct logger agent_log = {.write = print_log};

static int option_last(const char *text, void *field, struct bd_error *error)
{
	*(uint64_t *)field = LAST_ALL;
	return strcmp(text, "all") == 0 ? 0 : option_duration(text, field, error);
}

const struct cli_option last_options[] = {
	{"last", 0, "DURATION", NULL, OPTION(last, struct past, last_ns)},
	{0},
};

void past_deinit(struct past *past)
{
	input_filter_deinit(&past->selection);
	evhttp_clear_headers(&past->query);
	free(past->history);
}

/*
 * The values of these parameters add up. Any other has one value, which may be repeated: Parca can
 * send `seconds` twice.
 */
static bool takes_several_values(const char *name)
{
	static const char *const names[] = {"pid",   "comm",  "container", "pod",
					    "event", "label", "threads",   "group-by"};

	if (text_starts_with(name, "before-") || text_starts_with(name, "after-"))
		name = strchr(name, '-') + 1;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

int past_parse(struct past *past, const struct client *client, const struct option_group *groups,
	       const char *known, struct bd_error *error)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(client->request));
	const struct evkeyval *pair;

	if (evhttp_parse_query_str(query ?: "", &past->query))
		return fail(error, -EINVAL, "the query is not NAME=VALUE&NAME=VALUE...");
	TAILQ_FOREACH(pair, &past->query, next) {
		const char *first = evhttp_find_header(&past->query, pair->key);
		int group = strcmp(pair->key, "output") == 0
				    ? -ENOENT
				    : named_option_set(groups, pair->key, pair->value, error);

		if (group == -ENOENT)
			return fail(error, -EINVAL, "unknown parameter '%.64s': there are %s",
				    pair->key, known);
		if (group < 0)
			return group;
		if (strcmp(first, pair->value) != 0 && !takes_several_values(pair->key))
			return fail(error, -EINVAL,
				    "%s: only one can be given, not both '%s' and '%s'", pair->key,
				    first, pair->value);
	}
	return 0;
}

bool past_has_bounds(const struct past *past)
{
	return past->selection.from.text || past->selection.to.text;
}

/* Since 1970. It is 0 for a moment that is missing, or counts from a start that is yet unknown. */
static uint64_t fixed_time(const struct moment *moment, uint64_t now)
{
	const struct profile_info until_now = {.end = now};

	return moment->kind == AFTER_START ? 0 : moment_in(moment, &until_now);
}

int past_plan(struct past *past, const struct agent *agent)
{
	const uint64_t window = agent->settings->sampling.collector.window_ns, now = now_ns();
	const char *history = history_path(&agent->history);

	past->now = clock_ns(CLOCK_REALTIME);

	uint64_t from = fixed_time(&past->selection.from, past->now);
	uint64_t to = fixed_time(&past->selection.to, past->now);
	uint64_t window_from = past->now - MIN(past->now, MIN(window, now - agent->source_started));
	bool ends_before_window = to && to < window_from;

	past->snapshot.from = now - MIN(now, MIN(past->last_ns ?: window, window));
	past->earliest =
		MAX(past->last_ns ? past->now - MIN(past->now - 1, past->last_ns) : 0, from);
	/* An end alone stands for a span as long as the window. */
	if (!past->earliest && ends_before_window && !past->selection.from.text)
		past->earliest = to - MIN(to - 1, window);
	if (!history || !past->earliest ||
	    (past->earliest >= window_from &&
	     !collector_thread_state(agent->collector_thread).stats.window_evicted))
		return 0;
	if (ends_before_window)
		past->snapshot.from = now;
	past->snapshot.lane = LANE_HISTORY;
	past->history = strdup(history);
	return past->history ? 0 : -ENOMEM;
}

static void abandon(struct client **holder)
{
	container_of(holder, struct past, client)->snapshot.abandoned = true;
}

void past_submit(struct past *past, struct agent *agent, struct client *client)
{
	if (client_hold(client, &past->client, 0, abandon))
		collector_thread_submit(agent->collector_thread, &past->snapshot);
	else
		snapshot_job_destroy(&past->snapshot);
}

static void refuse(struct client *client, int code, const char *message)
{
	enum refusal refusal = REFUSE_FAILED;

	if (code == -ESRCH)
		refusal = REFUSE_NO_TARGET;
	else if (code == -EINVAL || code == -E2BIG)
		refusal = REFUSE_BAD_REQUEST;
	client_refuse(client, refusal, "%s", message);
}

void past_refuse(struct past *past, struct client *client, const struct bd_error *error)
{
	refuse(client, error->code, error->message);
	snapshot_job_destroy(&past->snapshot);
}

void past_serve(struct past *past, struct agent *agent, struct client *client)
{
	if (past_plan(past, agent))
		past_refuse(past, client, &(struct bd_error){-ENOMEM, "out of memory"});
	else
		past_submit(past, agent, client);
}

bool past_may_answer(struct past *past)
{
	if (past->client && past->snapshot.status)
		refuse(past->client, past->snapshot.status, past->snapshot.error.message);
	return past->client;
}

int past_open_history(const struct past *past)
{
	return past->history ? trusted_path_open(AT_FDCWD, past->history) : -ENOENT;
}

struct bd_filter past_resolve(const struct past *past, int directory)
{
	const struct profile_info *window = &past->snapshot.profile->info;
	const struct input_filter *selection = &past->selection;
	struct profile_info all = {.start = window->wall_start,
				   .end = window->wall_start + window->end - window->start};

	if (directory >= 0 && past->last_ns &&
	    (moment_counts_from_start(&selection->from) ||
	     moment_counts_from_start(&selection->to))) {
		history_extent(directory, &all.start, &(uint64_t){0});
		all.start = MAX(all.start, past->now - MIN(past->now, past->last_ns));
	}
	all.wall_start = all.start;

	struct bd_filter filter = input_filter_resolve(selection, &all);

	if (past->last_ns && past->last_ns != LAST_ALL)
		filter.from = MAX(filter.from, past->now - MIN(past->now - 1, past->last_ns));
	else if (!past->last_ns && !selection->from.text)
		filter.from = past->earliest;
	return filter;
}

static int select_from_window(struct past *past)
{
	const struct input_filter *selection = &past->selection;
	struct bd_profile *profile = past->snapshot.profile;
	const struct bd_filter filter = input_filter_resolve(selection, &profile->info);

	/* Scrapes follow each other, so each keeps the full length of waits that ended in it. */
	profile_clip_waits(profile, MAX(filter.from, past->snapshot.to ? 0 : profile->info.start),
			   filter.to);

	int err = snapshot_job_expect_target(&past->snapshot, &filter);

	if (err || !input_filter_is_given(selection))
		return err;
	return snapshot_job_filter(&past->snapshot, &filter);
}

/* The history gives what is older than the window, and whatever shares a step with that. */
static int merge_with_window(struct past *past, int directory, struct bd_filter filter,
			     struct profile_merger *merger)
{
	const struct history_reader reader = {directory, &agent_log, &past->snapshot.abandoned};
	struct bd_profile *window = past->snapshot.profile;
	struct bd_filter older = filter;

	older.to = MIN(filter.to ?: UINT64_MAX, window->info.wall_start);
	if (older.from >= older.to)
		return 0;

	int err = history_read(&reader, &older, merger, &past->snapshot.error);

	if (err || !merger->inputs)
		return err;
	filter.from = MAX(filter.from, merger->rollup.profile->info.end);
	if (filter.to && filter.to <= filter.from)
		return 0;
	slice_from_snapshot(window);
	profile_clip_waits(window, window->info.start, 0);
	return merger_add_filtered(merger, window, &filter, &past->snapshot.error);
}

static int select_from_history(struct past *past, int directory, struct bd_filter filter)
{
	CLEANUP(merger_deinit) struct profile_merger merger;
	int err = merger_init(&merger, 0, ROWS_MAX) ? fail_no_memory(&past->snapshot.error) : 0;

	merger.byte_limit = BYTES_MAX;
	err = err ?: merge_with_window(past, directory, filter, &merger);
	if (err)
		return err;
	if (!merger.inputs) {
		past->snapshot.profile->info.incomplete = merger.rollup.profile->info.incomplete;
		return select_from_window(past);
	}
	bd_profile_destroy(past->snapshot.profile);
	past->snapshot.profile = merger_finish(&merger);
	return merger.offered ? 0 : snapshot_job_expect_target(&past->snapshot, &filter);
}

int past_select(struct past *past)
{
	AUTO_CLOSE int directory = past_open_history(past);
	const struct bd_filter filter = past_resolve(past, directory);
	int err = directory < 0 ? select_from_window(past) : -ESTALE;

	for (int tries = 0; err == -ESTALE && tries < HISTORY_READ_TRIES; tries++)
		err = select_from_history(past, directory, filter);
	if (err)
		return err;
	if (filter.events && !past->snapshot.profile->events.count)
		return fail(&past->snapshot.error, -EINVAL,
			    "the agent samples no event called '%s'", filter.events[0]);
	profile_note_asked(past->snapshot.profile, filter.from, filter.to);
	return 0;
}

struct past_cover past_cover_of(const struct bd_profile *profile)
{
	const struct profile_info *info = &profile->info;

	return (struct past_cover){
		.from = info->wall_start,
		.to = info->wall_start + info->end - info->start,
		.covered_ns = profile_covered_ns(profile),
		.missing_ns = profile_missing_ns(profile),
		.step = profile_coarsest_step(profile),
		.samples = profile_count_samples(profile),
		.incomplete = info->incomplete,
	};
}

void past_add_headers(struct client *client, const struct past_cover *cover)
{
	client_add_header(client, "Backdraft-From", "%s", show_instant(cover->from).text);
	client_add_header(client, "Backdraft-To", "%s", show_instant(cover->to).text);
	client_add_header(client, "Backdraft-Seconds", "%.3f",
			  (double)cover->covered_ns / NS_PER_S);
	client_add_header(client, "Backdraft-Missing-Seconds", "%.3f",
			  (double)cover->missing_ns / NS_PER_S);
	client_add_header(client, "Backdraft-Step-Seconds", "%llu", cover->step / NS_PER_S);
	client_add_header(client, "Backdraft-Samples", "%" PRIu64, cover->samples);
	client_add_header(client, "Backdraft-Coverage", "%s",
			  cover->incomplete			   ? "damaged"
			  : cover->missing_ns >= COVERAGE_SLACK_NS ? "partial"
								   : "full");
}
