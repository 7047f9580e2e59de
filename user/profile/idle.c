#include "profile/idle.h"

#include "base/error.h"
#include "base/intern.h"
#include "profile/wait_stack.h"

/* Of the time in which the thread did not wait for a CPU. */
#define IDLE_SHARE 0.98
#define PLACE_RUNNABLE 1
#define PLACE_BUSY 2

/* All in microseconds. */
struct thread_time {
	uint64_t id;
	uint64_t first, last;
	uint64_t all, runnable;
	uint64_t longest; /* its sleep in one place */
};

struct place_time {
	uint64_t place, weight;
	uint32_t thread;
};

struct idle_search {
	VEC(struct thread_time) threads;
	VEC(struct place_time) places;
	struct hash_index thread_index, place_index;
	uint32_t *thread_of_task;
	uint64_t *place_of_stack; /* 0 until it is needed */
};

static void idle_search_deinit(struct idle_search *search)
{
	vec_free(&search->threads);
	vec_free(&search->places);
	index_deinit(&search->thread_index);
	index_deinit(&search->place_index);
	free(search->thread_of_task);
	free(search->place_of_stack);
}

static bool takes_lock(const struct bd_profile *profile, const struct profile_frame *frame)
{
	static const char *const words[] = {
		"mutex_lock",
		"lock_wait",
		"rwlock",
		"rwsem_down",
		"futex_lock_pi",
		"setlk",
		"flock",
		"lock_contended",
		"for the GIL",
		"ObjectMonitor::enter",
		"Lock.lock",
		"Mutex#lock",
		"Mutex#synchronize",
		"Monitor.Enter",
		"JIT_MonEnter",
	};

	for (size_t i = 0; i < frame->line_count; i++) {
		const char *name =
			profile_string(profile, profile_frame_line(profile, frame, i).name);

		for (size_t word = 0; word < ARRAY_SIZE(words); word++) {
			if (strstr(name, words[word]))
				return true;
		}
	}
	return false;
}

/* A number for the waiter's user frames, or one of PLACE_RUNNABLE and PLACE_BUSY. */
static uint64_t place_of(const struct bd_profile *profile, const struct profile_stack *stack)
{
	struct wait_parts parts;
	uint64_t place = 0;

	if (!wait_parts_of(profile, stack, &parts) || parts.is_io)
		return PLACE_BUSY;
	if (parts.is_runnable)
		return PLACE_RUNNABLE;
	for (size_t at = parts.state + 1; at < stack->depth; at++) {
		const struct profile_frame *frame = profile_stack_frame(profile, stack, at);

		if (takes_lock(profile, frame))
			return PLACE_BUSY;
		if (frame->kind != FRAME_KERNEL)
			place = hash_pair(place, profile_stack_frames(profile, stack)[at]);
	}
	return MAX(place, PLACE_BUSY + 1);
}

/* A thread that is renamed or labelled is several tasks. One without an id is a thread alone. */
static int find_threads(struct idle_search *search, const struct bd_profile *profile)
{
	for (size_t i = 0; i < profile->tasks.count; i++) {
		const struct profile_task *task = &profile->tasks.items[i];
		uint64_t id = task->tid ? (uint64_t)task->tid << 32 | task->pid : i;
		struct thread_time fresh = {.id = id, .first = UINT64_MAX};
		int at = vec_find(known, &search->threads, &search->thread_index, hash_u64(id),
				  known->id == id);

		if (at < 0)
			at = vec_push_indexed(&search->threads, &search->thread_index, hash_u64(id),
					      fresh);
		if (at < 0)
			return at;
		search->thread_of_task[i] = at;
	}
	return 0;
}

static int add_sample(struct idle_search *search, const struct bd_profile *profile,
		      const struct profile_sample *sample)
{
	uint64_t *place = &search->place_of_stack[sample->stack], end = sample->time / NS_PER_US;
	struct place_time fresh = {.thread = search->thread_of_task[sample->task]};
	struct thread_time *thread = &search->threads.items[fresh.thread];

	fresh.place = *place = *place ?: place_of(profile, &profile->stacks.items[sample->stack]);
	thread->all += sample->weight;
	if (!sample->summed) {
		thread->first = MIN(thread->first, end - MIN(end, sample->weight));
		thread->last = MAX(thread->last, end);
	}
	if (fresh.place == PLACE_RUNNABLE)
		thread->runnable += sample->weight;
	if (fresh.place <= PLACE_BUSY)
		return 0;

	uint64_t hash = hash_pair(fresh.place, fresh.thread);
	int at = vec_find(known, &search->places, &search->place_index, hash,
			  known->place == fresh.place && known->thread == fresh.thread);

	if (at < 0)
		at = vec_push_indexed(&search->places, &search->place_index, hash, fresh);
	if (at < 0)
		return at;
	search->places.items[at].weight += sample->weight;
	thread->longest = MAX(thread->longest, search->places.items[at].weight);
	return 0;
}

/* `off-cpu` leaves running time out, but the span of the thread's samples includes it. */
static bool is_idle(const struct thread_time *thread)
{
	uint64_t lived = MAX(thread->all, thread->last - MIN(thread->last, thread->first));

	return thread->longest &&
	       (double)thread->longest >= IDLE_SHARE * (double)(lived - thread->runnable);
}

bool *profile_idle_tasks(const struct bd_profile *profile, uint64_t from, uint64_t to)
{
	CLEANUP(idle_search_deinit)
	struct idle_search search = {
		.thread_of_task = calloc(profile->tasks.count + 1, sizeof(uint32_t)),
		.place_of_stack = calloc(profile->stacks.count + 1, sizeof(uint64_t)),
	};
	AUTO_FREE bool *idle = calloc(profile->tasks.count + 1, sizeof(*idle));

	if (!idle || !search.thread_of_task || !search.place_of_stack ||
	    find_threads(&search, profile))
		return NULL;
	vec_for_each(sample, &profile->samples) {
		bool counts = sample->time >= from && (!to || sample->time < to) &&
			      event_weighs_time(&profile->events.items[sample->event]);

		if (counts && add_sample(&search, profile, sample))
			return NULL;
	}
	for (size_t i = 0; i < profile->tasks.count; i++)
		idle[i] = is_idle(&search.threads.items[search.thread_of_task[i]]);
	return TAKE(idle);
}

int thread_filter_check(const char *text, struct bd_error *error)
{
	if (strcmp(text, "active") == 0 || strcmp(text, "idle") == 0)
		return 0;
	return fail(error, -EINVAL, "'%.100s' is no kind of thread: choose active or idle", text);
}
