/*
 * The BPF mapping hook rests on tracepoints and layouts that are no stable interface, so it is
 * chosen by trying it on mappings of the collector's own, and not by the kernel's version.
 */
#pragma once

#include "capture/bpf/programs.h"

/* Call this before tracking begins. True if the hook reported every change correctly. */
bool mapping_hook_works(struct programs *programs);
