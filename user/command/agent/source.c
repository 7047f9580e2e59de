#include "command/agent/source.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "command/agent/snapshot_dir.h"
#include "command/session/privileges.h"

static int attach(struct agent_source *source, struct bd_error *error)
{
	struct session_settings *sampling = &source->settings->sampling;
	int err =
		trigger_watch_create(&source->settings->triggers, sampling, &source->watch, error);

	sampling->collector.changing_targets = source->target_watch.follows_cgroups;
	err = err ?: bd_collector_create(&sampling->collector, &source->collector, error);
	err = err ?: privileges_check(sampling, error);
	err = err ?: session_configure(sampling, 0, source->collector, error);
	err = err ?: trigger_watch_start(source->watch, 0, error);
	return err ?: bd_collector_attach(source->collector, error);
}

/* Following a cgroup that is made anew needs BPF, which the collector may have to do without. */
static int attach_to_follow(struct agent_source *source, struct bd_error *error)
{
	const struct session_settings *sampling = &source->settings->sampling;

	source->target_watch.follows_cgroups =
		sampling->targets.cgroups && sampling->collector.backend != BD_BACKEND_PERF;

	int err = attach(source, error);

	if (!err || !source->target_watch.follows_cgroups)
		return err;
	bd_collector_destroy(TAKE(source->collector));
	trigger_watch_destroy(TAKE(source->watch));
	source->target_watch.follows_cgroups = false;
	return attach(source, error);
}

static int start(struct agent_source *source, struct bd_error *error)
{
	const struct agent_settings *settings = source->settings;
	bool shares = snapshot_dir_has_other_group(settings->saving.directory);
	int err = target_watch_init(&source->target_watch, &settings->sampling, error)
			  ?: attach_to_follow(source, error);

	if (err)
		return err;
	/* Without a file, a reload finds the same flags. */
	privileges_drop(&settings->sampling, DUTY_WRITE | (settings->path ? DUTY_RELOAD : 0) |
						     (shares ? DUTY_SHARE : 0));
	return bd_collector_start(source->collector, error);
}

/* A container has a host name of its own, and cannot ask the kernel for the machine's. */
static void read_host_name(struct agent_source *source, const char *host_root)
{
	AUTO_CLOSE int root = open(host_root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSE int file = root < 0 ? -1 : open_regular_in_root(root, "/etc/hostname");
	AUTO_FREE char *text = NULL;

	if (file < 0 || read_to_end(file, 64 * KIB, &text, NULL))
		return;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, " %255[^# \t\r]", source->host_name) == 1)
			break;
	}
	/* It stands in the file where the name comes from DHCP. */
	if (strcmp(source->host_name, "localhost") == 0 ||
	    text_starts_with(source->host_name, "localhost."))
		*source->host_name = '\0';
}

int source_create(struct agent_settings *settings, struct agent_source **source,
		  struct bd_error *error)
{
	struct agent_source *made = calloc(1, sizeof(*made));

	if (!made)
		return fail_no_memory(error);
	made->settings = settings;
	settings->owners++;
	if (settings->sampling.collector.host_root)
		read_host_name(made, settings->sampling.collector.host_root);

	int err = start(made, error);

	if (err)
		source_destroy(TAKE(made));
	*source = made;
	return err;
}

void source_destroy(struct agent_source *source)
{
	if (!source)
		return;
	bd_collector_destroy(source->collector);
	trigger_watch_destroy(source->watch);
	target_watch_deinit(&source->target_watch);
	slicer_deinit(&source->slicer);
	agent_settings_release(source->settings);
	free(source);
}
