/*
 * Which program a sample's process was running. A profile holds only the kernel's name for a
 * process, which is cut to 15 bytes, is a script's name for its interpreter, and can be changed.
 */
#pragma once

#include "profile/profile.h"

/*
 * Fills `names`, which has an item for each sample, with the base name of the executable, or with
 * 0 where that is not known. Returns 0 or -ENOMEM.
 */
int executables_find(struct bd_profile *profile, string_id *names);
