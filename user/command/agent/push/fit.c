/*
 * Trims a profile to what a store accepts. Pyroscope's limits are the tightest, and OTLP may lead
 * to it too. It makes a series of every set of labels, so no pid or thread id is among them.
 */
#include <ctype.h>

#include "base/text.h"
#include "command/agent/push/batch.h"

#define MAX_FRAMES 1000
/* Pyroscope allows a tenant 5,000 active series, and makes one for each type of each of these. */
#define MAX_LABEL_SETS 1000
#define ACTIVE_SECONDS 1200

/* What a task or a stack became. */
struct fitted {
	uint32_t index;
	string_id executable;
	bool is_done, trimmed[PUSH_TRIMS];
};

static int intern_into(struct bd_profile *profile, string_id *id, const char *text)
{
	int interned = strings_intern(&profile->strings, text);

	*id = MAX(interned, 0);
	return MIN(interned, 0);
}

static int fit_value(struct bd_profile *profile, string_id *id, size_t length,
		     struct fitted *fitted)
{
	const char *text = profile_string(profile, *id);
	char cut[PUSH_MAX_LABEL_VALUE + 1];

	length = MIN(length, strlen(text));
	fitted->trimmed[TRIM_LABEL] |= text_clean(cut, sizeof(cut), text, length) < length;
	return intern_into(profile, id, cut);
}

/* The threads of a pool differ by a number, which becomes a star: "GC Thread#*". */
static int name_pool(struct bd_profile *profile, string_id *id)
{
	char name[PUSH_MAX_LABEL_VALUE + 1];
	size_t length = 0;

	for (const char *at = profile_string(profile, *id); *at && length < sizeof(name) - 1;
	     at++) {
		if (!isdigit((unsigned char)at[0]))
			name[length++] = *at;
		else if (!isdigit((unsigned char)at[1]))
			name[length++] = '*';
	}
	name[length] = '\0';
	return intern_into(profile, id, name);
}

/* For the maps of `struct label_sets`. NOLINTBEGIN(performance-no-int-to-ptr) */
static void *seconds_now(void)
{
	return (void *)(uintptr_t)(now_ns() / NS_PER_S + 1);
}
/* NOLINTEND(performance-no-int-to-ptr) */

static bool is_idle(void *last_seen, void *now)
{
	return (uintptr_t)now - (uintptr_t)last_seen > ACTIVE_SECONDS;
}

static bool admit(struct map *sets, uint64_t key)
{
	return (map_get(sets, key) || sets->count < MAX_LABEL_SETS) &&
	       !map_put(sets, key, seconds_now());
}

static uint64_t hash_label(const struct bd_profile *profile, uint64_t key, string_id value)
{
	const char *text = profile_string(profile, value);

	return hash_pair(key, hash_bytes(text, strlen(text)));
}

static struct profile_task labels_to_send(const struct backend *backend,
					  const struct profile_task *task)
{
	struct profile_task kept = {.process_name = task->process_name ?: task->comm,
				    .container_name = task->container_name,
				    .pod = task->pod,
				    .pod_namespace = task->pod_namespace,
				    .labels = task->labels,
				    .image = task->image,
				    .program_labels = task->program_labels};

	if (backend->describes_processes) {
		kept.comm = task->comm;
		kept.container_id = task->container_id;
	} else {
		kept.container_name = kept.container_name ?: task->container_id;
	}
	return kept;
}

static int fit_program_labels(const struct backend *backend, struct push_job *job, uint64_t process,
			      struct profile_task *task, struct fitted *fitted)
{
	struct fitted_labels labels;
	int result = fit_labels(backend, job, process, task, &labels);
	uint64_t key = hash_label(job->profile, hash_pair(process, labels.series), task->comm);

	fitted->trimmed[TRIM_SERIES] |= labels.is_trimmed;
	if (result || !labels.series || admit(&job->sets->of_programs, key))
		return result;
	fitted->trimmed[TRIM_SERIES] = true;
	return intern_into(job->profile, &task->program_labels, LABELS_LEFT_OUT);
}

/*
 * A program chooses its own names. Once there are too many, new processes are lumped together,
 * and new threads go without a name. The two are counted apart, so threads crowd out no process.
 */
