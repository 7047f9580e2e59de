#include "collector/runtimes/interpreters.h"

#include <ctype.h>

#include "runtime/interpreter.h"
#include "runtime/mapped_file.h"

/*
 * How long the verdict on a file is kept. If only its inode is known, another file may soon have
 * that inode, so the verdict is weak.
 */
#define VERDICT_NS (600 * NS_PER_S)
#define WEAK_VERDICT_NS (5 * NS_PER_S)
/* After this time, an address space that is not known has ended, and is not merely too new. */
#define SETTLING_NS (10 * NS_PER_S)
/* Sampling starts after this time even if some files have not been recognised yet. */
#define START_TIMEOUT_NS NS_PER_S
#define LOAD_PAUSE_NS NS_PER_S
#define WAITING_MAX (1 << 17)

/* An address space that maps a candidate. */
struct mapper {
	uint64_t space, start;
	uint32_t pid, tid;
	uint64_t time;
};

struct candidate_file {
	uint64_t expires;
	bool is_interpreter, has_labels;
	struct interpreter interpreter, label_source;
	VEC(struct mapper) waiting; /* empty unless it has a job */
};

/* The interpreters of one address space, as the sampler has been told of them. */
struct attached {
	uint64_t space, since;
	VEC(struct interpreter) each; /* at most one of a kind */
};

struct recognition_job {
	struct pipeline_job base;
	struct candidate_file *candidate; /* not to be touched by the job */
	struct file_locator locator;
	bool opened, has_labels;
	int status;
	struct interpreter interpreter, label_source;
	struct bd_error error;
};

static const struct interpreter_tables *tables_of(const struct interpreters *interpreters)
{
	return capture_facts(interpreters->context->capture)->interpreters;
}

static bool load_walk(const struct interpreters *interpreters, enum runtime_kind kind)
{
	return interpreter_tables_load_walk(tables_of(interpreters), kind,
					    interpreters->context->log);
}

static bool is_walked(const struct interpreters *interpreters,
		      const struct interpreter *interpreter)
{
	return tables_of(interpreters) && interpreter->runtime < RUNTIME_KINDS;
}

static void attach(struct interpreters *interpreters, struct mapper mapper,
		   const struct interpreter *interpreter)
{
	struct attached *attached = map_get(&interpreters->attached, mapper.space);
	struct interpreter *known = NULL;

	if (!attached && (!(attached = calloc(1, sizeof(*attached))) ||
			  map_put(&interpreters->attached, mapper.space, attached))) {
		free(attached);
		context_check(interpreters->context, -ENOMEM);
		return;
	}
	attached->space = mapper.space;
	attached->since = interpreters->context->now;
	vec_for_each(other, &attached->each)
		known = other->runtime == interpreter->runtime ? other : known;
	/* Of two copies, the program's own is the one that runs. It lies below the libraries. */
	if (known && known->base <= mapper.start)
		return;
	if (!known && vec_push(&attached->each, *interpreter)) {
		context_check(interpreters->context, -ENOMEM);
		return;
	}
	known = known ?: &attached->each.items[attached->each.count - 1];
	*known = *interpreter;
	known->base = mapper.start;
	if (is_walked(interpreters, known))
		interpreter_tables_attach(tables_of(interpreters), mapper.space, known);

	const struct record seen = {
		.time = mapper.time, .pid = mapper.pid, .tid = mapper.tid, .space = mapper.space};

	runtimes_attach(interpreters->runtimes, &seen, runtime_of(known), known,
			is_walked(interpreters, known));
}

static void attach_candidate(struct interpreters *interpreters, struct mapper mapper,
			     const struct candidate_file *candidate)
{
	if (candidate->is_interpreter)
		attach(interpreters, mapper, &candidate->interpreter);
	if (candidate->has_labels)
		attach(interpreters, mapper, &candidate->label_source);
}

