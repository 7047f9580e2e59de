#include "runtime/notices.h"

#include <stdio.h>

#include "runtime/dialect.h"

void runtime_notice(const struct runtime_host *host, const struct runtime *runtime,
		    const char *subject, const char *reason)
{
	struct runtime_notices *notices = host->notices;
	uint64_t hash = hash_bytes(reason, strlen(reason));

	for (size_t i = 0; i < notices->count; i++) {
		if (notices->given[i].runtime == runtime && notices->given[i].reason == hash)
			return;
	}
	if (notices->count == RUNTIME_NOTICES_MAX)
		return;
	notices->given[notices->count++] = (struct runtime_notice){runtime, hash};
	if (runtime->perf_map)
		log_notice(host->log,
			   "%s: %s; names come from its perf map instead, which it writes when "
			   "started with %s",
			   subject, reason, runtime->perf_map->names_flags);
	else
		log_notice(host->log, "%s: %s; its native frames are shown instead%s%s", subject,
			   reason, runtime->remedy ? ", and " : "", runtime->remedy ?: "");
}

bool runtime_was_noticed(const struct runtime_host *host, const struct runtime *runtime)
{
	for (size_t i = 0; i < host->notices->count; i++) {
		if (host->notices->given[i].runtime == runtime)
			return true;
	}
	return false;
}

void runtime_give_up(struct runtime_process *process, const char *reason)
{
	char subject[64];

	process->is_read_directly = false;
	process->has_given_up = true;
	snprintf(subject, sizeof(subject), "%s (pid %u)", process->runtime->name, process->pid);
	runtime_notice(process->host, process->runtime, subject, reason);
}
