#include "recording/encoder.h"

#include "base/intern.h"
#include "recording/block.h"
#include "recording/fields.h"
#include "recording/usage_block.h"

/* Damage costs a whole block, and blocks larger than this hardly compress better. */
#define BLOCK_TARGET (256 * KIB)

struct taken_block {
	enum block_kind kind;
	uint64_t copied;
	struct writer payload;
};

/* A frame's lines. If they have changed, the frame was named again. */
struct taken_lines {
	uint32_t first_line, line_count;
};

struct recording_encoder {
	struct writer file;
	struct block_writer blocks;
	struct table_writer table;
	VEC(struct taken_block) taken;
	size_t next_row[BLOCK_KINDS];
	VEC(struct taken_lines) names; /* by frame, as they were last taken */
	VEC(uint32_t) renamed;
	VEC(uint32_t) held, freed; /* a heap's blocks that were held when they were last taken */
	struct writer description; /* as it was last taken */
	/* From the hash of some outermost frames to the first stack that had them. */
	struct hash_index callers;
	VEC(uint64_t) caller_hashes;
	uint64_t copied; /* frames that the stacks in `table` share with others */
	bool has_sums;	 /* a sample so far was a row of summed ones */
	int error;
};

static void check(struct recording_encoder *encoder, int err)
{
	if (!encoder->error)
		encoder->error = err;
}

struct recording_encoder *recording_encoder_create(int fd)
{
	struct recording_encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder)
		return NULL;
	encoder->file = writer_to_fd(fd);
	encoder->blocks.out = &encoder->file;
	encoder->description = writer_to_memory();
	table_writer_init(&encoder->table);
	/* Every profile starts with these. */
	encoder->next_row[BLOCK_STRINGS] = 1;
	encoder->next_row[BLOCK_MODULES] = 1;
	encoder->next_row[BLOCK_FRAMES] = 1;
	return encoder;
}

void recording_encoder_destroy(struct recording_encoder *encoder)
{
	if (!encoder)
		return;
	vec_for_each(block, &encoder->taken)
		writer_deinit(&block->payload);
	vec_free(&encoder->taken);
	vec_free(&encoder->names);
	vec_free(&encoder->renamed);
	vec_free(&encoder->held);
	vec_free(&encoder->freed);
	vec_free(&encoder->caller_hashes);
	index_deinit(&encoder->callers);
	writer_deinit(&encoder->description);
	table_writer_deinit(&encoder->table);
	block_writer_deinit(&encoder->blocks);
	writer_deinit(&encoder->file);
	free(encoder);
}

static void take_block(struct recording_encoder *encoder, enum block_kind kind, size_t first,
		       size_t rows)
{
	struct taken_block block = {kind, encoder->copied, writer_to_memory()};

	encoder->copied = 0;
	table_finish(&encoder->table, first, rows, &block.payload);
	check(encoder, block.payload.error);
	if (!encoder->error)
		encoder->error = vec_push(&encoder->taken, block);
	if (encoder->error)
		writer_deinit(&block.payload);
}

static void put_names(struct table_writer *table, const struct bd_profile *profile, uint32_t index)
{
	const struct profile_frame *frame = &profile->frames.items[index];

	table_put_delta(table, NAMES_FRAME, index);
	table_put(table, NAMES_COUNT, frame->line_count);
	for (size_t i = 0; i < frame->line_count; i++) {
		const struct profile_line *line = &profile->lines.items[frame->first_line + i];

		table_put_index(table, NAMES_NAME, line->name);
		table_put(table, NAMES_SYSTEM_NAME, line->system_name ^ line->name);
		table_put(table, NAMES_FILE, line->file);
		table_put(table, NAMES_LINE, line->line);
	}
}

/* An earlier stack whose `shared` outermost frames are those of `stack`, or -ENOENT. */
static int find_base(const struct recording_encoder *encoder, const struct bd_profile *profile,
		     const struct profile_stack *stack, size_t shared)
{
	const uint32_t *callers = profile_stack_frames(profile, stack) + stack->depth - shared;

	return vec_find(base, &profile->stacks, &encoder->callers,
			encoder->caller_hashes.items[shared - 1],
			base->depth >= shared &&
				memcmp(profile_stack_frames(profile, base) + base->depth - shared,
				       callers, shared * sizeof(*callers)) == 0);
}

