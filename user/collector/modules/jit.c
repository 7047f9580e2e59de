#include "collector/modules/jit.h"

#include <elf.h>
#include <sys/resource.h>

#include "collector/modules/jit_frames.h"
#include "runtime/perf_map/reader.h"

/* Beyond a few processes, the pause between two looks at them all grows by this for each. */
#define TEND_PAUSE_NS (20 * NS_PER_US)
#define FEW_PROCESSES 256
#define READ_PAUSE_NS (50 * NS_PER_MS)
/* A JVM is asked often at first, when it compiles most. */
#define ATTACH_PAUSE_MIN_NS (500 * NS_PER_MS)
#define ATTACH_PAUSE_MAX_NS (16 * NS_PER_S)
#define CATCH_UP_NS (2 * PATIENCE_NS)
#define LOOK_PATIENCE_NS NS_PER_S
#define READERS_MAX 1024
#define TABLE_BYTES_MAX (128 * MIB)
#define ALL_TABLES_BYTES_MAX (512 * MIB)
#define WARNINGS_MAX 20

struct jit_process {
	uint64_t space;
	uint32_t pid;
	struct jit_frames frames;
	struct jit_reader *reader; /* NULL while a job has it, and once it is closed */
	uint64_t version;	   /* of the address space, when its files were last listed */
	bool behind, warned;
	unsigned int lacks; /* enum jit_lack bits */

	uint64_t sampled_at;	/* the latest sample in generated code; 0 if none */
	uint64_t reading_since; /* 0 without a job */
	uint64_t read_at;	/* when the last job began that read to the end */
	uint64_t attached_at, attach_pause;

	/* A JVM's samples wait until its flags and its code have been looked at. */
	uint64_t runtime_sought_at; /* in the address space of this version */
	uint64_t examined_since;    /* when samples began to wait; 0 before that */
	bool examined, has_made_calls;
	enum jit_flag frames_flag;
	struct jvm_barriers barriers;
	struct wait_queue waiters;
};

struct reading {
	struct pipeline_job base;
	struct jit_process *process; /* not to be touched by the job */
	struct jit_reader *reader;
	bool attach, examines, is_last;
	struct jit_batch batches[JIT_FORMATS];
	int status;
};

static size_t table_bytes(const struct jit_process *process)
{
	return process->frames.tables[JIT_DUMP].bytes + process->frames.tables[JIT_MAP].bytes;
}

static void free_process(struct jit *jit, struct jit_process *process)
{
	jit->bytes -= table_bytes(process);
	jit_reader_destroy(process->reader);
	jit_frames_deinit(&process->frames);
	free(process);
}

void jit_init(struct jit *jit, struct context *context, const struct spaces *spaces,
	      bool jvm_attach)
{
	*jit = (struct jit){.context = context, .spaces = spaces, .jvm_attach = jvm_attach};
}

void jit_deinit(struct jit *jit)
{
	map_for_each(entry, &jit->processes)
		free_process(jit, entry->value);
	map_deinit(&jit->processes);
}

/* An eighth of the descriptors at most. */
static bool has_room(const struct jit *jit)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	return jit->readers < MIN(READERS_MAX, limit.rlim_cur / 8 / JIT_READER_DESCRIPTORS);
}

static struct jit_process *process_of(struct jit *jit, uint64_t space, const struct record *record)
{
	struct jit_process *process = map_get(&jit->processes, space);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || map_put(&jit->processes, space, process)) {
		free(process);
		return NULL;
	}
	process->space = process->frames.identity = space;
	process->pid = record->pid;
	process->version = process->runtime_sought_at = UINT64_MAX;
	if (has_room(jit))
		process->reader = jit_reader_create(record->pid, record->tid, record->time);
	else if (jit->warnings++ < WARNINGS_MAX)
		log_warning(jit->context->log,
			    "too many processes generate code; that of pid %u is left unnamed",
			    record->pid);
	jit->readers += process->reader != NULL;
	return process;
}

