/*
 * Names generated code by the perf map or the jitdump file that its process writes. This is the
 * fallback for all code that no runtime names itself. The files are read while the process is
 * sampled, and once more when it ends.
 */
#include <sys/resource.h>

#include "base/text.h"
#include "runtime/frames.h"
#include "runtime/notices.h"
#include "runtime/perf_map/frames.h"
#include "runtime/perf_map/reader.h"
#include "runtime/table.h"

#define READ_PAUSE_NS (50 * NS_PER_MS)
/* A process is asked for its map often at first, when it compiles most. */
#define ATTACH_PAUSE_MIN_NS (500 * NS_PER_MS)
#define ATTACH_PAUSE_MAX_NS (16 * NS_PER_S)
#define READERS_MAX 1024
#define TABLE_BYTES_MAX (128 * MIB)
#define ALL_TABLES_BYTES_MAX (512 * MIB)
#define WARNINGS_MAX 20

/* The flags that a process was started without. */
enum missing_flags {
	LACKS_NAMES = 1 << 0,
	LACKS_FRAMES = 1 << 1,
};

struct jit_totals {
	size_t readers, bytes, warnings;
	uint8_t advised[RUNTIMES_MAX]; /* enum missing_flags bits, in the order of runtime_table */
};

struct jit_process {
	struct jit_frames frames;
	struct jit_reader *reader; /* NULL during a reading, and after the last one */
	uint64_t version;	   /* of the address space, when it was last searched for a dump */
	bool is_done;		   /* it has had its last reader */
	bool warned;
	unsigned int lacks; /* enum missing_flags bits */
	uint64_t read_at;   /* when the last reading began that reached the files' ends */
	uint64_t attached_at, attach_pause;
};

/* A process announces its jitdump file by mapping it. */
static bool is_dump_path(const char *path)
{
	return text_starts_with(path_base(path), "jit-") && text_ends_with(path, ".dump");
}

/* The readers get an eighth of the descriptors at most. */
static bool has_room(const struct jit_totals *totals)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	return totals->readers < MIN(READERS_MAX, limit.rlim_cur / 8 / JIT_READER_DESCRIPTORS);
}

static void init(struct runtime_process *process)
{
	struct jit_process *jit = process->state;

	jit_frames_init(&jit->frames, process->space);
}

static void create_reader(struct runtime_process *process)
{
	struct jit_process *jit = process->state;
	struct jit_totals *totals = process->shared;

	jit->version = UINT64_MAX;
	if (has_room(totals))
		jit->reader = jit_reader_create();
	else if (totals->warnings++ < WARNINGS_MAX)
		log_warning(process->host->log,
			    "too many processes generate code; that of pid %u is left unnamed",
			    process->pid);
	totals->readers += jit->reader != NULL;
	jit->is_done = !jit->reader;
}

static void deinit(struct runtime_process *process)
{
	struct jit_process *jit = process->state;
	struct jit_totals *totals = process->shared;

	totals->bytes -= jit->frames.tables[JIT_DUMP].bytes + jit->frames.tables[JIT_MAP].bytes;
	jit_reader_destroy(jit->reader);
	jit_frames_deinit(&jit->frames);
}

static int name_frame(struct runtime_process *process, struct runtime_step *step)
{
	struct jit_process *jit = process->state;
	uint64_t address = step->walk->pc - (step->walk->pc_kind == PC_RETURN);
	int frame = process->is_superseded
			    ? runtime_frame(*process->host->profile, "[jit]", NULL, 0)
			    : jit_frames_find(&jit->frames, *process->host->profile, address,
					      step->sample->time);

	step->frame = MAX(frame, 0);
	return frame < 0 ? frame : STEP_DONE;
}

/* Returns whether it has just found one. */
static bool find_dump(struct jit_reader *reader, const struct mappings *mappings)
{
	if (reader->dump_path)
		return false;
	mappings_for_each(mapping, mappings) {
		const struct binary *binary = mapping->binary;

		if (binary && is_dump_path(binary->path) &&
		    (reader->dump_path = strdup(binary->path)))
			return true;
	}
	return false;
}

