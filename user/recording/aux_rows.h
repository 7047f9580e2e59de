/* The tables of a hardware trace. Tasks and strings are read as the file's own row numbers. */
#pragma once

#include "profile/profile.h"
#include "recording/table.h"

void aux_put_trace(struct table_writer *table, const struct profile_aux *aux);
void aux_put_chunk(struct table_writer *table, const struct profile_aux *aux, size_t row);
void aux_put_mapping(struct table_writer *table, const struct profile_aux *aux, size_t row);

/* These set `table->failed` for a bad row. The first reads the description and ledger. */
void aux_get_trace(struct table_reader *table, struct profile_aux *aux);
/* Returns the chunk's bytes. */
const void *aux_get_chunk(struct table_reader *table, struct profile_chunk *chunk);
struct traced_mapping aux_get_mapping(struct table_reader *table);