static void recognise(struct job *job)
{
	struct recognition_job *recognition = (struct recognition_job *)job;
	struct elf_file *file;
	const struct file_locator *locator = &recognition->locator;
	uint64_t size = locator->end - locator->start;
	int fd = size < INTERPRETER_BYTES_MIN ? locate_file(locator) : mapped_file_open(locator);

	recognition->opened = fd >= 0 || fd == -EFBIG;
	recognition->status = -ENOENT;
	if (fd < 0 || elf_file_open(fd, &file, &recognition->error))
		return;
	if (size >= INTERPRETER_BYTES_MIN)
		recognition->status =
			runtime_recognise(file, locator->offset, size, &recognition->interpreter,
					  &recognition->error);
	recognition->has_labels =
		runtime_recognise_labels(file, locator->offset, size, &recognition->label_source);
	elf_file_close(file);
}

static bool start_recognition(struct interpreters *interpreters, struct candidate_file *candidate,
			      struct file_locator locator);

/* The first process may have exited before its file was opened. Tries again with the latest one. */
static bool try_again(struct interpreters *interpreters, const struct recognition_job *recognition)
{
	struct candidate_file *candidate = recognition->candidate;
	const struct mapper *last = &candidate->waiting.items[candidate->waiting.count - 1];
	struct file_locator locator = recognition->locator;

	if (last->pid == locator.pid)
		return false;
	locator.pid = last->pid;
	locator.tid = last->tid;
	locator.end += last->start - locator.start;
	locator.start = last->start;
	return start_recognition(interpreters, candidate, locator);
}

static void finish_recognition(struct job *job, void *part)
{
	const struct recognition_job *recognition = (struct recognition_job *)job;
	struct interpreters *interpreters = part;
	struct candidate_file *candidate = recognition->candidate;
	const struct file_locator *locator = &recognition->locator;
	uint64_t now = interpreters->context->now;

	if (!recognition->opened && try_again(interpreters, recognition))
		return;
	vec_for_each(entry, &interpreters->unsettled) {
		if (*entry == candidate)
			*entry = interpreters->unsettled.items[--interpreters->unsettled.count];
	}
	interpreters->last_settled = now;
	candidate->is_interpreter =
		!recognition->status && (!is_walked(interpreters, &recognition->interpreter) ||
					 load_walk(interpreters, recognition->interpreter.runtime));
	candidate->interpreter = recognition->interpreter;
	candidate->has_labels = recognition->has_labels && tables_of(interpreters) &&
				load_walk(interpreters, RUNTIME_LABELS);
	candidate->label_source = recognition->label_source;
	if (recognition->opened)
		candidate->expires = now + (locator->identity.size ? VERDICT_NS : WEAK_VERDICT_NS);
	if (recognition->status == -ENOTSUP)
		runtime_notice(&interpreters->runtimes->host, runtime_of(&recognition->interpreter),
			       locator->path, recognition->error.message);
	if (candidate->is_interpreter && locator->identity.size &&
	    is_walked(interpreters, &candidate->interpreter))
		interpreter_tables_add_file(tables_of(interpreters), &locator->identity,
					    locator->offset, &recognition->interpreter);
	if (candidate->has_labels && locator->identity.size)
		interpreter_tables_add_file(tables_of(interpreters), &locator->identity,
					    locator->offset, &candidate->label_source);
	vec_for_each(mapper, &candidate->waiting)
		attach_candidate(interpreters, *mapper, candidate);
	vec_free(&candidate->waiting);
}

static void destroy_recognition(struct job *job)
{
	struct recognition_job *recognition = (struct recognition_job *)job;

	file_locator_release(&recognition->locator);
	pipeline_job_free(&recognition->base);
}

static bool start_recognition(struct interpreters *interpreters, struct candidate_file *candidate,
			      struct file_locator locator)
{
	static const struct job_type type = {recognise, finish_recognition, destroy_recognition};
	struct recognition_job *recognition = pipeline_job_create(
		interpreters->context, sizeof(*recognition), &type, interpreters);

	if (!recognition)
		return false;
	recognition->candidate = candidate;
	if (!file_locator_copy(&recognition->locator, locator)) {
		destroy_recognition(&recognition->base.job);
		return false;
	}
	pool_submit(interpreters->context->urgent_pool, &recognition->base.job);
	return true;
}

