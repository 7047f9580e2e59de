/* The whole kernel side. Each header holds one group of programs. */
#pragma once

#include "memory/allocators.bpf.h"
#include "metadata/extents.bpf.h"
#include "metadata/lifetime.bpf.h"
#include "metadata/mappings.bpf.h"
#include "metadata/process_scan.bpf.h"
#include "metadata/vma_hooks.bpf.h"
#include "sampler/entries.bpf.h"
#include "sampler/usdt.bpf.h"
#include "waits/wakers.bpf.h"
