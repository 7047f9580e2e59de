/* The languages' walks, for Linux 6.1 and later. */
#define COMPATIBLE 0

#include "runtimes/entries.bpf.h"
