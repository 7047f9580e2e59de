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
	queue_push(list, record);
	list->bytes += record->bytes;
}

struct record *record_list_pop(struct record_list *list)
{
	struct record *record = queue_pop(list);

	if (record)
		list->bytes -= record->bytes;
	return record;
}

void record_list_move(struct record_list *to, struct record_list *from)
{
	queue_move(to, from);
	to->bytes += from->bytes;
	from->bytes = 0;
}

void record_list_clear(struct record_list *list)
{
	queue_drain(record, list)
		free(record);
	list->bytes = 0;
}
