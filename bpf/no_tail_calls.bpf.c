/*
 * The compatible object with every walk built in, for kernels that allow no tail call in a program
 * with functions: arm64 before Linux 6.0, and any whose BPF JIT is off.
 */
#define COMPATIBLE 1
#define WALKS_BUILT_IN

#include "programs.bpf.h"
