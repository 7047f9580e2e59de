#include "collector/pipeline/aux_chunks.h"

#include "aux/spe.h"

/* A packet's time is ignored if it lies this far outside its chunk. */
#define STRAY_NS NS_PER_MS
#define UNATTRIBUTED "[unattributed]"

/* The address space that a pid had until some time; 0 for none. */
struct former_space {
	struct former_space *older;
	uint64_t until, id;
};

static void free_former(struct former_space *former)
{
	for (struct former_space *older; former; former = older) {
		older = former->older;
		free(former);
	}
}

static uint64_t space_at(const struct aux_chunks *chunks, uint32_t pid, uint64_t time)
{
	uint64_t id = spaces_owner(chunks->spaces, &(struct record){.pid = pid});

	for (const struct former_space *former = map_get(&chunks->former_spaces, pid);
	     former && former->until > time; former = former->older)
		id = former->id;
	return id;
}

static int remember_space(struct aux_chunks *chunks, const struct record *change)
{
	struct former_space *former = malloc(sizeof(*former));

	if (!former)
		return -ENOMEM;
	*former = (struct former_space){map_get(&chunks->former_spaces, change->pid), change->time,
					space_at(chunks, change->pid, UINT64_MAX)};
	if (!map_put(&chunks->former_spaces, change->pid, former))
		return 0;
	free(former);
	return -ENOMEM;
}

/* Returns an empty sample of the chunk's thread, dated at the chunk's end. */
static struct record sample_of(const struct aux_chunks *chunks, const struct record *chunk)
{
	struct record sample = {
		.bytes = sizeof(sample),
		.kind = RECORD_SAMPLE,
		.cpu = chunk->cpu,
		.time = chunk->aux.end,
		.pid = chunk->pid,
		.tid = chunk->tid,
		.sample = {.event = chunks->options->event,
			   .is_decoded = true,
			   .cgroup = chunk->aux.cgroup},
	};
	bool known = !(chunk->aux.flags & BD_AUX_UNATTRIBUTED);
	const char none[RECORD_COMM_SIZE] = UNATTRIBUTED;

	memcpy(sample.comm, known ? chunk->comm : none, RECORD_COMM_SIZE);
	memcpy(sample.sample.process_name, known ? chunk->aux.process_name : none,
	       RECORD_COMM_SIZE);
	return sample;
}

static int store_mapping(struct bd_profile *profile, const struct profile_task *task,
			 const struct mapping *mapping)
{
	const struct binary *binary = mapping->binary;
	const char *build_id = binary && binary->module ? binary->module->build_id : "";

	/* With no build id to check, a decoder would take the host's file for a container's. */
	if (!binary || binary->moved || (task->container_id && !*build_id))
		return 0;

	int path = strings_intern(&profile->strings, binary->is_vdso ? "[vdso]" : binary->path);
	int id = strings_intern(&profile->strings, build_id);

	if (path < 0 || id < 0)
		return -ENOMEM;
	return profile_aux_add_mapping(&profile->aux, &(struct traced_mapping){
							      .time = mapping->version,
							      .start = mapping->start,
							      .size = mapping->end - mapping->start,
							      .file_offset = mapping->offset,
							      .pid = task->pid,
							      .path = path,
							      .build_id = id,
						      });
}

static int store_mappings(struct aux_chunks *chunks, const struct profile_task *task, uint64_t time)
{
	const struct space *space = spaces_find(chunks->spaces, space_at(chunks, task->pid, time));
	int status = 0;

	if (!space || !space->mappings ||
	    (space->mappings == chunks->stored && task->pid == chunks->stored_pid))
		return 0;
	mappings_release(chunks->stored);
	chunks->stored = mappings_share(space->mappings);
	chunks->stored_pid = task->pid;
	mappings_for_each(mapping, chunks->stored) {
		if (!status && mapping->version >= space->trusted_from)
			status = store_mapping(chunks->context->profile, task, mapping);
	}
	return status;
}

static int store_chunk(struct aux_chunks *chunks, const struct record *record)
{
	const struct context *context = chunks->context;
	struct profile_aux *aux = &context->profile->aux;
	const struct aux_record *given = &record->aux;
	const struct record sample = sample_of(chunks, record);
	int task = tasks_find(chunks->tasks, &sample, NULL, NULL);

	if (task < 0)
		return task;

	const struct profile_chunk chunk = {given->start,	   given->end,
					    .length = given->size, .task = task,
					    .cpu = record->cpu,	   .flags = given->flags};
	const struct bd_aux_chunk shown =
		profile_show_chunk(context->profile, &chunk, given->bytes);

	*(given->flags & BD_AUX_UNATTRIBUTED ? &aux->ledger.unattributed
					     : &aux->ledger.attributed) += given->size;
	if (context->options->on_aux && !chunk_post(context->mailbox, &shown))
		aux->ledger.unread += given->size;
	if (profile_aux_bytes(aux) + given->size <= context->options->aux_limit)
		return profile_aux_add_chunk(aux, chunk, given->bytes)
			       ?: store_mappings(chunks, &context->profile->tasks.items[task], given->start)
			       ?: store_mappings(chunks, &context->profile->tasks.items[task], given->end);
	if (!aux->ledger.unkept && !context->options->on_aux)
		log_warning(context->log,
			    "the hardware trace has reached --aux-limit, so no more of "
			    "its bytes are kept");
	aux->ledger.unkept += given->size;
	return 0;
}

