/*
 * Writes a recording from a profile that is still growing. Taking what is new is quick and needs
 * the profile to stand still; compressing and writing may block, and do not touch the profile.
 */
#pragma once

#include "base/writer.h"
#include "profile/usage.h"

struct recording_encoder;

/* `fd` is not owned. NULL without memory. */
struct recording_encoder *recording_encoder_create(int fd);
void recording_encoder_destroy(struct recording_encoder *encoder);

/*
 * Takes the items that `profile` has gained since the last call, the names given since then, and
 * its present `info` and ledgers. It is always the same profile; its samples may be out of order.
 */
int recording_encoder_take(struct recording_encoder *encoder, const struct bd_profile *profile);
/* Removes the samples that were taken from `profile`, which needs them no longer. */
void recording_encoder_drop_samples(struct recording_encoder *encoder, struct bd_profile *profile);
/* Takes a summary, just before the recording is finished. */
int recording_encoder_take_usage(struct recording_encoder *encoder, const struct usage *usage);
/* Writes what was taken, as whole blocks. The first failure sticks. */
int recording_encoder_flush(struct recording_encoder *encoder);
/* Flushes, and marks the recording complete. */
int recording_encoder_finish(struct recording_encoder *encoder);

/* Writes a whole profile at once. Returns 0 or a negative errno. */
int recording_write(const struct bd_profile *profile, struct writer *out);
