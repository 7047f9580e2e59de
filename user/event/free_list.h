/*
 * Samples' memory, on its way back from the thread that is done with it to the one that fills it.
 * A large host's samples come to a gigabyte a second, which malloc would keep giving back to the
 * kernel and faulting in again. Each spare is an ordinary allocation, and may simply be freed.
 */
#pragma once

#include <pthread.h>

#include "event/record.h"

/* Four sizes for each doubling, from 512 bytes to 512 KiB. */
#define SPARE_SIZES 41

/* One thread's. A zeroed one is empty. */
struct spare_stock {
	struct record_list by_size[SPARE_SIZES];
	size_t bytes;
};

/* Takes `record` over. */
void spare_stock_add(struct spare_stock *stock, struct record *record);
void spare_stock_clear(struct spare_stock *stock);

/* A zeroed one is empty. */
struct spares {
	pthread_mutex_t lock;
	struct spare_stock returned;
	/* The filling thread's. */
	struct spare_stock ready;
	size_t unneeded; /* the least that a batch has left over, since the last trimming */
	uint64_t next_trim;
};

/* Any thread. Empties `stock`. Without `spares` it frees them. */
void spares_return(struct spares *spares, struct spare_stock *stock);
/* The filling thread, before each batch: takes in what has been returned. */
void spares_collect(struct spares *spares, uint64_t now);
/* The filling thread: as record_create(), which it is without `spares`. */
struct record *spares_create_sample(struct spares *spares, uint64_t time, size_t extra);
void spares_deinit(struct spares *spares);
