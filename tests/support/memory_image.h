/*
 * A sparse copy of a process's memory, in which a runtime's reader or a walk can run with no
 * process and no privileges. A test generates one, or captures it from a process of its own.
 *
 *	struct memory_image image = {0};
 *	uint64_t name = memory_image_add(&image, "run", 4);
 *	CLEANUP(runtime_reader_deinit) struct runtime_reader reader = memory_image_reader(&image);
 *
 * As bytes, an image is a series of runs: an address of 8 bytes, a size of 4, and the contents, all
 * little-endian. A page that a run touches is mapped, and is zero wherever no run lies.
 * tests/fuzz/seeds/memory.py writes the same form. Running out of memory ends the program.
 */
#pragma once

#include <stdio.h>

#include "base/cursor.h"
#include "base/map.h"
#include "runtime/reader.h"

/* No process has memory here. A test keeps what its reader starts from at this address. */
#define IMAGE_NOTES 0xffff800000000000ULL

/* A zeroed one is empty. */
struct memory_image {
	struct map pages;
	uint64_t added; /* the bytes that memory_image_add() has handed out */
	ssize_t (*fetch)(struct runtime_reader *reader, uint64_t address, void *to, size_t size);
};

void memory_image_deinit(struct memory_image *image);

void memory_image_write(struct memory_image *image, uint64_t address, const void *bytes,
			size_t size);
/* Writes the low `size` bytes of a number. */
void memory_image_set(struct memory_image *image, uint64_t address, uint64_t value, size_t size);
/* Places an object at a new address, aligned to 64 bytes. NULL gives zeros. */
uint64_t memory_image_add(struct memory_image *image, const void *bytes, size_t size);
/* Returns how many bytes it has read, up to the first page that is not mapped. */
size_t memory_image_read(const struct memory_image *image, uint64_t address, void *to, size_t size);

/* A reader of the image, with the same limits as that of a process. */
struct runtime_reader memory_image_reader(struct memory_image *image);
/* From now on, whatever `reader` reads from its process is copied into the image. */
void memory_image_capture(struct memory_image *image, struct runtime_reader *reader);

void memory_image_save(const struct memory_image *image, FILE *file);
/* Adds the runs in `bytes`, which may be a fuzzer's. A run that is cut short ends the image. */
void memory_image_load(struct memory_image *image, struct cursor bytes);
