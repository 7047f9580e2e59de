#include "export/html_page.h"

#include <zlib.h>

/* Past this level, a large profile takes several times as long to become a little smaller. */
#define COMPRESSION_LEVEL 3
/* Someone is waiting for a server's page. This takes half the time, for 2% more bytes. */
#define SERVED_COMPRESSION_LEVEL 1

static const char data_marker[] = "<!-- DATA -->";
static const unsigned char page[] = {
#include "viewer.html.bytes"
};

void page_data_deinit(struct page_data *data)
{
	json_decref(data->header);
	writer_deinit(&data->numbers);
}

void page_append(json_t **array, json_t *item)
{
	if (json_array_append_new(*array, item))
		json_decref(TAKE(*array));
}

void page_set(struct page_data *data, const char *key, json_t *value)
{
	if (json_object_set_new(data->header, key, value))
		json_decref(TAKE(data->header));
}

static int collect_json(const char *text, size_t size, void *out)
{
	writer_bytes(out, text, size);
	return 0;
}

json_t *page_quantity(enum quantity quantity)
{
	return json_pack("{ss sb}", "name", quantity_name(quantity), "isTime",
			 quantity == QUANTITY_NANOSECONDS);
}

int page_write(struct page_data *data, struct writer *out)
{
	CLEANUP(writer_deinit) struct writer plain = writer_to_memory();
	const char *text = data->page ?: (const char *)page, *marker = strstr(text, data_marker);
	AUTO_FREE unsigned char *packed = NULL;
	uLongf packed_size;

	if (!data->header || writer_flush(&data->numbers) ||
	    json_dump_callback(data->header, collect_json, &plain, JSON_COMPACT))
		return -ENOMEM;
	writer_char(&plain, '\0');
	writer_bytes(&plain, data->numbers.buffer.items, data->numbers.buffer.count);

	packed_size = compressBound(plain.buffer.count);
	packed = malloc(packed_size);
	if (writer_flush(&plain) || !packed ||
	    compress2(packed, &packed_size, (const Bytef *)plain.buffer.items, plain.buffer.count,
		      data->page ? SERVED_COMPRESSION_LEVEL : COMPRESSION_LEVEL) != Z_OK)
		return -ENOMEM;

	writer_bytes(out, text, marker - text);
	writer_text(out, "<script id=\"data\" type=\"application/octet-stream\">");
	writer_base64(out, packed, packed_size);
	writer_text(out, "</script>");
	writer_text(out, marker + strlen(data_marker));
	return 0;
}
