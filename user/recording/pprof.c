/* Turns pprof's mappings, locations, labels and samples into a profile's. */
#include "recording/pprof.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "profile/labels.h"
#include "profile/selection.h"
#include "profile/wait_stack.h"

#define FILE_BYTES_MAX (1 * GIB)
/* Below this, a file lies at its link-time addresses. Any that is relocated lies higher. */
#define LINKED_ADDRESS_MAX (256 * MIB)
#define MISSING_ROW "is a pprof profile that refers to an entry that it does not hold"

/* Once a row has been read, these of its places hold what was made of it. */
enum {
	ROW_ID = 1,
	MAPPING_MODULE = 0,
	LOCATION_FRAME = 0,
};

#define FRAME_OF_CUT UINT64_MAX

static void reader_deinit(struct pprof_reader *reader)
{
	struct pprof_table *tables[] = {&reader->mappings, &reader->functions, &reader->locations};

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		vec_free(&tables[i]->rows);
		index_deinit(&tables[i]->index);
	}
	vec_free(&reader->strings);
	vec_free(&reader->columns);
	vec_free(&reader->numbers);
	vec_free(&reader->frames);
}

static const struct pprof_row *find_row(const struct pprof_table *table, uint64_t id)
{
	int at = vec_find(row, &table->rows, &table->index, hash_u64(id), row->at[ROW_ID] == id);

	return at < 0 ? NULL : &table->rows.items[at];
}

static void add_row(struct pprof_reader *reader, struct pprof_table *table,
		    const struct pprof_row *row)
{
	if (find_row(table, row->at[ROW_ID]))
		return pprof_refuse(reader, "is a pprof profile in which two entries have one id");
	pprof_checked(reader, vec_push_indexed(&table->rows, &table->index,
					       hash_u64(row->at[ROW_ID]), *row));
}

static void read_top_level(struct pprof_reader *reader)
{
	struct cursor file = reader->file, text;

	while (pprof_next(reader, &file, PROFILE_STRING, &text)) {
		int id = strings_intern_bytes(&reader->profile->strings, (const char *)text.data,
					      text.size);

		pprof_checked(reader, id < 0 ? id : vec_push(&reader->strings, id));
	}
	pprof_read_numbers(reader, reader->file, PROFILE_PERIOD);
	reader->period = reader->numbers.count ? reader->numbers.items[0] : 0;
	pprof_read_numbers(reader, reader->file, PROFILE_DEFAULT_TYPE);
	reader->default_type = reader->numbers.count ? reader->numbers.items[0] : 0;
	pprof_read_numbers(reader, reader->file, PROFILE_COMMENT);
	vec_for_each(comment, &reader->numbers)
		reader->profile->info.incomplete |=
			strcmp(pprof_text(reader, *comment), COMMENT_INCOMPLETE) == 0;
}

/*
 * A build id invites naming and annotating by address, so it is kept only where the addresses are
 * known to be the link-time ones.
 */
static void read_mapping(struct pprof_reader *reader, struct cursor message)
{
	struct bd_profile *profile = reader->profile;
	struct pprof_row row = pprof_read_row(reader, message);
	struct profile_module module = {.path = pprof_string(reader, row.at[MAPPING_PATH])};
	uint64_t start = row.at[MAPPING_START], limit = row.at[MAPPING_LIMIT];

	if (start < limit && start < LINKED_ADDRESS_MAX && row.at[MAPPING_HAS_FUNCTIONS]) {
		module.build_id = pprof_string(reader, row.at[MAPPING_BUILD_ID]);
		module.text_address = start;
		module.text_offset = row.at[MAPPING_OFFSET];
		module.text_size = limit - start;
	}

	const char *build_id = profile_string(profile, module.build_id);

	if (build_id[strspn(build_id, "0123456789abcdef")])
		module.build_id = 0;
	row.at[MAPPING_MODULE] = pprof_checked(reader, profile_intern_module(profile, &module));
	if (!reader->mappings.rows.count)
		reader->program = pprof_checked(
			reader, strings_intern(&profile->strings,
					       path_base(profile_string(profile, module.path))));
	add_row(reader, &reader->mappings, &row);
}

static void read_lines(struct pprof_reader *reader, struct cursor location,
		       struct profile_frame *frame)
{
	struct cursor message;

