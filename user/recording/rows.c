#include "recording/rows.h"

#include "recording/fields.h"

#define LOST UINT64_MAX
#define LOST_NAME "[damaged]"
/* Sums of weights cannot overflow, even as signed numbers. */
#define TOTAL_WEIGHT_MAX (1ULL << 62)

/* Returns what the row's number is to map to. */
typedef uint64_t get_row_fn(struct row_decoder *decoder, struct table_reader *table);

static uint32_t checked(struct row_decoder *decoder, int index)
{
	if (index < 0)
		decoder->error = index;
	return MAX(index, 0);
}

static void note(struct row_decoder *decoder, enum flaw flaw)
{
	block_reader_note(decoder->blocks, flaw, decoder->blocks->block_at);
}

static uint64_t look_up(struct row_decoder *decoder, enum block_kind kind, uint64_t row)
{
	const struct row_map *map = &decoder->maps[kind];
	size_t low = vec_count_up_to(&map->runs, first, row);

	if (!row && kind != BLOCK_STACKS && kind != BLOCK_TASKS && kind != BLOCK_HEAP)
		return 0;
	if (low) {
		const struct row_run *run = &map->runs.items[low - 1];
		size_t end = low < map->runs.count ? run[1].at : map->values.count;

		if (row - run->first < end - run->at)
			return map->values.items[run->at + row - run->first];
	}
	note(decoder, FLAW_DAMAGED);
	return LOST;
}

static string_id intern(struct row_decoder *decoder, const char *text)
{
	return checked(decoder, strings_intern(&decoder->profile->strings, text));
}

static string_id name_at(struct row_decoder *decoder, uint64_t row)
{
	uint64_t id = look_up(decoder, BLOCK_STRINGS, row);

	return id == LOST ? intern(decoder, LOST_NAME) : id;
}

/* An event that has not been described yet gets a placeholder. NULL on failure. */
static struct profile_event *event_at(struct row_decoder *decoder, struct table_reader *table,
				      uint64_t index)
{
	struct bd_profile *profile = decoder->profile;

	table->failed |= index >= RECORDING_EVENTS_MAX;
	while (!table->failed && !decoder->error && profile->events.count <= index) {
		struct profile_event event = {.name = intern(decoder, LOST_NAME)};

		note(decoder, FLAW_DAMAGED);
		checked(decoder, vec_push(&profile->events, event));
	}
	return table->failed || decoder->error ? NULL : &profile->events.items[index];
}

static void get_run_description(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_info info = decoder->profile->info;

	info.start = table_get(table, DESCRIPTION_RUN, INT64_MAX);
	info.wall_start = table_get(table, DESCRIPTION_RUN, INT64_MAX);
	info.cpu_count = table_get(table, DESCRIPTION_RUN, UINT16_MAX + 1);
	info.host = intern(decoder, table_get_text(table, DESCRIPTION_RUN));
	info.kernel_release = intern(decoder, table_get_text(table, DESCRIPTION_RUN));
	info.architecture = intern(decoder, table_get_text(table, DESCRIPTION_RUN));
	table_get_fields(table, outcome_fields, &info);
	if (!table->failed)
		decoder->profile->info = info;
}

static uint64_t get_event(struct row_decoder *decoder, struct table_reader *table)
{
	string_id name = intern(decoder, table_get_text(table, DESCRIPTION_NAME));
	uint64_t unit = table_get(table, DESCRIPTION_UNIT, UINT64_MAX);
	bool period_is_time = table_get(table, DESCRIPTION_PERIOD_IS_TIME, 1);
	uint64_t period = table_get(table, DESCRIPTION_PERIOD, UINT64_MAX);
	struct profile_event *event;

	if (!table->failed && table->row == decoder->profile->events.count &&
	    table->row < RECORDING_EVENTS_MAX)
		checked(decoder, vec_push(&decoder->profile->events, (struct profile_event){0}));
	event = event_at(decoder, table, table->row);
	if (!event)
		return 0;
	event->name = name;
	event->unit = UNIT_SAMPLES;
	event->period_is_time = period_is_time;
	event->period = period;
	if (table->columns[DESCRIPTION_UNSEEN].size) {
		event->unseen = table_get(table, DESCRIPTION_UNSEEN, UINT32_MAX);
		event->unseen_is_measured = table_get(table, DESCRIPTION_UNSEEN_IS_MEASURED, 1);
	}
	if (unit < UNIT_COUNT)
		event->unit = unit;
	else
		note(decoder, FLAW_NEWER);
	return 0;
}

