/* The interactive viewer: one page that holds its own data. The page's source is in user/viewer. */
#pragma once

#include "export/export.h"

/*
 * For a server that draws the page afresh at each request. The page gains a choice of spans and a
 * Reload button. Both load its own address again with `?last=SECONDSs`, and keep the view. While a
 * span is selected, the address names the page's own window with `from` and `to` instead.
 */
struct html_live {
	double seconds;		 /* the span that this page shows; 0 if `from` or `to` chose it */
	const uint32_t *choices; /* the spans to offer; ends with 0. With none there is no Reload */
	const char *filters;	 /* clean text that names those the server applied; or NULL */
	bool begins_late;	 /* the server holds nothing from as early as `from` */
	bool has_no_target;	 /* all of the server's targets have ended */
};

/* Like export_html(). `live` may be NULL. */
int export_live_html(const struct bd_profile *profile, const struct bd_write_options *options,
		     const struct html_live *live, struct writer *out, struct bd_error *error);
