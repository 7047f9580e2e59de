#include "process/spaces.h"

#include "base/util.h"

static void drop_resync(struct space *space)
{
	mappings_release(space->resync.mappings);
	space->resync = (struct space_resync){0};
}

static void free_space(struct space *space)
{
	drop_resync(space);
	mappings_release(space->mappings);
	free(space);
}

void spaces_init(struct spaces *spaces, bool versions_by_time)
{
	*spaces = (struct spaces){.versions_by_time = versions_by_time};
}

void spaces_deinit(struct spaces *spaces)
{
	map_for_each(entry, &spaces->by_id)
		free_space(entry->value);
	map_deinit(&spaces->by_id);
	map_deinit(&spaces->by_pid);
}

/* Finds or adds a space. A new one is incomplete until its fork, its exec or a resync arrives. */
static struct space *get_space(struct spaces *spaces, uint64_t id, uint64_t time)
{
	struct space *space = spaces_find(spaces, id);

	if (!space) {
		space = calloc(1, sizeof(*space));
		if (!space || map_put(&spaces->by_id, id, space)) {
			free(space);
			return NULL;
		}
		space->id = id;
	}
	space->last_seen = MAX(space->last_seen, time);
	if (time > space->ended)
		space->ended = 0;
	return space;
}

static void distrust(struct space *space, uint64_t before_version)
{
	/* The mappings of a resync can be trusted only if no record up to its end was lost. */
	before_version = MAX(before_version, space->read_at + 1);
	space->trusted_from = MAX(space->trusted_from, before_version);
	space->complete = false;
}

/* Applies a pending resync if it is due, now that the records have come as far as `version`. */
static void resync_if_due(struct spaces *spaces, struct space *space, uint64_t version)
{
	struct space_resync *resync = &space->resync;

	if (!resync->pending || MAX(version, space->version) < resync->from)
		return;

	bool behind = space->version < resync->from && !spaces->versions_by_time;
	bool needed = !space->complete || space->suspect || behind;
	/* The mappings made since /proc was read go on top of it, so none may be missing. */
	bool usable = space->version <= resync->from || space->trusted_from <= resync->from + 1;

	if (needed && usable &&
	    !mappings_insert_versions(&resync->mappings, space->mappings, resync->from + 1,
				      space->version)) {
		spaces->resync_count += !space->complete || behind;
		mappings_release(space->mappings);
		space->mappings = TAKE(resync->mappings);
		space->version = MAX(space->version, resync->from);
		space->trusted_from = MIN(resync->to, resync->from + 1);
		space->read_at = resync->to;
		space->complete = true;
		space->suspect = false;
	}
	drop_resync(space);
}

int spaces_offer_resync(struct spaces *spaces, uint64_t id, struct space_resync resync,
			uint64_t time)
{
	struct space *space = get_space(spaces, id, time);

	/* An earlier resync is due first. Replacing it each time could put them all off. */
	if (!space || time < spaces->distrusted_until || space->resync.pending) {
		mappings_release(resync.mappings);
		return space ? 0 : -ENOMEM;
	}
	space->resync = resync;
	space->resync.pending = true;
	resync_if_due(spaces, space, 0);
	return 0;
}

static int add_mapping(struct spaces *spaces, struct space *space, const struct record *record,
		       struct binaries *binaries)
{
	struct mapping mapping;

	if (mapping_of_record(binaries, record, record->version, &mapping))
		return -ENOMEM;
	resync_if_due(spaces, space, record->version - 1);
	if (record->version <= space->version && !spaces->versions_by_time)
		return 0; /* a resync has brought it already */
	if (record->version < space->version)
		distrust(space, space->version + 1); /* it is too late to be put in its place */
	else if (record->version > space->version + 1 && !spaces->versions_by_time)
		distrust(space, record->version);
	space->version = MAX(space->version, record->version);

	if (record->mapping.backing == BACKING_NONE &&
	    mappings_suspect_move(space->mappings, binaries, &mapping))
		return -ENOMEM;

	/* A mapping is often sent again when a neighbour changes. It keeps its first version. */
	const struct mapping *known = mappings_find(space->mappings, mapping.start);

	if (known && known->end >= mapping.end && known->binary == mapping.binary &&
	    known->version >= space->trusted_from && known->version <= mapping.version &&
	    !space->resync.pending && space->complete && !space->suspect &&
	    (!mapping.binary || known->offset + (mapping.start - known->start) == mapping.offset))
		return 0;
	return mappings_insert(&space->mappings, &mapping);
}

/* A fork or an exec is of use only if it is the first record of its address space. */
static bool is_fresh(const struct space *space)
{
	return !space->mappings && !space->complete && !space->trusted_from;
}

static int inherit(struct spaces *spaces, struct space *child, const struct record *fork)
{
	struct space *parent = spaces_find(spaces, fork->fork.parent_space);

	if (parent == child || !is_fresh(child))
		return 0;
	child->version = fork->version;
	if (parent)
		resync_if_due(spaces, parent, fork->version);
	if (!parent || (parent->version < fork->version && !spaces->versions_by_time)) {
		distrust(child, fork->version + 1);
		return 0;
	}
	child->trusted_from = MIN(parent->trusted_from, fork->version + 1);
	/* What the parent has mapped since the fork hides what the child has at that address. */
	if (mappings_newest(parent->mappings) > fork->version || parent->version > fork->version)
		return mappings_insert_versions(&child->mappings, parent->mappings, 0,
						fork->version);
	child->mappings = mappings_share(parent->mappings);
	child->complete = parent->complete;
	return 0;
}