static bool is_asked_for(const struct runtime_process *process)
{
	const struct jit_process *jit = process->state;

	return process->sampled_at && jit->read_at < process->host->asked_at;
}

static bool attach_is_due(const struct runtime_process *process)
{
	const struct jit_process *jit = process->state;
	const struct runtime *writer = jit->frames.writer;

	return process->host->may_attach && writer && writer->perf_map->ask_for_map &&
	       !jit_reader_is_behind(jit->reader) && process->sampled_at > jit->attached_at &&
	       (is_asked_for(process) ||
		*process->host->now - jit->attached_at >= jit->attach_pause);
}

static void *begin_reading(struct runtime_process *process, const struct space *space)
{
	struct jit_process *jit = process->state;

	if (!jit->reader && !jit->is_done && !process->is_superseded)
		create_reader(process);

	struct jit_reader *reader = jit->reader;
	uint64_t now = *process->host->now;
	bool has_ended = !space || space->ended, has_paused = now - jit->read_at >= READ_PAUSE_NS;
	bool has_new_dump = false;

	if (!reader)
		return NULL;
	reader->only_closes = process->is_superseded;
	if (reader->only_closes)
		return TAKE(jit->reader);
	if (process->stands_in_for && process->stands_in_for->perf_map)
		reader->writer = jit->frames.writer = process->stands_in_for;
	if (space && space->version != jit->version && (has_paused || has_ended)) {
		has_new_dump = find_dump(reader, space->mappings);
		jit->version = space->version;
	}
	reader->is_last = has_ended;
	reader->attach = !has_ended && attach_is_due(process);
	if (!(has_ended || has_new_dump || reader->attach || jit_reader_is_behind(reader) ||
	      !jit->read_at || is_asked_for(process) ||
	      (has_paused && process->sampled_at > jit->read_at)))
		return NULL;
	if (reader->attach) {
		jit->attached_at = now;
		jit->attach_pause =
			MIN(MAX(2 * jit->attach_pause, ATTACH_PAUSE_MIN_NS), ATTACH_PAUSE_MAX_NS);
	}
	return TAKE(jit->reader);
}

static void warn(struct runtime_process *process, enum jit_format format, const char *reason)
{
	struct jit_process *jit = process->state;
	struct jit_totals *totals = process->shared;

	if (!reason || jit->warned || !process->sampled_at)
		return;
	jit->warned = true;
	if (totals->warnings++ < WARNINGS_MAX)
		log_warning(process->host->log, "the %s of pid %u is not used: %s",
			    format == JIT_MAP ? "perf map" : "jitdump file", process->pid, reason);
}

/* Returns whether names may have changed, or -ENOMEM. */
static int take_batch(struct runtime_process *process, enum jit_format format)
{
	struct jit_process *jit = process->state;
	struct jit_totals *totals = process->shared;
	struct jit_table *table = &jit->frames.tables[format];
	struct jit_stream *stream = &jit->reader->streams[format];
	const struct jit_table before = *table;
	size_t room = ALL_TABLES_BYTES_MAX - MIN(ALL_TABLES_BYTES_MAX, totals->bytes);
	int status = jit_table_add(table, &jit->reader->batches[format],
				   MIN(TABLE_BYTES_MAX, table->bytes + room));

	totals->bytes += table->bytes - before.bytes;
	if (stream->damage)
		jit_table_truncate(table, stream->settled);
	else if (table->is_truncated)
		stream->damage = "it lists too much code";
	warn(process, format, stream->damage ?: jit->reader->refusals[format]);
	return status ?: table->count != before.count || table->is_truncated != before.is_truncated;
}

