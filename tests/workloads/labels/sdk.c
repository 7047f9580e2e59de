#include "sdk.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct record {
	uint8_t trace_id[16], span_id[8];
	volatile uint8_t valid, flags;
	volatile uint16_t size;
	uint8_t attributes[612];
};

static __thread struct record record;
__thread struct record *otel_thread_ctx_v1;

static struct {
	char signature[8];
	uint32_t version, size;
	_Atomic uint64_t published_at;
	uint8_t *payload;
} * context;
static uint8_t keys[80];
static size_t keys_size;
static int key_count;

/* Writes a field of less than 128 bytes, which may be in place already. Returns its size. */
static size_t field(uint8_t *out, int number, const void *bytes, size_t size)
{
	memmove(out + 2, bytes, size);
	out[0] = number << 3 | 2;
	out[1] = size;
	return size + 2;
}

static size_t attribute(uint8_t *out, const char *key, int type, const void *value, size_t size)
{
	size_t used = field(out, 1, key, strlen(key));

	used += field(out + used, 2, out + used, field(out + used, type, value, size));
	return field(out, 2, out, used);
}

int sdk_add_key(const char *name)
{
	if (!context) {
		int fd = memfd_create("OTEL_CTX", MFD_CLOEXEC);

		if (fd < 0 || ftruncate(fd, 4096))
			abort();
		context = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
		close(fd);
		memcpy(context->signature, "OTEL_CTX", sizeof(context->signature));
		context->version = 2;
		context->payload = (uint8_t *)(context + 1);
	}
	context->published_at = 0;
	keys_size += field(keys + keys_size, 1, keys + keys_size,
			   field(keys + keys_size, 1, name, strlen(name)));
	context->size = attribute(context->payload, "threadlocal.schema_version", 1, "tls_v1", 6);
	context->size += attribute(context->payload + context->size,
				   "threadlocal.attribute_key_map", 5, keys, keys_size);
	context->published_at = ++key_count;
	return key_count - 1;
}

void sdk_begin(unsigned char trace, unsigned char span)
{
	otel_thread_ctx_v1 = &record;
	memset(record.trace_id, trace, sizeof(record.trace_id));
	memset(record.span_id, span, sizeof(record.span_id));
	record.size = 0;
	atomic_signal_fence(memory_order_seq_cst);
	record.valid = 1;
}

void sdk_set(int key, const char *value)
{
	uint8_t *entry = record.attributes + record.size;

	entry[0] = key;
	entry[1] = strlen(value);
	memcpy(entry + 2, value, entry[1]);
	atomic_signal_fence(memory_order_seq_cst);
	record.size += 2 + entry[1];
}

void sdk_end(void)
{
	record.valid = 0;
}
