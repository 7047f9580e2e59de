/*
 * The precompiled code of one assembly, read from its file. Nothing is needed from a process, so
 * this serves all processes that map the file, even those that have exited.
 */
#pragma once

#include "runtime/dotnet/code.h"
#include "runtime/dotnet/metadata.h"

#define READY_TO_RUN_MAGIC 0x00525452

struct ready_to_run;

/* May block. NULL if the file is no such assembly, is too large or is malformed. */
struct ready_to_run *ready_to_run_load(int fd);
void ready_to_run_free(struct ready_to_run *image);
size_t ready_to_run_bytes(const struct ready_to_run *image);

/* Finds the code at an `offset` in the file, which is mapped at `address`. `name` is a buffer. */
bool ready_to_run_find(const struct ready_to_run *image, uint64_t offset, uint64_t address,
		       struct managed_code *code, char name[METHOD_NAME_MAX]);
