/* The public API's merge of profiles, over the merger. */
#include <stdio.h>

#include "base/error.h"
#include "base/sized.h"
#include "profile/merger.h"

int bd_profile_merge(const struct bd_profile *const *profiles, size_t count,
		     const struct bd_merge_options *options, struct bd_profile **merged,
		     struct bd_error *error)
{
	CLEANUP(merger_deinit) struct profile_merger merger = {0};
	struct bd_merge_options chosen;
	int err = sized_read(&chosen, sizeof(chosen), options, error);

	*merged = NULL;
	if (err)
		return err;
	if (!count)
		return fail(error, -EINVAL, "there is no profile to merge");
	if (merger_init(&merger, chosen.step_ns, 0))
		return fail_no_memory(error);
	for (size_t i = 0; i < count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "profiles[%zu]", i);
		if (repeats_begin_input(&merger.repeats, name))
			return fail_no_memory(error);
		err = merger_add(&merger, profiles[i], error);
		if (err)
			return err;
	}
	*merged = merger_finish(&merger);
	return 0;
}
