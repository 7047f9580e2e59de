/*
 * Which parts of its span a profile covers, and how finely. Only a merged profile can have gaps, or
 * samples that were summed over steps of time.
 */
#pragma once

#include "profile/profile.h"

/* A span that lacks less than this counts as covered. */
#define COVERAGE_SLACK_NS (100 * NS_PER_MS)

/* Sorts the parts, and joins those that touch and have the same step. */
void coverage_join(coverage_list *parts);
/* Keeps what lies from `start` to `end`. A list that had parts keeps one, even if it is empty. */
void coverage_clip(coverage_list *parts, uint64_t start, uint64_t end);
/* The time from `from` to `to` that lies in any of the parts, which are sorted. */
uint64_t coverage_within(const coverage_list *parts, uint64_t from, uint64_t to);

/* The time from `from` to `to` that the profile covers. */
uint64_t profile_covered_within(const struct bd_profile *profile, uint64_t from, uint64_t to);
/* The length of its span without the gaps. Amounts per second are relative to this. */
uint64_t profile_covered_ns(const struct bd_profile *profile);
/* The gaps, and what was asked for beyond the span. */
uint64_t profile_missing_ns(const struct bd_profile *profile);
/* The longest step over which samples were summed; 0 if each has its own time. */
uint64_t profile_coarsest_step(const struct bd_profile *profile);

/* A step cannot be split, so this moves bounds within one to its edges. 0 is no bound. */
void profile_widen_span(const struct bd_profile *profile, uint64_t *from, uint64_t *to);
/* Notes how much of a span, by the wall clock, lies outside the profile's. 0 is no bound. */
void profile_note_asked(struct bd_profile *profile, uint64_t from, uint64_t to);
