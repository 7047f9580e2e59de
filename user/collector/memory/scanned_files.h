/* What is known of the allocator in each file that a target maps. A job scans each file once. */
#pragma once

#include "base/map.h"
#include "binary/locate.h"
#include "capture/memory/allocators.h"
#include "collector/context/context.h"

struct scanned_file {
	struct file_locator locator; /* of its first mapping */
	struct allocator_file allocator;
	bool is_scanned;
	size_t users; /* it is kept while it has any */
};

struct scanned_files {
	struct context *context;
	struct map by_identity;
};

/* Returns the file of a mapping's record, and starts its scan if it is new. NULL without memory. */
struct scanned_file *scanned_files_get(struct scanned_files *files, const struct record *record);
void scanned_files_prune(struct scanned_files *files);
void scanned_files_deinit(struct scanned_files *files);
