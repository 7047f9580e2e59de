/* The whole kernel side. Each header holds one group of programs. */
#pragma once

#include "metadata/extents.bpf.h"
#include "metadata/lifetime.bpf.h"
#include "metadata/mappings.bpf.h"
#include "metadata/process_scan.bpf.h"
#include "sampler/entries.bpf.h"
#include "waits/waits.bpf.h"

/* The kernel offers its tracing helpers only to programs that declare a compatible licence. */
char program_license[] SEC("license") = "Dual MIT/GPL";