/* Most new stacks differ from an old one only in their innermost frames. */
static void put_stack(struct recording_encoder *encoder, const struct bd_profile *profile,
		      size_t row)
{
	const struct profile_stack *stack = &profile->stacks.items[row];
	const uint32_t *frames = profile_stack_frames(profile, stack);
	struct table_writer *table = &encoder->table;
	size_t shared = stack->depth;
	uint64_t hash = 0;
	int base = 0;

	check(encoder, stack->depth > RECORDING_DEPTH_MAX ? -E2BIG : 0);
	check(encoder, vec_reserve(&encoder->caller_hashes, stack->depth));
	if (encoder->error)
		return;
	for (size_t i = 0; i < stack->depth; i++) {
		hash = hash_pair(hash, frames[stack->depth - 1 - i]);
		encoder->caller_hashes.items[i] = hash;
	}
	while (shared && (base = find_base(encoder, profile, stack, shared)) < 0)
		shared--;
	for (size_t i = shared; i < stack->depth; i++)
		check(encoder, index_add(&encoder->callers, encoder->caller_hashes.items[i], row));

	encoder->copied += shared;
	table_put(table, STACKS_CUT, stack->cut);
	table_put(table, STACKS_SHARED, shared);
	if (shared)
		table_put(table, STACKS_BASE, base);
	table_put(table, STACKS_OWN, stack->depth - shared);
	for (size_t i = 0; i < stack->depth - shared; i++)
		table_put_index(table, STACKS_FRAME, frames[i]);
}

static uint64_t code_summed(const struct profile_sample *sample)
{
	uint64_t count = sample_count(sample);

	if (!sample->summed)
		return SUMMED_NOT;
	return count == sample->weight ? SUMMED_AS_WEIGHT : SUMMED_COUNT + count;
}

static void put_sample(struct table_writer *table, const struct profile_sample *sample,
		       bool has_sums)
{
	if (has_sums)
		table_put(table, SAMPLES_SUMMED, code_summed(sample));
	table_put_delta(table, SAMPLES_TIME, sample->time);
	table_put(table, SAMPLES_WEIGHT, sample->weight);
	table_put_index(table, SAMPLES_STACK, sample->stack);
	table_put_index(table, SAMPLES_TASK, sample->task);
	table_put(table, SAMPLES_EVENT, sample->event);
	table_put(table, SAMPLES_CPU, sample->cpu);
}

static void put_heap_block(struct recording_encoder *encoder, const struct bd_profile *profile,
			   size_t row)
{
	const struct profile_block *block = &profile->blocks.items[row];

	put_sample(&encoder->table, &block->sample, false);
	table_put(&encoder->table, HEAP_LIFETIME,
		  block->freed ? block->freed - block->sample.time + 1 : 0);
	if (!block->freed)
		check(encoder, vec_push(&encoder->held, row));
}

static void put_free(struct table_writer *table, const struct bd_profile *profile, uint32_t block)
{
	table_put_delta(table, FREES_BLOCK, block);
	table_put_delta(table, FREES_TIME, profile->blocks.items[block].freed);
}

static void put_frame(struct table_writer *table, struct profile_frame frame)
{
	frame.function_start = frame.address - frame.function_start;
	table_put_fields(table, frame_fields, &frame);
}

static void put_task(struct table_writer *table, struct profile_task task)
{
	task.tid -= task.pid;
	table_put_fields(table, task_fields, &task);
}

static void put_loss(struct table_writer *table, struct profile_loss loss)
{
	loss.end -= MIN(loss.start, loss.end);
	table_put_fields(table, loss_fields, &loss);
}

static void put_chunk(struct table_writer *table, struct profile_chunk chunk, const uint8_t *bytes)
{
	chunk.start = chunk.end - chunk.start;
	table_put_fields(table, chunk_fields, &chunk);
	writer_bytes(&table->columns[CHUNKS_BYTES], bytes + chunk.at, chunk.length);
}

static void put_row(struct recording_encoder *encoder, const struct bd_profile *profile,
		    enum block_kind kind, size_t row)
{
	struct table_writer *table = &encoder->table;

	switch (kind) {
	case BLOCK_STRINGS:
		return table_put_text(table, STRINGS_TEXT, profile_string(profile, row));
	case BLOCK_MODULES:
		return table_put_fields(table, module_fields, &profile->modules.items[row]);
	case BLOCK_FRAMES:
		return put_frame(table, profile->frames.items[row]);
	case BLOCK_NAMES:
		return put_names(table, profile, encoder->renamed.items[row]);
	case BLOCK_STACKS:
		return put_stack(encoder, profile, row);
	case BLOCK_TASKS:
		return put_task(table, profile->tasks.items[row]);
	case BLOCK_SAMPLES:
		return put_sample(table, &profile->samples.items[row], encoder->has_sums);
	case BLOCK_HEAP:
		return put_heap_block(encoder, profile, row);
	case BLOCK_FREES:
		return put_free(table, profile, encoder->freed.items[row]);
	case BLOCK_LOSSES:
		return put_loss(table, profile->losses.items[row]);
	case BLOCK_UNSEEN:
		return table_put_fields(table, unseen_fields, &profile->unseen.items[row]);
	case BLOCK_COVERAGE:
		return table_put_fields(table, coverage_fields, &profile->coverage.items[row]);
	case BLOCK_CHUNKS:
		return put_chunk(table, profile->aux.chunks.items[row], profile->aux.bytes.items);
	case BLOCK_TRACED_MAPPINGS:
		return table_put_fields(table, traced_mapping_fields,
					&profile->aux.mappings.items[row]);
	default:
		return check(encoder, -EINVAL);
	}
}

