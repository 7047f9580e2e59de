#include "collector/delivery/occurrences.h"

#include <sys/eventfd.h>

#include "base/strings.h"
#include "base/text.h"
#include "base/util.h"

struct occurrence *occurrence_create(const void *bytes, size_t size)
{
	struct occurrence *occurrence = calloc(1, sizeof(*occurrence) + size);

	if (!occurrence)
		return NULL;
	occurrence->shown = (struct bd_occurrence){
		.size = sizeof(occurrence->shown), .event = "", .comm = "", .container = ""};
	occurrence->size = size;
	if (size)
		memcpy(occurrence->bytes, bytes, size);
	return occurrence;
}

void occurrence_destroy(struct occurrence *occurrence)
{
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
	const char **texts[] = {&task.process_name,   &task.cgroup, &task.container_id,
				&task.container_name, &task.pod,    &task.pod_namespace,
				&task.labels};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = occurrence_text(occurrence, *texts[i]);
	task.comm = occurrence->shown.comm;
	occurrence->task = task;
	occurrence->shown.task = &occurrence->task;
	occurrence->shown.container =
		*task.container_name ? task.container_name : task.container_id;
}

void occurrence_queue_init(struct occurrence_queue *queue, int wake_fd, size_t limit)
{
	*queue = (struct occurrence_queue){.wake_fd = wake_fd, .limit = limit};
	pthread_mutex_init(&queue->lock, NULL);
}

void occurrence_queue_deinit(struct occurrence_queue *queue)
{
	occurrence_queue_deliver(queue, NULL, NULL);
	pthread_mutex_destroy(&queue->lock);
}

void occurrence_queue_push(struct occurrence_queue *queue, struct occurrence *occurrence)
{
	pthread_mutex_lock(&queue->lock);

	bool was_empty = !queue->count, has_room = queue->count < queue->limit;

	if (has_room) {
		occurrence->next = NULL;
		*(was_empty ? &queue->first : &queue->last->next) = occurrence;
		queue->last = occurrence;
		queue->count++;
	} else {
		queue->unread++;
	}
	pthread_mutex_unlock(&queue->lock);
	if (!has_room)
		occurrence_destroy(occurrence);
	if (was_empty)
		eventfd_write(queue->wake_fd, 1);
}

static void show(struct occurrence *occurrence, bd_occurrence_fn *callback, void *context)
{
	struct bd_occurrence *shown = &occurrence->shown;
	struct event_fields decoded;

	shown->fields = occurrence->fields.items;
	shown->field_count = occurrence->fields.count;
	if (occurrence->spec) {
		event_spec_decode(occurrence->spec, occurrence->bytes, occurrence->size, &decoded);
		shown->fields = decoded.items;
		shown->field_count = decoded.count;
	}
	shown->frames = occurrence->frames.items;
	shown->frame_count = occurrence->frames.count;
	callback(context, shown);
	shown->fields = NULL;
}

void occurrence_queue_deliver(struct occurrence_queue *queue, bd_occurrence_fn *callback,
			      void *context)
{
	pthread_mutex_lock(&queue->lock);

	struct occurrence *first = TAKE(queue->first);
	const struct bd_field fields[] = {
		{.name = "cause", .kind = BD_FIELD_TEXT, .text = "unread"},
		{.name = "count", .kind = BD_FIELD_UNSIGNED, .number = queue->unread},
	};
	struct bd_occurrence loss = {
		.size = sizeof(loss),
		.kind = BD_OCCURRENCE_LOSS,
		.event = "lost",
		.comm = "",
		.container = "",
		.fields = fields,
		.field_count = ARRAY_SIZE(fields),
	};

	queue->count = 0;
	queue->unread = 0;
	pthread_mutex_unlock(&queue->lock);
	for (struct occurrence *occurrence = first, *next; occurrence; occurrence = next) {
		next = occurrence->next;
		loss.time = occurrence->shown.time;
		if (callback)
			show(occurrence, callback, context);
		occurrence_destroy(occurrence);
	}
	if (callback && fields[1].number)
		callback(context, &loss);
}
