#include "support/memory_image.h"

#include <errno.h>

#define PAGE READER_PAGE_BYTES
#define FIRST_ADDED 0x7f0000000000ULL
#define ALIGNMENT 64
#define RUN_HEADER_BYTES 12

void memory_image_deinit(struct memory_image *image)
{
	map_for_each(entry, &image->pages)
		free(entry->value);
	map_deinit(&image->pages);
}

static uint8_t *mapped_page(struct memory_image *image, uint64_t address)
{
	uint8_t *page = map_get(&image->pages, address / PAGE);

	if (!page && (!(page = calloc(1, PAGE)) || map_put(&image->pages, address / PAGE, page)))
		abort();
	return page;
}

void memory_image_write(struct memory_image *image, uint64_t address, const void *bytes,
			size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t offset = (address + done) % PAGE;
		uint8_t *page = mapped_page(image, address + done);

		part = MIN(size - done, PAGE - offset);
		if (bytes)
			memcpy(page + offset, (const uint8_t *)bytes + done, part);
	}
}

void memory_image_set(struct memory_image *image, uint64_t address, uint64_t value, size_t size)
{
	memory_image_write(image, address, &value, MIN(size, sizeof(value)));
}

uint64_t memory_image_add(struct memory_image *image, const void *bytes, size_t size)
{
	uint64_t address = FIRST_ADDED + image->added;

	memory_image_write(image, address, bytes, size);
	image->added += (size / ALIGNMENT + 1) * ALIGNMENT;
	return address;
}

size_t memory_image_read(const struct memory_image *image, uint64_t address, void *to, size_t size)
{
	size_t done = 0;

	for (const uint8_t *page;
	     done < size && (page = map_get(&image->pages, (address + done) / PAGE));) {
		size_t offset = (address + done) % PAGE, part = MIN(size - done, PAGE - offset);

		memcpy((uint8_t *)to + done, page + offset, part);
		done += part;
	}
	return done;
}

static ssize_t replay(struct runtime_reader *reader, uint64_t address, void *to, size_t size)
{
	size_t got = memory_image_read(reader->source, address, to, size);

	return got || !size ? (ssize_t)got : -EFAULT;
}

struct runtime_reader memory_image_reader(struct memory_image *image)
{
	static const struct logger silent;
	struct runtime_reader reader;

	runtime_reader_init(&reader, 0, 0, 0, &silent);
	reader.fetch = replay;
	reader.source = image;
	return reader;
}

static ssize_t capture(struct runtime_reader *reader, uint64_t address, void *to, size_t size)
{
	struct memory_image *image = reader->source;
	ssize_t got = image->fetch(reader, address, to, size);

	memory_image_write(image, address, to, MAX(got, 0));
	return got;
}

void memory_image_capture(struct memory_image *image, struct runtime_reader *reader)
{
	image->fetch = reader->fetch;
	reader->fetch = capture;
	reader->source = image;
	runtime_reader_forget(reader);
}

/* Zeros are left out, so that a fuzzer's mutations fall on what was read. */
static void save_page(uint64_t address, const uint8_t *page, FILE *file)
{
	bool is_mapped = false;

	for (uint32_t start = 0, end; start < PAGE; start = end) {
		end = start + 1;
		if (!page[start] && (is_mapped || end < PAGE))
			continue;
		for (uint32_t at = end; at < PAGE && at <= end + 2 * RUN_HEADER_BYTES; at++)
			end = page[at] ? at + 1 : end;
		fwrite(&(uint64_t){address + start}, sizeof(uint64_t), 1, file);
		fwrite(&(uint32_t){end - start}, sizeof(uint32_t), 1, file);
		fwrite(page + start, end - start, 1, file);
		is_mapped = true;
	}
}

void memory_image_save(const struct memory_image *image, FILE *file)
{
	map_for_each(entry, &image->pages)
		save_page(entry->key * PAGE, entry->value, file);
}

void memory_image_load(struct memory_image *image, struct cursor bytes)
{
	while (cursor_left(&bytes) > RUN_HEADER_BYTES) {
		uint64_t address = cursor_uint(&bytes, sizeof(uint64_t));
		size_t size = cursor_uint(&bytes, sizeof(uint32_t));

		size = MIN(size, cursor_left(&bytes));
		memory_image_write(image, address, cursor_take(&bytes, size), size);
	}
}