static struct candidate_file *candidate_for(struct interpreters *interpreters,
					    const struct mapping_record *mapping)
{
	uint64_t key =
		hash_pair(hash_bytes(&mapping->file, offsetof(struct file_identity, generation)),
			  hash_pair(mapping->offset, mapping->end - mapping->start));
	struct candidate_file *candidate = map_get(&interpreters->files, key);

	if (candidate)
		return candidate;
	candidate = calloc(1, sizeof(*candidate));
	if (!candidate || map_put(&interpreters->files, key, candidate)) {
		free(candidate);
		return NULL;
	}
	return candidate;
}

static int await_verdict(struct candidate_file *candidate, struct mapper mapper)
{
	return candidate->waiting.count < WAITING_MAX ? vec_push(&candidate->waiting, mapper) : 0;
}

static int consider(struct interpreters *interpreters, const struct record *record,
		    struct mapper mapper)
{
	const struct mapping_record *mapping = &record->mapping;
	struct candidate_file *candidate = candidate_for(interpreters, mapping);
	const struct file_locator locator = {
		.identity = mapping->file,
		.path = mapping->path,
		.fs_path = mapping->fs_path,
		.own_root = record->own_root,
		.pid = mapper.pid,
		.tid = mapper.tid,
		.start = mapping->start,
		.end = mapping->end,
		.offset = mapping->offset,
		.mapped_at = record->time,
	};

	if (!candidate)
		return -ENOMEM;
	if (candidate->waiting.count)
		return await_verdict(candidate, mapper);
	if (interpreters->context->now < candidate->expires) {
		attach_candidate(interpreters, mapper, candidate);
		return 0;
	}
	if (await_verdict(candidate, mapper) || vec_reserve(&interpreters->unsettled, 1) ||
	    !start_recognition(interpreters, candidate, locator))
		return -ENOMEM;
	if (!interpreters->unsettled.count)
		interpreters->last_settled = interpreters->context->now;
	candidate->expires = 0;
	return vec_push(&interpreters->unsettled, candidate);
}

void interpreters_note_mapping(struct interpreters *interpreters, const struct record *mapping,
			       uint64_t space)
{
	if (mapping->mapping.backing == BACKING_FILE && space &&
	    (tables_of(interpreters) ||
	     mapping->mapping.end - mapping->mapping.start >= INTERPRETER_BYTES_MIN))
		context_check(interpreters->context,
			      consider(interpreters, mapping,
				       (struct mapper){space, mapping->mapping.start, mapping->pid,
						       mapping->tid, mapping->time}));
}

/* BPF copies a parent's interpreters at a fork too, but only those that it knew of by then. */
void interpreters_note_fork(struct interpreters *interpreters, const struct record *fork)
{
	const struct attached *parent = map_get(&interpreters->attached, fork->fork.parent_space);

	if (fork->space == fork->fork.parent_space)
		return;
	for (size_t i = 0; parent && i < parent->each.count; i++) {
		const struct interpreter *inherited = &parent->each.items[i];

		attach(interpreters,
		       (struct mapper){fork->space, inherited->base, fork->pid, fork->tid,
				       fork->time},
		       inherited);
	}
	vec_for_each(entry, &interpreters->unsettled) {
		vec_for_each(mapper, &(*entry)->waiting) {
			if (mapper->space != fork->fork.parent_space)
				continue;
			context_check(
				interpreters->context,
				await_verdict(*entry,
					      (struct mapper){fork->space, mapper->start, fork->pid,
							      fork->tid, fork->time}));
			break;
		}
	}
}

static void free_attached(struct attached *attached)
{
	vec_free(&attached->each);
	free(attached);
}

static void detach(struct interpreters *interpreters, struct attached *attached)
{
	if (!attached)
		return;
	if (tables_of(interpreters))
		interpreter_tables_detach(tables_of(interpreters), attached->space);
	free_attached(attached);
}

