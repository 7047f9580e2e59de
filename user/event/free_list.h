/*
 * Recycles the memory of samples, from the pipeline's thread back to the capture thread. A large
 * host's samples come to a gigabyte a second, which malloc would keep giving back to the kernel
 * and faulting in again. A recycled record is an ordinary allocation, and may be passed to free().
 */
#pragma once

#include <pthread.h>

#include "event/record.h"

/* Four sizes for each doubling, from 512 bytes to 512 KiB. */
#define FREE_LIST_SIZES 41

/* Free records that belong to one thread. A zeroed cache is empty. */
struct free_cache {
	struct record_list by_size[FREE_LIST_SIZES];
	size_t bytes;
};

/* Takes `record` over. */
void free_cache_add(struct free_cache *cache, struct record *record);
void free_cache_clear(struct free_cache *cache);

struct free_list {
	pthread_mutex_t lock;
	struct free_cache returned;
	/* Only the capture thread uses the rest. */
	struct free_cache ready;
	size_t unneeded; /* the fewest bytes that were left in `ready` since the last trim */
	uint64_t next_trim;
};

void free_list_init(struct free_list *free_list);
/* Empties `cache` into the list, from any thread. If `free_list` is NULL, frees the records. */
void free_list_return(struct free_list *free_list, struct free_cache *cache);
/* The capture thread calls this before each batch, to take in what has been returned. */
void free_list_collect(struct free_list *free_list, uint64_t now);
/* Like record_create(), for the capture thread. `free_list` may be NULL. */
struct record *free_list_create_sample(struct free_list *free_list, uint64_t time, size_t extra);
void free_list_deinit(struct free_list *free_list);
