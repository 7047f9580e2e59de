/* Names methods from an assembly's metadata, as ECMA-335 defines it. Anyone may have crafted it. */
#pragma once

#include "runtime/dotnet/source.h"

#define METADATA_MAGIC 0x424a5342
#define METHOD_NAME_MAX 1024

/* A table, or the heap of strings, whose rows are then bytes. */
struct metadata_table {
	uint64_t at; /* in the source */
	uint32_t rows, row_size;
	uint8_t *copy; /* or NULL */
};

struct cli_metadata {
	struct metadata_table strings, types, method_order, methods, nesting;
	uint8_t string_width, type_width, method_width; /* of indexes */
	bool nesting_is_sorted;
};

/* Reads only the headers of the `size` bytes at `at`. */
bool metadata_open(const struct byte_source *source, uint64_t at, uint32_t size,
		   struct cli_metadata *metadata);
/* Copies what names need, so that no source is needed. Returns the bytes, or 0 on failure. */
size_t metadata_keep(const struct byte_source *source, struct cli_metadata *metadata);
/* Needed only after metadata_keep(). */
void metadata_deinit(struct cli_metadata *metadata);

/*
 * Writes "Namespace.Outer+Inner.Method" for a row of the MethodDef table, which counts from 1.
 * `source` is a process, or NULL after metadata_keep().
 */
bool metadata_method_name(const struct byte_source *source, const struct cli_metadata *metadata,
			  uint32_t row, char name[METHOD_NAME_MAX]);
