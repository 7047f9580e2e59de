#include "export/html_tables.h"

#include "base/intern.h"

/* One line of one function. Many frames share a site, since they differ only by address. */
struct source_site {
	uint32_t frame_name, module, file, line;
	uint32_t inlined; /* for the kernel's functions, the name's kind does not tell */
};

struct tables {
	const struct bd_profile *profile;
	const struct frame_names *frame_names;
	struct strings *paths;
	VEC(struct source_site) sites;
	struct hash_index site_index;
	VEC(uint32_t) frame_sites;	     /* one for each entry of the frames' spans of names */
	uint32_t *stack_order, *stack_ranks; /* each is the inverse of the other */
	VEC(uint32_t) path, previous;
};

static void tables_deinit(struct tables *tables)
{
	vec_free(&tables->sites);
	index_deinit(&tables->site_index);
	vec_free(&tables->frame_sites);
	free(tables->stack_order);
	free(tables->stack_ranks);
	vec_free(&tables->path);
	vec_free(&tables->previous);
}

uint64_t html_offset(const struct bd_profile *profile, uint64_t time)
{
	time = MIN(time, profile->info.end);
	return time > profile->info.start ? (time - profile->info.start) / NS_PER_US : 0;
}

static int intern_site(struct tables *tables, frame_name_id frame_name, const char *module,
		       const char *file, uint32_t line, bool inlined)
{
	int module_id = strings_intern(tables->paths, module);
	int file_id = strings_intern(tables->paths, file);
	struct source_site site = {frame_name, module_id, file_id, line, inlined};

	if (module_id < 0 || file_id < 0)
		return -ENOMEM;
	return vec_intern(&tables->sites, &tables->site_index, &site);
}

static int add_frame_sites(struct tables *tables, uint32_t index)
{
	const struct bd_profile *profile = tables->profile;
	const struct profile_frame *frame = &profile->frames.items[index];
	const char *module = profile_module_path(profile, frame->module);
	struct frame_name_span span = frame_names_of_frame(tables->frame_names, index);

	for (size_t i = 0; i < span.count; i++) {
		struct profile_line line = profile_frame_line(profile, frame, i);
		int site = intern_site(tables, span.items[i], module,
				       profile_string(profile, line.file), line.line, i > 0);

		if (site < 0 || vec_push(&tables->frame_sites, site))
			return -ENOMEM;
	}
	return 0;
}

/* Replaces `path` with a stack's sites. The mark on a cut stack has the cause for its file. */
static int list_sites(struct tables *tables, const struct profile_stack *stack)
{
	const uint32_t *frames = profile_stack_frames(tables->profile, stack);

	tables->path.count = 0;
	if (stack->cut != BD_CUT_NONE) {
		int site = intern_site(tables, FRAME_NAME_TRUNCATED, NULL,
				       bd_cut_description(stack->cut), 0, false);

		if (site < 0 || vec_push(&tables->path, site))
			return -ENOMEM;
	}
	for (size_t i = stack->depth; i-- > 0;) {
		const uint32_t *start = &tables->frame_names->span_starts.items[frames[i]];

		if (vec_append(&tables->path, tables->frame_sites.items + start[0],
			       start[1] - start[0]))
			return -ENOMEM;
	}
	return 0;
}

static int compare_stacks(const void *left, const void *right, void *context)
{
	const struct bd_profile *profile = ((const struct tables *)context)->profile;
	const struct profile_stack *a = &profile->stacks.items[*(const uint32_t *)left];
	const struct profile_stack *b = &profile->stacks.items[*(const uint32_t *)right];
	const uint32_t *in_a = profile_stack_frames(profile, a);
	const uint32_t *in_b = profile_stack_frames(profile, b);

	if (a->cut != b->cut)
		return COMPARE(a->cut, b->cut);
	for (size_t i = 1; i <= MIN(a->depth, b->depth); i++) {
		if (in_a[a->depth - i] != in_b[b->depth - i])
			return COMPARE(in_a[a->depth - i], in_b[b->depth - i]);
	}
	return COMPARE(a->depth, b->depth);
}

/* Sorts the stacks from their roots, so that each mostly repeats the one before it. */
static int order_stacks(struct tables *tables)
{
	size_t count = tables->profile->stacks.count;

	tables->stack_ranks = calloc(count + 1, sizeof(*tables->stack_ranks));
	tables->stack_order = calloc(count + 1, sizeof(*tables->stack_order));
	if (!tables->stack_ranks || !tables->stack_order)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		tables->stack_order[i] = i;
	qsort_r(tables->stack_order, count, sizeof(uint32_t), compare_stacks, tables);
	for (size_t i = 0; i < count; i++)
		tables->stack_ranks[tables->stack_order[i]] = i;
	return 0;
}

