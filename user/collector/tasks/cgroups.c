#include "collector/tasks/cgroups.h"

#define NEVER UINT64_MAX
#define RETRY_MIN_NS (5 * NS_PER_MS)
/* Runtimes write some names only after the container has started. */
#define RETRY_FOR_NS (60 * NS_PER_S)
#define RESTARTS_MAX 8
/* The pipeline stays busy if a lookup is due within this time. */
#define SOON_NS (50 * NS_PER_MS)
/* A cgroup is forgotten once nothing has been heard of it for this long. */
#define FORGET_NS (300 * NS_PER_S)

struct cgroup_lookup {
	struct cgroup *cgroup; /* not to be touched by the job */
	char *path;
	struct container_labels labels;
	bool final, resolved;
};

struct lookup_job {
	struct pipeline_job base;
	struct container_names *names;
	struct resolver *resolver;
	VEC(struct cgroup_lookup) lookups;
};

static uint64_t key_of(struct cgroup_identity identity)
{
	return identity.id << 8 ^ identity.hierarchy;
}

static struct cgroup *find(const struct cgroups *cgroups, struct cgroup_identity identity)
{
	return map_get(&cgroups->by_identity, key_of(identity));
}

struct cgroup *cgroups_find_sampled(struct cgroups *cgroups, struct cgroup_identity identity)
{
	struct cgroup *cgroup = find(cgroups, identity);

	if (cgroup)
		cgroup->last_seen = cgroups->context->now;
	else if (identity.id)
		cgroups->missed = true;
	return cgroup;
}

bool cgroups_take_miss(struct cgroups *cgroups)
{
	bool missed = cgroups->missed;

	cgroups->missed = false;
	return missed;
}

void cgroups_release_target(struct cgroups *cgroups, struct cgroup_identity identity)
{
	const struct cgroup *cgroup = find(cgroups, identity);

	if (!(cgroup && cgroup->is_target) && !target_list_has_cgroup(cgroups->targets, identity))
		capture_set_cgroup_target(cgroups->context->capture, identity, false);
}

static void unmatch(struct cgroups *cgroups, struct cgroup *cgroup)
{
	if (cgroup->is_target && !target_list_has_cgroup(cgroups->targets, cgroup->identity))
		capture_set_cgroup_target(cgroups->context->capture, cgroup->identity, false);
	cgroup->is_target = false;
}

static void match_targets(struct cgroups *cgroups, struct cgroup *cgroup)
{
	if (!target_list_matches(cgroups->targets, &cgroup->labels)) {
		unmatch(cgroups, cgroup);
		return;
	}
	if (cgroup->is_target)
		return;

	int status = capture_set_cgroup_target(cgroups->context->capture, cgroup->identity, true);

	if (status)
		log_warning(cgroups->context->log, "cannot follow the cgroup %s: %s", cgroup->path,
			    errno_text(status));
	cgroup->is_target = !status;
	if (!status)
		call_parts(cgroups->context, target_added);
}

void cgroups_match_again(struct cgroups *cgroups)
{
	map_for_each(entry, &cgroups->by_identity)
		match_targets(cgroups, entry->value);
}

void cgroups_note(struct cgroups *cgroups, const struct record *record)
{
	const struct cgroup_identity identity = {record->cgroup.hierarchy, record->cgroup.id};
	struct cgroup *cgroup = find(cgroups, identity);
	size_t size = strlen(record->cgroup.path) + 1;
	uint64_t now = cgroups->context->now;

	if (cgroup) {
		cgroup->last_seen = now;
		return;
	}
	cgroup = calloc(1, sizeof(*cgroup) + size);
	if (!cgroup || map_put(&cgroups->by_identity, key_of(identity), cgroup)) {
		free(cgroup);
		context_check(cgroups->context, -ENOMEM);
		return;
	}
	cgroup->identity = identity;
	cgroup->first_seen = cgroup->last_seen = cgroup->retrying_since = now;
	memcpy(cgroup->path, record->cgroup.path, size);
	container_labels_from_path(cgroup->path, &cgroup->labels);
	match_targets(cgroups, cgroup);
	cgroups->next_lookup = 0;
	cgroups->new_count++;
	cgroups->generation++;
}

static bool is_stuck(const struct cgroups *cgroups)
{
	return !cgroups->names && cgroups->job_since + JOB_TIMEOUT_NS <= cgroups->context->now;
}

/*
 * A runtime writes its state at about the time that it starts the program. After a slow set-up the
 * retries are far apart, and a brief container would come and go between two of them.
 */
static void retry_for_new_program(struct cgroups *cgroups, struct cgroup *cgroup, uint64_t space)
{
	if (!cgroup->looked_up || cgroup->next_lookup == NEVER || space <= cgroup->newest_space ||
	    cgroup->restarts == RESTARTS_MAX)
		return;
	cgroup->looked_up = false;
	cgroups->new_count++;
	/* A lookup under way may have begun too early. The sample comes here again after it. */
	if (cgroup->in_job)
		return;
	cgroup->newest_space = space;
	cgroup->restarts++;
	cgroup->retrying_since = cgroups->context->now;
	cgroup->next_lookup = cgroups->next_lookup = 0;
}

int cgroups_await(struct cgroups *cgroups, struct cgroup *cgroup, uint64_t space,
		  struct waiter *waiter)
{
	retry_for_new_program(cgroups, cgroup, space);
	return cgroup->looked_up || is_stuck(cgroups) ? 0 : wait_in(&cgroups->waiters, waiter);
}

