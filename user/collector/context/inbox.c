#include "collector/context/inbox.h"

#include "base/assert.h"
#include "base/util.h"

void inbox_init(struct inbox *inbox)
{
	*inbox = (struct inbox){.lock = PTHREAD_MUTEX_INITIALIZER};
	condition_init(&inbox->filled);
	condition_init(&inbox->answered);
}

void inbox_deinit(struct inbox *inbox)
{
	record_list_clear(&inbox->waiting.records);
	queue_drain(job, &inbox->waiting.jobs)
		job->type->destroy(job);
	pthread_cond_destroy(&inbox->filled);
	pthread_cond_destroy(&inbox->answered);
	pthread_mutex_destroy(&inbox->lock);
}

static void announce_and_unlock(struct inbox *inbox)
{
	inbox->has_news = true;
	pthread_mutex_unlock(&inbox->lock);
	pthread_cond_signal(&inbox->filled);
}

void inbox_send_records(struct inbox *inbox, struct record_list *records, uint64_t watermark)
{
	pthread_mutex_lock(&inbox->lock);
	record_list_move(&inbox->waiting.records, records);
	inbox->waiting.watermark = MAX(inbox->waiting.watermark, watermark);
	announce_and_unlock(inbox);
}

size_t inbox_backlog(struct inbox *inbox)
{
	AUTO_LOCK(&inbox->lock);
	return inbox->waiting.records.bytes;
}

void inbox_send_job(struct job *job, void *context)
{
	struct inbox *inbox = context;

	pthread_mutex_lock(&inbox->lock);
	queue_push(&inbox->waiting.jobs, job);
	announce_and_unlock(inbox);
}

void inbox_ask(struct inbox *inbox, struct request request)
{
	inbox_await(inbox);
	pthread_mutex_lock(&inbox->lock);
	inbox->waiting.request = request;
	inbox->awaits_answer = true;
	announce_and_unlock(inbox);
}

int inbox_await(struct inbox *inbox)
{
	AUTO_LOCK(&inbox->lock);
	while (inbox->awaits_answer)
		pthread_cond_wait(&inbox->answered, &inbox->lock);
	return inbox->answer;
}

void inbox_send_quit(struct inbox *inbox)
{
	pthread_mutex_lock(&inbox->lock);
	inbox->waiting.quit = true;
	announce_and_unlock(inbox);
}

struct inbox_batch inbox_take(struct inbox *inbox, uint64_t deadline)
{
	AUTO_LOCK(&inbox->lock);
	while (!inbox->has_news &&
	       condition_wait_until(&inbox->filled, &inbox->lock, deadline) == 0)
		continue;

	struct inbox_batch taken = inbox->waiting;

	inbox->waiting = (struct inbox_batch){.watermark = taken.watermark};
	inbox->has_news = false;
	return taken;
}

void inbox_answer(struct inbox *inbox, int answer)
{
	AUTO_LOCK(&inbox->lock);
	ASSERT(inbox->awaits_answer);
	inbox->awaits_answer = false;
	inbox->answer = answer;
	pthread_cond_signal(&inbox->answered);
}