static void get_run_status(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_info info = decoder->profile->info;

	table_get_fields(table, run_status_fields, &info);
	if (!table->failed)
		decoder->profile->info = info;
}

static uint64_t get_ledger(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_event status = {0}, *event;
	struct loss_causes *causes = &status.causes;

	table_get_fields(table, ledger_fields, &status);
	causes->unkept = MIN(causes->unkept, status.ledger.dropped);
	causes->skipped = MIN(causes->skipped, status.ledger.dropped - causes->unkept);
	causes->unfollowed =
		MIN(causes->unfollowed, status.ledger.dropped - causes->unkept - causes->skipped);
	causes->hotplug_ns = MIN(causes->hotplug_ns, status.ledger.throttled_ns);
	event = event_at(decoder, table, table->row);
	if (event) {
		event->ledger = status.ledger;
		event->causes = status.causes;
		event->lost_ns = status.lost_ns;
	}
	return 0;
}

static uint64_t get_string(struct row_decoder *decoder, struct table_reader *table)
{
	return intern(decoder, table_get_text(table, STRINGS_TEXT));
}

/* Modules whose paths are lost must stay apart, or their frames would share names. */
static uint32_t lost_module(struct row_decoder *decoder, uint64_t row)
{
	struct profile_module module = {.identity = row, .path = intern(decoder, LOST_NAME)};

	return checked(decoder, profile_intern_module(decoder->profile, &module));
}

static uint64_t get_module(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_module module = {0};
	const char *build_id;
	uint64_t path;

	table_get_fields(table, module_fields, &module);
	path = look_up(decoder, BLOCK_STRINGS, module.path);
	if (path == LOST)
		return lost_module(decoder, table->row);
	module.path = path;
	module.build_id = name_at(decoder, module.build_id);
	build_id = profile_string(decoder->profile, module.build_id);
	/* Paths and URLs are made from it. */
	if (build_id[strspn(build_id, "0123456789abcdef")]) {
		note(decoder, FLAW_DAMAGED);
		module.build_id = 0;
	}
	return checked(decoder, profile_intern_module(decoder->profile, &module));
}

static uint64_t get_frame(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_frame frame = {0};
	uint64_t module;

	table_get_fields(table, frame_fields, &frame);
	module = look_up(decoder, BLOCK_MODULES, frame.module);
	frame.module = module == LOST ? lost_module(decoder, frame.module) : module;
	frame.function_start = frame.address - frame.function_start;
	switch ((enum frame_kind)frame.kind) {
	case FRAME_UNKNOWN:
		return 0;
	case FRAME_NATIVE:
	case FRAME_KERNEL:
	case FRAME_JIT:
		return checked(decoder, profile_intern_frame(decoder->profile, &frame));
	}
	note(decoder, FLAW_NEWER);
	return 0;
}

static uint64_t get_names(struct row_decoder *decoder, struct table_reader *table)
{
	struct bd_profile *profile = decoder->profile;
	uint64_t frame = look_up(decoder, BLOCK_FRAMES, table_get_delta(table, NAMES_FRAME));
	size_t count = table_get(table, NAMES_COUNT, UINT16_MAX), first = profile->lines.count;
	bool known = frame && frame != LOST && first + count <= UINT32_MAX;

	for (size_t i = 0; i < count && !table->failed; i++) {
		uint64_t name_row = table_get_index(table, NAMES_NAME);
		uint64_t system_row = name_row ^ table_get(table, NAMES_SYSTEM_NAME, UINT32_MAX);
		uint64_t file_row = table_get(table, NAMES_FILE, UINT32_MAX);
		uint64_t name = look_up(decoder, BLOCK_STRINGS, name_row);
		uint64_t system_name = look_up(decoder, BLOCK_STRINGS, system_row);
		uint64_t file = look_up(decoder, BLOCK_STRINGS, file_row);
		struct profile_line line = {name, system_name == LOST ? 0 : system_name,
					    file == LOST ? 0 : file,
					    table_get(table, NAMES_LINE, UINT32_MAX)};

		known &= name != LOST;
		checked(decoder, vec_push(&profile->lines, line));
	}
	if (known && !table->failed && !decoder->error) {
		profile->frames.items[frame].first_line = first;
		profile->frames.items[frame].line_count = count;
	} else {
		profile->lines.count = first;
	}
	return 0;
}