	while (pprof_next(reader, &location, LOCATION_LINE, &message)) {
		struct pprof_row row = pprof_read_row(reader, message);
		const struct pprof_row *function =
			find_row(&reader->functions, row.at[LINE_FUNCTION]);

		if (!function)
			return pprof_refuse(reader, MISSING_ROW);
		if (frame->line_count == UINT16_MAX)
			return pprof_refuse(reader, "has over 65,535 functions at one address");

		struct profile_line line = {
			.system_name = pprof_string(reader, function->at[FUNCTION_SYSTEM_NAME]),
			.file = pprof_string(reader, function->at[FUNCTION_FILE]),
			.line = row.at[LINE_NUMBER] <= UINT32_MAX ? row.at[LINE_NUMBER] : 0,
		};

		line.name = pprof_string(reader, function->at[FUNCTION_NAME]) ?: line.system_name;
		pprof_checked(reader, vec_push(&reader->profile->lines, line));
		frame->line_count++;
	}
}

/* Our own files have the names that frame_names.c makes up for frames that have none. */
static bool is_made_up(const char *name, const char *path, struct profile_frame *frame)
{
	const char *offset = strrchr(name, '+');
	char *end;

	if (*name != '[' || !*path)
		return !*name || strcmp(name, "[unknown]") == 0;
	if (!offset || !text_starts_with(offset, "+0x"))
		return frame->kind == FRAME_JIT && strcmp(name, path) == 0;
	frame->function_start = strtoull(offset + 1, &end, 16);
	return strcmp(end, "]") == 0;
}

static uint64_t frame_of(struct pprof_reader *reader, struct cursor message,
			 const struct pprof_row *location)
{
	struct bd_profile *profile = reader->profile;
	const struct pprof_row *mapping =
		find_row(&reader->mappings, location->at[LOCATION_MAPPING]);
	struct profile_frame frame = {.address = location->at[LOCATION_ADDRESS],
				      .module = mapping ? mapping->at[MAPPING_MODULE] : 0,
				      .first_line = profile->lines.count};
	const char *path = profile_module_path(profile, frame.module);

	frame.kind = foreign_frame_kind(path, frame.address);
	if (mapping && frame.kind == FRAME_NATIVE && frame.address >= mapping->at[MAPPING_START] &&
	    !profile->modules.items[frame.module].text_size)
		frame.address += mapping->at[MAPPING_OFFSET] - mapping->at[MAPPING_START];
	frame.function_start = frame.address;
	read_lines(reader, message, &frame);
	if (reader->error)
		return 0;

	const char *name = profile_string(profile, profile_frame_line(profile, &frame, 0).name);

	if (frame.line_count == 1 && !mapping && !frame.address &&
	    strcmp(name, MARK_TRUNCATED) == 0)
		return FRAME_OF_CUT;
	if (frame.line_count == 1 && is_made_up(name, path, &frame))
		frame.line_count = 0;
	if (!frame.line_count && !*path && frame.kind != FRAME_KERNEL)
		return 0;
	/* An interpreter's functions have no addresses, and frames are kept apart by theirs. */
	if (!location->at[LOCATION_ADDRESS] && !*path)
		frame.address = frame.function_start = profile->frames.count;
	return pprof_checked(reader, profile_place_frame(profile, &frame));
}

static void read_tables(struct pprof_reader *reader)
{
	struct cursor file, message;

	for (file = reader->file; pprof_next(reader, &file, PROFILE_MAPPING, &message);)
		read_mapping(reader, message);
	for (file = reader->file; pprof_next(reader, &file, PROFILE_FUNCTION, &message);) {
		struct pprof_row row = pprof_read_row(reader, message);

		add_row(reader, &reader->functions, &row);
	}
	for (file = reader->file; pprof_next(reader, &file, PROFILE_LOCATION, &message);) {
		struct pprof_row row = pprof_read_row(reader, message);

		row.at[LOCATION_FRAME] = frame_of(reader, message, &row);
		add_row(reader, &reader->locations, &row);
	}
}

/* Returns false for a label that is no field of a task. */
static bool set_field(struct profile_task *task, const char *key, string_id text, uint64_t number)
{
	const struct {
		const char *key;
		uint32_t *field;
		bool is_number;
	} fields[] = {
		{"thread", &task->comm, false},
		{"process", &task->process_name, false},
		{"container", &task->container_name, false},
		{"container_id", &task->container_id, false},
		{"pod", &task->pod, false},
		{"namespace", &task->pod_namespace, false},
		{"cgroup", &task->cgroup, false},
		{LABEL_IMAGE, &task->image, false},
		{"pid", &task->pid, true},
		{"tid", &task->tid, true},
	};

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (fields[i].is_number == !text && number <= INT32_MAX &&
		    strcmp(key, fields[i].key) == 0) {
			*fields[i].field = text ?: number;
			return true;
		}
	}
	return false;
}

