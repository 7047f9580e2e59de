/* The doctor's last checks: a short, real recording of this process, and how it was made. */
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "binary/cached_lookup.h"
#include "command/doctor/checks.h"

#define FREQUENCY 997
#define SPIN_NS (200 * NS_PER_MS)

struct self_test {
	struct bd_collector *collector;
	struct bd_profile *profile;
	struct bd_stats stats;
	struct bd_quality quality;
};

static void trial_deinit(struct self_test *trial)
{
	bd_profile_destroy(trial->profile);
	bd_collector_destroy(trial->collector);
}

static void spin(void)
{
	uint64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + SPIN_NS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
		for (int turn = 0; turn < 10000; turn++)
			__asm__ volatile("");
}

static int run_trial(struct self_test *trial, struct bd_error *error)
{
	long limit = read_sysctl("kernel/perf_event_max_sample_rate", FREQUENCY);
	const struct bd_options options = {.size = sizeof(options),
					   .frequency = MIN(limit, FREQUENCY),
					   .no_dwarf = true,
					   .raise_memlock = true};
	const struct bd_target self = {
		.size = sizeof(self), .kind = BD_TARGET_PROCESS, .pid = getpid()};

	if (bd_collector_create(&options, &trial->collector, error) ||
	    bd_collector_add_target(trial->collector, &self, error) ||
	    bd_collector_start(trial->collector, error))
		return error->code;
	spin();
	if (bd_collector_step(trial->collector, error) ||
	    bd_collector_stop(trial->collector, error) ||
	    bd_collector_snapshot(trial->collector, &trial->profile, error))
		return error->code;
	if (bd_collector_stats(trial->collector, &trial->stats) ||
	    bd_profile_quality(trial->profile, &trial->quality))
		return fail_no_memory(error);
	return 0;
}

static void judge(const struct self_test *trial, struct finding *finding)
{
	const struct bd_ledger *ledger = &trial->stats.samples;
	uint64_t samples = trial->quality.samples, whole = trial->quality.stacks[BD_CUT_NONE];
	uint64_t lost = ledger->overwritten + ledger->dropped;
	bool is_sound =
		ledger->taken == ledger->delivered + lost && whole >= samples - samples / 20;

	conclude(finding,
		 !samples   ? FINDING_BLOCKING
		 : is_sound ? FINDING_OK
			    : FINDING_LIMITED,
		 "%" PRIu64 " samples, %" PRIu64 " lost, %" PRIu64
		 " with whole stacks; %s backend, mappings by %s",
		 samples, lost, whole, trial->stats.backend, trial->stats.mapping_source);
	if (finding->verdict != FINDING_OK)
		set_cure(finding, "if nothing above explains it, report this output as a bug");
}

void check_self_test(struct check_state *facts, struct finding *finding)
{
	CLEANUP(trial_deinit)
	struct self_test trial = {.stats.size = sizeof(trial.stats),
				  .quality.size = sizeof(trial.quality)};
	struct bd_error error = {0};

	if (!run_trial(&trial, &error)) {
		judge(&trial, finding);
		facts->backend = trial.stats.backend;
		facts->mapping_source = trial.stats.mapping_source;
	} else if (!facts->may_trace) {
		conclude_unprivileged(finding);
	} else {
		conclude(finding, FINDING_BLOCKING, "%s", error.message);
	}
}

/* Which fallbacks the self-test's recording used, and what each of them costs. */
void check_fallbacks(struct check_state *facts, struct finding *finding)
{
	if (!facts->backend) {
		conclude(finding, FINDING_UNTESTED, "the self-test has made no recording");
		return;
	}

	bool by_perf = strcmp(facts->backend, "perf") == 0;
	bool by_mmap2 = strcmp(facts->mapping_source, "perf/mmap2") == 0;
	const struct {
		bool in_use;
		const char *cost;
	} fallbacks[] = {
		{by_perf, "the perf backend: no off-CPU time, Python frames or containers by name"},
		{strcmp(facts->backend, "bpf-compatible") == 0,
		 "the compatible BPF object: each sample takes more CPU time"},
		{by_mmap2,
		 "mappings from perf: code that mremap moves, and the files of a container's "
		 "process that ends within 0.1 s, may stay unnamed"},
		{by_mmap2 && cached_lookup_needs_thread(),
		 "lookups by a thread: a file system that hangs delays samples by 0.3 s a mapping"},
	};
	char text[sizeof(finding->detail)];
	size_t used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fallbacks) && used < sizeof(text); i++) {
		if (fallbacks[i].in_use)
			used += snprintf(text + used, sizeof(text) - used, "%s%s", used ? "; " : "",
					 fallbacks[i].cost);
	}
	conclude(finding, used ? FINDING_LIMITED : FINDING_OK, "%s", used ? text : "none in use");
	if (used)
		set_cure(finding, "%s",
			 by_perf ? "the lines above tell why BPF cannot be used"
				 : "use Linux 6.1 or later, and set none of BACKDRAFT_BPF, "
				   "BACKDRAFT_MAPPINGS and BACKDRAFT_LOOKUP");
}
