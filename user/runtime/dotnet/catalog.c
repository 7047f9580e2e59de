#include "runtime/dotnet/catalog.h"

#include "runtime/frame_pointer.h"
#include "unwind/frame.h"

#define WANTED_MAX 16384
#define FILES_MAX 16 /* in one reading */
#define TRIED_MAX 65536
#define GUESSED_FRAMES_MAX 256
#define BLOCK_BYTES_MAX (64 * MIB)
#define ALL_BLOCK_BYTES_MAX (256 * MIB)
/*
 * A process may exit before its latest samples are unwound. So while it is young, its new code is
 * read after each sixteenth of its age.
 */
#define YOUTH_NS (1600 * NS_PER_MS)
#define AGE_DIVISOR 16
#define SURVEY_PAUSE_MIN_NS (2 * NS_PER_MS)
#define COLLECTIBLE_SURVEY_PAUSE_NS NS_PER_S
#define PAUSE_PER_COLLECTIBLE_NS NS_PER_MS

void catalog_init(struct catalog *catalog, struct catalog_totals *totals, uint64_t now)
{
	*catalog = (struct catalog){
		.totals = totals, .assemblies.all = &totals->assemblies, .born_at = now};
}

static void forget_blocks(struct catalog *catalog)
{
	catalog->totals->block_bytes -= catalog->blocks.bytes;
	blocks_deinit(&catalog->blocks);
	map_deinit(&catalog->tried);
}

void catalog_deinit(struct catalog *catalog)
{
	forget_blocks(catalog);
	assembly_uses_deinit(&catalog->assemblies);
	map_deinit(&catalog->asked);
	if (catalog->next)
		clr_free_reading(catalog->next);
}

static struct clr_reading *next_reading(struct catalog *catalog)
{
	return catalog->next = catalog->next ?: calloc(1, sizeof(*catalog->next));
}

static bool has_file(const struct mapping *mapping)
{
	return mapping->binary && !mapping->binary->moved;
}

static int ask_for_file(struct catalog *catalog, const struct record *sample,
			const struct mapping *mapping)
{
	const struct binary *binary = mapping->binary;
	struct clr_reading *reading = next_reading(catalog);
	uint64_t key = assembly_key(&binary->identity);
	struct wanted_file file = {0};

	if (!reading)
		return -ENOMEM;
	if (map_get(&catalog->asked, key) || reading->files.count >= FILES_MAX)
		return CODE_NEEDS_READING;
	if (!file_locator_copy(&file.locator,
			       (struct file_locator){binary->identity, binary->path,
						     binary->fs_path, binary->own_root, sample->pid,
						     sample->tid, mapping->start, mapping->end,
						     mapping->offset, .mapped_at = sample->time}) ||
	    vec_push(&reading->files, file)) {
		file_locator_release(&file.locator);
		return -ENOMEM;
	}
	return map_put(&catalog->asked, key, catalog) ?: CODE_NEEDS_READING;
}

static int ask_for_code(struct catalog *catalog, struct wanted_code wanted)
{
	struct clr_reading *reading = next_reading(catalog);
	uint64_t key = wanted.address << 1 | wanted.is_guess;

	if (!reading)
		return -ENOMEM;
	if (map_get(&catalog->asked, key) || reading->wanted.count >= WANTED_MAX)
		return CODE_NEEDS_READING;
	return vec_push(&reading->wanted, wanted)
		       ?: map_put(&catalog->asked, key, catalog) ?: CODE_NEEDS_READING;
}

static bool may_find(const struct catalog *catalog, uint64_t address, uint64_t time)
{
	return !catalog->has_ended && (uintptr_t)map_get(&catalog->tried, address) <= time;
}

static const struct code_block *block_for(const struct catalog *catalog,
					  const struct mapping *mapping, uint64_t address,
					  uint64_t time)
{
	const struct code_block *block = blocks_at(&catalog->blocks, address);

	if (!block || (block->mapping_version && block->mapping_version != mapping->version))
		return NULL;
	return block_held_at(block, time) ? block : NULL;
}

/* Most frames keep a frame pointer, so this finds most of what the sample will need later. */
static int ask_for_callers(struct catalog *catalog, const struct runtime_step *step)
{
	struct unwind_walk walk = *step->walk;
	uint64_t fp = 0, time = step->sample->time;

	frame_register(&walk, &step->sample->sample.stack, REGISTER_FP, &fp);
	for (int depth = 0; fp && depth < GUESSED_FRAMES_MAX;
	     depth++, fp = step_word_at(step, fp)) {
		uint64_t caller = code_address(step_word_at(step, fp + sizeof(fp)));
		const struct mapping *mapping = step_mapping_at(step, caller);
		const struct wanted_code wanted = {caller - 1, .kind = PC_RETURN, .is_guess = true};

		if (mapping && !has_file(mapping) &&
		    !block_for(catalog, mapping, caller - 1, time) &&
		    may_find(catalog, caller - 1, time) && ask_for_code(catalog, wanted) < 0)
			return -ENOMEM;
	}
	return CODE_NEEDS_READING;
}

static int find_in_file(struct catalog *catalog, const struct runtime_step *step,
			const struct mapping *mapping, uint64_t address, struct managed_code *code)
{
	const struct ready_to_run *image;

	if (!has_file(mapping))
		return CODE_UNKNOWN;
	if (!assemblies_find(&catalog->assemblies, &mapping->binary->identity, &image))
		return step->may_wait ? ask_for_file(catalog, step->sample, mapping) : CODE_UNKNOWN;
	return image && ready_to_run_find(image, address - mapping->start + mapping->offset,
					  address, code, catalog->name)
		       ? CODE_LASTS
		       : CODE_UNKNOWN;
}

