/* The kernel side, for Linux 6.1 and later. */
#define COMPATIBLE 0

#include "programs.bpf.h"
