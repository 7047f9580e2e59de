/* The whole kernel side. Each header holds one group of programs. */
#pragma once

#include "census.bpf.h"
#include "entries.bpf.h"
#include "extents.bpf.h"
#include "lifetime.bpf.h"
#include "mappings.bpf.h"
#include "waits.bpf.h"

/* The kernel offers its tracing helpers only to programs that declare a compatible licence. */
char program_license[] SEC("license") = "Dual MIT/GPL";
