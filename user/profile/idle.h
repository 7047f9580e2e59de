/*
 * The threads that only waited for work. Such a thread slept in one place for nearly all of its
 * time, and that place takes no lock and waits for no disk.
 */
#pragma once

#include "profile/profile.h"

/*
 * Returns a flag for each task, which the caller frees, or NULL without memory. It judges by the
 * samples from `from` to `to`, which is excluded, or 0 for no end.
 */
bool *profile_idle_tasks(const struct bd_profile *profile, uint64_t from, uint64_t to);

/* Accepts "active" and "idle", the values of `threads` in struct bd_filter. */
int thread_filter_check(const char *text, struct bd_error *error);