static void look_up(struct job *job)
{
	struct lookup_job *batch = (struct lookup_job *)job;

	vec_for_each(lookup, &batch->lookups) {
		bool final = container_names_find(batch->names, lookup->path, &lookup->labels);
		enum bd_resolution answer =
			resolver_ask(batch->resolver, lookup->path, &lookup->labels);

		lookup->resolved = answer == BD_RESOLVED;
		lookup->final = lookup->resolved || (final && answer != BD_RESOLVE_LATER);
	}
}

static size_t names_length(const struct container_labels *labels)
{
	return strlen(labels->id) + strlen(labels->name) + strlen(labels->pod);
}

static void take_names(struct job *job, void *part)
{
	struct lookup_job *batch = (struct lookup_job *)job;
	struct cgroups *cgroups = part;
	uint64_t now = cgroups->context->now;

	cgroups->names = TAKE(batch->names);
	vec_for_each(lookup, &batch->lookups) {
		struct cgroup *cgroup = lookup->cgroup;
		uint64_t age = now - cgroup->first_seen;

		/* A later lookup finds less once the container has been removed. */
		if (lookup->resolved ||
		    names_length(&lookup->labels) > names_length(&cgroup->labels)) {
			cgroup->labels = lookup->labels;
			cgroups->generation++;
			match_targets(cgroups, cgroup);
		}
		ASSERT(cgroup->in_job && (cgroup->looked_up || cgroups->new_count));
		cgroups->new_count -= !cgroup->looked_up;
		cgroup->looked_up = true;
		cgroup->in_job = false;
		cgroup->next_lookup =
			lookup->final || age > RETRY_FOR_NS
				? NEVER
				: now + MAX(RETRY_MIN_NS, (now - cgroup->retrying_since) / 2);
		cgroups->next_lookup = MIN(cgroups->next_lookup, cgroup->next_lookup);
	}
	wake_all(cgroups->context, &cgroups->waiters);
}

static void destroy_job(struct job *job)
{
	struct lookup_job *batch = (struct lookup_job *)job;

	vec_for_each(lookup, &batch->lookups)
		free(lookup->path);
	vec_free(&batch->lookups);
	container_names_destroy(batch->names);
	resolver_release(batch->resolver);
	pipeline_job_free(&batch->base);
}

static void start_lookups(void *self)
{
	static const struct job_type type = {look_up, take_names, destroy_job};
	struct cgroups *cgroups = self;
	struct context *context = cgroups->context;

	if (is_stuck(cgroups))
		wake_all(context, &cgroups->waiters);
	if (!cgroups->names || cgroups->next_lookup > context->now)
		return;

	struct lookup_job *batch = pipeline_job_create(context, sizeof(*batch), &type, cgroups);

	if (!batch)
		return;
	cgroups->next_lookup = NEVER;
	map_for_each(entry, &cgroups->by_identity) {
		struct cgroup *cgroup = entry->value;
		char *path = cgroup->next_lookup <= context->now ? strdup(cgroup->path) : NULL;

		cgroup->in_job =
			path && !vec_push(&batch->lookups,
					  (struct cgroup_lookup){.cgroup = cgroup, .path = path});
		if (!cgroup->in_job) {
			free(path);
			cgroups->next_lookup = MIN(cgroups->next_lookup, cgroup->next_lookup);
		}
	}
	batch->names = TAKE(cgroups->names);
	batch->resolver = resolver_share(cgroups->resolver);
	cgroups->job_since = context->now;
	pool_submit(context->urgent_pool, &batch->base.job);
}

static bool free_if_forgotten(void *value, void *arg)
{
	struct cgroups *cgroups = arg;
	struct cgroup *cgroup = value;

	if (cgroup->in_job || !cgroup->looked_up ||
	    cgroup->last_seen + FORGET_NS > cgroups->context->now)
		return false;
	unmatch(cgroups, cgroup);
	free(cgroup);
	cgroups->generation++;
	return true;
}

static void prune(void *self, uint64_t time __attribute__((unused)))
{
	struct cgroups *cgroups = self;

	map_remove_if(&cgroups->by_identity, free_if_forgotten, cgroups);
}

static void peek(void *self, const struct record *record)
{
	if (record->kind == RECORD_CGROUP)
		cgroups_note(self, record);
}

/* A name that is still to be found may match a target, which then needs another process scan. */
static bool is_ready(const void *self)
{
	const struct cgroups *cgroups = self;

	return !target_list_has_names(cgroups->targets) || !cgroups->new_count || is_stuck(cgroups);
}

static bool is_busy(const void *self)
{
	const struct cgroups *cgroups = self;

	return cgroups->next_lookup < cgroups->context->now + SOON_NS;
}

static void deinit(void *self)
{
	struct cgroups *cgroups = self;

	map_for_each(entry, &cgroups->by_identity)
		free(entry->value);
	map_deinit(&cgroups->by_identity);
	container_names_destroy(cgroups->names);
}

PART cgroups_init(struct cgroups *cgroups, struct context *context,
		  const struct target_list *targets, struct container_names *names,
		  struct resolver *resolver)
{
	*cgroups = (struct cgroups){context, targets, resolver, names, .next_lookup = NEVER};
	return (struct part){cgroups,
			     .is_ready = is_ready,
			     .peek = peek,
			     .after_peek = start_lookups,
			     .poll = start_lookups,
			     .is_busy = is_busy,
			     .prune = prune,
			     .remap = part_has_no_indexes,
			     .deinit = deinit};
}
