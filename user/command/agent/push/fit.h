/*
 * Trims a profile to what a store accepts. Pyroscope's limits are the tightest, and OTLP may lead
 * to it too. It makes a series of every set of labels, so no pid or thread id is among them.
 */
#pragma once

#include "command/agent/push/backend.h"

/*
 * Fills `samples`, which has an item for each sample of the job's profile. Their tasks and stacks
 * are added to that profile. Returns 0 or -ENOMEM.
 */
int fit_samples(const struct backend *backend, struct push_job *job, struct push_sample *samples);
