#include "recording/aux_rows.h"

enum {
	TRACE_DESCRIPTION,
	TRACE_LEDGER,
};

enum {
	CHUNKS_END,
	CHUNKS_DURATION,
	CHUNKS_TASK,
	CHUNKS_CPU,
	CHUNKS_FLAGS,
	CHUNKS_LENGTH,
	CHUNKS_BYTES,
};

enum {
	MAPPINGS_TIME,
	MAPPINGS_PID,
	MAPPINGS_START,
	MAPPINGS_SIZE,
	MAPPINGS_FILE_OFFSET,
	MAPPINGS_PATH,
	MAPPINGS_BUILD_ID,
};

#define COUNT(name) offsetof(struct bd_aux_info, name)

static const size_t ledger_counts[] = {
	COUNT(written),	    COUNT(attributed), COUNT(unattributed), COUNT(padding),
	COUNT(overwritten), COUNT(unkept),     COUNT(unread),	    COUNT(truncations),
	COUNT(partials),    COUNT(collisions), COUNT(lost_records),
};

void aux_put_trace(struct table_writer *table, const struct profile_aux *aux)
{
	const struct aux_description *trace = &aux->description;
	const uint64_t values[] = {
		aux->event,	  trace->format,      trace->pmu_type,	   trace->config[0],
		trace->config[1], trace->config[2],   trace->exclude_user, trace->exclude_kernel,
		trace->cpu_model, trace->clock.ticks, trace->clock.time,   trace->clock.scale,
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		table_put(table, TRACE_DESCRIPTION, values[i]);
	for (size_t i = 0; i < ARRAY_SIZE(ledger_counts); i++)
		table_put(table, TRACE_LEDGER,
			  *(const uint64_t *)((const char *)&aux->ledger + ledger_counts[i]));
}

void aux_get_trace(struct table_reader *table, struct profile_aux *aux)
{
	struct aux_description *trace = &aux->description;

	aux->present = true;
	aux->event = table_get(table, TRACE_DESCRIPTION, UINT16_MAX);

	uint64_t format = table_get(table, TRACE_DESCRIPTION, UINT64_MAX);

	trace->format = format <= AUX_INTEL_PT ? format : AUX_OPAQUE;
	trace->pmu_type = table_get(table, TRACE_DESCRIPTION, UINT32_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(trace->config); i++)
		trace->config[i] = table_get(table, TRACE_DESCRIPTION, UINT64_MAX);
	trace->exclude_user = table_get(table, TRACE_DESCRIPTION, 1);
	trace->exclude_kernel = table_get(table, TRACE_DESCRIPTION, 1);
	trace->cpu_model = table_get(table, TRACE_DESCRIPTION, UINT64_MAX);
	trace->clock.ticks = table_get(table, TRACE_DESCRIPTION, UINT64_MAX);
	trace->clock.time = table_get(table, TRACE_DESCRIPTION, 1ULL << 61);
	trace->clock.scale = table_get(table, TRACE_DESCRIPTION, INT64_MAX);
	for (size_t i = 0; i < ARRAY_SIZE(ledger_counts); i++)
		*(uint64_t *)((char *)&aux->ledger + ledger_counts[i]) =
			table_get(table, TRACE_LEDGER, INT64_MAX);
}

void aux_put_chunk(struct table_writer *table, const struct profile_aux *aux, size_t row)
{
	const struct profile_chunk *chunk = &aux->chunks.items[row];

	table_put_delta(table, CHUNKS_END, chunk->end);
	table_put(table, CHUNKS_DURATION, chunk->end - chunk->start);
	table_put_index(table, CHUNKS_TASK, chunk->task);
	table_put(table, CHUNKS_CPU, chunk->cpu);
	table_put(table, CHUNKS_FLAGS, chunk->flags);
	table_put(table, CHUNKS_LENGTH, chunk->length);
	writer_bytes(&table->columns[CHUNKS_BYTES], aux->bytes.items + chunk->at, chunk->length);
}

const void *aux_get_chunk(struct table_reader *table, struct profile_chunk *chunk)
{
	*chunk = (struct profile_chunk){.end = table_get_delta(table, CHUNKS_END)};
	chunk->start = chunk->end - table_get(table, CHUNKS_DURATION, chunk->end);
	chunk->task = table_get_index(table, CHUNKS_TASK);
	chunk->cpu = table_get(table, CHUNKS_CPU, UINT16_MAX);
	chunk->flags = table_get(table, CHUNKS_FLAGS, UINT64_MAX);
	chunk->length = table_get(table, CHUNKS_LENGTH, AUX_CHUNK_MAX);

	const void *bytes =
		chunk->length ? cursor_take(&table->columns[CHUNKS_BYTES], chunk->length) : "";

	table->failed |= !bytes || chunk->end > INT64_MAX;
	return bytes;
}

void aux_put_mapping(struct table_writer *table, const struct profile_aux *aux, size_t row)
{
	const struct traced_mapping *mapping = &aux->mappings.items[row];

	table_put_delta(table, MAPPINGS_TIME, mapping->time);
	table_put(table, MAPPINGS_PID, mapping->pid);
	table_put(table, MAPPINGS_START, mapping->start);
	table_put(table, MAPPINGS_SIZE, mapping->size);
	table_put(table, MAPPINGS_FILE_OFFSET, mapping->file_offset);
	table_put(table, MAPPINGS_PATH, mapping->path);
	table_put(table, MAPPINGS_BUILD_ID, mapping->build_id);
}

struct traced_mapping aux_get_mapping(struct table_reader *table)
{
	return (struct traced_mapping){
		.time = table_get_delta(table, MAPPINGS_TIME),
		.pid = table_get(table, MAPPINGS_PID, UINT32_MAX),
		.start = table_get(table, MAPPINGS_START, UINT64_MAX),
		.size = table_get(table, MAPPINGS_SIZE, UINT64_MAX),
		.file_offset = table_get(table, MAPPINGS_FILE_OFFSET, UINT64_MAX),
		.path = table_get(table, MAPPINGS_PATH, UINT32_MAX),
		.build_id = table_get(table, MAPPINGS_BUILD_ID, UINT32_MAX),
	};
}
