/* Compresses what is written to one writer into another, as it comes. */
#pragma once

#include <zlib.h>

#include "base/writer.h"

/* It must not move between gzip_init() and gzip_deinit(). */
struct gzip {
	struct writer plain; /* write here */
	struct writer *out;
	z_stream stream;
};

/* Returns 0 or -ENOMEM. Call gzip_deinit() either way. */
int gzip_init(struct gzip *gzip, struct writer *out);
void gzip_deinit(struct gzip *gzip);

/* Call now and then: compresses what `plain` holds, if that is enough to be worth it. */
void gzip_step(struct gzip *gzip);
/* Ends the stream. Returns the first failure of `plain`; `out` keeps its own. */
int gzip_finish(struct gzip *gzip);
