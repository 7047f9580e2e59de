/* The interactive viewer: one page that holds its own data. The page's source is in user/viewer. */
#pragma once

#include "export/export.h"

/*
 * For a server that draws the page afresh at each request. The page's times are then the clock's.
 * While a span is selected, its address names the page's own window with `from` and `to`.
 */
struct html_live {
	const char *page;    /* as in struct page_data */
	const char *filters; /* clean text that names those the server applied; or NULL */
	bool begins_late;    /* the server holds nothing from as early as `from` */
	bool has_no_target;  /* all of the server's targets have ended */
};

/* Like export_html(). `live` may be NULL. */
int export_live_html(const struct bd_profile *profile, const struct bd_write_options *options,
		     const struct html_live *live, struct writer *out, struct bd_error *error);
