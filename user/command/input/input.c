#include "command/input/input.h"

#include "command/common/message.h"
#include "command/history/reader.h"
#include "profile/clip.h"
#include "profile/coverage.h"

/* Past this many, a merge sums its samples over steps of time. */
#define ROWS_MAX 4000000

const struct cli_option agent_options[] = {
	{"token-file", 0, "FILE", "holds the token for the agents that are asked", option_text, 0},
	{0},
};

static int protect_history(const struct outputs *outputs, const char *command)
{
	struct history_file file;

	vec_for_each(output, &outputs->list) {
		if (history_file_parse(path_base(output->path), &file))
			return usage_error(
				command,
				"%s is named as a file of a history: choose another output",
				output->path);
	}
	return STATUS_OK;
}

int input_find(struct input *input, char *const *operands, size_t count,
	       const struct outputs *outputs, const char *command)
{
	struct bd_error error;
	int status =
		input_sources_find(&input->sources, operands, count, &error) ? failure(&error) : 0;

	input->name = input->sources.name;
	vec_for_each(source, &input->sources.list) {
		if (source->kind == SOURCE_HISTORY && !status)
			status = protect_history(outputs, command);
		else if (source->kind == SOURCE_FILE && !status)
			status = outputs_protect_inputs(outputs, (char *[]){source->path, NULL},
							command);
	}
	return status;
}

/* A span is as long as a clock says only if both of its ends count from the same end of the run. */
static enum bd_ending ending_of_span(const struct input_filter *selection,
				     const struct profile_info *whole,
				     const struct profile_info *span)
{
	if (selection->from.kind == BEFORE_END && span->start > whole->start)
		return BD_ENDING_CLOCK;
	return selection->to.kind == BEFORE_END ? whole->ending : span->ending;
}

static int check_order(const struct input_filter *selection, const struct bd_filter *filter,
		       struct bd_error *error)
{
	if (selection->from.text && filter->to && filter->to < filter->from)
		return fail(error, -EINVAL, "--to %s comes before --from %s", selection->to.text,
			    selection->from.text);
	return 0;
}

static int filter_input(struct input *input, const struct input_filter *selection,
			struct bd_error *error)
{
	const struct bd_filter filter = input_filter_resolve(selection, &input->whole);
	bool by_time = selection->from.text || selection->to.text;
	struct bd_profile *filtered;
	int err;

	if (!input->filtered)
		return 0;
	if (by_time && !input->whole.start)
		return fail(error, -EINVAL, "%s has no times, so --from and --to cannot apply",
			    input->name);
	err = check_order(selection, &filter, error);
	if (err)
		return err;
	profile_clip_waits(input->profile, filter.from, filter.to);
	err = bd_profile_filter(input->profile, &filter, &filtered, error);
	if (err)
		return err;
	if (!filtered->samples.count && !filtered->aux.chunks.count) {
		bd_profile_destroy(filtered);
		return input_filter_explain(selection, &filter, input, error);
	}
	filtered->info.ending = ending_of_span(selection, &input->whole, &filtered->info);
	bd_profile_destroy(input->profile);
	input->profile = filtered;
	return 0;
}

static int load_file(struct input *input, const struct input_filter *selection,
		     struct bd_error *error)
{
	const struct logger log = {.write = print_log};
	int err = input_read_file(input->sources.list.items[0].path, &log, &input->profile, error);

	if (err)
		return err;
	input->whole = input->profile->info;
	input->all_samples = profile_count_samples(input->profile);
	input->is_merged = input->profile->coverage.count;
	return filter_input(input, selection, error);
}

/* The profile is NULL if no source reaches into the span. */
static int merge_once(struct input *input, const struct input_filter *selection,
		      const struct bd_filter *filter, struct bd_error *error)
{
	CLEANUP(merger_deinit) struct profile_merger merger;
	int err = merger_init(&merger, 0, ROWS_MAX) ? fail_no_memory(error) : 0;

	spikes_deinit(&input->spikes);
	merger.spikes = input->wants_spikes ? &input->spikes : NULL;
	err = err ?: input_sources_merge(&input->sources, selection, filter, &merger, error);
	bd_profile_destroy(TAKE(input->profile));
	if (err || !merger.inputs)
		return err;
	input->all_samples = merger.offered;
	input->profile = merger_finish(&merger);
	input->whole = input->profile->info;
	return 0;
}

