/* The only input of the pipeline's thread: other threads send it records, jobs and requests. */
#pragma once

#include "base/pool.h"
#include "event/record.h"

struct pipeline;

/*
 * Work for the pipeline's thread. It is called after each round for as long as it returns
 * STEP_AGAIN. Its last result, 0 or a negative errno, is the request's answer.
 */
typedef int request_step_fn(struct pipeline *pipeline, void *arg);
#define STEP_AGAIN 1

struct request {
	request_step_fn *step; /* NULL if there is no request */
	void *arg;
};

/* What has arrived since the pipeline last looked. */
struct inbox_batch {
	struct record_list records;
	uint64_t watermark;	/* every record from before it should have come by now */
	QUEUE(struct job) jobs; /* these have run, and wait to be finished */
	struct request request;
	bool quit;
};

struct inbox {
	pthread_mutex_t lock;
	pthread_cond_t filled, answered;
	struct inbox_batch waiting;
	bool has_news, awaits_answer;
	int answer;
};

void inbox_init(struct inbox *inbox);
void inbox_deinit(struct inbox *inbox);

/* Moves `records` into the inbox. A watermark of 0 keeps the previous watermark. */
void inbox_send_records(struct inbox *inbox, struct record_list *records, uint64_t watermark);
/* The bytes of the records that have not been taken yet. */
size_t inbox_backlog(struct inbox *inbox);
job_done_fn inbox_send_job;
/* Sends a request, once the one before it has been answered. */
void inbox_ask(struct inbox *inbox, struct request request);
/* Blocks until the last request has been answered, and returns the answer. */
int inbox_await(struct inbox *inbox);
void inbox_send_quit(struct inbox *inbox);

/* The pipeline's thread calls these two. The first waits for input, or until `deadline`. */
struct inbox_batch inbox_take(struct inbox *inbox, uint64_t deadline);
void inbox_answer(struct inbox *inbox, int answer);
