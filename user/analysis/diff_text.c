#include "analysis/diff_text.h"

#include "profile/coverage.h"

/* Durations that are closer than this give the same answer either way. */
#define LIKE_DURATIONS 0.01

struct side_caveats diff_side_caveats(const struct diff_side *side)
{
	struct side_caveats list = {0};

	if (side->failure.is_severe)
		caveat_add(&list.items[list.count++], true, "its command %.64s",
			   side->failure.text);
	if (side->incomplete)
		caveat_add(&list.items[list.count++], true, "incomplete: some of it is missing");
	if (side->missing_ns >= COVERAGE_SLACK_NS)
		caveat_add(&list.items[list.count++], true,
			   "only partly covered: %s of its span were not recorded",
			   phrase_time((double)side->missing_ns).text);
	if (side->lost > 0)
		caveat_add(&list.items[list.count++], true,
			   "scaled up for the %s of it that was lost",
			   phrase_share(side->lost, 1).text);
	else if (side->unplaced_lost_ns)
		caveat_add(&list.items[list.count++], true, "up to %s more may have been lost",
			   phrase_time((double)side->unplaced_lost_ns).text);
	if (side->throttled_ns)
		caveat_add(&list.items[list.count++], true, "the kernel held sampling back for %s",
			   phrase_time((double)side->throttled_ns).text);
	if (*side->unseen_caveat.text)
		list.items[list.count++] = side->unseen_caveat;
	return list;
}

const char *diff_side_ending(const struct diff_side *side)
{
	static const char *const endings[] = {
		[BD_ENDING_UNKNOWN] = "",
		[BD_ENDING_EXIT] = "a command's whole run",
		[BD_ENDING_CLOCK] = "ended by a clock",
		[BD_ENDING_STOPPED] = "stopped from outside",
	};

	return endings[side->ending];
}

struct phrase diff_side_duration(const struct diff_side *side)
{
	return side->duration_ns ? phrase_time((double)side->duration_ns)
				 : (struct phrase){"no times"};
}

struct caveat diff_basis_caveat(const struct diff *diff)
{
	double scale = diff_scale_for(diff, DIFF_PER_SECOND);
	struct caveat caveat = {0};

	if (diff->normalized)
		return caveat;
	if (diff->basis == DIFF_PER_SECOND)
		caveat_add(&caveat, false,
			   "per second: the figures after are scaled to the %s of the recording "
			   "before",
			   diff_side_duration(&diff->before).text);
	else if (!diff->basis_is_known && diff->before.total && fabs(scale - 1) > LIKE_DURATIONS)
		caveat_add(&caveat, true,
			   "per run; per second the change is %+.1f%%. The recordings leave open "
			   "which is right: choose with --per",
			   100 * (diff->after.total * scale / diff->before.total - 1));
	return caveat;
}
