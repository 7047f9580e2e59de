/*
 * Prints what the views of a live profile would show of a recording, so that tests can hold them
 * against `backdraft report`.
 *
 *	show_view summary < RECORDING		the summary of `record`, on standard error
 *	show_view top [PID] < RECORDING		a plain refresh of `top`, of all or of one process
 */
#include <stdio.h>

#include "command/record/record.h"
#include "command/top/text.h"

static int show_summary(struct bd_profile *profile)
{
	const struct session_settings settings = {.targets.machine = true};
	const struct session session = {.settings = &settings,
					.subject = "a recording",
					.started_at = profile->info.start,
					.stopped_at = profile->info.end};
	const struct bd_stats stats = {.size = sizeof(stats)};

	summary_print(&session, &stats, profile, NULL);
	bd_profile_destroy(profile);
	return 0;
}

static int show_top(struct bd_profile *profile, const char *pid)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_fd(STDOUT_FILENO);
	CLEANUP(top_snapshot_deinit) struct top_snapshot snapshot = {0};
	struct top_query query = {0};

	if (pid)
		query.process = (struct top_key){"chosen", strtoul(pid, NULL, 10)};
	return top_snapshot_init(&snapshot, profile) ||
	       top_write_refresh(&out, &snapshot, &query, SIZE_MAX) || writer_flush(&out);
}

int main(int argc, char **argv)
{
	struct bd_profile *profile;

	if (argc < 2 || bd_profile_read(STDIN_FILENO, NULL, &profile, NULL))
		return 2;
	return strcmp(argv[1], "top") == 0 ? show_top(profile, argv[2]) : show_summary(profile);
}
