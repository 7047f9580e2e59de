#include "collector/pipeline/address_spaces.h"

void address_spaces_apply(struct address_spaces *spaces, struct record *record)
{
	/* perf's mappings have only a pid, and only the merge's order tells whose they are. */
	if (record->kind == RECORD_MAPPING && !record->space) {
		uint64_t owner = spaces_owner(&spaces->table, record);
		const struct space *space = spaces_find(&spaces->table, owner);

		identify_mapping(&spaces->identifier, record);
		/* That the file has the same path under our root does not make that root its own.
		 */
		record->own_root &= !(space && space->other_root);
		if (record->mapping.backing == BACKING_FILE) {
			module_prefetch(spaces->modules, record);
			interpreters_note_mapping(spaces->interpreters, record, owner);
		}
	}
	if (record->kind == RECORD_FORK && spaces->table.versions_by_time)
		interpreters_note_fork(spaces->interpreters, record);
	context_check(spaces->context,
		      spaces_apply(&spaces->table, record, &spaces->modules->binaries));
}

static void publish(void *self, struct bd_stats *stats)
{
	struct address_spaces *spaces = self;
	struct profile_info *info = &spaces->context->profile->info;

	/* Resyncs count only after a loss. Earlier ones read the processes that existed first. */
	if (info->metadata_dropped)
		info->metadata_resyncs += spaces->table.resync_count - spaces->resyncs_published;
	spaces->resyncs_published = spaces->table.resync_count;
	stats->metadata_resyncs = info->metadata_resyncs;
}

static void prune(void *self, uint64_t time __attribute__((unused)))
{
	struct address_spaces *spaces = self;

	spaces_forget(&spaces->table, spaces->context->prune_before);
}

static void deinit(void *self)
{
	struct address_spaces *spaces = self;

	identifier_deinit(&spaces->identifier);
	spaces_deinit(&spaces->table);
}

PART address_spaces_init(struct address_spaces *spaces, struct context *context,
			 struct module_cache *modules, struct interpreters *interpreters)
{
	*spaces = (struct address_spaces){context, modules, .interpreters = interpreters};
	spaces_init(&spaces->table, capture_facts(context->capture)->versions_by_time);
	return (struct part){spaces, .publish = publish, .prune = prune,
			     .remap = part_has_no_indexes, .deinit = deinit};
}
