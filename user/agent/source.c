#include "agent/source.h"

#include "cli/privileges.h"

static int attach(struct source *source, uint64_t given_up, struct bd_error *error)
{
	struct session_settings *sampling = &source->settings->sampling;
	int err = trigger_watch_create(&source->settings->triggers, sampling, &source->watch, error)
			  ?: bd_collector_create(&sampling->collector, &source->collector, error);

	source->session.settings = sampling;
	return err ?: privileges_check(sampling, given_up, error) ?: targets_add_to(&sampling->targets, source->collector, error)
		   ?: chosen_events_add_to(&sampling->events, source->collector, error)
		   ?: trigger_watch_start(source->watch, &source->session, error)
		   ?: bd_collector_attach(source->collector, error);
}

static int start(struct source *source, struct privileges *privileges, struct bd_error *error)
{
	const struct agent_settings *settings = source->settings;
	int err = attach(source, privileges->given_up, error);

	if (err)
		return err;
	/* Without a file, a reload finds the same flags. */
	if (!privileges->dropped)
		privileges->given_up = privileges_drop(
			&settings->sampling, DUTY_WRITE | (settings->path ? DUTY_RELOAD : 0));
	privileges->dropped = true;
	return bd_collector_start(source->collector, error);
}

int source_create(struct agent_settings *settings, struct privileges *privileges,
		  struct source **source, struct bd_error *error)
{
	struct source *made = calloc(1, sizeof(*made));

	if (!made)
		return fail_no_memory(error);
	made->settings = settings;
	settings->owners++;

	int err = start(made, privileges, error);

	if (err)
		source_destroy(made);
	else
		*source = made;
	return err;
}

void source_destroy(struct source *source)
{
	if (!source)
		return;
	bd_collector_destroy(source->collector);
	trigger_watch_destroy(source->watch);
	agent_settings_release(source->settings);
	free(source);
}
