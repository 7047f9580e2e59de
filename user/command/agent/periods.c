#include "command/agent/periods.h"

#include <malloc.h>

#include "command/agent/agent.h"
#include "command/common/message.h"
#include "command/common/units.h"
#include "profile/profile.h"

struct round {
	struct order order;
	struct bd_quality quality;
	struct bd_profile *profile; /* to push */
};

static int round_work(struct order *order)
{
	struct round *round = (struct round *)order;

	/* Over months, what a burst of work has freed should go back to the machine. */
	malloc_trim(0);
	round->profile = TAKE(order->profile);
	round->quality.size = sizeof(round->quality);
	return bd_profile_quality(round->profile, &round->quality) ? fail_no_memory(&order->error)
								   : 0;
}

static void round_finish(struct order *order, void *agent)
{
	struct rounds *rounds = &((struct agent *)agent)->rounds;
	struct round *round = (struct round *)order;

	rounds->under_way--;
	if (order->status) {
		rounds->failed++;
		print_warning("a span was neither measured nor pushed: %s", order->error.message);
		return;
	}
	rounds->quality.frames_named += round->quality.frames_named;
	rounds->quality.frames_unnamed += round->quality.frames_unnamed;
	rounds->quality.frames_unmapped += round->quality.frames_unmapped;
	if (rounds->pushes && order->from && round->profile->info.start > order->from) {
		rounds->failed++;
		print_warning("%s of samples left the window before they could be pushed: raise "
			      "--window-size or --window, or lower --push-interval",
			      show_duration(round->profile->info.start - order->from).text);
	}
	if (rounds->pushes)
		push_submit(rounds->push, TAKE(round->profile));
}

static void round_deinit(struct order *order)
{
	bd_profile_destroy(((struct round *)order)->profile);
}

static const struct order_type round_type = {round_work, round_finish, round_deinit};

void rounds_flush(struct rounds *rounds)
{
	struct round *round = calloc(1, sizeof(*round));

	/* The next span takes this one in. */
	if (!round)
		return;
	round->order.type = &round_type;
	round->order.from = rounds->next_from;
	round->order.to = rounds->next_from = now_ns();
	rounds->under_way++;
	keeper_order(rounds->keeper, &round->order);
}

static void on_timer(int fd __attribute__((unused)), short what __attribute__((unused)),
		     void *argument)
{
	struct rounds *rounds = argument;

	if (!rounds->under_way)
		rounds_flush(rounds);
}

int rounds_init(struct rounds *rounds, struct event_base *base, struct bd_error *error)
{
	rounds->timer = event_new(base, -1, EV_PERSIST, on_timer, rounds);
	if (!rounds->timer)
		return fail_no_memory(error);
	return push_create(&(struct push_settings){0}, &(struct logger){.write = print_log},
			   &rounds->push, error);
}

void rounds_deinit(struct rounds *rounds)
{
	if (rounds->timer)
		event_free(rounds->timer);
	push_destroy(rounds->push);
}

int rounds_configure(struct rounds *rounds, const struct agent_settings *settings,
		     struct bd_error *error)
{
	int err = push_configure(rounds->push, &settings->push, error);

	if (err)
		return err;
	rounds->pushes = settings->push_urls.texts.count;
	if (rounds->interval_ns != settings->push_interval_ns)
		timer_set(rounds->timer, settings->push_interval_ns);
	rounds->interval_ns = settings->push_interval_ns;
	return 0;
}
