#include "runtime/labels/process_context.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/protobuf_fields.h"
#include "profile/labels.h"

#define SIGNATURE "OTEL_CTX"
#define VERSION 2
#define KEY_MAP "threadlocal.attribute_key_map"
#define PAYLOAD_BYTES_MAX (256 * KIB)
#define MAPS_LINES_MAX (1 << 18)
/* An update takes microseconds. */
#define READ_TRIES 4

/* Fields of the messages ProcessContext, KeyValue, AnyValue and ArrayValue. */
enum {
	CONTEXT_ATTRIBUTE = 2,
	PAIR_KEY = 1,
	PAIR_VALUE = 2,
	VALUE_STRING = 1,
	VALUE_ARRAY = 5,
	ARRAY_ITEM = 1,
};

struct context_header {
	char signature[8];
	uint32_t version, payload_size;
	uint64_t published_at; /* 0 during an update */
	uint64_t payload;
};

static bool read_header(struct runtime_reader *reader, uint64_t address,
			struct context_header *header)
{
	return runtime_read(reader, address, header, sizeof(*header)) == sizeof(*header) &&
	       memcmp(header->signature, SIGNATURE, sizeof(header->signature)) == 0 &&
	       header->version == VERSION;
}

static bool names_context(const char *line)
{
	return strstr(line, " [anon_shmem:" SIGNATURE "]") ||
	       strstr(line, " [anon:" SIGNATURE "]") || strstr(line, " /memfd:" SIGNATURE);
}

uint64_t process_context_find(struct runtime_reader *reader)
{
	AUTO_CLOSE int fd =
		runtime_open_in_thread(runtime_reader_proc(reader), reader->tid, "maps", O_RDONLY);
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	struct context_header header;
	uint64_t found = 0;
	char line[256];

	if (!maps)
		return 0;
	take_fd(&fd);
	for (int i = 0; !found && i < MAPS_LINES_MAX && fgets(line, sizeof(line), maps); i++) {
		uint64_t start = strtoull(line, NULL, 16);

		if (names_context(line) && read_header(reader, start, &header))
			found = start;
	}
	fclose(maps);
	return found;
}

/* The first field of a message that has this number and holds bytes. Empty if there is none. */
static struct cursor bytes_of(struct cursor message, unsigned int number)
{
	struct cursor value;

	proto_next(&message, number, WIRE_BYTES, &value);
	return value;
}

static void add_keys(struct cursor array, struct attribute_keys *keys)
{
	for (struct cursor item; keys->count < ATTRIBUTE_KEYS_MAX &&
				 proto_next(&array, ARRAY_ITEM, WIRE_BYTES, &item);) {
		struct cursor name = bytes_of(item, VALUE_STRING);
		int id = strings_intern_bytes(&keys->strings, (const char *)name.data,
					      MIN(name.size, LABEL_KEY_MAX + 1));

		if (id < 0)
			return;
		keys->names[keys->count++] = id;
	}
}

static void parse_payload(struct cursor payload, struct attribute_keys *keys)
{
	for (struct cursor pair; proto_next(&payload, CONTEXT_ATTRIBUTE, WIRE_BYTES, &pair);) {
		struct cursor key = bytes_of(pair, PAIR_KEY);

		if (key.size == strlen(KEY_MAP) && memcmp(key.data, KEY_MAP, key.size) == 0)
			return add_keys(bytes_of(bytes_of(pair, PAIR_VALUE), VALUE_ARRAY), keys);
	}
}

void process_context_read(struct runtime_reader *reader, uint64_t address,
			  struct attribute_keys *keys)
{
	struct context_header before, after;

	for (int i = 0; i < READ_TRIES && read_header(reader, address, &before); i++) {
		if (!before.published_at || before.payload_size > PAYLOAD_BYTES_MAX)
			continue;

		AUTO_FREE void *payload = malloc(before.payload_size + 1);

		atomic_thread_fence(memory_order_seq_cst);
		if (!payload || runtime_read(reader, before.payload, payload,
					     before.payload_size) != before.payload_size)
			continue;
		atomic_thread_fence(memory_order_seq_cst);
		if (read_header(reader, address, &after) &&
		    memcmp(&before, &after, sizeof(after)) == 0)
			return parse_payload(cursor_over(payload, before.payload_size), keys);
	}
}
