/* Accounts for the bytes of a hardware trace, in the summary of `record` and in `report`. */
#pragma once

#include "backdraft.h"
#include "command/common/page.h"

/* Prints nothing for a profile without hardware trace. */
void aux_summary_print(const struct page *page, const struct bd_profile *profile);
/* Whether the event is the trace, or is decoded from it. */
bool aux_summary_covers(const struct bd_profile *profile, const char *event);
/* The ledger of the event called `name`. */
struct bd_ledger aux_summary_ledger(const struct bd_profile *profile, const char *name);
