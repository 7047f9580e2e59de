#include "analysis/remarks.h"

#include <stdarg.h>
#include <stdio.h>

#include "analysis/caveats.h"
#include "analysis/phrase.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/coverage.h"

#define FEW_SAMPLES 100

PRINTF_LIKE(5)
static void add(struct remarks *remarks, enum remark_kind kind, const char *caption,
		const char *brief, const char *format, ...)
{
	struct remark *remark = &remarks->items[remarks->count];
	va_list arguments;

	if (remarks->count == REMARKS_MAX)
		return;
	remarks->count++;
	*remark = (struct remark){.kind = kind, .caption = caption};
	snprintf(remark->brief, sizeof(remark->brief), "%s", brief);
	va_start(arguments, format);
	vsnprintf(remark->text, sizeof(remark->text), format, arguments);
	va_end(arguments);
}

struct remark_line remark_line(const struct remark *remark)
{
	struct remark_line line;

	snprintf(line.text, sizeof(line.text), "%s%s%s", remark->caption,
		 *remark->caption ? ": " : "", remark->text);
	return line;
}

/* "3 samples dropped". */
static struct phrase counted(uint64_t count, const char *noun, const char *fate)
{
	return phrase_printf("%s %s%s %s", phrase_count((double)count).text, noun,
			     count == 1 ? "" : "s", fate);
}

static void add_coverage(struct remarks *remarks, const struct bd_profile *profile)
{
	uint64_t missing = profile_missing_ns(profile), covered = profile_covered_ns(profile);
	uint64_t step = profile_coarsest_step(profile);

	/* Between the runs of a command there was nothing to record. */
	if (missing >= COVERAGE_SLACK_NS)
		add(remarks, profile->info.ending == BD_ENDING_EXIT ? REMARK_NOTE : REMARK_SEVERE,
		    "Coverage", "partly covered",
		    "the span is only partly covered: %s were recorded, and %s were not",
		    phrase_time((double)covered).text, phrase_time((double)missing).text);
	if (step)
		add(remarks, REMARK_NOTE, "Times", "coarse times",
		    "samples were summed over steps of up to %s s; totals are exact, and a span "
		    "widens to whole steps",
		    phrase_count((double)step / NS_PER_S).text);
	if (profile->info.folding)
		add(remarks, REMARK_NOTE, "Ids", "ids dropped",
		    "in some of the span, %s with the same name were summed, and have no ids",
		    profile->info.folding == FOLD_THREADS ? "a process's threads" : "processes");
}

void remarks_on_run(struct remarks *remarks, const struct bd_profile *profile)
{
	const struct profile_info *info = &profile->info;
	struct caveat failure = caveat_failure(info);

	remarks->count = 0;
	if (info->incomplete)
		add(remarks, REMARK_SEVERE, "State", "incomplete",
		    "the recording is incomplete; it was cut short or damaged, and nothing counts "
		    "what is missing");
	if (failure.is_severe)
		add(remarks, REMARK_SEVERE, "Command", "the command failed", "%s", failure.text);
	if (info->metadata_dropped)
		add(remarks, REMARK_LOSS, "Metadata",
		    counted(info->metadata_dropped, "metadata record", "dropped").text,
		    "%s records dropped, %s repairs from /proc: raise --metadata-size",
		    phrase_count((double)info->metadata_dropped).text,
		    phrase_count((double)info->metadata_resyncs).text);
	if (info->some_tasks_only)
		add(remarks, REMARK_NOTE, "Threads", "some threads only",
		    "a filter left some out, which the ledger still counts");
	add_coverage(remarks, profile);
}

static void add_lost(struct remarks *remarks, const struct profile_event *event, uint64_t count,
		     const char *fate, const char *cause_and_cure, const char *slower)
{
	/* A wait takes two records, and may be stored as many samples. */
	const char *noun = event_weighs_time(event) ? "record" : "sample";

	if (count)
		add(remarks, REMARK_LOSS, "", counted(count, noun, fate).text, "%s %s%s",
		    phrase_count((double)count).text, cause_and_cure, slower);
}

static void add_lost_time(struct remarks *remarks, const struct bd_profile *profile, size_t index)
{
	double lost = (double)profile->events.items[index].lost_ns, kept;

	if (!profile->events.items[index].lost_ns)
		return;
	kept = (double)profile_event_weight(profile, index) * NS_PER_US;
	add(remarks, REMARK_LOSS, "Lost", phrase_printf("%s lost", phrase_time(lost).text).text,
	    "%s of the threads' time since collecting began, beside the %s shown",
	    phrase_time(lost).text, phrase_time(kept).text);
}