static void distrust_all(struct spaces *spaces, const struct record *loss)
{
	spaces->distrusted_until = MAX(spaces->distrusted_until, loss->loss.end);
	map_for_each(entry, &spaces->by_id) {
		struct space *space = entry->value;

		drop_resync(space);
		distrust(space, spaces->versions_by_time ? loss->loss.end : space->version + 1);
	}
}

uint64_t spaces_owner(const struct spaces *spaces, const struct record *mapping)
{
	return mapping->space ?: (uintptr_t)map_get(&spaces->by_pid, mapping->pid);
}

static int apply_to(struct spaces *spaces, struct space *space, const struct record *record,
		    struct binaries *binaries)
{
	switch (record->kind) {
	case RECORD_MAPPING:
		if (!add_mapping(spaces, space, record, binaries))
			return 0;
		distrust(space, MAX(space->version, record->version) + 1);
		return -ENOMEM;
	case RECORD_SPACE_END:
		space->ended = record->time;
		return 0;
	case RECORD_EXEC:
		space->complete |= is_fresh(space);
		break;
	case RECORD_FORK:
		if (inherit(spaces, space, record))
			return -ENOMEM;
		break;
	default:
		break;
	}
	/* A process scan runs ahead of the records, so it must not take an older space's pid. */
	if (!spaces->versions_by_time ||
	    (record->kind == RECORD_ALIVE && map_get(&spaces->by_pid, record->pid)))
		return 0;
	return map_put(&spaces->by_pid, record->pid, (void *)(uintptr_t)space->id);
}

int spaces_apply(struct spaces *spaces, const struct record *record, struct binaries *binaries)
{
	uint64_t id = record->kind == RECORD_MAPPING ? spaces_owner(spaces, record) : record->space;

	if (record->kind == RECORD_METADATA_LOST && record->loss.untraceable) {
		distrust_all(spaces, record);
		map_deinit(&spaces->by_pid);
	}
	if (record->kind == RECORD_EXIT)
		map_remove(&spaces->by_pid, record->pid);
	if (!id || record->kind == RECORD_SAMPLE)
		return 0;

	struct space *space = get_space(spaces, id, record->time);

	if (!space)
		return -ENOMEM;

	int status = apply_to(spaces, space, record, binaries);

	space->other_root |= record->other_root;
	/* The record is from a time when others were being lost without leaving a gap. */
	if (record->time < spaces->distrusted_until && record->kind != RECORD_ALIVE)
		distrust(space,
			 spaces->versions_by_time ? spaces->distrusted_until : space->version + 1);
	return status;
}

void spaces_end_unseen(struct spaces *spaces, uint64_t start, uint64_t end)
{
	map_for_each(entry, &spaces->by_id) {
		struct space *space = entry->value;

		if (space->last_seen < start && !space->ended)
			space->ended = end;
	}
}

static bool free_if_ended(void *value, void *time)
{
	struct space *space = value;

	if (!space->ended || space->ended >= *(const uint64_t *)time)
		return false;
	free_space(space);
	return true;
}

static bool is_forgotten(void *id, void *spaces)
{
	return !spaces_find(spaces, (uintptr_t)id);
}

void spaces_forget(struct spaces *spaces, uint64_t time)
{
	map_remove_if(&spaces->by_id, free_if_ended, &time);
	map_remove_if(&spaces->by_pid, is_forgotten, spaces);
}

struct space_view spaces_view(struct spaces *spaces, uint64_t id, uint64_t version, uint64_t time)
{
	struct space *space = id ? get_space(spaces, id, time) : NULL;

	if (!space)
		return (struct space_view){0};
	resync_if_due(spaces, space, version);
	/* A mapping that has not arrived may have replaced any of those that have. */
	if (version > space->version && !spaces->versions_by_time)
		return (struct space_view){0};
	return (struct space_view){
		.mappings = mappings_share(space->mappings),
		.oldest = space->trusted_from,
		.newest = version,
		.complete = space->complete,
	};
}

bool spaces_peek(const struct spaces *spaces, uint64_t id, uint64_t version,
		 struct space_view *view)
{
	const struct space *space = spaces->versions_by_time ? NULL : spaces_find(spaces, id);

	if (!space || version > space->version || !space->complete || space->suspect ||
	    space->resync.pending)
		return false;
	*view = (struct space_view){space->mappings, space->trusted_from, version, true};
	return true;
}

const struct mapping *space_view_find(const struct space_view *view, uint64_t address, bool *lost)
{
	const struct mapping *mapping = mappings_find(view->mappings, address);

	if (mapping && mapping->version >= view->oldest && mapping->version <= view->newest)
		return mapping;
	*lost = mapping || !view->complete;
	return NULL;
}
