#include "analysis/annotation.h"

#include "base/intern.h"

struct annotating {
	struct annotation *annotation;
	const struct frame_names *frame_names;
	const bool *chosen;
	string_id name;
	struct hash_index line_index;
};

/* The place of the function among a frame's, counted from the real one; or -1. */
static int depth_in_frame(const struct annotating *work, uint32_t frame)
{
	struct frame_name_span span = frame_names_of_frame(work->frame_names, frame);
	int depth = (int)span.count - 1;

	while (depth >= 0 && !(work->chosen[span.items[depth]] &&
			       work->frame_names->all.items[span.items[depth]].name == work->name))
		depth--;
	return depth;
}

static bool holds_name(const struct annotating *work, uint32_t frame, frame_name_id name)
{
	struct frame_name_span span = frame_names_of_frame(work->frame_names, frame);

	while (span.count && span.items[span.count - 1] != name)
		span.count--;
	return span.count;
}

static void weigh_stack(const struct annotating *work, const struct total *total, bool past_kernel,
			struct share *of_frame)
{
	const struct bd_profile *profile = work->frame_names->profile;
	const struct profile_stack *stack = &profile->stacks.items[total->stack];
	const uint32_t *frames = profile_stack_frames(profile, stack);
	frame_name_id leaf = frame_names_leaf(work->frame_names, total->stack, past_kernel);
	bool passed_leaf = false;

	for (size_t i = 0; i < stack->depth; i++) {
		bool is_leaf = !passed_leaf && holds_name(work, frames[i], leaf);

		passed_leaf |= is_leaf;
		if (depth_in_frame(work, frames[i]) < 0)
			continue;
		of_frame[frames[i]].total += total->weight;
		of_frame[frames[i]].self += is_leaf ? total->weight : 0;
		return;
	}
}

static int intern_line(struct annotating *work, struct line_key key)
{
	typeof(work->annotation->lines) *lines = &work->annotation->lines;
	uint64_t hash = hash_bytes(&key, sizeof(key));
	int found = vec_find(known, lines, &work->line_index, hash,
			     memcmp(&known->key, &key, sizeof(key)) == 0);

	return found >= 0 ? found
			  : vec_push_indexed(lines, &work->line_index, hash,
					     (struct annotated_line){.key = key});
}

static int add_frame(struct annotating *work, uint32_t index, struct share share)
{
	const struct bd_profile *profile = work->frame_names->profile;
	size_t count = frame_names_of_frame(work->frame_names, index).count;
	struct annotation *annotation = work->annotation;
	uint32_t call = 0;

	for (size_t i = depth_in_frame(work, index); i < count; i++) {
		struct profile_line line =
			profile_frame_line(profile, &profile->frames.items[index], i);
		int at =
			intern_line(work, (struct line_key){call, line.name, line.file, line.line});

		if (at < 0)
			return at;
		annotation->lines.items[at].share.total += share.total;
		annotation->lines.items[at].share.self += i + 1 == count ? share.self : 0;
		call = at + 1;
	}
	annotation->total += share.total;
	annotation->self += share.self;
	return vec_push(&annotation->frames, (struct annotated_frame){index, share});
}

static int compare_frames(const void *left, const void *right, void *context)
{
	const struct profile_frame *frames = context;
	const struct profile_frame *a = &frames[((const struct annotated_frame *)left)->frame];
	const struct profile_frame *b = &frames[((const struct annotated_frame *)right)->frame];

	return COMPARE(a->module, b->module) ?: COMPARE(a->address, b->address);
}

int annotation_init(struct annotation *annotation, const struct breakdown *breakdown,
		    const bool *chosen, string_id name)
{
	const struct bd_profile *profile = breakdown->frame_names->profile;
	struct annotating work = {annotation, breakdown->frame_names, chosen, .name = name};
	AUTO_FREE struct share *of_frame = calloc(profile->frames.count, sizeof(*of_frame));
	bool past_kernel = frame_names_pass_kernel(profile, breakdown->event);
	int err = 0;

	*annotation = (struct annotation){0};
	if (!of_frame)
		return -ENOMEM;
	vec_for_each(total, &breakdown->totals)
		weigh_stack(&work, total, past_kernel, of_frame);
	for (uint32_t i = 0; i < profile->frames.count && !err; i++)
		err = of_frame[i].total ? add_frame(&work, i, of_frame[i]) : 0;
	index_deinit(&work.line_index);
	if (annotation->frames.count)
		qsort_r(annotation->frames.items, annotation->frames.count,
			sizeof(*annotation->frames.items), compare_frames, profile->frames.items);
	return err;
}

void annotation_deinit(struct annotation *annotation)
{
	vec_free(&annotation->lines);
	vec_free(&annotation->frames);
}
