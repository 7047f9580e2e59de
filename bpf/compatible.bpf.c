/* The kernel side, for Linux 5.10 and later. */
#define COMPATIBLE 1

#include "programs.bpf.h"
