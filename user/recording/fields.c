#include "recording/fields.h"

#include "profile/profile.h"

#define MEMBER(type, name)                                                                         \
	.offset = offsetof(struct type, name), .size = sizeof(((struct type *)0)->name)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a member is a number's first bytes");

/* Columns are numbered as in docs/formats.md. A new one goes last, and is optional. */

const struct field outcome_fields[] = {
	{MEMBER(profile_info, ending), DESCRIPTION_OUTCOME, AS_ENUM, BD_ENDING_STOPPED,
	 .optional = true},
	{MEMBER(profile_info, command_status), DESCRIPTION_OUTCOME, AS_PLAIN, UINT8_MAX,
	 .optional = true},
	{MEMBER(profile_info, command_signal), DESCRIPTION_OUTCOME, AS_PLAIN, UINT8_MAX,
	 .optional = true},
	{MEMBER(profile_info, some_tasks_only), DESCRIPTION_OUTCOME, AS_PLAIN, 1, .optional = true},
	{MEMBER(profile_info, run), DESCRIPTION_COLLECTOR, AS_PLAIN, UINT64_MAX, .optional = true},
	{0},
};

const struct field run_status_fields[] = {
	{MEMBER(profile_info, end), 0, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_info, metadata_delivered), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_info, metadata_dropped), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_info, metadata_resyncs), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_info, incomplete), 0, AS_PLAIN, 1},
	{0},
};

const struct field ledger_fields[] = {
	{MEMBER(profile_event, ledger.taken), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_event, ledger.delivered), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_event, ledger.overwritten), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_event, ledger.dropped), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_event, ledger.late), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_event, ledger.hardware_lost), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_event, ledger.throttled_ns), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_event, causes.unkept), 2, AS_PLAIN, UINT64_MAX, .optional = true},
	{MEMBER(profile_event, causes.skipped), 2, AS_PLAIN, UINT64_MAX, .optional = true},
	{MEMBER(profile_event, causes.hotplug_ns), 2, AS_PLAIN, UINT64_MAX, .optional = true},
	{MEMBER(profile_event, lost_ns), 3, AS_PLAIN, INT64_MAX, .optional = true},
	{MEMBER(profile_event, causes.unfollowed), 4, AS_PLAIN, UINT64_MAX, .optional = true},
	{MEMBER(profile_event, causes.lost_frees), 4, AS_PLAIN, UINT64_MAX, .optional = true},
	{0},
};

const struct field module_fields[] = {
	{MEMBER(profile_module, identity), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_module, text_address), 1, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_module, text_offset), 2, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_module, text_size), 3, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_module, path), 4, AS_STRING, UINT32_MAX},
	{MEMBER(profile_module, build_id), 5, AS_STRING, UINT32_MAX},
	{0},
};

/* `function_start` is stored as its distance from `address`. */
const struct field frame_fields[] = {
	{MEMBER(profile_frame, kind), 0, AS_PLAIN, UINT8_MAX},
	{MEMBER(profile_frame, module), 1, AS_PLAIN, UINT32_MAX},
	{MEMBER(profile_frame, address), 2, AS_DELTA, UINT64_MAX},
	{MEMBER(profile_frame, function_start), 3, AS_PLAIN, UINT64_MAX},
	{0},
};

/* `tid` is stored as its distance from `pid`. */
const struct field task_fields[] = {
	{MEMBER(profile_task, pid), 0, AS_DELTA, UINT64_MAX},
	{MEMBER(profile_task, tid), 1, AS_PLAIN, UINT32_MAX},
	{MEMBER(profile_task, comm), 2, AS_STRING, UINT32_MAX},
	{MEMBER(profile_task, process_name), 3, AS_STRING, UINT32_MAX},
	{MEMBER(profile_task, cgroup), 4, AS_STRING, UINT32_MAX},
	{MEMBER(profile_task, container_id), 5, AS_STRING, UINT32_MAX},
	{MEMBER(profile_task, container_name), 6, AS_STRING, UINT32_MAX},
	{MEMBER(profile_task, pod), 7, AS_STRING, UINT32_MAX},
	{MEMBER(profile_task, pod_namespace), 8, AS_STRING, UINT32_MAX},
	{MEMBER(profile_task, labels), 9, AS_STRING, UINT32_MAX, .optional = true},
	{MEMBER(profile_task, image), 10, AS_STRING, UINT32_MAX, .optional = true},
	{MEMBER(profile_task, program_labels), 11, AS_STRING, UINT32_MAX, .optional = true},
	{0},
};