static int find_in_memory(struct catalog *catalog, const struct runtime_step *step,
			  const struct mapping *mapping, uint64_t address,
			  struct managed_code *code)
{
	const struct code_block *block = block_for(catalog, mapping, address, step->sample->time);

	if (block && block_find(block, address, code))
		return block->may_be_freed ? CODE_FOUND : CODE_LASTS;
	if (step->may_wait && may_find(catalog, address, step->sample->time))
		return ask_for_code(catalog, (struct wanted_code){address, mapping->version,
								  step->walk->pc_kind, false});
	block = blocks_at(&catalog->blocks, address);
	if (!block || !block->may_be_freed || !block_find(block, address, code) || code->is_stub)
		return CODE_UNKNOWN;
	code->name = NULL;
	return CODE_DOUBTED;
}

int catalog_find(struct catalog *catalog, const struct runtime_step *step,
		 const struct mapping *mapping, uint64_t address, struct managed_code *code)
{
	int result = find_in_file(catalog, step, mapping, address, code);

	if (result == CODE_UNKNOWN || (result == CODE_LASTS && !code->name)) {
		struct managed_code loaded = {0};
		int second = find_in_memory(catalog, step, mapping, address, &loaded);

		if (result == CODE_LASTS && (second == CODE_UNKNOWN || second == CODE_DOUBTED))
			return CODE_FOUND;
		*code = loaded;
		result = second;
	}
	return result == CODE_NEEDS_READING ? ask_for_callers(catalog, step) : result;
}

static unsigned int due_survey(struct catalog *catalog, struct runtime_process *process)
{
	uint64_t now = *process->host->now, age = now - catalog->born_at;
	uint64_t pause = now - catalog->collectibles_surveyed_at;
	unsigned int survey = 0;

	if (age < YOUTH_NS && !catalog->progress.is_old && now >= catalog->survey_at) {
		catalog->survey_at = now + MAX(SURVEY_PAUSE_MIN_NS, age / AGE_DIVISOR);
		process->poll_at = catalog->survey_at;
		/* A bundle's precompiled code is found only in memory, once it is sampled. */
		if (process->interpreter->own[CLR_IS_BUNDLE])
			process->hurry_until = catalog->born_at + YOUTH_NS;
		survey = SURVEY_NEW;
	}
	/* Code that is rarely sampled must have been seen before its first sample. */
	if ((survey && pause >= catalog->progress.collectible_count * PAUSE_PER_COLLECTIBLE_NS) ||
	    (catalog->has_collectible && catalog->next && pause >= COLLECTIBLE_SURVEY_PAUSE_NS)) {
		catalog->collectibles_surveyed_at = now;
		survey |= SURVEY_COLLECTIBLE;
	}
	return survey;
}

struct clr_reading *catalog_begin_reading(struct catalog *catalog, struct runtime_process *process,
					  const struct space *space)
{
	catalog->has_ended |= space && space->ended;

	bool is_readable = space && !space->ended;
	unsigned int survey = is_readable ? due_survey(catalog, process) : 0;
	struct clr_reading *reading = survey ? next_reading(catalog) : catalog->next;

	if (!reading)
		return NULL;
	reading->interpreter = *process->interpreter;
	reading->progress = catalog->progress;
	reading->survey = survey;
	map_deinit(&catalog->asked);
	return TAKE(catalog->next);
}

/* Notes each address whose code a later sample would have to ask for again. */
static int note_tried(struct catalog *catalog, const struct clr_reading *reading, uint64_t began)
{
	if (catalog->tried.count > TRIED_MAX)
		map_deinit(&catalog->tried);
	vec_for_each(wanted, &reading->wanted) {
		struct code_block *block = blocks_at(&catalog->blocks, wanted->address);
		struct managed_code code;

		if (block && block->may_be_freed) {
			catalog->has_collectible = true;
			block->seen.is_gone |= MAX(block->seen.first, block->seen.last) < began;
		} else if (wanted->is_guess || (block && !block->mapping_version &&
						block_find(block, wanted->address, &code))) {
			continue;
		}
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		if (map_put(&catalog->tried, wanted->address, (void *)(uintptr_t)(began | 1)))
			return -ENOMEM;
	}
	return 0;
}

int catalog_end_reading(struct catalog *catalog, const struct runtime_process *process,
			struct clr_reading *reading)
{
	struct catalog_totals *totals = catalog->totals;
	int status;

	catalog->progress = reading->progress;
	if (catalog->blocks.bytes > BLOCK_BYTES_MAX ||
	    (totals->block_bytes > ALL_BLOCK_BYTES_MAX && reading->found.bytes))
		forget_blocks(catalog);
	totals->block_bytes -= catalog->blocks.bytes;
	status = blocks_merge(&catalog->blocks, &reading->found, process->read_at, now_ns())
			 ?: note_tried(catalog, reading, process->read_at);
	totals->block_bytes += catalog->blocks.bytes;
	vec_for_each(file, &reading->files) {
		if (assemblies_add(&catalog->assemblies, &file->locator.identity,
				   TAKE(file->image)))
			status = -ENOMEM;
	}
	clr_free_reading(reading);
	return status;
}
