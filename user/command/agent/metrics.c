/* /metrics, in Prometheus's text format. It reads counters, and waits for nothing. */
#include <inttypes.h>

#include "base/file.h"
#include "command/agent/agent.h"
#include "command/common/proc_status.h"

/* As Prometheus's conventions have it, a name that ends in _total is a counter. */
static void family(struct writer *out, const char *name, const char *help)
{
	writer_printf(out, "# HELP backdraft_%s %s\n# TYPE backdraft_%s %s\n", name, help, name,
		      strstr(name, "_total") ? "counter" : "gauge");
}

static void count(struct writer *out, const char *name, uint64_t value, const char *help)
{
	family(out, name, help);
	writer_printf(out, "backdraft_%s %" PRIu64 "\n", name, value);
}

static void seconds(struct writer *out, const char *name, uint64_t ns, const char *help)
{
	family(out, name, help);
	writer_printf(out, "backdraft_%s %.6f\n", name, (double)ns / NS_PER_S);
}

static void member(struct writer *out, const char *name, const char *label, const char *word,
		   uint64_t value)
{
	writer_printf(out, "backdraft_%s{%s=\"%s\"} %" PRIu64 "\n", name, label, word, value);
}

static void write_ledger(struct writer *out, const struct bd_stats *stats)
{
	const struct bd_ledger *ledger = &stats->samples;

	count(out, "samples_taken_total", ledger->taken, "Samples seen by the sampler.");
	count(out, "samples_delivered_total", ledger->delivered, "Samples read from the rings.");
	count(out, "samples_overwritten_total", ledger->overwritten,
	      "Samples replaced by newer ones before they were read.");
	count(out, "samples_dropped_total", ledger->dropped, "Samples refused by both rings.");
	count(out, "samples_late_total", ledger->late, "Samples delivered after younger ones.");
	count(out, "samples_hardware_lost_total", ledger->hardware_lost,
	      "Samples discarded before the sampler ran.");
	seconds(out, "throttled_seconds_total", ledger->throttled_ns,
		"Time for which the kernel held sampling back, over all CPUs.");
	count(out, "unpaired_waits_total", stats->unpaired_waits,
	      "Halves of off-CPU samples that met no partner.");
	count(out, "metadata_delivered_total", stats->metadata_delivered,
	      "Records of forks, execs, mappings and exits that were read.");
	count(out, "metadata_dropped_total", stats->metadata_dropped,
	      "Such records that found the buffer full.");
	count(out, "metadata_resyncs_total", stats->metadata_resyncs,
	      "Address spaces repaired from /proc.");
	count(out, "window_evicted_samples_total", stats->window_evicted,
	      "Samples that left the window early, because of its memory limit.");
}

static void write_quality(struct writer *out, const struct bd_stats *stats,
			  const struct periods *periods)
{
	count(out, "stacks_whole_total", stats->stacks[BD_CUT_NONE],
	      "Stacks that reach their entry point.");
	family(out, "stacks_truncated_total", "Stacks that do not, by cause.");
	for (enum bd_cut cut = BD_CUT_NONE + 1; bd_cut_name(cut); cut++)
		member(out, "stacks_truncated_total", "cause", bd_cut_name(cut),
		       stats->stacks[cut]);
	family(out, "frames_total", "Frames of all samples, counted at each push interval.");
	member(out, "frames_total", "state", "named", periods->quality.frames_named);
	member(out, "frames_total", "state", "unnamed", periods->quality.frames_unnamed);
	member(out, "frames_total", "state", "unmapped", periods->quality.frames_unmapped);
	count(out, "spans_failed_total", periods->failed,
	      "Push intervals whose profile could not be made, or not in full.");
}

static uint64_t count_descriptors(void)
{
	CLEANUP(close_directory) DIR *directory = opendir("/proc/self/fd");
	uint64_t found = 0;

	if (!directory)
		return 0;
	for (const struct dirent *entry; (entry = readdir(directory));)
		found += entry->d_name[0] != '.';
	return found - 1;
}

static void write_cost(struct writer *out, const struct agent *agent, const struct bd_stats *stats)
{
	seconds(out, "cpu_seconds_total", clock_ns(CLOCK_PROCESS_CPUTIME_ID),
		"CPU time of the agent's process.");
	seconds(out, "collector_cpu_seconds_total", stats->cpu_ns,
		"The part of it spent on draining, unwinding and naming.");
	count(out, "resident_memory_bytes", proc_status_number(getpid(), "VmRSS") * KIB,
	      "Resident memory of the agent's process.");
	count(out, "ring_bytes", stats->ring_bytes, "Memory of the kernel's rings.");
	count(out, "window_bytes", stats->profile_bytes, "Memory of the window's samples.");
	seconds(out, "window_seconds", agent->settings->sampling.collector.window_ns,
		"How much of the past is to be kept.");
	count(out, "open_fds", count_descriptors(), "Open descriptors.");
	seconds(out, "start_time_seconds", agent->started_wall,
		"When the agent started, since 1970.");
	family(out, "build_info", "The version, and how samples and mappings are captured.");
	writer_printf(out,
		      "backdraft_build_info{version=\"%s\",backend=\"%s\",mappings=\"%s\"} 1\n",
		      bd_version(), stats->backend, stats->mapping_source);
}

