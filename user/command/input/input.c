#include "command/input/input.h"

#include <fcntl.h>

#include "command/common/message.h"
#include "profile/clip.h"

static int option_bound(const char *text, void *field, struct bd_error *error)
{
	const char *earlier = ((struct moment *)field)->text;

	return option_single_text(text, &earlier, error) ?: option_moment(text, field, error);
}

const struct cli_option filter_options[] = {
	{"from", 0, "T",
	 "leave out what came before T: an offset from the start (12.5s), from the end (-10s), or "
	 "an RFC 3339 time",
	 OPTION(bound, struct input_filter, from)},
	{"to", 0, "T", "leave out what came from T on", OPTION(bound, struct input_filter, to)},
	{"pid", 'p', "PID[,PID]", "only these processes",
	 OPTION(pids, struct input_filter, filter.pids)},
	{"comm", 0, "GLOB", "only threads or processes of this name; may be repeated",
	 OPTION(text_list, struct input_filter, filter.comms)},
	{"container", 0, "ID|NAME", "only this container; a name may be a glob; may be repeated",
	 OPTION(text_list, struct input_filter, filter.containers)},
	{"pod", 0, "[NAMESPACE/]NAME", "only this pod; it may be a glob; may be repeated",
	 OPTION(text_list, struct input_filter, filter.pods)},
	{"event", 'e', "EVENT", "only this event; may be repeated",
	 OPTION(text_list, struct input_filter, filter.events)},
	{0},
};

void input_filter_deinit(struct input_filter *selection)
{
	option_list_free(selection->filter.pids);
	option_list_free(selection->filter.comms);
	option_list_free(selection->filter.containers);
	option_list_free(selection->filter.pods);
	option_list_free(selection->filter.events);
}

bool input_filter_is_given(const struct input_filter *selection)
{
	const struct bd_filter *filter = &selection->filter;

	return selection->from.text || selection->to.text || filter->pids || filter->comms ||
	       filter->containers || filter->pods || filter->events;
}

struct bd_filter input_filter_resolve(const struct input_filter *selection,
				      const struct profile_info *info)
{
	struct bd_filter filter = selection->filter;

	filter.size = sizeof(filter);
	filter.from = moment_in(&selection->from, info);
	filter.to = moment_in(&selection->to, info);
	return filter;
}

static int read_input(struct input *input, const char *path, struct bd_error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	AUTO_CLOSE int fd = is_stdin ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const struct bd_read_options options = {
		.size = sizeof(options),
		.name = is_stdin ? "standard input" : path,
		.on_log = print_log,
	};

	input->name = options.name;
	if (!is_stdin && fd < 0)
		return fail(error, last_errno(), "cannot open %s: %s", path,
			    errno_text(last_errno()));
	return bd_profile_read(is_stdin ? STDIN_FILENO : fd, &options, &input->profile, error);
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

static int filter_input(struct input *input, const struct input_filter *selection,
			struct bd_error *error)
{
	const struct bd_filter filter = input_filter_resolve(selection, &input->whole);
	bool by_time = selection->from.text || selection->to.text;
	struct bd_profile *filtered;
	int err;

	input->filtered = input_filter_is_given(selection);
	if (!input->filtered)
		return 0;
	if (by_time && !input->whole.start)
		return fail(error, -EINVAL, "%s has no times, so --from and --to cannot apply",
			    input->name);
	if (filter.to && filter.to < filter.from)
		return fail(error, -EINVAL, "--to %s comes before --from %s", selection->to.text,
			    selection->from.text);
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

int input_load(struct input *input, const char *path, const struct input_filter *selection,
	       const struct debug_files *debug)
{
	struct bd_error error;

	if (read_input(input, path, &error))
		return failure(&error);
	input->whole = input->profile->info;
	input->all_samples = input->profile->samples.count;
	if (filter_input(input, selection, &error))
		return failure(&error);
	debug_files_apply(debug, input->profile);
	return STATUS_OK;
}

void input_deinit(struct input *input)
{
	bd_profile_destroy(input->profile);
}
