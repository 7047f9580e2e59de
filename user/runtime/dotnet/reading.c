#include "runtime/dotnet/reading.h"

#include <fcntl.h>
#include <stdio.h>

#include "runtime/dotnet/code_heap.h"
#include "runtime/dotnet/loaded_image.h"
#include "runtime/mapped_file.h"

#define FOUND_BYTES_MAX (16 * MIB)
#define SURVEYED_BLOCKS_MAX 2048
/* A heap that is fuller than this at the first survey is of a process that has run for a while. */
#define YOUNG_HEAP_BYTES (128 * KIB)
#define STUB_PAGE_BYTES (4 * KIB)
#define MAPS_LINES_MAX 65536

/* The runtime keeps its code in this file, unless that is turned off. */
#define CODE_FILE " /memfd:doublemapper"

struct code_range {
	uint64_t start, end, offset;
};

struct pass {
	struct clr clr;
	struct clr_reading *reading;
	size_t surveyed;
	bool has_ranges;
	VEC(struct code_range) ranges;
};

static void add(struct pass *pass, struct code_block *block, uint32_t section_flags)
{
	if (block)
		block->may_be_freed = section_flags & SECTION_COLLECTIBLE;
	if (pass->reading->found.bytes < FOUND_BYTES_MAX)
		blocks_append(&pass->reading->found, block);
	else
		free(block);
}

/* Mappings of shared memory reach us without their names, so those are read from /proc. */
static void read_ranges(struct pass *pass)
{
	struct runtime_reader *reader = pass->clr.reader;
	AUTO_CLOSE int fd =
		runtime_open_in_thread(runtime_reader_proc(reader), reader->tid, "maps", O_RDONLY);
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	char line[256];

	pass->has_ranges = true;
	if (!maps)
		return;
	take_fd(&fd);
	for (int i = 0; i < MAPS_LINES_MAX && fgets(line, sizeof(line), maps); i++) {
		char *rest, *flags = strstr(line, " r-xs ");
		struct code_range range = {.start = strtoull(line, &rest, 16)};

		if (!flags || *rest != '-' || !strstr(flags, CODE_FILE " "))
			continue;
		range.end = strtoull(rest + 1, NULL, 16);
		range.offset = strtoull(flags + strlen(" r-xs "), NULL, 16);
		if (vec_push(&pass->ranges, range))
			break;
	}
	fclose(maps);
}

/* The garbage collector's write barrier is the first thing that the runtime puts in its file. */
static void find_barrier(struct pass *pass)
{
	read_ranges(pass);
	pass->reading->progress.knows_barrier = true;
	vec_for_each(range, &pass->ranges) {
		if (!range->offset)
			add(pass,
			    block_of_stubs(range->start, range->start + STUB_PAGE_BYTES,
					   "[write barrier]"),
			    0);
	}
}

/* Some stubs are in no section, such as those that count calls or shuffle a delegate's arguments.
 */
static void find_unlisted_stub(struct pass *pass, const struct wanted_code *wanted)
{
	uint64_t page = wanted->address & ~(STUB_PAGE_BYTES - 1);

	if (!pass->has_ranges)
		read_ranges(pass);

	size_t count = vec_count_up_to(&pass->ranges, start, page);
	const struct code_range *range = count ? &pass->ranges.items[count - 1] : NULL;
	struct code_block *block =
		range && page < range->end && (range->offset || page > range->start)
			? block_of_stubs(page, page + STUB_PAGE_BYTES, STUB_NAME)
			: NULL;

	if (block)
		block->mapping_version = wanted->mapping_version;
	add(pass, block, 0);
}

static void find_wanted(struct pass *pass, const struct wanted_code *wanted)
{
	const struct block_entry *last = vec_last(&pass->reading->found.entries);
	const struct clr *clr = &pass->clr;
	struct range_section section;

	if (last && wanted->address >= last->start && wanted->address < last->block->end)
		return;
	if (!sections_find(clr, wanted->address, &section)) {
		/* A reading that has used up its allowance finds no section anywhere. */
		if (wanted->kind == PC_INTERRUPTED &&
		    runtime_read_u64(clr->reader, wanted->address))
			find_unlisted_stub(pass, wanted);
	} else if (section.flags & SECTION_STUBS) {
		add(pass, block_of_stubs(section.begin, section.end, STUB_NAME), section.flags);
	} else if (section.flags & SECTION_CODE_HEAP) {
		add(pass, code_heap_block_at(clr, &section, wanted->address, wanted->kind),
		    section.flags);
	} else if (!wanted->is_guess) {
		add(pass, loaded_image_block_at(clr, &section, wanted->address), section.flags);
	}
}

