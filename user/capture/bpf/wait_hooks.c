#include "capture/bpf/wait_hooks.h"

#include <fcntl.h>

#include "capture/bpf/programs.h"
#include "capture/iterator.h"

/* For the fields that the thread which stops the collector shares with the pipeline's. */
#define LOAD(field) __atomic_load_n(&hooks->shared->field, __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&hooks->shared->field, value, __ATOMIC_SEQ_CST)

void wait_hooks_start(const struct wait_hooks *hooks)
{
	STORE(waits_end, UINT64_MAX);
	hooks->shared->waits_start = now_ns() - hooks->clock->offset;
	hooks->shared->timing_waits = true;
	hooks->shared->before_first_sweep = true;
	STORE(sweep_wanted, true);
}

void wait_hooks_set_end(const struct wait_hooks *hooks)
{
	if (LOAD(waits_end) != UINT64_MAX)
		return;
	STORE(waits_end, now_ns() - hooks->clock->offset);
	/* Nothing else finds a thread that has yet to run. */
	STORE(sweep_wanted, true);
}

uint64_t wait_hooks_end(const struct wait_hooks *hooks)
{
	uint64_t end = LOAD(waits_end);

	return end && end != UINT64_MAX ? end + hooks->clock->offset : UINT64_MAX;
}

uint64_t wait_hooks_stop(const struct wait_hooks *hooks)
{
	AUTO_VEC iterator_output output = {0};

	hooks->shared->timing_waits = false;
	programs_stop_sampling(hooks->programs);
	iterator_run(hooks->programs->recount_fd, &output);
	return hooks->shared->open_wait_ns;
}

uint64_t wait_hooks_beginning(const struct wait_hooks *hooks, uint64_t wait_id)
{
	return wait_id + hooks->clock->offset;
}

struct wait_totals wait_hooks_totals(const struct wait_hooks *hooks)
{
	struct wait_totals totals = {0};

	for (size_t i = 0; i < hooks->programs->lane_count; i++) {
		const volatile struct lane *lane = &hooks->programs->lanes[i];
		uint64_t taken = lane->events[hooks->event].taken;

		totals.waited_ns += lane->waited_ns;
		totals.running_samples += taken - MIN(taken, lane->wait_records);
	}
	return totals;
}

bool wait_hooks_want_sweep(const struct wait_hooks *hooks)
{
	return LOAD(sweep_wanted);
}

void wait_hooks_recheck(const struct wait_hooks *hooks)
{
	hooks->shared->wait_epoch++;
	STORE(sweep_wanted, true);
}

int wait_hooks_prepare_sweep(const struct wait_hooks *hooks, struct sweep *sweep)
{
	STORE(sweep_wanted, false);
	hooks->shared->untracked_waits = 0;
	sweep->stack_limit = hooks->stack_limit;
	remote_reader_init(&sweep->interpreted,
			   fcntl(hooks->programs->interpreters.spaces_fd, F_DUPFD_CLOEXEC, 0));
	sweep->link = fcntl(hooks->programs->sweep_fd, F_DUPFD_CLOEXEC, 0);
	return sweep->link < 0 || sweep->interpreted.spaces_fd < 0 ? last_errno() : 0;
}

static int adopt_waits(const struct wait_hooks *hooks, struct sweep *sweep,
		       struct record_list *found)
{
	AUTO_VEC iterator_output output = {0};
	struct record_list samples = {0};
	const struct adopted_wait *adopted;

	hooks->shared->first_serial_read = sweep->first_serial;
	hooks->shared->last_serial_read = sweep->last_serial;

	int status = iterator_run(hooks->programs->recount_fd, &output);

	for (struct cursor cursor = iterator_cursor(&output);
	     (adopted = cursor_take(&cursor, sizeof(*adopted)));) {
		struct record *record = map_remove(&sweep->samples, adopted->serial);

		if (!record)
			continue;
		record->time = adopted->time;
		record->sample.wait_id = adopted->wait_id;
		record->sample.blocked_ns = adopted->blocked_ns;
		record->sample.queued_ns = adopted->queued_ns;
		record_list_push(&samples, record);
	}
	record_clock_apply(hooks->clock, &samples);
	record_list_move(found, &samples);
	record_list_move(found, &sweep->interpreted.functions);
	return status;
}

int wait_hooks_finish_sweep(const struct wait_hooks *hooks, struct sweep *sweep,
			    struct record_list *found)
{
	hooks->shared->before_first_sweep = false;
	sweep->untracked = hooks->shared->untracked_waits;
	return sweep->samples.count ? adopt_waits(hooks, sweep, found) : 0;
}
