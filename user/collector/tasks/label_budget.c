#include "collector/tasks/label_budget.h"

#define BYTES_PER_SECOND (256 * KIB)
/* So much of the future may be spent in advance. As much again is kept for the reduced sets. */
#define BURST_NS (30 * NS_PER_S)
/* What a set costs beside its text: its task, and their entries in two indexes. */
#define SET_BYTES 128
#define COUNTING_NS (60 * NS_PER_S)

/* Returns -ENOENT if the set is new, and too much has been spent. */
static int intern_within(struct label_budget *budget, struct bd_profile *profile,
			 const struct label_set *set, uint64_t now, uint64_t advance_ns)
{
	char text[STRING_MAX];
	size_t length = label_set_spell(set, text);
	int id = strings_find(&profile->strings, text);

	if (id >= 0 || budget->spent_until > now + advance_ns)
		return id;
	budget->spent_until =
		MAX(budget->spent_until, now) + (length + SET_BYTES) * NS_PER_S / BYTES_PER_SECOND;
	return strings_intern_bytes(&profile->strings, text, length);
}

int label_budget_intern(struct label_budget *budget, struct context *context,
			const struct record *sample, struct label_set *set)
{
	int id = intern_within(budget, context->profile, set, sample->time, BURST_NS);

	if (id != -ENOENT)
		return id;
	if (!budget->has_warned)
		log_notice(context->log,
			   "labels take new values faster than they can be kept, so some "
			   "become " LABEL_OTHER "; keys with up to %d values stay whole",
			   LABEL_VALUES_KEPT);
	budget->has_warned = true;
	label_census_renew(&budget->census, sample->time, COUNTING_NS);
	for (size_t i = 0; i < set->count; i++)
		label_census_admits(&budget->census, sample->pid, LABEL_VALUES_KEPT,
				    &set->items[i]);
	id = intern_within(budget, context->profile, set, sample->time, 2 * BURST_NS);
	return id == -ENOENT ? strings_intern(&context->profile->strings, LABELS_LEFT_OUT) : id;
}