/* Writes each stack as its cut, the number of sites shared with the one before, and the rest. */
static int write_stacks(struct tables *tables, struct writer *out, uint64_t *site_count)
{
	for (size_t rank = 0; rank < tables->profile->stacks.count; rank++) {
		const struct profile_stack *stack =
			&tables->profile->stacks.items[tables->stack_order[rank]];
		size_t shared = 0;

		if (list_sites(tables, stack))
			return -ENOMEM;
		while (shared < MIN(tables->path.count, tables->previous.count) &&
		       tables->path.items[shared] == tables->previous.items[shared])
			shared++;
		writer_uleb(out, bd_cut_name(stack->cut) ? stack->cut : BD_CUT_UNSPECIFIED);
		writer_uleb(out, shared);
		writer_uleb(out, tables->path.count - shared);
		for (size_t i = shared; i < tables->path.count; i++)
			writer_uleb(out, tables->path.items[i]);

		*site_count += tables->path.count;
		tables->previous.count = 0;
		if (vec_append(&tables->previous, tables->path.items, tables->path.count))
			return -ENOMEM;
	}
	return writer_flush(out);
}

/* Sites and samples are written a column at a time, which compresses better than rows. */
static void write_sites(const struct tables *tables, struct writer *out)
{
	writer_uleb(out, tables->sites.count);
	vec_for_each(site, &tables->sites)
		writer_uleb(out, site->frame_name);
	vec_for_each(site, &tables->sites)
		writer_uleb(out, site->module);
	vec_for_each(site, &tables->sites)
		writer_uleb(out, site->file);
	vec_for_each(site, &tables->sites)
		writer_uleb(out, site->line);
	vec_for_each(site, &tables->sites)
		writer_uleb(out, site->inlined);
}

enum sample_column {
	COLUMN_TIME,
	COLUMN_STACK,
	COLUMN_TASK,
	COLUMN_WEIGHT,
	COLUMN_LIFETIME, /* only a heap has it */
};

static uint64_t sample_value(const struct tables *tables, enum sample_column column,
			     const struct profile_sample *sample, uint64_t freed, uint64_t *before)
{
	uint64_t time, last = *before;

	switch (column) {
	case COLUMN_TIME:
		/* Steps in time are zigzag-coded, so that samples need not be in order. */
		time = *before = html_offset(tables->profile, sample->time);
		return time >= last ? 2 * (time - last) : 2 * (last - time) - 1;
	case COLUMN_STACK:
		return tables->stack_ranks[sample->stack];
	case COLUMN_TASK:
		return sample->task;
	case COLUMN_WEIGHT:
		return sample->weight;
	default:
		time = html_offset(tables->profile, sample->time);
		return freed ? MAX(html_offset(tables->profile, freed), time) - time + 1 : 0;
	}
}

/* A heap's freed blocks follow its samples. */
static void write_samples(const struct tables *tables, uint16_t event, struct writer *out)
{
	const struct bd_profile *profile = tables->profile;
	bool is_heap = event_is_heap(&profile->events.items[event]);

	for (enum sample_column at = 0; at <= (is_heap ? COLUMN_LIFETIME : COLUMN_WEIGHT); at++) {
		uint64_t before = 0;

		vec_for_each(sample, &profile->samples) {
			if (sample->event == event)
				writer_uleb(out, sample_value(tables, at, sample, 0, &before));
		}
		vec_for_each(block, &profile->blocks) {
			if (block->sample.event == event)
				writer_uleb(out, sample_value(tables, at, &block->sample,
							      block->freed, &before));
		}
	}
}

int html_write_tables(const struct frame_names *frame_names, struct strings *paths,
		      struct writer *out)
{
	const struct bd_profile *profile = frame_names->profile;
	CLEANUP(tables_deinit)
	struct tables tables = {.profile = profile, .frame_names = frame_names, .paths = paths};
	CLEANUP(writer_deinit) struct writer stacks = writer_to_memory();
	uint64_t site_count = 0;

	for (size_t i = 0; i < profile->frames.count; i++) {
		if (add_frame_sites(&tables, i))
			return -ENOMEM;
	}
	if (order_stacks(&tables) || write_stacks(&tables, &stacks, &site_count))
		return -ENOMEM;

	vec_for_each(frame_name, &frame_names->all)
		writer_uleb(out, frame_name->kind);
	write_sites(&tables, out);
	writer_uleb(out, profile->stacks.count);
	writer_uleb(out, site_count);
	writer_bytes(out, stacks.buffer.items, stacks.buffer.count);
	for (size_t event = 0; event < profile->events.count; event++)
		write_samples(&tables, event, out);
	return 0;
}