/* Returns where the next survey should go on. */
static uint64_t survey_heap(struct pass *pass, const struct range_section *heap, uint64_t from)
{
	for (uint64_t start; pass->surveyed++ < SURVEYED_BLOCKS_MAX &&
			     (start = code_heap_next(&pass->clr, heap, from));) {
		AUTO_FREE struct code_block *block = code_heap_block(&pass->clr, heap, start);

		from = block ? block->end : start + 1;
		/* One that has no name may have been made during this reading. */
		if (block && block->name)
			add(pass, TAKE(block), heap->flags);
		pass->reading->progress.collectible_count += heap->flags & SECTION_COLLECTIBLE;
	}
	return from;
}

static void survey_new_code(struct pass *pass, const struct range_section *heap)
{
	struct clr_progress *progress = &pass->reading->progress;
	struct surveyed_heap *known = progress->heaps;

	while (known->begin && known->begin != heap->begin) {
		if (++known == progress->heaps + SURVEYED_HEAPS_MAX)
			return;
	}
	if (!known->begin) {
		uint64_t end = code_heap_end(&pass->clr, heap);
		bool is_old = !progress->was_surveyed && end - heap->begin > YOUNG_HEAP_BYTES;

		*known = (struct surveyed_heap){heap->begin, is_old ? end : heap->begin};
		progress->is_old |= is_old;
	}
	known->next = survey_heap(pass, heap, known->next);
}

static void survey(struct pass *pass)
{
	struct clr_reading *reading = pass->reading;
	AUTO_VEC section_list sections = {0};

	if (reading->survey & SURVEY_COLLECTIBLE)
		reading->progress.collectible_count = 0;
	sections_list(&pass->clr, &sections);
	vec_for_each(section, &sections) {
		bool is_collectible = section->flags & SECTION_COLLECTIBLE;

		if (!(reading->survey & (is_collectible ? SURVEY_COLLECTIBLE : SURVEY_NEW)))
			continue;
		if (section->flags & SECTION_STUBS)
			add(pass, block_of_stubs(section->begin, section->end, STUB_NAME),
			    section->flags);
		else if (is_collectible)
			survey_heap(pass, section, section->begin);
		else
			survey_new_code(pass, section);
	}
	reading->progress.was_surveyed = true;
	if (sections.count && !reading->progress.knows_barrier)
		find_barrier(pass);
}

static int compare_wanted(const void *left, const void *right)
{
	const struct wanted_code *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static void read_process(struct clr_reading *reading, struct runtime_reader *reader)
{
	struct clr_progress *progress = &reading->progress;
	struct pass pass = {{reader, &progress->layout}, .reading = reading};

	if (progress->stage == LAYOUT_UNREAD) {
		int status = clr_read_layout(reader, &reading->interpreter, &progress->layout);

		if (status != -EAGAIN)
			progress->stage = status ? LAYOUT_REFUSED : LAYOUT_READ;
	}
	if (progress->stage != LAYOUT_READ)
		return;
	vec_sort(&reading->wanted, compare_wanted);
	vec_for_each(wanted, &reading->wanted)
		find_wanted(&pass, wanted);
	if (reading->survey || !progress->knows_barrier)
		survey(&pass);
	vec_free(&pass.ranges);
}

void clr_read(void *arg, struct runtime_reader *reader)
{
	struct clr_reading *reading = arg;

	/* The process comes first, since its files will outlast it. */
	if (reading->wanted.count || reading->survey)
		read_process(reading, reader);
	vec_for_each(file, &reading->files) {
		AUTO_CLOSE int fd = mapped_file_open(&file->locator);

		file->image = fd < 0 ? NULL : ready_to_run_load(fd);
	}
}

void clr_free_reading(void *arg)
{
	struct clr_reading *reading = arg;

	vec_for_each(file, &reading->files) {
		file_locator_release(&file->locator);
		ready_to_run_free(file->image);
	}
	vec_free(&reading->files);
	vec_free(&reading->wanted);
	blocks_deinit(&reading->found);
	free(reading);
}