/* A stack maps to its index, and in the upper half to how many outer frames it has lost. */
static uint64_t get_stack(struct row_decoder *decoder, struct table_reader *table)
{
	struct bd_profile *profile = decoder->profile;
	uint64_t cut = table_get(table, STACKS_CUT, UINT8_MAX);
	uint64_t shared = table_get(table, STACKS_SHARED, RECORDING_DEPTH_MAX), lost = shared;
	uint64_t own = table_get(table, STACKS_OWN, RECORDING_DEPTH_MAX - shared);
	uint64_t base = LOST;

	if (shared)
		base = look_up(decoder, BLOCK_STACKS, table_get(table, STACKS_BASE, UINT32_MAX));
	decoder->frames.count = 0;
	for (size_t i = 0; i < own && !table->failed; i++) {
		uint64_t frame =
			look_up(decoder, BLOCK_FRAMES, table_get_index(table, STACKS_FRAME));

		checked(decoder, vec_push(&decoder->frames, frame == LOST ? 0 : frame));
	}
	if (base != LOST) {
		const struct profile_stack *from = &profile->stacks.items[(uint32_t)base];
		size_t kept;

		lost = MIN(shared, base >> 32);
		kept = shared - lost;
		table->failed |= kept > from->depth || !block_reader_expand(decoder->blocks, kept);
		if (!table->failed)
			checked(decoder,
				vec_append(&decoder->frames,
					   profile_stack_frames(profile, from) + from->depth - kept,
					   kept));
	}
	if (table->failed || decoder->error)
		return 0;
	if (lost || !bd_cut_name(cut))
		cut = BD_CUT_UNSPECIFIED;
	return lost << 32 | checked(decoder, profile_intern_stack(profile, decoder->frames.items,
								  decoder->frames.count, cut));
}

static uint64_t get_task(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_task task = {0};

	table_get_fields(table, task_fields, &task);
	task.tid += task.pid;
	for (const struct field *field = task_fields; field->size; field++) {
		string_id *name = (string_id *)((char *)&task + field->offset);

		if (field->coding == AS_STRING)
			*name = name_at(decoder, *name);
	}
	return checked(decoder, profile_intern_task(decoder->profile, &task));
}

static uint32_t lost_task(struct row_decoder *decoder)
{
	string_id name = intern(decoder, LOST_NAME);
	struct profile_task unknown = {.comm = name, .process_name = name};

	return checked(decoder, profile_intern_task(decoder->profile, &unknown));
}

static bool read_sample(struct row_decoder *decoder, struct table_reader *table,
			struct profile_sample *out)
{
	struct bd_profile *profile = decoder->profile;
	uint64_t stack = look_up(decoder, BLOCK_STACKS, table_get_index(table, SAMPLES_STACK));
	uint64_t task = look_up(decoder, BLOCK_TASKS, table_get_index(table, SAMPLES_TASK));
	struct profile_sample sample = {
		.time = table_get_delta(table, SAMPLES_TIME),
		.weight = table_get(table, SAMPLES_WEIGHT, TOTAL_WEIGHT_MAX - decoder->weight),
		.stack = stack,
		.task = task,
		.event = table_get(table, SAMPLES_EVENT, UINT16_MAX),
		.cpu = table_get(table, SAMPLES_CPU, UINT16_MAX),
	};

	if (table->columns[SAMPLES_SUMMED].size) {
		uint64_t code = table_get(table, SAMPLES_SUMMED, UINT64_MAX);
		uint64_t count = code == SUMMED_AS_WEIGHT ? sample.weight : code - SUMMED_COUNT;

		sample.summed = code == SUMMED_NOT ? 0 : MIN(count, UINT32_MAX - 1) + 1;
	}
	table->failed |= sample.time > INT64_MAX;
	if (!event_at(decoder, table, sample.event))
		return false;
	if (stack == LOST)
		sample.stack = checked(decoder, profile_intern_stack(profile, &(uint32_t){0}, 1,
								     BD_CUT_UNSPECIFIED));
	if (task == LOST)
		sample.task = lost_task(decoder);
	decoder->weight += sample.weight;
	*out = sample;
	return true;
}

