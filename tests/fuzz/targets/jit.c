/* Perf maps and jitdump files, read as they grow, and the names that are made of them. */
#include "fuzz/fuzz.h"
#include "runtime/perf_map/dialect.h"
#include "runtime/perf_map/stream.h"
#include "runtime/table.h"

#define LOOKED_UP_MAX 16

static size_t look_up(const struct jit_table *table, uint64_t address,
		      const struct runtime *runtime)
{
	const char *raw = jit_table_find(table, address, now_ns(), UINT64_MAX);
	struct jit_name name;

	fuzz_touch_text(jit_table_find(table, address, 0, 1000));
	if (!raw)
		return 0;
	MUST(strlen(raw) <= JIT_NAME_MAX);
	jit_name_parse(&name, runtime, raw);
	fuzz_touch_text(name.line.name);
	fuzz_touch_text(name.line.system_name);
	fuzz_touch_text(name.line.file);
	return 1;
}

/* The first byte chooses the runtime, and how much of the file the first reading finds. */
static size_t read_growing(enum jit_format format, const uint8_t *data, size_t size)
{
	static const struct runtime *const writers[] = {NULL, &v8_runtime, &hotspot_runtime,
							&beam_runtime};
	struct cursor in = cursor_over(data, size);
	uint8_t choice = cursor_u8(&in);
	const struct runtime *runtime = writers[choice % ARRAY_SIZE(writers)];
	struct jit_stream stream = {format,
				    .snapshots = format == JIT_MAP && runtime == &hotspot_runtime};
	const size_t sizes[] = {cursor_left(&in) * choice / UINT8_MAX, cursor_left(&in)};
	uint64_t addresses[LOOKED_UP_MAX];
	struct jit_table table = {0};
	size_t count = 0, named = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		AUTO_CLOSE int fd = fuzz_file(data + in.at, sizes[i]);
		struct jit_batch batch = {0};

		MUST(jit_stream_read(&stream, fd, &batch) == 0);
		MUST(stream.damage || stream.offset <= sizes[i]);
		for (struct jit_entry *at = batch.first; at && count < LOOKED_UP_MAX; at = at->next)
			addresses[count++] = at->start + at->size / 2;
		MUST(jit_table_add(&table, &batch, 8 * KIB) == 0);
	}
	while (count)
		named += look_up(&table, addresses[--count], runtime);
	jit_table_deinit(&table);
	return named;
}

FUZZ_TARGET(perf_map)
{
	return read_growing(JIT_MAP, data, size);
}

FUZZ_TARGET(jitdump)
{
	return read_growing(JIT_DUMP, data, size);
}
