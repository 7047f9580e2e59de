#include "base/intern.h"
#include "base/map.h"
#include "base/sized.h"
#include "base/util.h"
#include "profile/selection.h"

void profile_aux_deinit(struct profile_aux *aux)
{
	vec_free(&aux->chunks);
	vec_free(&aux->bytes);
	vec_free(&aux->mappings);
	index_deinit(&aux->mapping_index);
	*aux = (struct profile_aux){0};
}

size_t profile_aux_bytes(const struct profile_aux *aux)
{
	return aux->bytes.count + aux->chunks.count * sizeof(struct profile_chunk) +
	       aux->mappings.count * sizeof(struct traced_mapping) +
	       aux->mapping_index.capacity * sizeof(struct index_slot);
}

int profile_aux_add_chunk(struct profile_aux *aux, struct profile_chunk chunk, const void *bytes)
{
	chunk.at = aux->bytes.count;
	return vec_append(&aux->bytes, bytes, chunk.length) ?: vec_push(&aux->chunks, chunk);
}

int profile_aux_add_mapping(struct profile_aux *aux, const struct traced_mapping *mapping)
{
	return vec_intern(&aux->mappings, &aux->mapping_index, mapping) < 0 ? -ENOMEM : 0;
}

static int compare_chunks(const void *left, const void *right)
{
	const struct profile_chunk *a = left, *b = right;

	/* An empty chunk shares its place with the one that follows it. */
	return COMPARE(a->end, b->end) ?: COMPARE(a->at, b->at) ?: COMPARE(a->length, b->length);
}

void selection_copy_aux(struct selection *selection, sample_filter_fn *keep, void *context)
{
	const struct profile_aux *from = &selection->from->aux;
	struct profile_aux *to = &selection->to->aux;
	CLEANUP(map_deinit) struct map pids = {0};

	*to = (struct profile_aux){.present = from->present,
				   .event = from->event,
				   .description = from->description,
				   .ledger = from->ledger};
	vec_for_each(chunk, &from->chunks) {
		const struct profile_sample as_sample = {
			.time = chunk->end, .task = chunk->task, .event = from->event};
		struct profile_chunk copy = *chunk;

		if (selection->failed || (keep && !keep(selection->from, &as_sample, context)))
			continue;
		copy.task = selection_task(selection, chunk->task);
		selection->failed |=
			profile_aux_add_chunk(to, copy, from->bytes.items + chunk->at) ||
			map_put(&pids, selection->from->tasks.items[chunk->task].pid, to);
	}
	vec_sort(&to->chunks, compare_chunks);
	vec_for_each(mapping, &from->mappings) {
		struct traced_mapping copy = *mapping;

		if (!map_get(&pids, mapping->pid))
			continue;
		selection_string(selection, &copy.path);
		selection_string(selection, &copy.build_id);
		selection->failed |= profile_aux_add_mapping(to, &copy) != 0;
	}
}

struct bd_aux_chunk profile_show_chunk(const struct bd_profile *profile,
				       const struct profile_chunk *chunk, const void *bytes)
{
	const struct profile_task *task = &profile->tasks.items[chunk->task];

	return (struct bd_aux_chunk){
		.size = sizeof(struct bd_aux_chunk),
		.start = chunk->start,
		.end = chunk->end,
		.cpu = chunk->cpu,
		.flags = chunk->flags,
		.pid = (int)task->pid,
		.tid = (int)task->tid,
		.comm = profile_string(profile, task->comm),
		.container = profile_string(profile, task->container_name ?: task->container_id),
		.bytes = bytes,
		.length = chunk->length,
	};
}

int bd_profile_aux(const struct bd_profile *profile, struct bd_aux_info *info)
{
	struct bd_aux_info ours = profile->aux.ledger;

	if (!profile->aux.present)
		return -ENOENT;
	ours.event = profile_string(profile, profile->events.items[profile->aux.event].name);
	return sized_write(info, &ours, sizeof(ours));
}

int bd_profile_aux_chunk(const struct bd_profile *profile, size_t index, struct bd_aux_chunk *chunk)
{
	const struct profile_aux *aux = &profile->aux;

	if (index >= aux->chunks.count)
		return -ENOENT;

	const struct profile_chunk *kept = &aux->chunks.items[index];
	const struct bd_aux_chunk ours =
		profile_show_chunk(profile, kept, aux->bytes.items + kept->at);

	return sized_write(chunk, &ours, sizeof(ours));
}
