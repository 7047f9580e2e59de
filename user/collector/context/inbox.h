/* All that other threads send to the pipeline's thread. */
#pragma once

#include "base/pool.h"
#include "event/record.h"

struct request;

struct delivery {
	struct record_list records;
	uint64_t watermark; /* every record from before it should have come by now */
	struct job *jobs;   /* that have run */
	struct request *request;
	bool quit;
};

struct inbox {
	pthread_mutex_t lock;
	pthread_cond_t filled, answered;
	struct delivery waiting;
	bool has_news, owes_answer;
};

void inbox_init(struct inbox *inbox);
void inbox_deinit(struct inbox *inbox);

/* Empties `records`. A watermark of 0 leaves the last one standing. */
void inbox_send_records(struct inbox *inbox, struct record_list *records, uint64_t watermark);
/* The bytes of the records that have not been taken yet. */
size_t inbox_backlog(struct inbox *inbox);
job_done_fn inbox_send_job;
/* Waits only for the answer to the request before it. */
void inbox_ask(struct inbox *inbox, struct request *request);
/* Blocks until inbox_answer(). */
void inbox_await(struct inbox *inbox);
void inbox_send_quit(struct inbox *inbox);

/* Waits for news, or until `deadline`. */
struct delivery inbox_take(struct inbox *inbox, uint64_t deadline);
void inbox_answer(struct inbox *inbox);