static void write_snapshots(struct writer *out, const struct saver *saver)
{
	count(out, "triggers_total", saver->triggers, "Firings of triggers, and SIGUSR2.");
	count(out, "snapshots_saved_total", saver->saved, "Automatic snapshots written.");
	family(out, "snapshots_given_up_total", "Firings that left no snapshot of their own.");
	member(out, "snapshots_given_up_total", "cause", "rate_limit", saver->held_back);
	member(out, "snapshots_given_up_total", "cause", "not_written", saver->failed);
	count(out, "snapshots_removed_total", saver->removed,
	      "Snapshots removed to keep the directory within its limit.");
}

static void write_history(struct writer *out, const struct agent *agent)
{
	const struct history *history = &agent->history;
	const struct history_upkeep *upkeep = &history->upkeep;
	uint64_t now = now_ns(), written = history->written_until ?: agent->source_started;

	count(out, "history_limit_bytes", history->limit, "The disk space for the history.");
	count(out, "history_bytes", upkeep->bytes, "The disk space that it takes.");
	seconds(out, "history_lag_seconds", history->limit ? now - MIN(now, written) : 0,
		"The age of the newest samples that were written to it.");
	count(out, "history_written_samples_total", history->written_samples,
	      "Samples written to the history.");
	family(out, "history_given_up_samples_total", "Samples that were not, by cause.");
	for (enum history_loss loss = 0; loss < HISTORY_LOSSES; loss++)
		member(out, "history_given_up_samples_total", "cause", history_loss_name(loss),
		       history->given_up[loss].samples);
	family(out, "history_given_up_seconds_total", "The time in which they were taken.");
	for (enum history_loss loss = 0; loss < HISTORY_LOSSES; loss++)
		writer_printf(out, "backdraft_history_given_up_seconds_total{cause=\"%s\"} %.6f\n",
			      history_loss_name(loss),
			      (double)history->given_up[loss].ns / NS_PER_S);
	count(out, "history_merges_total", upkeep->merges, "Merges of files to coarser times.");
	count(out, "history_expired_samples_total", upkeep->expired_samples,
	      "Samples in the oldest files, which were removed to make room.");
	count(out, "history_damaged_files_total", upkeep->damaged_files,
	      "Files removed because none of their samples could be read.");
	count(out, "history_room_failures_total", upkeep->failures,
	      "Failures to merge or remove files.");
}

static void write_service(struct writer *out, const struct agent *agent)
{
	const struct server *server = &agent->server;

	count(out, "http_answered_total", server->answered, "Requests answered.");
	family(out, "http_refused_total", "Requests refused and clients cut off, by cause.");
	for (enum refusal refusal = 0; refusal < REFUSAL_KINDS; refusal++)
		member(out, "http_refused_total", "cause", refusal_name(refusal),
		       server->refused[refusal]);
	count(out, "http_connections", server->client_count, "Open connections.");
	count(out, "http_profile_requests", server->held_count, "Requests for profiles under way.");
	count(out, "http_unread_bytes", server->body_bytes, "Size of the profiles being sent.");
	family(out, "reloads_total", "Reloads of the settings, by result.");
	member(out, "reloads_total", "result", "applied", agent->reloads);
	member(out, "reloads_total", "result", "refused", agent->failed_reloads);
	count(out, "last_reload_successful", !agent->last_reload_failed,
	      "0 while older settings run than were last asked for.");
}

void serve_metrics(struct client *client, void *context)
{
	CLEANUP(writer_deinit) struct writer out = writer_to_memory();
	struct agent *agent = context;
	const struct collector_thread_state state = collector_thread_state(agent->collector_thread);

	write_ledger(&out, &state.stats);
	count(&out, "targets_present", state.targets.present, "Targets that exist.");
	count(&out, "targets_ended", state.targets.ended,
	      "Targets that have ended, or that nothing matches.");
	write_quality(&out, &state.stats, &agent->periods);
	write_cost(&out, agent, &state.stats);
	write_snapshots(&out, &agent->saver);
	write_history(&out, agent);
	write_service(&out, agent);
	push_write_metrics(agent->periods.push, client->is_unauthorized, &out);
	if (writer_flush(&out))
		client_refuse(client, REFUSE_FAILED, "out of memory");
	else
		client_answer(client, "text/plain; version=0.0.4; charset=utf-8", out.buffer.items,
			      out.buffer.count);
}
