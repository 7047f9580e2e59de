/*
 * Reads from a program or a library how its thread-local variables are found, which needs none of
 * their symbols. bpf/runtimes/thread_local.h then finds them in a thread.
 */
#pragma once

#include "binary/elf_file.h"
#include "shared/thread_locals.h"

/* False if the file has none. `origin` is as for mapped_file_origin(). It may block. */
bool runtime_thread_locals(struct elf_file *file, uint64_t origin, struct thread_locals *locals);
