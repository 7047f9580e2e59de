/*
 * The labels of a program, as a runtime that has no frames. Its walk in BPF copies them at each
 * sample. Its readings fetch what that copy lacks: the names of OpenTelemetry's keys, and those of
 * Go's constant strings whose pages were absent.
 */
#include "runtime/interpreter.h"
#include "runtime/labels/decode.h"
#include "runtime/labels/source.h"
#include "runtime/table.h"

/* After each reading that finds nothing new, samples go on without one for twice as long. */
#define PAUSE_MIN_NS (10 * NS_PER_MS)
#define PAUSE_MAX_NS (5 * NS_PER_S)
/* A short process's first samples are wanted while it can still be read. */
#define YOUNG_NS (300 * NS_PER_MS)

struct labels_state {
	struct label_knowledge known;
	uint64_t context; /* the process context's address, once it has been found */
	uint64_t retry_at, pause;
	bool is_wanted;
};

static void init(struct runtime_process *process)
{
	process->hurry_until = process->seen_at + YOUNG_NS;
}

static void deinit(struct runtime_process *process)
{
	label_knowledge_deinit(&((struct labels_state *)process->state)->known);
}

static int find_labels(struct runtime_process *process, const struct record *sample, bool may_wait,
		       struct label_set *set)
{
	struct labels_state *state = process->state;
	struct label_source source;

	memcpy(&source, process->interpreter->own, sizeof(source));
	state->known.constants = process->interpreter->base + source.constants;
	state->known.constants_size = source.constants_size;
	if (labels_decode(sample->sample.labels, &state->known, set) || !may_wait ||
	    *process->host->now < state->retry_at)
		return STEP_DONE;
	state->is_wanted = true;
	return STEP_NEEDS_READING;
}

static void free_reading(void *reading)
{
	label_knowledge_deinit(&((struct labels_state *)reading)->known);
	free(reading);
}

/* A reading is a state of its own, with just what is wanted. */
static void *begin_reading(struct runtime_process *process,
			   const struct space *space __attribute__((unused)))
{
	struct labels_state *state = process->state;
	struct labels_state *reading = state->is_wanted ? calloc(1, sizeof(*reading)) : NULL;

	if (!reading)
		return NULL;
	reading->context = state->context;
	reading->known.wants_keys = state->known.wants_keys;
	state->is_wanted = state->known.wants_keys = false;
	vec_for_each(string, &state->known.strings) {
		if (!string->is_read && vec_push(&reading->known.strings, *string))
			break;
	}
	return reading;
}

static void read_process(void *own, struct runtime_reader *reader)
{
	struct labels_state *reading = own;
	struct label_knowledge *known = &reading->known;

	vec_for_each(string, &known->strings)
		string->is_read = runtime_read(reader, string->address, string->bytes,
					       string->size) == string->size;
	if (!known->wants_keys)
		return;
	reading->context = reading->context ?: process_context_find(reader);
	process_context_read(reader, reading->context, &known->keys);
	if (!known->keys.count)
		reading->context = 0;
}

static int end_reading(struct runtime_process *process, void *own)
{
	struct labels_state *state = process->state, *reading = own;
	bool has_news = reading->known.keys.count > state->known.keys.count;

	/* Keys are only ever added. */
	if (has_news) {
		struct attribute_keys old = state->known.keys;

		state->known.keys = reading->known.keys;
		reading->known.keys = old;
	}
	vec_for_each(fresh, &reading->known.strings) {
		vec_for_each(string, &state->known.strings) {
			if (string->address == fresh->address && string->size == fresh->size)
				*string = *fresh;
		}
		has_news |= fresh->is_read;
	}
	state->context = reading->context;
	state->pause = has_news ? 0 : MIN(MAX(2 * state->pause, PAUSE_MIN_NS), PAUSE_MAX_NS);
	state->retry_at = *process->host->now + state->pause;
	/* The samples that have waited say again what they want. */
	state->is_wanted = false;
	free_reading(reading);
	return 0;
}

static const struct interpreter_type source_type = {
	.walk = RUNTIME_LABELS,
	.is_aside = true,
	.recognise = label_source_recognise,
};

const struct runtime labels_runtime = {
	.name = "labels",
	.state_size = sizeof(struct labels_state),
	.init = init,
	.deinit = deinit,
	.find_labels = find_labels,
	.begin_reading = begin_reading,
	.read = read_process,
	.end_reading = end_reading,
	.free_reading = free_reading,
	.interpreter = &source_type,
};