static bool is_set_by_count(const struct profile_event *event)
{
	return event_quantity(event) == QUANTITY_EVENTS || event_weighs_bytes(event);
}

static void add_losses(struct remarks *remarks, const struct profile_event *event)
{
	const struct bd_ledger *ledger = &event->ledger;
	const struct loss_causes *causes = &event->causes;
	const char *slower = is_set_by_count(event) ? "raise -c" : "lower -F";
	uint64_t refused = ledger->dropped - MIN(ledger->dropped, causes->unkept + causes->skipped +
									  causes->unfollowed);
	uint64_t throttled_ns =
		ledger->throttled_ns - MIN(ledger->throttled_ns, causes->hotplug_ns);
	struct phrase throttled = phrase_time((double)throttled_ns);
	struct phrase offline = phrase_time((double)causes->hotplug_ns);

	add_lost(remarks, event, ledger->overwritten, "overwritten",
		 "overwritten before they were read: raise --buffer-size, or ", slower);
	add_lost(remarks, event, refused, "dropped",
		 "dropped because no ring could take them: raise --buffer-size, or ", slower);
	add_lost(remarks, event, causes->unkept, "not kept",
		 "read but not kept, for want of memory: allow more, use --last, or ", slower);
	add_lost(remarks, event, causes->skipped, "skipped",
		 "or more skipped by the kernel within the target's bpf() calls: ",
		 "cpu-clock with --backend perf sees those");
	add_lost(remarks, event, ledger->hardware_lost, "discarded by hardware",
		 "discarded by the processor: ", slower);
	add_lost(remarks, event, causes->unfollowed, "not followed",
		 "left out, since too many sampled blocks were held at once: ", slower);
	if (causes->lost_frees)
		add(remarks, REMARK_LOSS, "", counted(causes->lost_frees, "free", "lost").text,
		    "%s frees were lost; their blocks count as freed, at estimated times",
		    phrase_count((double)causes->lost_frees).text);
	if (causes->hotplug_ns)
		add(remarks, REMARK_LOSS, "",
		    phrase_printf("new CPUs unsampled for %s", offline.text).text,
		    "CPUs that came online went unsampled for up to %s", offline.text);
	if (throttled_ns)
		add(remarks, REMARK_LOSS, "",
		    phrase_printf("throttled for %s", throttled.text).text,
		    "the kernel held sampling back for %s: %s", throttled.text, slower);
}

/* Hardware trace has a ledger of its own, which also covers the events decoded from it. */
static bool is_from_trace(const struct bd_profile *profile, const struct profile_event *event)
{
	return profile->aux.present &&
	       (event == &profile->events.items[profile->aux.event] ||
		text_starts_with(profile_string(profile, event->name), "spe-"));
}

static void add_scarcity(struct remarks *remarks, const struct bd_profile *profile,
			 const struct profile_event *event)
{
	uint64_t samples = event->ledger.taken;

	/* Without a sound ledger, nothing says how many samples there were. */
	if (!profile->info.start || profile->info.incomplete || event_weighs_time(event) ||
	    (samples && event->period == 1) || is_from_trace(profile, event))
		return;
	if (!samples && !event->period_is_time)
		add(remarks, REMARK_FEW_SAMPLES, "", "",
		    "the target caused too few of these, or none");
	else if (!samples && profile_unseen_ns(profile, event) < 2 * event->period)
		add(remarks, REMARK_FEW_SAMPLES, "", "",
		    "the target used too little CPU time to be sampled: put it under load, record "
		    "for longer, or raise -F");
	else if (samples && samples < FEW_SAMPLES)
		add(remarks, REMARK_NOTE, "", "few samples",
		    "too few for exact shares: record for longer, or %s",
		    is_set_by_count(event) ? "lower -c" : "raise -F");
}

void remarks_on_event(struct remarks *remarks, const struct bd_profile *profile, size_t event)
{
	struct caveat unseen = caveat_unseen(profile, event);

	remarks->count = 0;
	add_losses(remarks, &profile->events.items[event]);
	add_lost_time(remarks, profile, event);
	add_scarcity(remarks, profile, &profile->events.items[event]);
	if (*unseen.text)
		add(remarks, unseen.is_severe ? REMARK_SEVERE : REMARK_NOTE, "Unseen",
		    "some of it unseen", "%s", unseen.text);
}
