/* A recording as an output format. user/recording holds the format itself. */
#include "base/error.h"
#include "export/export.h"
#include "recording/encoder.h"

int export_recording(const struct bd_profile *profile, const struct bd_write_options *options,
		     struct writer *out, struct bd_error *error)
{
	int err = recording_write(profile, out);

	(void)options; /* they choose a view, and a recording holds them all */
	return err ? fail(error, err, "cannot write the recording: %s", errno_text(err)) : 0;
}
