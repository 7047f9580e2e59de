/*
 * Some programs replace their file's text by a copy in anonymous memory, such as huge pages. This
 * job compares the memory with the file, so that the file's rules and names can still be used.
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "binary/process_memory.h"
#include "capture/process_scan.h"
#include "collector/modules/jobs.h"

#define MAPS_BYTES_MAX (256 * MIB)
#define MISMATCHES_MAX 4

struct comparison_job {
	struct pipeline_job base;
	struct module *module; /* not to be touched by the job */
	struct module_source source;
	struct moved_text moved; /* a copy; the job must not touch its `original` */
	int status;
};

/* Fails if the file has been mapped there again, as the bytes then say nothing about the sample. */
static int check_still_memory(const struct file_locator *range)
{
	CLEANUP(record_list_clear) struct record_list listed = {0};
	AUTO_FREE char *text = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/maps", range->tid);
	if (read_file_at(AT_FDCWD, path, MAPS_BYTES_MAX, &text, NULL) ||
	    parse_maps(text, 0, &listed) || !listed.first)
		return -ESRCH;
	queue_for_each(record, &listed) {
		const struct mapping_record *mapping = &record->mapping;

		if (mapping->start < range->end && mapping->end > range->start &&
		    mapping->backing == BACKING_FILE &&
		    (uint32_t)mapping->file.inode == (uint32_t)range->identity.inode)
			return -ESTALE;
	}
	return 0;
}

/* `bias` is what the loader is taken to have added to the file's addresses. */
static int compare_text(struct comparison_job *comparison, const struct elf_file *file,
			uint64_t bias)
{
	struct moved_text *moved = &comparison->moved;
	struct file_locator range = comparison->source.locator;
	int status = -ESTALE;

	vec_for_each(segment, &file->segments) {
		uint64_t start = bias + segment->address;

		range.start = MAX(moved->start, start);
		range.end = MIN(moved->end, start + segment->size);
		if (!segment->executable || range.start >= range.end)
			continue;

		uint64_t offset = segment->offset + (range.start - start);

		status = process_holds_text(&range, file, offset) ?: check_still_memory(&range);
		if (!status) {
			moved->start = moved->address = range.start;
			moved->end = range.end;
			moved->offset = offset;
		}
		break;
	}
	return status;
}

static void compare(struct job *job)
{
	struct comparison_job *comparison = (struct comparison_job *)job;
	const struct moved_text *moved = &comparison->moved;
	struct module_reader reader = MODULE_READER_CLOSED;
	uint64_t page = getpagesize();

	comparison->status = module_reader_open(&reader, &comparison->source, SIZE_MAX, NULL);
	if (comparison->status)
		return;
	comparison->status = -ESTALE;
	/* Two segments may share the page that is known to have been mapped. */
	vec_for_each(segment, &reader.file->segments) {
		if (comparison->status == -ESTALE &&
		    moved->offset >= segment->offset / page * page &&
		    moved->offset < segment->offset + segment->size)
			comparison->status =
				compare_text(comparison, reader.file,
					     moved->address - (segment->address + moved->offset -
							       segment->offset));
	}
	module_reader_close(&reader);
}

static void finish_comparing(struct job *job, void *part)
{
	const struct comparison_job *comparison = (struct comparison_job *)job;
	struct module_cache *cache = part;
	struct module *module = comparison->module;
	struct moved_text *moved = module->binary->moved;

	vec_for_each(entry, &cache->comparing) {
		if (*entry == module)
			*entry = cache->comparing.items[--cache->comparing.count];
	}
	module->loading_since = 0;
	module->slow = false;
	*moved = comparison->moved;
	moved->verdict = comparison->status ? MOVED_UNKNOWN : MOVED_CONFIRMED;
	/* If the process is gone, one that was forked after the move may do better. */
	if (comparison->status && comparison->status != -ESRCH &&
	    ++moved->mismatches >= MISMATCHES_MAX)
		moved->verdict = MOVED_REFUTED;
	module->failed_at = cache->context->now;
	module->failed_pid = comparison->source.locator.pid;
	wake_all(cache->context, &module->waiters);
}

static void destroy_comparison(struct job *job)
{
	struct comparison_job *comparison = (struct comparison_job *)job;

	module_source_deinit(&comparison->source);
	pipeline_job_free(&comparison->base);
}

void module_start_comparing(struct module_cache *cache, struct module *module,
			    const struct record *sample)
{
	static const struct job_type type = {compare, finish_comparing, destroy_comparison};
	struct comparison_job *comparison =
		pipeline_job_create(cache->context, sizeof(*comparison), &type, cache);
	struct moved_text *moved = module->binary->moved;
	const struct file_locator locator = {
		.pid = sample->pid,
		.tid = sample->tid,
		.start = moved->start,
		.end = moved->end,
		.offset = moved->offset + (moved->start - moved->address),
		.mapped_at = sample->time,
	};

	if (!comparison)
		return;
	if (!module_source_init(&comparison->source, cache, moved->original, locator) ||
	    vec_push(&cache->comparing, module)) {
		destroy_comparison(&comparison->base.job);
		context_check(cache->context, -ENOMEM);
		return;
	}
	comparison->module = module;
	moved->was_compared = true;
	comparison->moved = *moved;
	moved->verdict = MOVED_COMPARING;
	module->loading_since = cache->context->now;
	pool_submit(cache->context->urgent_pool, &comparison->base.job);
}
