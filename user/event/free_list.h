/*
 * Samples' memory, on its way back from the thread that is done with it to the one that fills it.
 * A large host's samples come to a gigabyte a second, which malloc would keep giving back to the
 * kernel and faulting in again. Each spare is an ordinary allocation, and may simply be freed.
 */
#pragma once

#include <pthread.h>

#include "event/record.h"

/* Four sizes for each doubling, from 512 bytes to 512 KiB. */
#define FREE_LIST_SIZES 41

/* One thread's. A zeroed one is empty. */
struct free_cache {
	struct record_list by_size[FREE_LIST_SIZES];
	size_t bytes;
};

/* Takes `record` over. */
void free_cache_add(struct free_cache *stock, struct record *record);
void free_cache_clear(struct free_cache *stock);

/* A zeroed one is empty. */
struct free_list {
	pthread_mutex_t lock;
	struct free_cache returned;
	/* The filling thread's. */
	struct free_cache ready;
	size_t unneeded; /* the least that a batch has left over, since the last trimming */
	uint64_t next_trim;
};

/* Any thread. Empties `stock`. Without `free_list` it frees them. */
void free_list_return(struct free_list *free_list, struct free_cache *stock);
/* The filling thread, before each batch: takes in what has been returned. */
void free_list_collect(struct free_list *free_list, uint64_t now);
/* The filling thread: as record_create(), which it is without `free_list`. */
struct record *free_list_create_sample(struct free_list *free_list, uint64_t time, size_t extra);
void free_list_deinit(struct free_list *free_list);