static uint64_t get_sample(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_sample sample;

	return read_sample(decoder, table, &sample)
		       ? checked(decoder, vec_push(&decoder->profile->samples, sample))
		       : 0;
}

/* A block of an event that is no heap, or whose description was lost, is left out. */
static uint64_t get_heap_block(struct row_decoder *decoder, struct table_reader *table)
{
	struct bd_profile *profile = decoder->profile;
	struct profile_block block = {0};

	if (!read_sample(decoder, table, &block.sample))
		return LOST;

	uint64_t lifetime = table_get(table, HEAP_LIFETIME, INT64_MAX - block.sample.time);

	if (table->failed || !event_is_heap(&profile->events.items[block.sample.event]))
		return LOST;
	block.sample.summed = 0;
	block.freed = lifetime ? MAX(block.sample.time + lifetime - 1, 1) : 0;
	checked(decoder, vec_push(&profile->blocks, block));
	return profile->blocks.count - 1;
}

static uint64_t get_free(struct row_decoder *decoder, struct table_reader *table)
{
	uint64_t index = look_up(decoder, BLOCK_HEAP, table_get_delta(table, FREES_BLOCK));
	uint64_t time = table_get_delta(table, FREES_TIME);

	table->failed |= time >= INT64_MAX;
	if (index != LOST && !table->failed) {
		struct profile_block *block = &decoder->profile->blocks.items[index];

		block->freed = MAX(MAX(time, block->sample.time), 1);
	}
	return 0;
}

static uint64_t get_loss(struct row_decoder *decoder, struct table_reader *table)
{
	typeof(decoder->profile->losses) *losses = &decoder->profile->losses;
	struct profile_loss loss = {0};

	table_get_fields(table, loss_fields, &loss);
	loss.end += loss.start;
	table->failed |= loss.end > INT64_MAX;
	switch ((enum loss_kind)loss.kind) {
	case LOSS_METADATA:
		loss.event = 0;
		return table->failed ? 0 : checked(decoder, vec_push(losses, loss));
	case LOSS_OVERWRITTEN:
	case LOSS_DROPPED:
	case LOSS_HARDWARE:
	case LOSS_THROTTLED:
		if (!event_at(decoder, table, loss.event))
			return 0;
		return checked(decoder, vec_push(losses, loss));
	}
	note(decoder, FLAW_NEWER);
	return 0;
}

static uint64_t get_unseen(struct row_decoder *decoder, struct table_reader *table)
{
	typeof(decoder->profile->unseen) *readings = &decoder->profile->unseen;
	struct unseen_reading reading = {0};

	table_get_fields(table, unseen_fields, &reading);
	table->failed |=
		readings->count && reading.time < readings->items[readings->count - 1].time;
	return table->failed ? 0 : checked(decoder, vec_push(readings, reading));
}

static void get_run_coverage(struct row_decoder *decoder, struct table_reader *table)
{
	if (table->columns[0].size)
		table_get_fields(table, run_coverage_fields, &decoder->profile->info);
}

static uint64_t get_covered_part(struct row_decoder *decoder, struct table_reader *table)
{
	coverage_list *parts = &decoder->profile->coverage;
	struct covered_part part = {0};

	table_get_fields(table, coverage_fields, &part);
	table->failed |= part.end < part.start ||
			 (parts->count && part.start < parts->items[parts->count - 1].start);
	return table->failed ? 0 : checked(decoder, vec_push(parts, part));
}

static void get_trace(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_aux aux = decoder->profile->aux;

	aux.present = true;
	table_get_fields(table, trace_fields, &aux);
	if (event_at(decoder, table, aux.event))
		decoder->profile->aux = aux;
	table->row = table->end; /* it has no rows */
}

