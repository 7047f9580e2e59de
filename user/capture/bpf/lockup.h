/*
 * Some kernels take a spin lock whenever a BPF program copies user memory into a large map, and so
 * hang the machine when a sample interrupts that lock's holder. It takes CONFIG_HARDENED_USERCOPY.
 * The fix, d319f344561d, leaves no trace but the version number.
 */
#pragma once

#include <sys/utsname.h>

#include "base/error.h"

/* Whether a kernel of this version has the fault, if it is hardened. */
bool lockup_affects(const struct utsname *kernel);

/* Fails if sampling with BPF could hang the running kernel. */
int lockup_check(struct bd_error *error);
