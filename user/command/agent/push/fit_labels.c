/*
 * A store makes a series of each set of a sample's labels, and refuses a profile whose labels it
 * dislikes. A program chooses its own, so they are bounded and renamed here.
 */
#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "command/agent/push/batch.h"

#define MAX_VALUES 100

/* Letters, digits, underscores and OTLP's dots, and no name that the series has already. */
static void fit_key(const struct backend *backend, const struct push_job *job, const char *key,
		    char out[LABEL_KEY_MAX + 1])
{
	char plain[LABEL_KEY_MAX + 1 - sizeof(LABEL_RENAMED) - 4];

	otlp_type_name(plain, sizeof(plain), key);
	for (size_t i = 1; backend == &otlp_backend && !isdigit((unsigned char)*key) && plain[i];
	     i++)
		plain[i] = key[i] == '.' ? '.' : plain[i];
	snprintf(out, LABEL_KEY_MAX + 1, "%s%s",
		 text_starts_with(plain, "__") || push_label_is_taken(job->config, plain)
			 ? LABEL_RENAMED
			 : "",
		 plain);
}

int fit_labels(const struct backend *backend, struct push_job *job, uint64_t process,
	       struct profile_task *task, struct fitted_labels *fitted)
{
	/* The image takes a place too. */
	size_t room = backend->max_labels - MIN(backend->max_labels, job->config->label_count + 1);
	struct label_set given, kept;
	struct span_link link;

	label_set_read(&given, profile_string(job->profile, task->program_labels));
	link = span_link_of(&given);
	kept.count = 0;
	*fitted = (struct fitted_labels){0};
	for (struct label *label = given.items; label < given.items + given.count; label++) {
		char key[LABEL_KEY_MAX + 1];

		/* Pyroscope keeps a span's id beside its series, and OTLP has links for both ids.
		 */
		if (label == link.trace && !backend->describes_processes)
			continue;
		if (label == link.trace ||
		    (label == link.span && (link.trace || !backend->describes_processes))) {
			label_set_add(&kept, label->key, strlen(label->key), label->value,
				      strlen(label->value));
			continue;
		}
		if (!room) {
			fitted->is_trimmed = true;
			continue;
		}
		room--;
		fitted->is_trimmed |=
			!label_census_admits(&job->sets->census, process, MAX_VALUES, label);
		fit_key(backend, job, label->key, key);
		label_set_add(&kept, key, strlen(key), label->value, strlen(label->value));
		fitted->series = hash_pair(hash_pair(fitted->series, hash_bytes(key, strlen(key))),
					   hash_bytes(label->value, strlen(label->value)));
	}

	int text = label_set_intern(&kept, job->profile);

	task->program_labels = MAX(text, 0);
	return MIN(text, 0);
}
