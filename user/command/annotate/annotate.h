/*
 * `report --annotate`, and the sources that `report --source` puts into a page. Nothing else reads
 * a source file. A recording names any path it likes, so files are read with the caller's rights.
 */
#pragma once

#include <jansson.h>

#include "analysis/breakdown.h"
#include "command/common/debug_files.h"
#include "command/common/outputs.h"
#include "command/common/page.h"

struct annotate_settings {
	const char *function; /* or NULL */
	bool instructions, into_page;
	const char *const *source_dirs;
	const char *const *path_maps; /* each is FROM=TO */
};

extern const struct cli_option annotate_options[]; /* parsed into `struct annotate_settings` */

void annotate_settings_deinit(struct annotate_settings *settings);

struct annotator;

/* These two print what is wrong, and return an exit status. The first follows outputs_check(). */
int annotate_check(const struct annotate_settings *settings, const struct outputs *outputs);
/*
 * Does nothing unless `settings` ask for sources. Otherwise it gives up root's rights for good
 * under sudo, and with --source sets the profile's `excerpts`. The arguments must outlive the
 * annotator.
 */
int annotate_begin(const struct annotate_settings *settings, const struct debug_files *debug,
		   struct bd_profile *profile, struct annotator **annotator);
void annotator_destroy(struct annotator *annotator);

/* What to annotate: the `limit` heaviest functions among the frame names that `chosen` marks. */
struct annotate_request {
	const struct breakdown *breakdown;
	const bool *chosen;
	size_t limit;
};

/* Returns 0 or -ENOMEM. */
int annotate_print(struct annotator *annotator, const struct annotate_request *request,
		   const struct page *page);
/* An array of the functions, as docs/annotate.md describes it. NULL without memory. */
json_t *annotate_json(struct annotator *annotator, const struct annotate_request *request);