static int take_names(struct runtime_process *process)
{
	struct jit_process *jit = process->state;
	const struct jit_reader *reader = jit->reader;
	uint64_t settled = UINT64_MAX;
	bool changed = false;

	for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
		int status = take_batch(process, format);

		if (status < 0)
			return status;
		changed |= status;
		jit->frames.has_file |= reader->found[format];
		if (reader->found[format] && !reader->streams[format].damage)
			settled = MIN(settled, reader->streams[format].settled);
	}
	if (changed && jit_frames_rename(&jit->frames, *process->host->profile))
		return -ENOMEM;
	if (jit->frames.has_file)
		jit_frames_settle(&jit->frames, settled);
	return 0;
}

/* After an exec, the next program writes to the same files. */
static void drop_lines_after_exec(struct runtime_process *process)
{
	struct jit_reader *reader = ((struct jit_process *)process->state)->reader;

	for (enum jit_format format = 0; process->exec_at && format < JIT_FORMATS; format++) {
		struct jit_stream *stream = &reader->streams[format];

		if (jit_stream_written_by(stream) < process->exec_at)
			continue;
		jit_batch_clear(&reader->batches[format]);
		stream->behind = false;
	}
}

static int end_reading(struct runtime_process *process, void *reading)
{
	struct jit_process *jit = process->state;
	struct jit_totals *totals = process->shared;
	const struct jit_reader *reader = jit->reader = reading;

	if (reader->only_closes) {
		totals->readers--;
		jit_reader_destroy(TAKE(jit->reader));
		return 0;
	}
	drop_lines_after_exec(process);

	int status = take_names(process) ?: reader->status;

	if (!jit_reader_is_behind(reader))
		jit->read_at = process->read_at;
	jit->lacks = reader->frames_flag == JIT_FLAG_MISSING ? LACKS_FRAMES : 0;
	if (!jit->frames.has_file && !jit->warned && reader->owner.user_count)
		jit->lacks |= LACKS_NAMES;
	if (reader->is_last && !jit_reader_is_behind(reader)) {
		jit->is_done = true;
		totals->readers--;
		jit_reader_destroy(TAKE(jit->reader));
	}
	return status;
}

static uint64_t named_until(const struct runtime_process *process)
{
	const struct jit_process *jit = process->state;

	return jit->is_done || process->is_superseded ? UINT64_MAX : jit->read_at;
}

static void remap(struct runtime_process *process, const struct selection *selection)
{
	struct jit_process *jit = process->state;

	jit_frames_remap(&jit->frames, selection);
}

/* Says once for each runtime which flags its processes were started without. */
static void advise(struct runtime_process *process)
{
	const struct jit_process *jit = process->state;
	const struct runtime *writer = jit->frames.writer;
	struct jit_totals *totals = process->shared;
	bool lacks_frames = jit->lacks & LACKS_FRAMES;
	size_t index = 0;

	while (runtime_table[index] && runtime_table[index] != writer)
		index++;
	/* The notice that a runtime cannot be read has named its flags already. */
	if (!runtime_table[index] || process->is_superseded ||
	    runtime_was_noticed(process->host, writer) || !(jit->lacks & ~totals->advised[index]))
		return;
	totals->advised[index] |= jit->lacks;

	const struct perf_map_dialect *dialect = writer->perf_map;

	if (jit->lacks & LACKS_NAMES)
		log_notice(process->host->log,
			   "%s (pid %u) has not named its code: start it with %s%s%s%s",
			   writer->name, process->pid, dialect->names_flags,
			   lacks_frames ? " " : "", lacks_frames ? dialect->frames_flag : "",
			   dialect->names_otherwise ?: "");
	else
		log_notice(process->host->log, "%s (pid %u): %s; start it with %s", writer->name,
			   process->pid, dialect->frames_loss, dialect->frames_flag);
}

const struct runtime perf_map_runtime = {
	.name = "perf map",
	.owns_file = is_dump_path,
	.is_fallback = true,
	.state_size = sizeof(struct jit_process),
	.shared_size = sizeof(struct jit_totals),
	.init = init,
	.deinit = deinit,
	.name_frame = name_frame,
	.begin_reading = begin_reading,
	.read = jit_reader_read,
	.end_reading = end_reading,
	.free_reading = jit_reader_destroy,
	.named_until = named_until,
	.remap = remap,
	.advise = advise,
};