/* Every task gets the name of a process, by which profile_is_folded() tells the two apart. */
static uint32_t task_of(struct pprof_reader *reader, struct cursor sample)
{
	struct bd_profile *profile = reader->profile;
	struct profile_task task = {0};
	struct label_set labels;
	struct cursor message;

	labels.count = 0;
	while (pprof_next(reader, &sample, SAMPLE_LABEL, &message)) {
		struct pprof_row label = pprof_read_row(reader, message);
		const char *key = pprof_text(reader, label.at[LABEL_KEY]);
		string_id text = pprof_string(reader, label.at[LABEL_TEXT]);
		char number[24];
		const char *value = text ? profile_string(profile, text) : number;

		snprintf(number, sizeof(number), "%" PRId64, (int64_t)label.at[LABEL_NUMBER]);
		if (!set_field(&task, key, text, label.at[LABEL_NUMBER]))
			label_set_add(&labels, key, strlen(key), value, strlen(value));
	}
	task.program_labels = pprof_checked(reader, label_set_intern(&labels, profile));
	task.comm = task.comm ?: task.process_name ?: task.tid ? 0 : reader->program;
	task.process_name =
		task.process_name
			?: task.comm
				   ?: pprof_checked(reader, strings_intern(&profile->strings,
									   "[unnamed]"));
	return pprof_checked(reader, profile_intern_task(profile, &task));
}

static uint32_t stack_of(struct pprof_reader *reader, struct cursor sample)
{
	enum bd_cut cut = BD_CUT_NONE;

	pprof_read_numbers(reader, sample, SAMPLE_LOCATIONS);
	reader->frames.count = 0;
	pprof_checked(reader, vec_reserve(&reader->frames, reader->numbers.count));
	for (size_t i = 0; i < reader->numbers.count && !reader->error; i++) {
		const struct pprof_row *row =
			find_row(&reader->locations, reader->numbers.items[i]);

		if (!row)
			pprof_refuse(reader, MISSING_ROW);
		else if (row->at[LOCATION_FRAME] == FRAME_OF_CUT)
			cut = BD_CUT_UNSPECIFIED;
		else
			reader->frames.items[reader->frames.count++] = row->at[LOCATION_FRAME];
	}
	if (reader->error)
		return 0;
	return pprof_checked(reader, profile_intern_stack(reader->profile, reader->frames.items,
							  reader->frames.count, cut));
}

static void read_samples(struct pprof_reader *reader)
{
	struct cursor file = reader->file, message;

	while (pprof_next(reader, &file, PROFILE_SAMPLE, &message)) {
		struct profile_sample sample = {.stack = stack_of(reader, message)};

		sample.task = task_of(reader, message);
		pprof_read_numbers(reader, message, SAMPLE_VALUES);
		for (size_t i = 0; i < reader->columns.count && !reader->error; i++) {
			const struct pprof_column *column = &reader->columns.items[i];

			if (column->event < 0 || !reader->numbers.items[i])
				continue;
			sample.event = column->event;
			sample.weight = reader->numbers.items[i] / column->divisor * column->factor;
			pprof_checked(reader, vec_push(&reader->profile->samples, sample));
		}
	}
}

int pprof_read(struct source *source, const char *name, struct bd_profile *profile,
	       struct bd_error *error)
{
	CLEANUP(reader_deinit) struct pprof_reader reader = {.source = source, .profile = profile};
	size_t size = source_fill(source, FILE_BYTES_MAX + 1);

	if (size > FILE_BYTES_MAX)
		return fail(error, -EFBIG, "%s is a pprof profile of over 1 GiB", name);
	reader.file = cursor_over(source_bytes(source), size);
	reader.error = source->error;
	reader.cause = "is a pprof profile whose gzip stream is cut short or damaged";
	read_top_level(&reader);
	pprof_read_events(&reader);
	read_tables(&reader);
	read_samples(&reader);
	if (reader.error == -EBADMSG)
		return fail(error, reader.error, "%s %s", name, reader.cause);
	if (reader.error == -E2BIG)
		return fail(error, reader.error, GZIP_BOMB, name);
	if (reader.error)
		return fail(error, reader.error, "cannot read %s: %s", name,
			    errno_text(reader.error));
	return 0;
}
