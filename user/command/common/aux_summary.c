#include "command/common/aux_summary.h"

#include "base/text.h"
#include "command/common/units.h"

struct bd_ledger aux_summary_ledger(const struct bd_profile *profile, const char *name)
{
	struct bd_event_info event = {.size = sizeof(event)};

	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++) {
		if (strcmp(event.name, name) == 0)
			return event.ledger;
	}
	return (struct bd_ledger){0};
}

void aux_summary_print(const struct page *page, const struct bd_profile *profile)
{
	const char *warn = page->colours->warn;
	struct bd_aux_info aux = {.size = sizeof(aux)};
	char decoded[64] = "";

	if (bd_profile_aux(profile, &aux))
		return;

	const struct bd_ledger ledger = aux_summary_ledger(profile, aux.event);

	if (ledger.delivered)
		snprintf(decoded, sizeof(decoded), ", with %s samples",
			 show_count(ledger.delivered).text);
	page_row(page, "Trace", "", "%s of %.256s%s; %s attributed to a thread",
		 show_size(aux.attributed + aux.unattributed).text, aux.event, decoded,
		 show_share(aux.attributed, aux.attributed + aux.unattributed).text);
	if (aux.overwritten)
		page_row(page, "", warn,
			 "at least %s overwritten before the window was saved: raise --aux-size",
			 show_size(aux.overwritten).text);
	if (aux.truncations)
		page_row(page, "", warn,
			 "truncated %s time%s by a full buffer, and stopped for %s: raise "
			 "--aux-size",
			 show_count(aux.truncations).text, aux.truncations == 1 ? "" : "s",
			 show_duration(ledger.throttled_ns).text);
	if (aux.partials)
		page_row(page, "", warn, "chunks that end within a packet: %s",
			 show_count(aux.partials).text);
	if (aux.collisions)
		page_row(page, "", warn, "chunks in which samples collided: %s; raise the period",
			 show_count(aux.collisions).text);
	if (aux.lost_records)
		page_row(page, "", warn,
			 "records of switches and chunks lost: %s; raise --aux-size",
			 show_count(aux.lost_records).text);
	if (aux.unkept)
		page_row(page, "", warn, "%s not kept: raise --aux-limit",
			 show_size(aux.unkept).text);
}

bool aux_summary_covers(const struct bd_profile *profile, const char *event)
{
	struct bd_aux_info aux = {.size = sizeof(aux)};

	return !bd_profile_aux(profile, &aux) &&
	       (strcmp(event, aux.event) == 0 || text_starts_with(event, "spe-"));
}
