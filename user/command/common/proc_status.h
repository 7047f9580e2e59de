/* Reads numbers from /proc/PID/status, and finds the process that a thread belongs to. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The number after `field`, such as "Tgid"; 0 where it cannot be read. */
uint64_t proc_status_number(pid_t pid, const char *field);

/* An id that -p gives may be a thread's. Both of these take it to stand for its process. */
pid_t process_of_thread(pid_t id);
/* Returns -1, with errno set, if it fails. */
int process_open_pidfd(pid_t id);
