/* Tells the sampler which files and address spaces hold an interpreter. */
#pragma once

#include "base/error.h"
#include "event/record.h"
#include "shared/interpreter.h"

/* It borrows from the loaded BPF object. One thread at a time may use it. */
struct interpreter_tables {
	int files_fd, spaces_fd;
	struct programs *programs;
	bool covers_containers; /* the targets may be the machine or cgroups */
};

/*
 * Call this before adding an interpreter. The first call for a kind takes a few milliseconds. It
 * returns false, after a warning, if the walk cannot be loaded.
 */
bool interpreter_tables_load_walk(const struct interpreter_tables *tables, enum runtime_kind kind,
				  const struct logger *log);
/* Loads every language's walk. `tables` may be NULL. */
void interpreter_tables_load_walks(const struct interpreter_tables *tables,
				   const struct logger *log);
/* From now on each process that maps this part of the file gets the interpreter at once. */
void interpreter_tables_add_file(const struct interpreter_tables *tables,
				 const struct file_identity *file, uint64_t offset,
				 const struct interpreter *interpreter);
void interpreter_tables_attach(const struct interpreter_tables *tables, uint64_t space,
			       const struct interpreter *interpreter);
void interpreter_tables_detach(const struct interpreter_tables *tables, uint64_t space);
