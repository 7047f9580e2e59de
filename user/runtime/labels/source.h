/* Recognises a file whose code gives labels to threads, and finds where it keeps them. */
#pragma once

#include "binary/elf_file.h"
#include "shared/interpreter.h"

/* The `recognise` of a struct interpreter_type. It takes a few reads for any other file. */
int label_source_recognise(struct elf_file *file, uint64_t origin, struct interpreter *interpreter,
			   struct bd_error *error);
