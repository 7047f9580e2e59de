#include "analysis/caveats.h"

#include <stdarg.h>
#include <stdio.h>

#include "analysis/phrase.h"

/* Each thread leaves a part of a period unsampled, which matters only if there are many. */
#define SEVERE_SHARE 0.05
#define SEVERE_PERIODS 3

void caveat_add(struct caveat *caveat, bool is_severe, const char *format, ...)
{
	char clause[sizeof(caveat->text)];
	size_t used = strlen(caveat->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(clause, sizeof(clause), format, arguments);
	va_end(arguments);
	snprintf(caveat->text + used, sizeof(caveat->text) - used, "%s%.200s", used ? "; " : "",
		 clause);
	caveat->is_severe |= is_severe;
}

static void add_measured(struct caveat *caveat, const struct bd_profile *profile, size_t index)
{
	const struct profile_event *event = &profile->events.items[index];
	double unseen = (double)profile_unseen_ns(profile, event);
	double all = unseen + (double)event_amount(event, profile_event_weight(profile, index));
	bool lacks_kernel = event->unseen & BD_UNSEEN_KERNEL;
	bool is_severe =
		unseen > SEVERE_SHARE * all && unseen > SEVERE_PERIODS * (double)event->period;
	char amount[160];

	if (!is_severe && !lacks_kernel)
		return;
	if (profile->info.some_tasks_only)
		snprintf(amount, sizeof(amount), "%s of CPU time, before filtering,",
			 phrase_time(unseen).text);
	else
		snprintf(amount, sizeof(amount), "%s of CPU time (%s)", phrase_time(unseen).text,
			 phrase_share(unseen, all).text);
	caveat_add(caveat, is_severe, "%s is in no sample: %s", amount,
		   lacks_kernel
			   ? "it takes root to see the kernel, and threads that run for less "
			     "than a period"
			   : "the perf backend misses threads that run for less than a period");
}

struct caveat caveat_unseen(const struct bd_profile *profile, size_t event)
{
	unsigned int unseen = profile->events.items[event].unseen;
	struct caveat caveat = {0};

	if (profile->events.items[event].unseen_is_measured)
		add_measured(&caveat, profile, event);
	else if (unseen & BD_UNSEEN_KERNEL)
		caveat_add(
			&caveat, true,
			"what happened in the kernel is in no sample: it takes root to see that");
	if (unseen & BD_UNSEEN_THREADS)
		caveat_add(&caveat, true,
			   "other users' threads are in no sample: it takes root to see them");
	if (unseen & BD_UNSEEN_MANAGED_HEAP)
		caveat_add(&caveat, true,
			   "a runtime's own heap is in no sample, so this may be a small part of "
			   "the memory");
	if (unseen & BD_UNSEEN_ALLOCATIONS)
		caveat_add(
			&caveat, true,
			"some processes' allocations could not be probed, or not from the start");
	if (unseen & BD_UNSEEN_KERNEL_AS_ASKED)
		caveat_add(&caveat, false, "the kernel was left out, as asked");
	if (unseen & BD_UNSEEN_USER_AS_ASKED)
		caveat_add(&caveat, false, "user space was left out, as asked");
	if (unseen & BD_UNSEEN_CHILDREN_AS_ASKED)
		caveat_add(&caveat, false, "child processes were left out, as asked");
	return caveat;
}

struct caveat caveat_failure(const struct profile_info *info)
{
	struct caveat caveat = {0};

	if (info->command_signal)
		caveat_add(&caveat, true, "ended by signal %d", info->command_signal);
	else if (info->command_status)
		caveat_add(&caveat, true, "exited with status %d", info->command_status);
	return caveat;
}
