/* The languages' walks, for Linux 5.10 and later. */
#define COMPATIBLE 1

#include "runtimes/entries.bpf.h"
