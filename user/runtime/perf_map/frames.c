#include "runtime/perf_map/frames.h"

#include "runtime/frames.h"

/* Epochs grow with the time that a process has been watched, so that frames do not pile up. */
#define EPOCH_FRACTION 4
#define EPOCH_MIN_NS (100 * NS_PER_MS)
#define EPOCH_MAX_NS (10 * NS_PER_S)
/* Further frames stay unnamed. */
#define OPEN_MAX (1 << 20)

/* The samples at one address, in one epoch. */
struct sighting {
	uint64_t address, epoch;
	uint64_t first, last;
	const char *name;
	uint32_t frame;
};

void jit_frames_init(struct jit_frames *frames, uint64_t identity)
{
	*frames = (struct jit_frames){.identity = identity};
}

void jit_frames_deinit(struct jit_frames *frames)
{
	vec_for_each(sighting, &frames->open)
		free(*sighting);
	vec_free(&frames->open);
	map_deinit(&frames->current);
	for (size_t i = 0; i < JIT_FORMATS; i++)
		jit_table_deinit(&frames->tables[i]);
}

/*
 * A dump has exact times, but its writer may be holding records back. So where both files name
 * the code, and differ, neither is believed, unless they list the same code: then neither is
 * behind, and the runtime merely spells its names in two ways.
 */
static const char *name_during(const struct jit_frames *frames, uint64_t address, uint64_t first,
			       uint64_t last)
{
	const char *dumped = jit_table_find(&frames->tables[JIT_DUMP], address, first, last);
	const char *mapped = jit_table_find(&frames->tables[JIT_MAP], address, first, last);

	if (dumped && mapped && strcmp(dumped, mapped) != 0 &&
	    !jit_tables_agree(&frames->tables[JIT_DUMP], &frames->tables[JIT_MAP], address))
		return NULL;
	return dumped ?: mapped;
}

static bool same_name(const char *left, const char *right)
{
	return left == right || (left && right && strcmp(left, right) == 0);
}

static int rename_frame(const struct jit_frames *frames, struct bd_profile *profile,
			struct sighting *sighting)
{
	const char *raw = name_during(frames, sighting->address, sighting->first, sighting->last);
	struct jit_name name;

	if (same_name(raw, sighting->name))
		return 0;
	sighting->name = raw;
	if (raw)
		jit_name_parse(&name, frames->writer, raw);
	return profile_name_frame(profile, sighting->frame, raw ? &name.line : NULL, raw ? 1 : 0);
}

int jit_frames_rename(struct jit_frames *frames, struct bd_profile *profile)
{
	vec_for_each(sighting, &frames->open) {
		if (rename_frame(frames, profile, *sighting))
			return -ENOMEM;
	}
	return 0;
}

static void begin_epoch(struct jit_frames *frames, uint64_t time)
{
	frames->epoch++;
	frames->epoch_start = MAX(frames->epoch_start, time);
	frames->first_seen = frames->first_seen ?: time;
	map_deinit(&frames->current);
}

static bool epoch_is_over(const struct jit_frames *frames, uint64_t time)
{
	uint64_t length = (frames->epoch_start - frames->first_seen) / EPOCH_FRACTION;

	return !frames->epoch ||
	       (frames->has_file &&
		time > frames->epoch_start + MIN(MAX(length, EPOCH_MIN_NS), EPOCH_MAX_NS));
}

static int add_sighting(struct jit_frames *frames, struct bd_profile *profile, uint64_t address,
			uint64_t time)
{
	int frame = runtime_frame_at(profile, "[jit]", hash_pair(frames->identity, frames->epoch),
				     address);
	struct sighting *sighting;

	if (frame < 0 || frames->open.count >= OPEN_MAX)
		return frame;
	sighting = malloc(sizeof(*sighting));
	if (!sighting || vec_push(&frames->open, sighting)) {
		free(sighting);
		return -ENOMEM;
	}
	*sighting = (struct sighting){.address = address,
				      .epoch = frames->epoch,
				      .first = time,
				      .last = time,
				      .frame = frame};
	return map_put(&frames->current, address, sighting)
		       ?: rename_frame(frames, profile, sighting)
		       ?: frame;
}

int jit_frames_find(struct jit_frames *frames, struct bd_profile *profile, uint64_t address,
		    uint64_t time)
{
	if (epoch_is_over(frames, time))
		begin_epoch(frames, time);

	struct sighting *sighting = map_get(&frames->current, address);

	if (!sighting)
		return add_sighting(frames, profile, address, time);

	uint64_t first = MIN(sighting->first, time), last = MAX(sighting->last, time);
	const char *name = name_during(frames, address, first, last);

	/* Other code has come to lie here. The samples so far keep their frame. */
	if (!same_name(name, sighting->name) ||
	    (!name && name_during(frames, address, time, time))) {
		begin_epoch(frames, time);
		return add_sighting(frames, profile, address, time);
	}
	sighting->first = first;
	sighting->last = last;
	return (int)sighting->frame;
}

void jit_frames_settle(struct jit_frames *frames, uint64_t time)
{
	size_t kept = 0;

	vec_for_each(sighting, &frames->open) {
		if ((*sighting)->epoch != frames->epoch && (*sighting)->last < time)
			free(*sighting);
		else
			frames->open.items[kept++] = *sighting;
	}
	frames->open.count = kept;
}

void jit_frames_remap(struct jit_frames *frames, const struct selection *selection)
{
	size_t kept = 0;

	vec_for_each(entry, &frames->open) {
		struct sighting *sighting = *entry;

		sighting->frame = selection->frames[sighting->frame];
		if (sighting->frame) {
			frames->open.items[kept++] = sighting;
			continue;
		}
		if (sighting->epoch == frames->epoch)
			map_remove(&frames->current, sighting->address);
		free(sighting);
	}
	frames->open.count = kept;
}