void jit_apply(struct jit *jit, const struct record *record)
{
	uint64_t space = record->kind == RECORD_MAPPING ? spaces_owner(jit->spaces, record) : 0;
	const struct mapping_record *mapping = &record->mapping;

	if (space &&
	    (mapping->backing == BACKING_NONE ||
	     (mapping->backing == BACKING_FILE && jit_is_dump_path(mapping->path))) &&
	    !process_of(jit, space, record))
		context_check(jit->context, -ENOMEM);
}

int jit_frame(struct jit *jit, const struct record *sample, uint64_t address)
{
	struct jit_process *process = process_of(jit, sample->space, sample);

	if (!process)
		return -ENOMEM;
	process->sampled_at = MAX(process->sampled_at, sample->time);
	return jit_frames_find(&process->frames, jit->context->profile, address, sample->time);
}

static enum jit_runtime runtime_in(const struct mappings *mappings)
{
	enum jit_runtime runtime = JIT_OTHER;

	for (size_t i = 0; mappings && i < mappings->count && !runtime; i++) {
		if (mappings->items[i].binary)
			runtime = jit_runtime_of(mappings->items[i].binary->path);
	}
	return runtime;
}

static void end_examination(struct jit *jit, struct jit_process *process)
{
	process->examined = true;
	wake_all(jit->context, &process->waiters);
}

int jit_traits(struct jit *jit, const struct record *sample, const struct space_view *view,
	       enum pc_kind kind, struct waiter *waiter, struct jit_traits *traits)
{
	struct jit_process *process = process_of(jit, sample->space, sample);

	if (!process)
		return -ENOMEM;
	if (!process->frames.runtime && process->runtime_sought_at != sample->version) {
		process->frames.runtime = runtime_in(view->mappings);
		process->runtime_sought_at = sample->version;
	}
	*traits = (struct jit_traits){
		.runtime = process->frames.runtime,
		.keeps_frame_pointers =
			process->frames.runtime == JIT_NODE || process->frames_flag == JIT_FLAG_SET,
		.barriers = &process->barriers,
	};
	if (traits->runtime != JIT_JVM)
		return 0;
	/* A JVM calls a few stubs before it has generated the rest, but those call nothing. */
	if (kind == PC_RETURN && !process->has_made_calls && !process->waiters.first) {
		process->has_made_calls = true;
		process->examined = process->barriers.count;
		process->examined_since = 0;
	}
	if (process->examined)
		return 0;
	process->examined_since = process->examined_since ?: jit->context->now;
	return wait_in(&process->waiters, waiter);
}

/* Says once for each runtime what its processes were started without. */
static void advise(struct jit *jit, const struct jit_process *process)
{
	enum jit_runtime runtime = process->frames.runtime;

	if (MACHINE_ELF == EM_AARCH64 && runtime == JIT_NODE && process->sampled_at &&
	    !(jit->advised[runtime] & JIT_LACKS_RULES)) {
		jit->advised[runtime] |= JIT_LACKS_RULES;
		log_notice(jit->context->log,
			   "Node (pid %u): on arm64, stacks are cut at V8's builtins",
			   process->pid);
	}
	if (!runtime || !process->sampled_at || !(process->lacks & ~jit->advised[runtime]))
		return;
	jit->advised[runtime] |= process->lacks;
	jit_runtime_advise(runtime, process->lacks, process->pid, jit->context->log);
}

static void warn(struct jit *jit, struct jit_process *process, enum jit_format format,
		 const char *reason)
{
	if (!reason || process->warned || !process->sampled_at)
		return;
	process->warned = true;
	if (jit->warnings++ < WARNINGS_MAX)
		log_warning(jit->context->log, "the %s of pid %u is not used: %s",
			    format == JIT_MAP ? "perf map" : "jitdump file", process->pid, reason);
}

