#include "event/record.h"

struct record *record_create(enum record_kind kind, uint64_t time, size_t extra)
{
	struct record *record = malloc(sizeof(*record) + extra);

	if (record)
		*record = (struct record){.bytes = sizeof(*record) + extra,
					  .kind = kind,
					  .time = time,
					  .sample = {0}};
	return record;
}

void record_list_push(struct record_list *list, struct record *record)
{
	struct record_list one = {record, record, record->bytes};

	record->next = NULL;
	record_list_move(list, &one);
}

struct record *record_list_pop(struct record_list *list)
{
	struct record *record = list->first;

	if (record) {
		list->first = record->next;
		list->bytes -= record->bytes;
	}
	return record;
}

void record_list_move(struct record_list *to, struct record_list *from)
{
	if (!from->first)
		return;
	if (to->first)
		to->last->next = from->first;
	else
		to->first = from->first;
	to->last = from->last;
	to->bytes += from->bytes;
	*from = (struct record_list){0};
}

void record_list_clear(struct record_list *list)
{
	while (list->first)
		free(record_list_pop(list));
}
