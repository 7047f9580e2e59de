#include "collector/delivery/occurrences.h"

#include "base/strings.h"
#include "base/text.h"
#include "base/util.h"

struct occurrence *occurrence_create(const void *bytes, size_t size)
{
	struct occurrence *occurrence = calloc(1, sizeof(*occurrence) + size);

	if (!occurrence)
		return NULL;
	occurrence->mail = (struct mail){.destroy = occurrence_destroy, .size = 1};
	occurrence->shown = (struct bd_occurrence){
		.size = sizeof(occurrence->shown), .event = "", .comm = "", .container = ""};
	occurrence->size = size;
	if (size)
		memcpy(occurrence->bytes, bytes, size);
	return occurrence;
}

void occurrence_destroy(void *self)
{
	struct occurrence *occurrence = self;

	vec_for_each(text, &occurrence->texts)
		free(*text);
	vec_free(&occurrence->texts);
	vec_free(&occurrence->fields);
	vec_free(&occurrence->frames);
	free(occurrence);
}

const char *occurrence_text(struct occurrence *occurrence, const char *text)
{
	char clean[STRING_MAX];
	char *copy = text_clean(clean, sizeof(clean), text, strlen(text)) ? strdup(clean) : NULL;

	if (copy && !vec_push(&occurrence->texts, copy))
		return copy;
	free(copy);
	return "";
}

void occurrence_set_task(struct occurrence *occurrence, struct bd_task task)
{
	const char **texts[] = {&task.comm,	     &task.process_name,   &task.cgroup,
				&task.container_id,  &task.container_name, &task.pod,
				&task.pod_namespace, &task.labels,	   &task.image,
				&task.program_labels};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = occurrence_text(occurrence, *texts[i]);
	occurrence->shown.comm = task.comm;
	occurrence->task = task;
	occurrence->shown.task = &occurrence->task;
	occurrence->shown.container =
		*task.container_name ? task.container_name : task.container_id;
}

static void show(struct occurrence *occurrence, bd_occurrence_fn *callback, void *context)
{
	struct bd_occurrence *shown = &occurrence->shown;
	struct event_fields decoded;

	shown->fields = occurrence->fields.items;
	shown->field_count = occurrence->fields.count;
	if (occurrence->spec) {
		event_format_decode(&occurrence->spec->format, occurrence->bytes, occurrence->size,
				    &decoded);
		shown->fields = decoded.items;
		shown->field_count = decoded.count;
	}
	shown->frames = occurrence->frames.items;
	shown->frame_count = occurrence->frames.count;
	callback(context, shown);
	shown->fields = NULL;
}

static void show_unread(uint64_t count, uint64_t time, bd_occurrence_fn *callback, void *context)
{
	const struct bd_field fields[] = {
		{.name = "cause", .kind = BD_FIELD_TEXT, .text = "unread"},
		{.name = "count", .kind = BD_FIELD_UNSIGNED, .number = count},
	};
	const struct bd_occurrence loss = {
		.size = sizeof(loss),
		.kind = BD_OCCURRENCE_LOSS,
		.time = time,
		.event = "lost",
		.comm = "",
		.container = "",
		.fields = fields,
		.field_count = ARRAY_SIZE(fields),
	};

	callback(context, &loss);
}

void occurrences_deliver(struct mailbox *mailbox, bd_occurrence_fn *callback, void *context)
{
	struct mail_queue taken = mailbox_take(mailbox, MAIL_OCCURRENCES);
	uint64_t time = 0;

	queue_drain(mail, &taken) {
		struct occurrence *occurrence = (struct occurrence *)mail;

		time = occurrence->shown.time;
		if (callback)
			show(occurrence, callback, context);
		occurrence_destroy(occurrence);
	}
	if (callback && taken.lost)
		show_unread(taken.lost, time, callback, context);
}