/* Returns whether names may have changed, or -ENOMEM. */
static int take_batch(struct jit *jit, struct reading *reading, enum jit_format format)
{
	struct jit_table *table = &reading->process->frames.tables[format];
	struct jit_stream *stream = &reading->reader->streams[format];
	const struct jit_table before = *table;
	size_t room = ALL_TABLES_BYTES_MAX - MIN(ALL_TABLES_BYTES_MAX, jit->bytes);
	int status = jit_table_add(table, &reading->batches[format],
				   MIN(TABLE_BYTES_MAX, table->bytes + room));

	jit->bytes += table->bytes - before.bytes;
	if (stream->damage)
		jit_table_go_blind(table, stream->settled);
	else if (table->blind)
		stream->damage = "it lists too much code";
	warn(jit, reading->process, format, stream->damage ?: reading->reader->refusals[format]);
	return status ?: table->count != before.count || table->blind != before.blind;
}

static void take_results(struct jit *jit, struct reading *reading)
{
	struct jit_frames *frames = &reading->process->frames;
	const struct jit_reader *reader = reading->reader;
	uint64_t settled = UINT64_MAX;
	bool changed = false;

	for (enum jit_format format = 0; format < JIT_FORMATS; format++) {
		changed |= context_check(jit->context, take_batch(jit, reading, format)) > 0;
		frames->has_file |= reader->found[format];
		if (reader->found[format] && !reader->streams[format].damage)
			settled = MIN(settled, reader->streams[format].settled);
	}
	if (changed)
		context_check(jit->context, jit_frames_rename(frames, jit->context->profile));
	if (frames->has_file)
		jit_frames_settle(frames, settled);
}

static void read_files(struct job *job)
{
	struct reading *reading = (struct reading *)job;
	struct jit_reader *reader = reading->reader;
	const struct logger log = message_list_logger(&reading->base.messages);

	reading->status = jit_reader_read(reader, reading->attach, reading->batches, &log);
	/* Here, since letting go of a container's last mount can block. */
	if (reading->is_last && !jit_reader_is_behind(reader))
		jit_reader_close(reader);
}

static void finish_reading(struct job *job, void *part)
{
	struct reading *reading = (struct reading *)job;
	struct jit_process *process = reading->process;
	const struct jit_reader *reader = reading->reader;
	struct jit *jit = part;
	bool has_ended = reading->is_last && !jit_reader_is_behind(reader);

	context_check(jit->context, reading->status);
	take_results(jit, reading);
	process->behind = jit_reader_is_behind(reader);
	if (!process->behind)
		process->read_at = process->reading_since;
	process->reading_since = 0;
	process->frames_flag = reader->frames_flag;
	process->barriers = reader->barriers;
	if (reading->examines)
		end_examination(jit, process);
	process->lacks = reader->frames_flag == JIT_FLAG_MISSING ? JIT_LACKS_FRAMES : 0;
	if (!process->frames.has_file && !process->warned && reader->owner.user_count)
		process->lacks |= JIT_LACKS_NAMES;
	if (has_ended)
		jit->readers--;
	else
		process->reader = TAKE(reading->reader);
}

static void destroy_reading(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	jit_reader_destroy(reading->reader);
	for (size_t i = 0; i < JIT_FORMATS; i++)
		jit_batch_clear(&reading->batches[i]);
	pipeline_job_free(&reading->base);
}

/* A runtime shows in the files that are mapped, and announces its dump by mapping that too. */
static void list_files(struct jit_process *process, const struct space *space)
{
	struct jit_reader *reader = process->reader;

	for (size_t i = 0; space->mappings && i < space->mappings->count; i++) {
		const struct binary *binary = space->mappings->items[i].binary;

		if (binary && !reader->dump_path && jit_is_dump_path(binary->path))
			reader->dump_path = strdup(binary->path);
	}
	process->frames.runtime = process->frames.runtime ?: runtime_in(space->mappings);
	process->version = space->version;
}

static void list_code(struct jit_reader *reader, const struct space *space)
{
	reader->code.count = 0;
	for (size_t i = 0; space && space->mappings && i < space->mappings->count; i++) {
		const struct mapping *mapping = &space->mappings->items[i];

		if ((!mapping->binary || mapping->binary->moved) &&
		    reader->code.count < JVM_CODE_RANGES_MAX)
			reader->code.ranges[reader->code.count++] =
				(struct jvm_code_range){mapping->start, mapping->end};
	}
}

