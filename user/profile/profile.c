#include "profile/profile.h"

#include "base/intern.h"

struct bd_profile *profile_create(void)
{
	struct bd_profile *profile = calloc(1, sizeof(*profile));

	if (profile && (profile_intern_module(profile, &(struct profile_module){0}) < 0 ||
			profile_intern_frame(profile, &(struct profile_frame){0}) < 0 ||
			vec_reserve(&profile->stack_frames, 1))) {
		bd_profile_destroy(profile);
		return NULL;
	}
	return profile;
}

void bd_profile_destroy(struct bd_profile *profile)
{
	if (!profile)
		return;
	strings_deinit(&profile->strings);
	vec_free(&profile->events);
	vec_free(&profile->modules);
	vec_free(&profile->frames);
	vec_free(&profile->lines);
	vec_free(&profile->stacks);
	vec_free(&profile->stack_frames);
	vec_free(&profile->tasks);
	vec_free(&profile->samples);
	vec_free(&profile->blocks);
	vec_free(&profile->losses);
	vec_free(&profile->unseen);
	vec_free(&profile->coverage);
	profile_aux_deinit(&profile->aux);
	free(profile->excerpts);
	index_deinit(&profile->module_index);
	index_deinit(&profile->frame_index);
	index_deinit(&profile->stack_index);
	index_deinit(&profile->task_index);
	free(profile);
}

int profile_intern_module(struct bd_profile *profile, const struct profile_module *module)
{
	return vec_intern(&profile->modules, &profile->module_index, module);
}

int profile_intern_task(struct bd_profile *profile, const struct profile_task *task)
{
	return vec_intern(&profile->tasks, &profile->task_index, task);
}

int profile_intern_frame(struct bd_profile *profile, const struct profile_frame *frame)
{
	uint64_t hash = hash_pair(frame->address, (uint64_t)frame->module << 8 | frame->kind);
	int at = vec_find(known, &profile->frames, &profile->frame_index, hash,
			  known->address == frame->address && known->module == frame->module &&
				  known->kind == frame->kind);
	struct profile_frame fresh = *frame;

	fresh.first_line = fresh.line_count = 0;
	return at >= 0 ? at
		       : vec_push_indexed(&profile->frames, &profile->frame_index, hash, fresh);
}

int profile_intern_stack(struct bd_profile *profile, const uint32_t *frames, size_t depth,
			 enum bd_cut cut)
{
	size_t size = depth * sizeof(*frames), first = profile->stack_frames.count;
	struct profile_stack fresh = {.first = first, .depth = depth, .cut = cut};
	uint64_t hash = hash_bytes(frames, size) + cut;
	int at = vec_find(known, &profile->stacks, &profile->stack_index, hash,
			  known->depth == depth && known->cut == cut &&
				  (!depth || memcmp(profile_stack_frames(profile, known), frames,
						    size) == 0));

	if (at >= 0)
		return at;
	if (first + depth > UINT32_MAX || vec_append(&profile->stack_frames, frames, depth))
		return -ENOMEM;
	return vec_push_indexed(&profile->stacks, &profile->stack_index, hash, fresh);
}

int profile_name_frame(struct bd_profile *profile, uint32_t frame, const struct source_line *lines,
		       size_t count)
{
	size_t first = profile->lines.count;

	if (count > UINT16_MAX || first + count > UINT32_MAX)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		int name = strings_intern(&profile->strings, lines[i].name);
		int system_name = strings_intern(&profile->strings, lines[i].system_name);
		int file = strings_intern(&profile->strings, lines[i].file);

		if (name < 0 || system_name < 0 || file < 0 ||
		    vec_push(&profile->lines,
			     (struct profile_line){name, system_name, file, lines[i].line}))
			return -ENOMEM;
	}
	profile->frames.items[frame].first_line = first;
	profile->frames.items[frame].line_count = count;
	return 0;
}

#define table_bytes(table) ((table)->count * sizeof(*(table)->items))

size_t profile_bytes(const struct bd_profile *profile)
{
	/* What malloc adds to each string, and its pointer. */
	const size_t string_overhead = 24;
	size_t slots = profile->module_index.capacity + profile->frame_index.capacity +
		       profile->stack_index.capacity + profile->task_index.capacity +
		       profile->strings.index.capacity;

	return profile->strings.bytes + string_overhead * profile->strings.texts.count +
	       slots * sizeof(struct index_slot) + table_bytes(&profile->modules) +
	       table_bytes(&profile->frames) + table_bytes(&profile->lines) +
	       table_bytes(&profile->stacks) + table_bytes(&profile->stack_frames) +
	       table_bytes(&profile->tasks) + table_bytes(&profile->samples) +
	       table_bytes(&profile->losses) + table_bytes(&profile->unseen) +
	       table_bytes(&profile->blocks) + profile_aux_bytes(&profile->aux);
}
