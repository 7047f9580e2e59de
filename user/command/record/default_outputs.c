/* Sets up the files that `record` writes without -o, and keeps those of the previous run. */
#include <fcntl.h>

#include "base/file.h"
#include "command/common/message.h"
#include "command/record/record.h"
#include "recording/outcome.h"

#define PAGE "profile.html"
#define RECORDING "profile.bdr"
#define OLD ".old"
#define FAILED ".failed"

static int open_regular(const char *name)
{
	AUTO_CLOSE int found = open(name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	return found < 0 ? -1 : reopen_regular(found);
}

static bool is_of_failed_run(const char *name)
{
	AUTO_CLOSE int fd = open_regular(name);

	return fd >= 0 && recording_is_of_failed_run(fd);
}

/* The previous run is always kept, but a failed one never takes the place of a good one. */
static bool old_is_better(void)
{
	return access(RECORDING OLD, F_OK) == 0 && is_of_failed_run(RECORDING) &&
	       !is_of_failed_run(RECORDING OLD);
}

int default_outputs_check(struct outputs *outputs, bool quiet)
{
	struct bd_error error;
	bool old_stays;
	int status;

	if (outputs_add(outputs, PAGE, &error) || outputs_add(outputs, RECORDING, &error))
		return failure(&error);
	status = outputs_check(outputs, "record");
	if (status)
		return status;
	old_stays = old_is_better();
	vec_for_each(output, &outputs->list)
		if (output_file_keep_old(&output->file, old_stays ? FAILED : OLD, &error))
			return failure(&error);
	if (old_stays && !quiet)
		print_notice("the previous run failed, so it is kept as " RECORDING FAILED
			     "; " RECORDING OLD " is still the last good one");
	return STATUS_OK;
}