static bool is_open(const struct jit_process *process)
{
	return process->reader || process->reading_since;
}

static bool is_asked_for(const struct jit *jit, const struct jit_process *process)
{
	return process->sampled_at && process->read_at < jit->asked_at;
}

static bool attach_is_due(const struct jit *jit, const struct jit_process *process)
{
	return jit->jvm_attach && process->frames.runtime == JIT_JVM && !process->behind &&
	       process->sampled_at > process->attached_at &&
	       (is_asked_for(jit, process) ||
		jit->context->now - process->attached_at >= process->attach_pause);
}

static void start_reading(struct jit *jit, struct jit_process *process, bool is_last)
{
	static const struct job_type type = {read_files, finish_reading, destroy_reading};
	struct context *context = jit->context;
	struct reading *reading = pipeline_job_create(context, sizeof(*reading), &type, jit);

	if (!reading)
		return;
	reading->process = process;
	reading->reader = TAKE(process->reader);
	reading->reader->runtime = process->frames.runtime;
	reading->examines = process->examined_since && !process->examined;
	if (reading->examines)
		list_code(reading->reader, spaces_find(jit->spaces, process->space));
	reading->is_last = is_last;
	reading->attach = !is_last && attach_is_due(jit, process);
	if (reading->attach) {
		process->attached_at = context->now;
		process->attach_pause = MIN(MAX(2 * process->attach_pause, ATTACH_PAUSE_MIN_NS),
					    ATTACH_PAUSE_MAX_NS);
	}
	process->reading_since = context->now;
	pool_submit(context->prompt, &reading->base.job);
}

/* Returns whether the process can be forgotten. */
static bool tend(void *value, void *arg)
{
	struct jit_process *process = value;
	struct jit *jit = arg;
	const struct space *space = spaces_find(jit->spaces, process->space);
	bool has_ended = !space || space->ended,
	     changed = space && space->version != process->version;

	if (process->examined_since &&
	    (!is_open(process) || jit->context->now - process->examined_since > PATIENCE_NS))
		end_examination(jit, process);
	if (process->reading_since)
		return false;
	if (!process->reader) {
		if (has_ended)
			advise(jit, process);
		if (!space)
			free_process(jit, process);
		return !space;
	}

	bool rested = jit->context->now - process->read_at >= READ_PAUSE_NS;
	bool had_dump = process->reader->dump_path;

	if (changed && (rested || has_ended))
		list_files(process, space);
	if (has_ended || process->behind || !process->read_at || is_asked_for(jit, process) ||
	    (process->reader->dump_path && !had_dump) || attach_is_due(jit, process) ||
	    process->waiters.first || (rested && process->sampled_at > process->read_at))
		start_reading(jit, process, has_ended);
	return false;
}

static void tend_all(struct jit *jit)
{
	jit->tended_at = jit->context->now;
	map_remove_if(&jit->processes, tend, jit);
}

void jit_poll(struct jit *jit)
{
	size_t count = jit->processes.count;

	if (count <= FEW_PROCESSES || jit->context->now - jit->tended_at >= count * TEND_PAUSE_NS)
		tend_all(jit);
}

bool jit_has_looked(const struct jit *jit, uint64_t space, uint64_t time)
{
	const struct jit_process *process = map_get(&jit->processes, space);

	return !process || !is_open(process) || process->sampled_at < time ||
	       process->read_at >= time || jit->context->now > time + LOOK_PATIENCE_NS;
}

bool jit_catch_up(struct jit *jit, uint64_t time)
{
	jit->asked_at = time;
	tend_all(jit);
	map_for_each(entry, &jit->processes) {
		if (is_open(entry->value) && is_asked_for(jit, entry->value) &&
		    jit->context->now - time < CATCH_UP_NS)
			return false;
	}
	map_for_each(entry, &jit->processes)
		advise(jit, entry->value);
	return true;
}

void jit_remap(struct jit *jit, const struct selection *selection)
{
	map_for_each(entry, &jit->processes)
		jit_frames_remap(&((struct jit_process *)entry->value)->frames, selection);
}
