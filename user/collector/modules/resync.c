#include "collector/modules/resync.h"

#define PERIOD_NS (60 * NS_PER_S)
/* A census takes at most about a twentieth of one CPU. */
#define PAUSE_FACTOR 20
#define PAUSE_MAX_NS (2 * NS_PER_S)
#define RETRY_NS NS_PER_S

struct census_job {
	struct errand errand;
	struct census census;
	int status;
};

static bool is_stuck(const struct repairs *repairs)
{
	return repairs->running_since && repairs->running_since + PATIENCE_NS <= repairs->shop->now;
}

int repairs_await(struct repairs *repairs, const struct record *sample, uint64_t waiting_since,
		  struct waiter *waiter)
{
	struct space *space = spaces_find(repairs->spaces, sample->space);
	uint64_t now = repairs->shop->now;

	/* BPF had no room to track it, or missed its start. A census takes it on from then. */
	if (!space) {
		repairs->wanted |= repairs->last_start + RETRY_NS < now;
		return 0;
	}
	if (space->ended || repairs->closed || now < space->no_repair_before ||
	    space->repair.pending)
		return 0;
	if (waiting_since && repairs->last_start >= waiting_since) {
		/* It may just have been read at a later version, which serves later samples. */
		if (!space->complete)
			space->no_repair_before = now + RETRY_NS / 10;
		return 0;
	}
	space->suspect = true;
	repairs->wanted = true;
	return is_stuck(repairs) ? 0 : wait_in(&repairs->waiters, waiter);
}

void repairs_doubt(struct repairs *repairs, const struct record *sample)
{
	struct space *space = spaces_find(repairs->spaces, sample->space);

	if (!space || space->ended || repairs->shop->now < space->no_doubt_before)
		return;
	space->no_doubt_before = repairs->shop->now + PERIOD_NS / 10;
	space->suspect = true;
	repairs->wanted = true;
}

bool repairs_are_settled(const struct repairs *repairs)
{
	return (!repairs->wanted && !repairs->running_since) || is_stuck(repairs);
}

static void take_census(struct job *job)
{
	struct census_job *taking = (struct census_job *)job;

	taking->status = taking->status ?: census_take(&taking->census);
}

static int offer(struct repairs *repairs, const struct space_reading *reading, uint64_t time)
{
	struct repair repair = {.from = reading->from, .to = reading->to};

	list_for_each(record, &reading->mappings) {
		struct mapping mapping;

		interpreters_note_mapping(repairs->interpreters, record, reading->space);
		if (mapping_of_record(repairs->binaries, record, reading->to, &mapping) ||
		    mappings_insert(&repair.mappings, &mapping)) {
			mappings_release(repair.mappings);
			return -ENOMEM;
		}
	}
	return spaces_offer_repair(repairs->spaces, reading->space, repair, time);
}

static void apply_census(struct job *job, void *part)
{
	const struct census_job *taking = (struct census_job *)job;
	const struct census *census = &taking->census;
	struct repairs *repairs = part;
	struct workshop *shop = repairs->shop;

	repairs->last_start = repairs->running_since;
	repairs->last_failed = taking->status;
	repairs->running_since = 0;
	repairs->not_before = shop->now + MIN(PAUSE_FACTOR * job->cpu_ns, PAUSE_MAX_NS);
	wake_all(shop, &repairs->waiters);
	if (taking->status == -ENOMEM)
		workshop_check(shop, -ENOMEM);
	if (taking->status) {
		log_warning(shop->log, "cannot list the running processes: %s",
			    errno_text(taking->status));
		repairs->not_before = shop->now + PAUSE_MAX_NS;
		return;
	}
	list_for_each(record, &census->listing) {
		if (record->kind == RECORD_CGROUP)
			cgroups_note(repairs->cgroups, record);
		else
			workshop_check(shop, spaces_apply(repairs->spaces, record, NULL));
	}
	vec_for_each(reading, &census->readings)
		workshop_check(shop, offer(repairs, reading, census->start));
	spaces_end_unseen(repairs->spaces, census->start, census->end);
}

static void destroy_job(struct job *job)
{
	struct census_job *taking = (struct census_job *)job;

	census_deinit(&taking->census);
	errand_free(&taking->errand);
}

static void start_census(struct repairs *repairs)
{
	static const struct job_type type = {take_census, apply_census, destroy_job};
	struct workshop *shop = repairs->shop;
	struct census_job *taking = errand_create(shop, sizeof(*taking), &type, repairs);

	if (!taking)
		return;
	taking->status = capture_prepare_census(shop->capture, &taking->census);
	map_for_each(entry, &repairs->spaces->by_id) {
		const struct space *space = entry->value;

		if (!space->ended &&
		    ((space->complete && !space->suspect) || space->repair.pending))
			workshop_check(shop, vec_push(&taking->census.sound, space->id));
	}
	repairs->wanted = false;
	repairs->running_since = shop->now;
	pool_submit(shop->prompt, &taking->errand.job);
}

void repairs_poll(struct repairs *repairs, bool urgent)
{
	uint64_t now = repairs->shop->now;

	if (is_stuck(repairs))
		wake_all(repairs->shop, &repairs->waiters);
	if (repairs->closed || repairs->running_since)
		return;
	if (repairs->wanted ? urgent || now >= repairs->not_before
			    : now - repairs->last_start >= PERIOD_NS)
		start_census(repairs);
}