/* Whether a word of the text begins with the command's name, which may have a version. */
static bool mentions(const char *text, const char *command)
{
	size_t length = strcspn(command, "0123456789");

	for (const char *at = text; *at; at++) {
		if (strncmp(at, command, length) == 0 && (at == text || !isalnum((uint8_t)at[-1])))
			return true;
	}
	return false;
}

/*
 * Loading a walk can take longer than an interpreter takes to start. So that a short script has its
 * frames from the first sample, the walks that its command mentions are loaded beforehand.
 */
static int start(void *self)
{
	struct interpreters *interpreters = self;

	for (uint32_t kind = 0; tables_of(interpreters) && kind < RUNTIME_KINDS; kind++) {
		const char *command = interpreter_type_of(kind)->command;

		for (const char *const *text = interpreters->context->options->command;
		     command && *text; text++) {
			if (mentions(*text, command)) {
				load_walk(interpreters, kind);
				break;
			}
		}
	}
	return 0;
}

static void begin(void *self)
{
	struct interpreters *interpreters = self;

	interpreters->next_load = interpreters->context->now + LOAD_PAUSE_NS;
}

/* A container can bring any language. Those walks follow one by one, if the run goes on. */
static void load_next_walk(struct interpreters *interpreters)
{
	const struct interpreter_tables *tables = tables_of(interpreters);

	if (tables && tables->covers_containers && interpreters->context->sampling &&
	    interpreters->next_kind < RUNTIME_KINDS &&
	    interpreters->context->now >= interpreters->next_load)
		load_walk(interpreters, interpreters->next_kind++);
}

static void peek(void *self, const struct record *record)
{
	struct interpreters *interpreters = self;

	if (record->kind == RECORD_MAPPING)
		interpreters_note_mapping(interpreters, record, record->space);
	else if (record->kind == RECORD_FORK)
		interpreters_note_fork(interpreters, record);
	else if (record->kind == RECORD_SPACE_END)
		detach(interpreters, map_remove(&interpreters->attached, record->space));
}

bool interpreters_are_settled(const void *self)
{
	const struct interpreters *interpreters = self;

	return !interpreters->unsettled.count ||
	       interpreters->context->now - interpreters->last_settled > START_TIMEOUT_NS;
}

static bool drop_if_gone(void *value, void *arg)
{
	struct interpreters *interpreters = arg;
	struct attached *attached = value;

	if (interpreters->context->now - attached->since < SETTLING_NS ||
	    spaces_find(interpreters->spaces, attached->space))
		return false;
	detach(interpreters, attached);
	return true;
}

static bool drop_if_expired(void *value, void *now)
{
	struct candidate_file *candidate = value;

	if (candidate->waiting.count || *(const uint64_t *)now < candidate->expires)
		return false;
	free(candidate);
	return true;
}

static void prune(void *self, uint64_t time __attribute__((unused)))
{
	struct interpreters *interpreters = self;

	load_next_walk(interpreters);
	map_remove_if(&interpreters->attached, drop_if_gone, interpreters);
	map_remove_if(&interpreters->files, drop_if_expired, &interpreters->context->now);
}

static void deinit(void *self)
{
	struct interpreters *interpreters = self;

	map_for_each(entry, &interpreters->files) {
		vec_free(&((struct candidate_file *)entry->value)->waiting);
		free(entry->value);
	}
	map_for_each(entry, &interpreters->attached)
		free_attached(entry->value);
	map_deinit(&interpreters->files);
	map_deinit(&interpreters->attached);
	vec_free(&interpreters->unsettled);
}

PART interpreters_init(struct interpreters *interpreters, struct context *context,
		       const struct spaces *spaces, struct runtimes *runtimes)
{
	*interpreters = (struct interpreters){context, spaces, .runtimes = runtimes};
	return (struct part){interpreters,
			     .is_ready = interpreters_are_settled,
			     .start = start,
			     .begin = begin,
			     .peek = peek,
			     .prune = prune,
			     .remap = part_has_no_indexes,
			     .deinit = deinit};
}