static uint64_t get_chunk(struct row_decoder *decoder, struct table_reader *table)
{
	struct profile_aux *aux = &decoder->profile->aux;
	struct profile_chunk chunk = {0};
	const void *bytes;
	uint64_t task;

	table_get_fields(table, chunk_fields, &chunk);
	bytes = chunk.length ? cursor_take(&table->columns[CHUNKS_BYTES], chunk.length) : "";
	table->failed |= !bytes || chunk.start > chunk.end;
	chunk.start = chunk.end - chunk.start;
	task = look_up(decoder, BLOCK_TASKS, chunk.task);
	if (!event_at(decoder, table, aux->event))
		return 0;
	/* If the description was lost, a later one takes the place of these zeros. */
	aux->present = true;
	chunk.task = task == LOST ? lost_task(decoder) : task;
	chunk.flags |= task == LOST ? BD_AUX_UNATTRIBUTED : 0;
	return decoder->error ? 0 : checked(decoder, profile_aux_add_chunk(aux, chunk, bytes));
}

static uint64_t get_traced_mapping(struct row_decoder *decoder, struct table_reader *table)
{
	struct traced_mapping mapping = {0};
	uint64_t path, build_id;

	table_get_fields(table, traced_mapping_fields, &mapping);
	path = look_up(decoder, BLOCK_STRINGS, mapping.path);
	build_id = look_up(decoder, BLOCK_STRINGS, mapping.build_id);
	if (table->failed || path == LOST || build_id == LOST)
		return 0;
	mapping.path = path;
	mapping.build_id = build_id;
	return checked(decoder, profile_aux_add_mapping(&decoder->profile->aux, &mapping));
}

static const struct {
	get_row_fn *get_row;
	bool referred_to;
	void (*get_run)(struct row_decoder *decoder, struct table_reader *table);
} kinds[BLOCK_KINDS] = {
	[BLOCK_DESCRIPTION] = {get_event, false, get_run_description},
	[BLOCK_STATUS] = {get_ledger, false, get_run_status},
	[BLOCK_STRINGS] = {get_string, true},
	[BLOCK_MODULES] = {get_module, true},
	[BLOCK_FRAMES] = {get_frame, true},
	[BLOCK_NAMES] = {get_names},
	[BLOCK_STACKS] = {get_stack, true},
	[BLOCK_TASKS] = {get_task, true},
	[BLOCK_SAMPLES] = {get_sample},
	[BLOCK_LOSSES] = {get_loss},
	[BLOCK_HEAP] = {get_heap_block, true},
	[BLOCK_FREES] = {get_free},
	[BLOCK_TRACE] = {NULL, false, get_trace},
	[BLOCK_CHUNKS] = {get_chunk},
	[BLOCK_TRACED_MAPPINGS] = {get_traced_mapping},
	[BLOCK_UNSEEN] = {get_unseen},
	[BLOCK_COVERAGE] = {get_covered_part, false, get_run_coverage},
};

static void map_row(struct row_decoder *decoder, struct row_map *map, uint64_t row, uint64_t value)
{
	if (!map->runs.count || row != map->next)
		checked(decoder, vec_push(&map->runs, (struct row_run){row, map->values.count}));
	checked(decoder, vec_push(&map->values, value));
	map->next = row + 1;
}

int row_decoder_add(struct row_decoder *decoder, const struct block *block)
{
	struct table_reader table;
	struct row_map *map;

	if (block->kind >= BLOCK_KINDS ||
	    (!kinds[block->kind].get_row && !kinds[block->kind].get_run) ||
	    (block->flags & ~(BLOCK_COMPRESSED | BLOCK_OPTIONAL))) {
		if (!(block->flags & BLOCK_OPTIONAL))
			note(decoder, FLAW_NEWER);
		return 0;
	}
	map = &decoder->maps[block->kind];
	table_open(&table, block->payload);
	table.failed |= table.row < map->next;
	if (kinds[block->kind].get_run)
		kinds[block->kind].get_run(decoder, &table);
	for (; table.row < table.end && !table.failed && !decoder->error; table.row++) {
		uint64_t value = kinds[block->kind].get_row(decoder, &table);

		if (kinds[block->kind].referred_to && !table.failed)
			map_row(decoder, map, table.row, value);
	}
	if (table.failed)
		note(decoder, FLAW_DAMAGED);
	return decoder->error;
}

void row_decoder_deinit(struct row_decoder *decoder)
{
	for (size_t i = 0; i < BLOCK_KINDS; i++) {
		vec_free(&decoder->maps[i].runs);
		vec_free(&decoder->maps[i].values);
	}
	vec_free(&decoder->frames);
}