static int merge(struct input *input, const struct input_filter *selection,
		 const struct bd_filter *filter, struct bd_error *error)
{
	int err = -ESTALE;

	for (int tries = 0; err == -ESTALE && tries < HISTORY_READ_TRIES; tries++)
		err = merge_once(input, selection, filter, error);
	return err;
}

/* Loads the span without the other filters, to say what it does hold. */
static int explain_merge(struct input *input, const struct input_filter *selection,
			 struct bd_filter filter, struct bd_error *error)
{
	const struct input_filter span = {.from = selection->from, .to = selection->to};
	const struct bd_filter times = {sizeof(times), .from = filter.from, .to = filter.to};
	struct profile_info extent;
	int err = input->profile ? merge(input, &span, &times, error) : 0;

	if (err)
		return err;
	filter.from = filter.to = 0;
	if (input->profile && input->profile->samples.count)
		return input_filter_explain(selection, &filter, input, error);
	if (!span.from.text && !span.to.text)
		return fail(error, -ENODATA, "%s holds no samples", input->name);

	char held[128] = "";

	if (!input_sources_extent(&input->sources, &extent, NULL) && extent.start)
		snprintf(held, sizeof(held), "; it reaches from %s to %s",
			 show_date(extent.start).text, show_date(extent.end).text);
	return fail(error, -ENODATA, "no sample in %s lies between %s and %s%s", input->name,
		    span.from.text ?: "its start", span.to.text ?: "its end", held);
}

static bool is_offset(const struct moment *moment)
{
	return moment->text && moment->kind != SINCE_1970;
}

static bool has_agent(const struct input_sources *sources)
{
	vec_for_each(source, &sources->list) {
		if (source->kind == SOURCE_AGENT)
			return true;
	}
	return false;
}

static int load_merged(struct input *input, const struct input_filter *selection,
		       struct bd_error *error)
{
	const bool asks_agent = has_agent(&input->sources);
	struct profile_info extent = {0};
	int err = is_offset(&selection->from) || is_offset(&selection->to)
			  ? input_sources_extent(&input->sources, &extent, error)
			  : 0;
	const struct bd_filter filter = input_filter_resolve(selection, &extent);

	if (!err && !asks_agent)
		err = check_order(selection, &filter, error);
	err = err ?: merge(input, selection, &filter, error);
	if (err)
		return err;
	if (!input->profile || (input->filtered && !input->profile->samples.count))
		return explain_merge(input, selection, filter, error);
	input->is_merged = true;
	if (asks_agent)
		input->all_samples = 0;
	else
		profile_note_asked(input->profile, filter.from, filter.to);
	return 0;
}

int input_load(struct input *input, const struct input_filter *selection,
	       const struct debug_files *debug)
{
	const typeof(input->sources.list) *sources = &input->sources.list;
	bool is_one_file = sources->count == 1 && sources->items[0].kind == SOURCE_FILE;
	struct bd_error error;

	input->filtered = input_filter_is_given(selection);
	if ((is_one_file ? load_file : load_merged)(input, selection, &error))
		return failure(&error);
	debug_files_apply(debug, input->profile);
	return STATUS_OK;
}

void input_note_coverage(const struct input *input)
{
	uint64_t missing = profile_missing_ns(input->profile);

	if (missing >= COVERAGE_SLACK_NS && input->profile->info.ending != BD_ENDING_EXIT)
		print_notice("%s covers its span only in part: %s were recorded, and %s were not",
			     input->name, show_duration(profile_covered_ns(input->profile)).text,
			     show_duration(missing).text);
}

void input_deinit(struct input *input)
{
	bd_profile_destroy(input->profile);
	spikes_deinit(&input->spikes);
	input_sources_deinit(&input->sources);
}
