#include "profile/spikes.h"

/* A spike reaches this many times its container's average, and exceeds it by so many CPUs. */
#define RATIO_MIN 2
#define EXCESS_MIN 0.1

void spikes_deinit(struct spikes *spikes)
{
	usage_deinit(&spikes->all);
	vec_free(&spikes->by_container);
}

/* Rows are in order of time. */
static void widen(struct spike *spike, const struct usage *usage, const struct usage_row *peak)
{
	const struct usage_row *first = usage->rows.items, *end = first + usage->rows.count;

	spike->start = peak->start;
	spike->end = peak->start + usage->step;
	for (const struct usage_row *row = peak; row < end && row->start <= spike->end; row++) {
		if (row->container == peak->container && row->ns >= peak->ns / 2)
			spike->end = row->start + usage->step;
	}
	for (const struct usage_row *row = peak;
	     row-- > first && row->start + usage->step >= spike->start;) {
		if (row->container == peak->container && row->ns >= peak->ns / 2)
			spike->start = row->start;
	}
}

static int add_container(struct spikes *spikes, const struct usage *usage,
			 const struct usage_row *peak, double total_ns)
{
	int index = usage_copy_container(&spikes->all, usage, peak->container);

	if (index < 0 || ((size_t)index == spikes->by_container.count &&
			  vec_push(&spikes->by_container, (struct spike){0})))
		return -ENOMEM;

	struct spike *spike = &spikes->by_container.items[index];
	double cpus = (double)peak->ns / (double)usage->step;

	spike->total_ns += total_ns;
	if (cpus > spike->cpus) {
		spike->cpus = cpus;
		widen(spike, usage, peak);
	}
	return 0;
}

int spikes_add(struct spikes *spikes, const struct bd_profile *profile)
{
	CLEANUP(usage_deinit) struct usage usage = {0};
	int err = usage_add(&usage, profile, 0);
	AUTO_FREE struct {
		const struct usage_row *peak;
		double total_ns;
	} *found = calloc(usage.containers.count + 1, sizeof(*found));

	if (err || !found)
		return -ENOMEM;
	vec_for_each(row, &usage.rows) {
		typeof(*found) *its = &found[row->container];

		its->total_ns += (double)row->ns;
		if (!its->peak || row->ns > its->peak->ns)
			its->peak = row;
	}
	for (size_t i = 0; i < usage.containers.count && !err; i++) {
		if (found[i].peak)
			err = add_container(spikes, &usage, found[i].peak, found[i].total_ns);
	}
	return err;
}

int spikes_sharpest(const struct spikes *spikes, uint64_t covered_ns)
{
	double most = EXCESS_MIN;
	int sharpest = -ENOENT;

	vec_for_each(spike, &spikes->by_container) {
		double average = spike->total_ns / (double)MAX(covered_ns, 1);

		if (spike->cpus >= RATIO_MIN * average && spike->cpus - average > most) {
			most = spike->cpus - average;
			sharpest = (int)(spike - spikes->by_container.items);
		}
	}
	return sharpest;
}