static int fit_task(const struct backend *backend, struct push_job *job, struct profile_task task,
		    struct fitted *fitted)
{
	struct bd_profile *profile = job->profile;
	string_id *values[] = {&task.process_name, &task.container_id,	&task.container_name,
			       &task.pod,	   &task.pod_namespace, &task.image,
			       &fitted->executable};
	bool has_own_name = task.comm && task.comm != task.process_name;
	/* The kernel's threads are numbered after a slash: "kworker/3:1". */
	size_t stem = strcspn(profile_string(profile, task.process_name), "/");
	uint64_t key = 0;
	int result = has_own_name ? name_pool(profile, &task.comm) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(values) && !result; i++) {
		result = fit_value(profile, values[i], i == 0 && stem ? stem : SIZE_MAX, fitted);
		key = hash_label(profile, key, *values[i]);
	}
	if (result)
		return result;
	if (task.comm && !has_own_name)
		task.comm = task.process_name;
	if (!admit(&job->sets->of_processes, key)) {
		result = intern_into(profile, &task.process_name, "[other]");
		task.comm = task.program_labels = fitted->executable = 0;
		fitted->trimmed[TRIM_SERIES] = true;
	} else if (has_own_name &&
		   !admit(&job->sets->of_threads, hash_label(profile, key, task.comm))) {
		task.comm = 0;
		fitted->trimmed[TRIM_SERIES] = true;
	}
	if (!result && task.program_labels)
		result = fit_program_labels(backend, job, key, &task, fitted);
	result = result ?: profile_intern_task(profile, &task);
	fitted->index = result;
	return MIN(result, 0);
}

/* The server would cut it without a mark. */
static int fit_stack(struct bd_profile *profile, uint32_t index, struct fitted *fitted)
{
	const struct profile_stack *stack = &profile->stacks.items[index];
	uint32_t innermost[MAX_FRAMES - 1];
	int result = (int)index;

	if (stack->depth + (stack->cut != BD_CUT_NONE) > MAX_FRAMES) {
		memcpy(innermost, profile_stack_frames(profile, stack), sizeof(innermost));
		result = profile_intern_stack(profile, innermost, ARRAY_SIZE(innermost),
					      BD_CUT_STACK_LIMIT);
		fitted->trimmed[TRIM_STACK] = true;
	}
	fitted->index = result;
	return MIN(result, 0);
}

int fit_samples(const struct backend *backend, struct push_job *job, struct push_sample *samples)
{
	struct bd_profile *profile = job->profile;
	size_t stack_count = profile->stacks.count;
	AUTO_FREE struct fitted *tasks = calloc(profile->tasks.count + 1, sizeof(*tasks));
	AUTO_FREE struct fitted *stacks = calloc(stack_count + 1, sizeof(*stacks));
	AUTO_FREE string_id *executables = calloc(profile->samples.count + 1, sizeof(string_id));
	int failed = tasks && stacks && executables ? 0 : -ENOMEM;

	map_remove_if(&job->sets->of_processes, is_idle, seconds_now());
	map_remove_if(&job->sets->of_threads, is_idle, seconds_now());
	map_remove_if(&job->sets->of_programs, is_idle, seconds_now());
	label_census_renew(&job->sets->census, now_ns(), ACTIVE_SECONDS * NS_PER_S);
	if (!failed && backend->describes_processes)
		failed = executables_find(profile, executables);
	for (size_t i = 0; i < stack_count && !failed; i++)
		failed = fit_stack(profile, i, &stacks[i]);
	for (size_t i = 0; i < profile->samples.count && !failed; i++) {
		struct profile_sample sample = profile->samples.items[i];
		struct fitted *task = &tasks[sample.task], *stack = &stacks[sample.stack];

		/* An exec can change a task's program and leave its name. */
		if (!task->is_done || task->executable != executables[i]) {
			*task = (struct fitted){.executable = executables[i], .is_done = true};
			failed = fit_task(
				backend, job,
				labels_to_send(backend, &profile->tasks.items[sample.task]), task);
		}
		for (size_t j = 0; j < PUSH_TRIMS; j++)
			job->counters->trimmed_samples[j] += task->trimmed[j] || stack->trimmed[j];
		sample.task = task->index;
		sample.stack = stack->index;
		samples[i] = (struct push_sample){sample, task->executable};
	}
	return failed;
}
