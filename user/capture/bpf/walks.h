/* Loads one language's walk, and puts it where the sampler's tail calls find it. */
#pragma once

#include "capture/bpf/programs.h"

int walks_load(const struct programs *programs, enum runtime_kind kind);
