/* Writes the viewer's page around its data, which user/viewer/payload.js unpacks. */
#pragma once

#include <jansson.h>

#include "base/writer.h"
#include "profile/weight.h"

struct page_data {
	json_t *header;	       /* NULL if it could not be built */
	struct writer numbers; /* in memory: the large tables, as LEB128 */
	const char *page;      /* what user/viewer/assemble.sh made; NULL for the plain viewer */
};

void page_data_deinit(struct page_data *data);

/* Appends `item`, which it takes. If either is NULL or memory runs out, `*array` becomes NULL. */
void page_append(json_t **array, json_t *item);

/* An array of `item` for each `i` below `count`, or NULL. `i` is a name to declare. */
#define page_list(i, count, item)                                                                  \
	({                                                                                         \
		json_t *list_ = json_array();                                                      \
		for (size_t i = 0; (i) < (count); (i)++)                                           \
			page_append(&list_, item);                                                 \
		list_;                                                                             \
	})

/* Like page_append(), for a member of the header. */
void page_set(struct page_data *data, const char *key, json_t *value);

/* Describes a quantity as user/viewer/format.js needs it. NULL without memory. */
json_t *page_quantity(enum quantity quantity);

/* Returns 0 or -ENOMEM. */
int page_write(struct page_data *data, struct writer *out);
