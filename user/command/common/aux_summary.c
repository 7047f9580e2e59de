#include "command/common/aux_summary.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "base/util.h"
#include "command/common/units.h"

struct rows {
	aux_row_fn *print;
	const void *context;
};

PRINTF_LIKE(3)
static void print_loss(const struct rows *rows, uint64_t count, const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (count)
		rows->print(rows->context, "", true, text);
}

static struct bd_ledger ledger_of(const struct bd_profile *profile, const char *name)
{
	struct bd_event_info event = {.size = sizeof(event)};

	for (unsigned int i = 0; bd_profile_event(profile, i, &event) == 0; i++) {
		if (strcmp(event.name, name) == 0)
			return event.ledger;
	}
	return (struct bd_ledger){0};
}

void aux_summary_print(const struct bd_profile *profile, aux_row_fn *print, const void *context)
{
	const struct rows rows = {print, context};
	struct bd_aux_info aux = {.size = sizeof(aux)};
	char text[512], decoded[64] = "";

	if (bd_profile_aux(profile, &aux))
		return;

	const struct bd_ledger ledger = ledger_of(profile, aux.event);

	if (ledger.delivered)
		snprintf(decoded, sizeof(decoded), ", with %s samples",
			 show_count(ledger.delivered).text);
	snprintf(text, sizeof(text), "%s of %.256s%s; %s attributed to a thread",
		 show_size(aux.attributed + aux.unattributed).text, aux.event, decoded,
		 show_share(aux.attributed, aux.attributed + aux.unattributed).text);
	print(context, "Trace", false, text);
	print_loss(&rows, aux.overwritten,
		   "at least %s overwritten before the window was saved: raise --aux-size",
		   show_size(aux.overwritten).text);
	print_loss(&rows, aux.truncations,
		   "truncated %s time%s by a full buffer, and stopped for %s: raise --aux-size",
		   show_count(aux.truncations).text, aux.truncations == 1 ? "" : "s",
		   show_duration(ledger.throttled_ns).text);
	print_loss(&rows, aux.partials, "chunks that end within a packet: %s",
		   show_count(aux.partials).text);
	print_loss(&rows, aux.collisions, "chunks in which samples collided: %s; raise the period",
		   show_count(aux.collisions).text);
	print_loss(&rows, aux.lost_records,
		   "records of switches and chunks lost: %s; raise --aux-size",
		   show_count(aux.lost_records).text);
	print_loss(&rows, aux.unkept, "%s not kept: raise --aux-limit", show_size(aux.unkept).text);
}

bool aux_summary_covers(const struct bd_profile *profile, const char *event)
{
	struct bd_aux_info aux = {.size = sizeof(aux)};

	return !bd_profile_aux(profile, &aux) &&
	       (strcmp(event, aux.event) == 0 || text_starts_with(event, "spe-"));
}

int aux_summary_add_json(const struct bd_profile *profile, json_t *object)
{
	struct bd_aux_info aux = {.size = sizeof(aux)};

	if (bd_profile_aux(profile, &aux))
		return 0;

	const struct {
		const char *name;
		uint64_t value;
	} counts[] = {
		{"written", aux.written},
		{"attributed", aux.attributed},
		{"unattributed", aux.unattributed},
		{"padding", aux.padding},
		{"overwritten", aux.overwritten},
		{"unkept", aux.unkept},
		{"truncations", aux.truncations},
		{"stopped_ns", ledger_of(profile, aux.event).throttled_ns},
		{"partials", aux.partials},
		{"collisions", aux.collisions},
		{"lost_records", aux.lost_records},
	};
	json_auto_t *member = json_pack("{ss}", "event", aux.event);
	int status = 0;

	for (size_t i = 0; !status && i < ARRAY_SIZE(counts); i++)
		status = json_object_set_new(member, counts[i].name,
					     json_integer((json_int_t)counts[i].value));
	return status ?: json_object_set(object, "aux", member);
}
