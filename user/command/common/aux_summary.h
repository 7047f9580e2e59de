/* What became of a hardware trace's bytes, for the summary, the report and --stats. */
#pragma once

#include <jansson.h>

#include "backdraft.h"
#include "command/common/page.h"

/* Prints nothing for a profile without hardware trace. */
void aux_summary_print(const struct page *page, const struct bd_profile *profile);
/* Whether the event is the trace, or is decoded from it. */
bool aux_summary_covers(const struct bd_profile *profile, const char *event);
/* Adds the member "aux" if there is a trace. Not 0 without memory. */
int aux_summary_add_json(const struct bd_profile *profile, json_t *object);
