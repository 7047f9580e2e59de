#include "support/java_walk.h"

#include <err.h>

#include "runtime/table.h"

#define STACK_BYTES_MAX (256 * KIB)
#define DEPTH_MAX 16384
#define TICK_NS (10 * NS_PER_MS)
/* A sample waits for the tables, for its code, and while a JVM that has freed code is watched. */
#define WAITS_MAX 100
#define TID 1

static void must(bool condition)
{
	if (!condition)
		errx(2, "the walk has failed");
}

void java_walker_init(struct java_walker *walker, const struct logger *log)
{
	*walker = (struct java_walker){profile_create(), .now = NS_PER_S};
	walker->host = (struct runtime_host){&walker->profile, &walker->now, log,
					     .notices = &walker->notices};
	walker->process =
		(struct runtime_process){&walker->host,
					 .runtime = &hotspot_runtime,
					 .interpreter = &walker->interpreter,
					 .thread_names = &walker->thread_names,
					 .state = calloc(1, hotspot_runtime.state_size),
					 .shared = calloc(1, hotspot_runtime.shared_size)};
	must(walker->profile && walker->process.state && walker->process.shared);
}

void java_walker_deinit(struct java_walker *walker)
{
	hotspot_runtime.deinit(&walker->process);
	free(walker->process.state);
	free(walker->process.shared);
	thread_names_deinit(&walker->thread_names);
	bd_profile_destroy(walker->profile);
}

static void read_jvm(struct java_walker *walker, struct runtime_reader *reader)
{
	walker->now += TICK_NS;

	void *reading = hotspot_runtime.begin_reading(&walker->process, NULL);

	walker->process.wants_thread_names = false;
	if (!reading)
		return;
	reader->bytes_left = READING_BYTES_MAX;
	runtime_reader_forget(reader);
	hotspot_runtime.read(reading, reader);
	walker->process.read_at = walker->now++;
	must(!hotspot_runtime.end_reading(&walker->process, reading));
}

static int call(struct java_walker *walker, struct runtime_reader *reader,
		int (*hook)(struct runtime_process *, struct runtime_step *),
		struct runtime_step *step)
{
	int result;

	for (int waits = 0; (result = hook(&walker->process, step)) == STEP_NEEDS_READING;
	     waits++) {
		must(waits < WAITS_MAX);
		read_jvm(walker, reader);
	}
	must(result >= 0);
	return result;
}

static size_t print_frames(const struct bd_profile *profile, const uint32_t *frames, size_t count,
			   FILE *file)
{
	size_t named = 0;

	while (count--) {
		const struct profile_frame *frame = &profile->frames.items[frames[count]];

		if (!frame->line_count)
			fputs("\t[java] :0", file);
		for (size_t i = 0; i < frame->line_count; i++, named++) {
			struct profile_line line = profile_frame_line(profile, frame, i);

			fprintf(file, "\t%s %s:%u", profile_string(profile, line.name),
				profile_string(profile, line.file), line.line);
		}
	}
	fputc('\n', file);
	return named;
}

/* Any address counts as mapped. */
static struct mappings *map_everything(void)
{
	struct mappings *mappings = NULL;

	must(!mappings_insert(&mappings, &(struct mapping){.start = 4 * KIB, .end = 1ULL << 56}));
	return mappings;
}

static enum bd_cut walk_frames(struct java_walker *walker, const struct record *record,
			       struct runtime_reader *reader, uint32_t *frames, size_t *count)
{
	CLEANUP(space_view_release)
	struct space_view view = {map_everything(), 0, UINT64_MAX, true};
	struct unwind_walk walk;

	unwind_begin(&walk, &record->sample.registers);
	while (*count < DEPTH_MAX) {
		struct runtime_step step = {record, &view, &walk, .may_wait = true};

		if (call(walker, reader, hotspot_runtime.name_frame, &step) == STEP_NOT_MINE)
			return *count ? BD_CUT_NONE : BD_CUT_NO_MAPPING;
		frames[(*count)++] = step.frame;
		call(walker, reader, hotspot_runtime.unwind_frame, &step);
		if (!step.moved)
			return walk.cut;
	}
	return BD_CUT_STACK_LIMIT;
}

size_t java_walk(struct java_walker *walker, const struct java_sample *sample,
		 struct runtime_reader *stack, struct runtime_reader *reader, FILE *file)
{
	static uint8_t bytes[STACK_BYTES_MAX];
	static uint32_t frames[DEPTH_MAX];
	uint64_t sp = sample->registers.value[REGISTER_SP];
	ssize_t got = runtime_read(stack, sp, bytes, MIN(sample->stack_bytes, sizeof(bytes)));
	const struct stack_segment segment = {sp, MAX(got, 0), bytes};
	struct record record = {.time = walker->now += TICK_NS, .tid = TID};
	size_t count = 0;

	memcpy(walker->interpreter.own, sample->symbols, sizeof(sample->symbols));
	record.sample.stack = (struct stack_copy){&segment, 1, .lacks_red_zone = true};
	record.sample.registers = sample->registers;

	const struct named_thread *thread = thread_names_find(&walker->thread_names, &record);

	must(thread);
	walker->process.wants_thread_names = thread->is_new;
	thread_names_identify(&walker->thread_names, TID, sample->tid);

	enum bd_cut cut = walk_frames(walker, &record, reader, frames, &count);

	fprintf(file, "%s\t%s", cut ? bd_cut_name(cut) : "whole", thread->name ?: "");
	return print_frames(walker->profile, frames, count, file);
}

static ssize_t fetch_nothing(struct runtime_reader *reader, uint64_t address, void *to, size_t size)
{
	(void)reader, (void)address, (void)to, (void)size;
	return -ESRCH;
}

size_t java_walk_image(struct java_walker *walker, struct memory_image *image, FILE *file)
{
	CLEANUP(runtime_reader_deinit) struct runtime_reader stack = memory_image_reader(image);
	CLEANUP(runtime_reader_deinit) struct runtime_reader reader = memory_image_reader(image);
	struct java_sample sample = {0};

	memory_image_read(image, IMAGE_NOTES, &sample, sizeof(sample));
	if (!memory_image_read(image, sample.symbols[0], &(char){0}, 1))
		reader.fetch = fetch_nothing;
	return java_walk(walker, &sample, &stack, &reader, file);
}
