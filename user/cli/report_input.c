#include "cli/report_input.h"

#include <fcntl.h>

#include "base/error.h"
#include "cli/commands.h"
#include "cli/message.h"

const struct cli_option selection_options[] = {
	{"from", 0, "T",
	 "leave out what came before T: an offset from the start (12.5s), from the end (-10s), or "
	 "an RFC 3339 time",
	 OPTION(moment, struct selection, from)},
	{"to", 0, "T", "leave out what came from T on", OPTION(moment, struct selection, to)},
	{"pid", 'p', "PID[,PID]", "only these processes", OPTION(pids, struct selection, pids)},
	{"comm", 0, "GLOB", "only threads or processes of this name",
	 OPTION(text, struct selection, comm)},
	{"container", 0, "ID|NAME", "only this container; a name may be a glob",
	 OPTION(text, struct selection, container)},
	{"pod", 0, "[NAMESPACE/]NAME", "only this pod; it may be a glob",
	 OPTION(text, struct selection, pod)},
	{"event", 'e', "EVENT", "only this event", OPTION(text, struct selection, event)},
	{0},
};

void selection_deinit(struct selection *selection)
{
	vec_free(&selection->pids.pids);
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

static int filter_input(struct input *input, const struct selection *selection,
			struct bd_error *error)
{
	struct bd_filter filter = {
		.size = sizeof(filter),
		.pids = selection->pids.pids.items,
		.comm = selection->comm,
		.container = selection->container,
		.pod = selection->pod,
		.event = selection->event,
	};
	bool by_time = selection->from.text || selection->to.text;
	struct bd_profile *filtered;
	int err;

	input->filtered = by_time || filter.pids || filter.comm || filter.container || filter.pod ||
			  filter.event;
	if (!input->filtered)
		return 0;
	if (by_time && !input->whole.start)
		return fail(error, -EINVAL, "%s has no times, so --from and --to cannot apply",
			    input->name);
	filter.from = moment_in(&selection->from, &input->whole);
	filter.to = moment_in(&selection->to, &input->whole);
	if (filter.to && filter.to < filter.from)
		return fail(error, -EINVAL, "--to %s comes before --from %s", selection->to.text,
			    selection->from.text);
	err = bd_profile_filter(input->profile, &filter, &filtered, error);
	if (err)
		return err;
	if (!filtered->samples.count && !filtered->aux.chunks.count) {
		bd_profile_destroy(filtered);
		return selection_explain(selection, &filter, input, error);
	}
	bd_profile_destroy(input->profile);
	input->profile = filtered;
	return 0;
}

int input_load(struct input *input, const char *path, const struct selection *selection,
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
