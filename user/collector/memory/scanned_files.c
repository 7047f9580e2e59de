#include "collector/memory/scanned_files.h"

#include "runtime/mapped_file.h"

/* Past this many files, those without users are forgotten. */
#define FILES_KEPT 1024

struct allocator_scan {
	struct pipeline_job base;
	struct scanned_file *file; /* not to be touched by the job */
	struct file_locator locator;
	struct allocator_file allocator;
};

static void run_scan(struct job *job)
{
	struct allocator_scan *scan = (struct allocator_scan *)job;
	int fd = mapped_file_open(&scan->locator);
	struct elf_file *file;

	if (fd < 0 || elf_file_open(fd, &file, NULL))
		return;
	allocator_file_scan(file, &scan->allocator);
	elf_file_close(file);
}

static void finish_scan(struct job *job, void *part __attribute__((unused)))
{
	struct allocator_scan *scan = (struct allocator_scan *)job;

	scan->file->allocator = scan->allocator;
	scan->file->is_scanned = true;
}

static void destroy_scan(struct job *job)
{
	struct allocator_scan *scan = (struct allocator_scan *)job;

	file_locator_release(&scan->locator);
	pipeline_job_free(&scan->base);
}

static void destroy_file(struct scanned_file *file)
{
	if (file)
		file_locator_release(&file->locator);
	free(file);
}

struct scanned_file *scanned_files_get(struct scanned_files *files, const struct record *record)
{
	static const struct job_type type = {run_scan, finish_scan, destroy_scan};
	uint64_t key =
		hash_bytes(&record->mapping.file, offsetof(struct file_identity, generation));
	struct scanned_file *file = map_get(&files->by_identity, key);

	if (file)
		return file;

	struct allocator_scan *scan =
		pipeline_job_create(files->context, sizeof(*scan), &type, files);

	if (!scan)
		return NULL;
	file = scan->file = calloc(1, sizeof(*file));
	if (!file || !file_locator_copy(&file->locator, file_locator_of(record)) ||
	    !file_locator_copy(&scan->locator, file->locator) ||
	    map_put(&files->by_identity, key, file)) {
		destroy_file(file);
		destroy_scan(&scan->base.job);
		return NULL;
	}
	pool_submit(files->context->urgent_pool, &scan->base.job);
	return file;
}

static bool drop_if_unused(void *value, void *context __attribute__((unused)))
{
	struct scanned_file *file = value;

	if (file->users || !file->is_scanned)
		return false;
	destroy_file(file);
	return true;
}

void scanned_files_prune(struct scanned_files *files)
{
	if (files->by_identity.count > FILES_KEPT)
		map_remove_if(&files->by_identity, drop_if_unused, NULL);
}

void scanned_files_deinit(struct scanned_files *files)
{
	map_for_each(entry, &files->by_identity)
		destroy_file(entry->value);
	map_deinit(&files->by_identity);
}