/* `end` is stored as its distance from `start`. */
const struct field loss_fields[] = {
	{MEMBER(profile_loss, kind), 0, AS_PLAIN, UINT8_MAX},
	{MEMBER(profile_loss, event), 1, AS_PLAIN, UINT16_MAX},
	{MEMBER(profile_loss, start), 2, AS_DELTA, INT64_MAX},
	{MEMBER(profile_loss, end), 3, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_loss, count), 4, AS_PLAIN, UINT64_MAX},
	{0},
};

const struct field unseen_fields[] = {
	{MEMBER(unseen_reading, time), 0, AS_DELTA, INT64_MAX},
	{MEMBER(unseen_reading, ns), 1, AS_DELTA, INT64_MAX},
	{0},
};

const struct field run_coverage_fields[] = {
	{MEMBER(profile_info, unheld_ns), 0, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_info, folding), 0, AS_ENUM, FOLD_PROCESSES},
	{0},
};

const struct field coverage_fields[] = {
	{MEMBER(covered_part, start), 1, AS_DELTA, INT64_MAX},
	{MEMBER(covered_part, end), 2, AS_DELTA, INT64_MAX},
	{MEMBER(covered_part, step), 3, AS_PLAIN, 1ULL << 62},
	{0},
};

const struct field trace_fields[] = {
	{MEMBER(profile_aux, event), 0, AS_PLAIN, UINT16_MAX},
	{MEMBER(profile_aux, description.format), 0, AS_ENUM, AUX_INTEL_PT},
	{MEMBER(profile_aux, description.pmu_type), 0, AS_PLAIN, UINT32_MAX},
	{MEMBER(profile_aux, description.config[0]), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_aux, description.config[1]), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_aux, description.config[2]), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_aux, description.exclude_user), 0, AS_PLAIN, 1},
	{MEMBER(profile_aux, description.exclude_kernel), 0, AS_PLAIN, 1},
	{MEMBER(profile_aux, description.cpu_model), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_aux, description.clock.ticks), 0, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_aux, description.clock.time), 0, AS_PLAIN, 1ULL << 61},
	{MEMBER(profile_aux, description.clock.scale), 0, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.written), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.attributed), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.unattributed), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.padding), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.overwritten), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.unkept), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.unread), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.truncations), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.partials), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.collisions), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_aux, ledger.lost_records), 1, AS_PLAIN, INT64_MAX},
	{0},
};

/* `start` is stored as its distance from `end`. The column CHUNKS_BYTES follows these. */
const struct field chunk_fields[] = {
	{MEMBER(profile_chunk, end), 0, AS_DELTA, INT64_MAX},
	{MEMBER(profile_chunk, start), 1, AS_PLAIN, INT64_MAX},
	{MEMBER(profile_chunk, task), 2, AS_INDEX, UINT32_MAX},
	{MEMBER(profile_chunk, cpu), 3, AS_PLAIN, UINT16_MAX},
	{MEMBER(profile_chunk, flags), 4, AS_PLAIN, UINT64_MAX},
	{MEMBER(profile_chunk, length), 5, AS_PLAIN, AUX_CHUNK_MAX},
	{0},
};

const struct field traced_mapping_fields[] = {
	{MEMBER(traced_mapping, time), 0, AS_DELTA, UINT64_MAX},
	{MEMBER(traced_mapping, pid), 1, AS_PLAIN, UINT32_MAX},
	{MEMBER(traced_mapping, start), 2, AS_PLAIN, UINT64_MAX},
	{MEMBER(traced_mapping, size), 3, AS_PLAIN, UINT64_MAX},
	{MEMBER(traced_mapping, file_offset), 4, AS_PLAIN, UINT64_MAX},
	{MEMBER(traced_mapping, path), 5, AS_STRING, UINT32_MAX},
	{MEMBER(traced_mapping, build_id), 6, AS_STRING, UINT32_MAX},
	{0},
};

void table_put_fields(struct table_writer *table, const struct field *fields, const void *row)
{
	for (const struct field *field = fields; field->size; field++) {
		uint64_t value = 0;

		memcpy(&value, (const char *)row + field->offset, field->size);
		if (field->coding == AS_DELTA)
			table_put_delta(table, field->column, value);
		else if (field->coding == AS_INDEX)
			table_put_index(table, field->column, value);
		else
			table_put(table, field->column, value);
	}
}

void table_get_fields(struct table_reader *table, const struct field *fields, void *row)
{
	for (const struct field *field = fields; field->size; field++) {
		uint64_t value;

		if (field->optional && !table->columns[field->column].size)
			continue;
		if (field->coding == AS_DELTA)
			value = table_get_delta(table, field->column);
		else if (field->coding == AS_INDEX)
			value = table_get_index(table, field->column);
		else
			value = table_get(table, field->column, UINT64_MAX);
		if (value > field->most) {
			table->failed |= field->coding != AS_ENUM;
			value = 0;
		}
		memcpy((char *)row + field->offset, &value, field->size);
	}
}