static void take_rows(struct recording_encoder *encoder, const struct bd_profile *profile,
		      enum block_kind kind, size_t count)
{
	size_t *next = &encoder->next_row[kind];

	while (*next < count && !encoder->error) {
		size_t first = *next;

		while (*next < count && table_size(&encoder->table) < BLOCK_TARGET)
			put_row(encoder, profile, kind, (*next)++);
		take_block(encoder, kind, first, *next - first);
	}
}

static void take_names(struct recording_encoder *encoder, const struct bd_profile *profile)
{
	encoder->renamed.count = encoder->next_row[BLOCK_NAMES] = 0;
	while (encoder->names.count < profile->frames.count && !encoder->error)
		encoder->error = vec_push(&encoder->names, (struct taken_lines){0});
	for (size_t i = 1; i < profile->frames.count && !encoder->error; i++) {
		const struct profile_frame *frame = &profile->frames.items[i];
		struct taken_lines *known = &encoder->names.items[i];

		if (known->line_count == frame->line_count &&
		    (!frame->line_count || known->first_line == frame->first_line))
			continue;
		*known = (struct taken_lines){frame->first_line, frame->line_count};
		encoder->error = vec_push(&encoder->renamed, i);
	}
	take_rows(encoder, profile, BLOCK_NAMES, encoder->renamed.count);
}

static void take_samples(struct recording_encoder *encoder, const struct bd_profile *profile)
{
	for (size_t i = encoder->next_row[BLOCK_SAMPLES]; i < profile->samples.count; i++)
		encoder->has_sums |= profile->samples.items[i].summed != 0;
	take_rows(encoder, profile, BLOCK_SAMPLES, profile->samples.count);
}

static void take_heap(struct recording_encoder *encoder, const struct bd_profile *profile)
{
	size_t kept = 0;

	encoder->freed.count = encoder->next_row[BLOCK_FREES] = 0;
	vec_for_each(row, &encoder->held) {
		if (profile->blocks.items[*row].freed)
			check(encoder, vec_push(&encoder->freed, *row));
		else
			encoder->held.items[kept++] = *row;
	}
	encoder->held.count = kept;
	take_rows(encoder, profile, BLOCK_FREES, encoder->freed.count);
	take_rows(encoder, profile, BLOCK_HEAP, profile->blocks.count);
}

static void take_coverage(struct recording_encoder *encoder, const struct bd_profile *profile)
{
	if (profile->info.unheld_ns || profile->info.folding) {
		table_put_fields(&encoder->table, run_coverage_fields, &profile->info);
		take_block(encoder, BLOCK_COVERAGE, 0, 0);
	}
	take_rows(encoder, profile, BLOCK_COVERAGE, profile->coverage.count);
}

static void take_trace(struct recording_encoder *encoder, const struct bd_profile *profile)
{
	const struct profile_aux *aux = &profile->aux;

	if (!aux->present)
		return;
	table_put_fields(&encoder->table, trace_fields, aux);
	take_block(encoder, BLOCK_TRACE, 0, 0);
	take_rows(encoder, profile, BLOCK_TRACED_MAPPINGS, aux->mappings.count);
	take_rows(encoder, profile, BLOCK_CHUNKS, aux->chunks.count);
}

/* Drops the description that was just taken, if it is the same as the one before. */
static void drop_repeated_description(struct recording_encoder *encoder)
{
	struct writer *fresh = &encoder->taken.items[encoder->taken.count - 1].payload;
	struct writer *last = &encoder->description;

	if (fresh->buffer.count == last->buffer.count &&
	    memcmp(fresh->buffer.items, last->buffer.items, last->buffer.count) == 0) {
		writer_deinit(fresh);
		encoder->taken.count--;
		return;
	}
	last->buffer.count = 0;
	writer_bytes(last, fresh->buffer.items, fresh->buffer.count);
	check(encoder, last->error);
}