bool aux_chunks_take(struct aux_chunks *chunks, struct record *record)
{
	if (!chunks->capture)
		return false;
	if (record->kind == RECORD_FORK || record->kind == RECORD_EXEC ||
	    record->kind == RECORD_EXIT)
		context_check(chunks->context, remember_space(chunks, record));
	if (record->kind != RECORD_AUX)
		return false;
	context_check(chunks->context, store_chunk(chunks, record));
	if (chunks->options->spec->aux_format == AUX_ARM_SPE && !(record->aux.flags & BD_AUX_TORN))
		record_list_push(&chunks->undecoded, record);
	else
		free(record);
	return true;
}

/* A record without a time is named only from what was mapped all through its chunk. */
static void place_in_time(const struct aux_chunks *chunks, const struct aux_record *chunk,
			  const struct spe_record *decoded, struct record *sample)
{
	uint64_t time = tick_line_time(&chunk->clock, decoded->ticks);
	bool timed = decoded->has_ticks && time && time + STRAY_NS >= chunk->start &&
		     time <= chunk->end + STRAY_NS;

	sample->time = timed ? MIN(MAX(time, chunk->start), chunk->end) : chunk->end;
	sample->version = timed ? sample->time : chunk->start;
	sample->space = space_at(chunks, sample->pid, sample->time);
	if (!timed && sample->space != space_at(chunks, sample->pid, chunk->start))
		sample->space = 0;
}

static int walk(struct aux_chunks *chunks, const struct record *chunk,
		const struct spe_record *decoded)
{
	struct record *record = record_create(RECORD_SAMPLE, 0, sizeof(decoded->pc));

	if (!record)
		return -ENOMEM;

	struct sample_record *sample = &record->sample;

	*record = sample_of(chunks, chunk);
	record->bytes += sizeof(decoded->pc);
	place_in_time(chunks, &chunk->aux, decoded, record);
	sample->latency = decoded->latency;
	sample->decoded_events = decoded->events;
	sample->has_user = !decoded->in_kernel;
	sample->registers.value[REGISTER_PC] = decoded->pc;
	sample->kernel_stack = memcpy(record_extra(record), &decoded->pc, sizeof(decoded->pc));
	sample->kernel_depth = decoded->in_kernel;
	ledgers_count_decoded(chunks->ledgers, sample);
	walker_add(chunks->walker, record);
	return 0;
}

static int decode(struct aux_chunks *chunks, const struct record *chunk)
{
	struct cursor stream = cursor_over(chunk->aux.bytes, chunk->aux.size);
	struct spe_record decoded;
	int status = 0;

	while (!status && cursor_left(&stream)) {
		if (spe_next(&stream, &decoded) == SPE_RECORD)
			status = walk(chunks, chunk, &decoded);
	}
	return status;
}

static void decode_waiting(void *self)
{
	struct aux_chunks *chunks = self;

	while (chunks->undecoded.first && walker_has_room(chunks->walker)) {
		AUTO_FREE struct record *chunk = record_list_pop(&chunks->undecoded);

		context_check(chunks->context, decode(chunks, chunk));
	}
	/* This is why a request that waits for the walker need not wait for the chunks too. */
	ASSERT(!chunks->undecoded.first || walker_is_behind(chunks->walker, UINT64_MAX));
}

static void publish(void *self, struct bd_stats *stats __attribute__((unused)))
{
	struct aux_chunks *chunks = self;
	struct profile_aux *aux = &chunks->context->profile->aux;

	if (!chunks->capture)
		return;
	aux->present = true;
	aux->event = chunks->options->event;
	aux_capture_describe(chunks->capture, &aux->description, &aux->ledger);
}

static bool forget_former(void *value, void *arg)
{
	uint64_t before = *(const uint64_t *)arg;
	struct former_space *former = value;

	if (former->until < before) {
		free_former(former);
		return true;
	}
	while (former->older && former->older->until >= before)
		former = former->older;
	free_former(TAKE(former->older));
	return false;
}

static void prune(void *self, uint64_t time)
{
	struct aux_chunks *chunks = self;
	uint64_t before = time - MIN(time, chunks->options->memory_ns);

	map_remove_if(&chunks->former_spaces, forget_former, &before);
}

/* The new profile may lack the mappings that were stored last. */
static void remap(void *self, struct selection *selection __attribute__((unused)))
{
	struct aux_chunks *chunks = self;

	mappings_release(TAKE(chunks->stored));
}

static void deinit(void *self)
{
	struct aux_chunks *chunks = self;

	map_for_each(entry, &chunks->former_spaces)
		free_former(entry->value);
	map_deinit(&chunks->former_spaces);
	record_list_clear(&chunks->undecoded);
	mappings_release(chunks->stored);
}

PART aux_chunks_init(struct aux_chunks *chunks, struct context *context,
		     struct aux_capture *capture, const struct aux_options *options,
		     const struct spaces *spaces, struct tasks *tasks, struct walker *walker,
		     struct ledgers *ledgers)
{
	*chunks = (struct aux_chunks){context, capture, options,	   spaces,
				      tasks,   walker,	.ledgers = ledgers};
	return (struct part){chunks,	     .poll = decode_waiting, .publish = publish,
			     .prune = prune, .remap = remap,	     .deinit = deinit};
}
