#include "runtime/perf_map/frames.h"

#include "runtime/frames.h"

/* Epochs grow with the time that a process has been watched, so that frames do not pile up. */
#define EPOCH_FRACTION 4
#define EPOCH_MIN_NS (100 * NS_PER_MS)
#define EPOCH_MAX_NS (10 * NS_PER_S)
/* Further frames stay unnamed. */
#define OPEN_MAX (1 << 20)

/* The samples at one address, in one epoch. */
struct sampled_address {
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
	vec_for_each(sampled, &frames->open)
		free(*sampled);
	vec_free(&frames->open);
	map_deinit(&frames->current);
	for (size_t i = 0; i < JIT_FORMATS; i++)
		jit_table_deinit(&frames->tables[i]);
}

/*
 * Returns the name that was valid from `first` to `last`, or NULL. A dump has exact times, but its
 * writer may be holding records back. So if the two files give different names, neither is
 * believed. The exception is when both list the same code at the address: then neither is behind,
 * and the runtime merely spells its names in two ways.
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
			struct sampled_address *sampled)
{
	const char *raw = name_during(frames, sampled->address, sampled->first, sampled->last);
	struct jit_name name;

	if (same_name(raw, sampled->name))
		return 0;
	sampled->name = raw;
	if (raw)
		jit_name_parse(&name, frames->writer, raw);
	return profile_name_frame(profile, sampled->frame, raw ? &name.line : NULL, raw ? 1 : 0);
}

int jit_frames_rename(struct jit_frames *frames, struct bd_profile *profile)
{
	vec_for_each(sampled, &frames->open) {
		if (rename_frame(frames, profile, *sampled))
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

static int add_address(struct jit_frames *frames, struct bd_profile *profile, uint64_t address,
		       uint64_t time)
{
	int frame = runtime_frame_at(profile, "[jit]", hash_pair(frames->identity, frames->epoch),
				     address);
	struct sampled_address *sampled;

	if (frame < 0 || frames->open.count >= OPEN_MAX)
		return frame;
	sampled = malloc(sizeof(*sampled));
	if (!sampled || vec_push(&frames->open, sampled)) {
		free(sampled);
		return -ENOMEM;
	}
	*sampled = (struct sampled_address){.address = address,
					    .epoch = frames->epoch,
					    .first = time,
					    .last = time,
					    .frame = frame};
	return map_put(&frames->current, address, sampled)
		       ?: rename_frame(frames, profile, sampled)
		       ?: frame;
}

int jit_frames_find(struct jit_frames *frames, struct bd_profile *profile, uint64_t address,
		    uint64_t time)
{
	if (epoch_is_over(frames, time))
		begin_epoch(frames, time);

	struct sampled_address *sampled = map_get(&frames->current, address);

	if (!sampled)
		return add_address(frames, profile, address, time);

	uint64_t first = MIN(sampled->first, time), last = MAX(sampled->last, time);
	const char *name = name_during(frames, address, first, last);

	/* Other code has come to lie here. The samples so far keep their frame. */
	if (!same_name(name, sampled->name) ||
	    (!name && name_during(frames, address, time, time))) {
		begin_epoch(frames, time);
		return add_address(frames, profile, address, time);
	}
	sampled->first = first;
	sampled->last = last;
	return (int)sampled->frame;
}

void jit_frames_settle(struct jit_frames *frames, uint64_t time)
{
	size_t kept = 0;

	vec_for_each(sampled, &frames->open) {
		if ((*sampled)->epoch != frames->epoch && (*sampled)->last < time)
			free(*sampled);
		else
			frames->open.items[kept++] = *sampled;
	}
	frames->open.count = kept;
}

void jit_frames_remap(struct jit_frames *frames, const struct selection *selection)
{
	size_t kept = 0;

	vec_for_each(entry, &frames->open) {
		struct sampled_address *sampled = *entry;

		sampled->frame = selection->frames[sampled->frame];
		if (sampled->frame) {
			frames->open.items[kept++] = sampled;
			continue;
		}
		if (sampled->epoch == frames->epoch)
			map_remove(&frames->current, sampled->address);
		free(sampled);
	}
	frames->open.count = kept;
}