/* The description holds its own strings, so that it depends on no other block. */
static void take_description(struct recording_encoder *encoder, const struct bd_profile *profile)
{
	const struct profile_info *info = &profile->info;
	struct table_writer *table = &encoder->table;

	table_put(table, DESCRIPTION_RUN, info->start);
	table_put(table, DESCRIPTION_RUN, info->wall_start);
	table_put(table, DESCRIPTION_RUN, info->cpu_count);
	table_put_text(table, DESCRIPTION_RUN, profile_string(profile, info->host));
	table_put_text(table, DESCRIPTION_RUN, profile_string(profile, info->kernel_release));
	table_put_text(table, DESCRIPTION_RUN, profile_string(profile, info->architecture));
	vec_for_each(event, &profile->events) {
		table_put_text(table, DESCRIPTION_NAME, profile_string(profile, event->name));
		table_put(table, DESCRIPTION_UNIT, event->unit);
		table_put(table, DESCRIPTION_PERIOD_IS_TIME, event->period_is_time);
		table_put(table, DESCRIPTION_PERIOD, event->period);
		table_put(table, DESCRIPTION_UNSEEN, event->unseen);
		table_put(table, DESCRIPTION_UNSEEN_IS_MEASURED, event->unseen_is_measured);
	}
	table_put_fields(table, outcome_fields, info);
	take_block(encoder, BLOCK_DESCRIPTION, 0, profile->events.count);
	if (!encoder->error)
		drop_repeated_description(encoder);
}

/* Each block refers only to earlier ones, so the file may end after any. */
int recording_encoder_take(struct recording_encoder *encoder, const struct bd_profile *profile)
{
	check(encoder, profile->events.count > RECORDING_EVENTS_MAX ? -E2BIG : 0);
	take_description(encoder, profile);
	table_put_fields(&encoder->table, run_status_fields, &profile->info);
	vec_for_each(event, &profile->events)
		table_put_fields(&encoder->table, ledger_fields, event);
	take_block(encoder, BLOCK_STATUS, 0, profile->events.count);
	take_rows(encoder, profile, BLOCK_STRINGS, strings_count(&profile->strings));
	take_rows(encoder, profile, BLOCK_MODULES, profile->modules.count);
	take_rows(encoder, profile, BLOCK_FRAMES, profile->frames.count);
	take_names(encoder, profile);
	take_rows(encoder, profile, BLOCK_STACKS, profile->stacks.count);
	take_rows(encoder, profile, BLOCK_TASKS, profile->tasks.count);
	take_coverage(encoder, profile);
	take_samples(encoder, profile);
	take_heap(encoder, profile);
	take_rows(encoder, profile, BLOCK_LOSSES, profile->losses.count);
	take_rows(encoder, profile, BLOCK_UNSEEN, profile->unseen.count);
	take_trace(encoder, profile);
	return encoder->error;
}

void recording_encoder_drop_samples(struct recording_encoder *encoder, struct bd_profile *profile)
{
	profile->samples.count = encoder->next_row[BLOCK_SAMPLES] = 0;
}

int recording_encoder_take_usage(struct recording_encoder *encoder, const struct usage *usage)
{
	usage_block_put(&encoder->table, usage);
	take_block(encoder, BLOCK_USAGE, 0, usage->rows.count);
	/* A reader can work out a summary that is too large for a block. */
	if (!encoder->error) {
		struct writer *payload = &encoder->taken.items[encoder->taken.count - 1].payload;

		if (payload->buffer.count > BLOCK_MAX / 2) {
			writer_deinit(payload);
			encoder->taken.count--;
		}
	}
	return encoder->error;
}

int recording_encoder_flush(struct recording_encoder *encoder)
{
	vec_for_each(block, &encoder->taken) {
		bool optional = block->kind >= BLOCK_TRACE && block->kind <= BLOCK_USAGE;

		block_write(&encoder->blocks, block->kind, optional ? BLOCK_OPTIONAL : 0,
			    block->payload.buffer.items, block->payload.buffer.count,
			    block->copied);
		writer_deinit(&block->payload);
	}
	encoder->taken.count = 0;
	check(encoder, writer_flush(encoder->blocks.out));
	return encoder->error;
}

int recording_encoder_finish(struct recording_encoder *encoder)
{
	const struct writer *description = &encoder->description;

	if (recording_encoder_flush(encoder))
		return encoder->error;
	/* A second copy, since the first bytes of a file are the likeliest to be overwritten. */
	if (description->buffer.count)
		block_write(&encoder->blocks, BLOCK_DESCRIPTION, 0, description->buffer.items,
			    description->buffer.count, 0);
	block_write(&encoder->blocks, BLOCK_END, 0, "", 0, 0);
	return recording_encoder_flush(encoder);
}

int recording_write(const struct bd_profile *profile, struct writer *out)
{
	struct recording_encoder *encoder = recording_encoder_create(-1);
	int err;

	if (!encoder)
		return -ENOMEM;
	encoder->blocks.out = out;
	recording_encoder_take(encoder, profile);
	err = recording_encoder_finish(encoder);
	recording_encoder_destroy(encoder);
	return err;
}
