/* What became of a hardware trace's bytes, for the summary, the report and --stats. */
#pragma once

#include <jansson.h>

#include "backdraft.h"

/* `caption` is empty for a row that continues the one before. */
typedef void aux_row_fn(const void *context, const char *caption, bool is_loss, const char *text);

/* Prints nothing for a profile without hardware trace. */
void aux_summary_print(const struct bd_profile *profile, aux_row_fn *print, const void *context);
/* Whether the event is the trace, or is decoded from it. */
bool aux_summary_covers(const struct bd_profile *profile, const char *event);
/* Adds the member "aux" if there is a trace. Not 0 without memory. */
int aux_summary_add_json(const struct bd_profile *profile, json_t *object);
