/* Figures from /proc/PID/status. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The number after `field`, such as "Tgid"; 0 where it cannot be read. */
uint64_t proc_status_number(pid_t pid, const char *field);
