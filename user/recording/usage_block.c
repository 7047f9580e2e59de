#include "recording/usage_block.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "recording/block.h"

/* The block is looked for in the file's last bytes: at first so many, and then ever more. */
#define FIRST_TAIL (4 * KIB)

enum {
	USAGE_RUN,
	USAGE_PARTS,
	USAGE_CONTAINERS,
	USAGE_STEP,
	USAGE_CONTAINER,
	USAGE_NS,
};

void usage_block_put(struct table_writer *table, const struct usage *usage)
{
	table_put(table, USAGE_RUN, usage->step);
	table_put(table, USAGE_RUN, usage->samples);
	vec_for_each(part, &usage->coverage) {
		table_put(table, USAGE_PARTS, part->start);
		table_put(table, USAGE_PARTS, part->end - part->start);
	}
	vec_for_each(container, &usage->containers) {
		const string_id names[] = {container->name, container->pod,
					   container->pod_namespace};

		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			table_put_text(table, USAGE_CONTAINERS,
				       strings_get(&usage->strings, names[i]));
	}
	vec_for_each(row, &usage->rows) {
		table_put_delta(table, USAGE_STEP, row->start / usage->step);
		table_put(table, USAGE_CONTAINER, row->container);
		table_put(table, USAGE_NS, row->ns);
	}
}

static int get_usage(struct table_reader *table, struct usage *usage)
{
	int err = 0;

	usage->step = table_get(table, USAGE_RUN, INT64_MAX);
	usage->samples = table_get(table, USAGE_RUN, INT64_MAX);
	table->failed |= !usage->step;
	while (!err && !table->failed && cursor_left(&table->columns[USAGE_PARTS])) {
		struct covered_part part = {table_get(table, USAGE_PARTS, INT64_MAX), 0, 0};

		part.end = part.start + table_get(table, USAGE_PARTS, INT64_MAX - part.start);
		err = vec_push(&usage->coverage, part);
	}
	while (!err && !table->failed && cursor_left(&table->columns[USAGE_CONTAINERS])) {
		const char *name = table_get_text(table, USAGE_CONTAINERS);
		const char *pod = table_get_text(table, USAGE_CONTAINERS);
		int index = usage_intern_container(usage, name, pod,
						   table_get_text(table, USAGE_CONTAINERS));

		err = MIN(index, 0);
	}
	for (; !err && !table->failed && table->row < table->end; table->row++) {
		uint64_t step = table_get_delta(table, USAGE_STEP);
		const struct usage_row row = {step * usage->step,
					      table_get(table, USAGE_NS, INT64_MAX),
					      table_get(table, USAGE_CONTAINER, UINT32_MAX)};

		table->failed |=
			step > INT64_MAX / usage->step || row.container >= usage->containers.count;
		err = vec_push(&usage->rows, row);
	}
	return err ?: table->failed ? -ENODATA : 0;
}

static int read_block_at(int fd, uint64_t offset, struct usage *usage)
{
	CLEANUP(source_deinit) struct source source = source_from_fd(fd);
	CLEANUP(block_reader_deinit) struct block_reader blocks = {.source = &source};
	struct table_reader table;
	struct block block;

	if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
		return last_errno();

	int found = block_read(&blocks, &block);

	if (found <= 0 || block.kind != BLOCK_USAGE)
		return MIN(found, 0) ?: -ENODATA;
	table_open(&table, block.payload);
	return get_usage(&table, usage);
}

int usage_block_read(int fd, struct usage *usage)
{
	struct stat status;

	if (fstat(fd, &status))
		return last_errno();
	for (uint64_t wanted = FIRST_TAIL; wanted <= BLOCK_MAX; wanted *= 8) {
		uint64_t size = MIN(wanted, (uint64_t)status.st_size),
			 start = status.st_size - size;
		AUTO_FREE uint8_t *tail = malloc(size + 1);
		int err = tail ? read_exactly_at(fd, tail, size, start) : -ENOMEM;

		if (err)
			return err;

		int at = block_find_last(tail, size, BLOCK_USAGE);

		if (at >= 0) {
			err = read_block_at(fd, start + at, usage);
			if (err)
				usage_deinit(usage);
			return err;
		}
		if (!start)
			break;
	}
	return -ENODATA;
}
