#include "collector/modules/naming.h"

#include "base/text.h"
#include "collector/modules/jobs.h"

#define ROUND_NS (500 * NS_PER_MS)
#define WAITING_NS (10 * NS_PER_S)
/* The debug information of a large program takes seconds to index. */
#define STUCK_NS (4 * JOB_TIMEOUT_NS)

struct naming_job {
	struct pipeline_job base;
	struct module *module;		  /* not to be touched by the job */
	VEC(struct unnamed_frame) frames; /* a copy of the module's first ones */
	struct symbolizer *symbolizer;
	enum thread_priority priority;
	/* These are used to create the symbolizer, if the module has none yet. */
	struct elf_file *file;
	struct kept_directory root;
	struct module_source source;
	char **debug_dirs;
	bool no_dwarf;
	struct bd_error error;
	/* The results: the number of lines of each frame, all the lines, and their strings. */
	VEC(uint32_t) counts;
	VEC(struct source_line) lines;
	struct strings strings;
	int status;
};

static void create_symbolizer(struct naming_job *batch, const struct logger *log)
{
	const struct file_locator *locator = &batch->source.locator;
	AUTO_CLOSE int root = directory_open(&batch->root);

	if (root < 0 && !locator->own_root)
		root = locate_root(locator);

	const struct symbol_search search = {
		.path = locator->path,
		.root = MAX(root, -1),
		.root_is_gone = root < 0 && !locator->own_root,
		.debug_dirs = (const char *const *)batch->debug_dirs,
		.no_dwarf = batch->no_dwarf,
		.copies = batch->source.copies,
		.log = log,
	};

	if (elf_file_changed(batch->file))
		error_format(&batch->error, -ESTALE, "it was rewritten after it was mapped");
	else
		batch->status = symbolizer_create(TAKE(batch->file), &search, &batch->symbolizer);
	elf_file_close(TAKE(batch->file));
	directory_release(&batch->root);
}

static const char *keep_text(struct naming_job *batch, const char *text)
{
	int id = strings_intern(&batch->strings, text);

	return id < 0 ? NULL : strings_get(&batch->strings, id);
}

static int keep_line(struct naming_job *batch, struct source_line line)
{
	line.name = keep_text(batch, line.name);
	line.system_name = keep_text(batch, line.system_name);
	line.file = keep_text(batch, line.file);
	return line.name && line.system_name && line.file ? vec_push(&batch->lines, line) : -ENOMEM;
}

static void name_frames(struct job *job)
{
	struct naming_job *batch = (struct naming_job *)job;
	const struct logger log = message_list_logger(&batch->base.messages);

	thread_set_priority(batch->priority);
	if (!batch->symbolizer)
		create_symbolizer(batch, &log);
	for (size_t i = 0; batch->symbolizer && !batch->status && i < batch->frames.count; i++) {
		const struct source_line *lines;
		int count =
			symbolizer_find(batch->symbolizer, batch->frames.items[i].address, &lines);

		batch->status = MIN(count, 0);
		for (int line = 0; line < count && !batch->status; line++)
			batch->status = keep_line(batch, lines[line]);
		if (!batch->status)
			batch->status = vec_push(&batch->counts, (uint32_t)count);
	}
	if (batch->symbolizer)
		symbolizer_warn(batch->symbolizer, &log);
}

static int give_names(struct bd_profile *profile, const struct naming_job *batch)
{
	for (size_t i = 0, first = 0; i < batch->counts.count; i++) {
		uint32_t count = batch->counts.items[i];

		if (count && profile_name_frame(profile, batch->module->unnamed.items[i].frame,
						batch->lines.items + first, count))
			return -ENOMEM;
		first += count;
	}
	return 0;
}

static void finish_batch(struct job *job, void *part)
{
	struct naming_job *batch = (struct naming_job *)job;
	struct module_cache *cache = part;
	struct module *module = batch->module;

	ASSERT(module->unnamed.count >= batch->frames.count);
	module->naming_since = 0;
	module->symbolizer = TAKE(batch->symbolizer);
	module->symbolizer_bytes = module->symbolizer ? symbolizer_memory(module->symbolizer) : 0;
	if (batch->error.code)
		module_warn(cache, module, batch->error.message);
	/* One warning for each binary, however often it is opened. */
	if (module->warned)
		message_list_flush(&batch->base.messages, NULL);
	module->warned |= message_list_has_warning(&batch->base.messages);
	context_check(cache->context, batch->status ?: give_names(cache->context->profile, batch));
	module->unnamed.count -= batch->frames.count;
	memmove(module->unnamed.items, module->unnamed.items + batch->frames.count,
		module->unnamed.count * sizeof(*module->unnamed.items));
	if (!module->unnamed.count)
		vec_free(&module->unnamed);
}

static void destroy_batch(struct job *job)
{
	struct naming_job *batch = (struct naming_job *)job;

	symbolizer_destroy(batch->symbolizer);
	elf_file_close(batch->file);
	directory_release(&batch->root);
	module_source_deinit(&batch->source);
	free(batch->debug_dirs);
	vec_free(&batch->frames);
	vec_free(&batch->counts);
	vec_free(&batch->lines);
	strings_deinit(&batch->strings);
	pipeline_job_free(&batch->base);
}

static bool prepare_symbolizer(struct naming_job *batch, const struct naming *naming)
{
	const struct bd_options *options = naming->cache->context->options;
	const struct module *module = batch->module;

	batch->file = elf_file_duplicate(module->reader.file);
	batch->root = directory_duplicate(&module->reader.root);
	batch->debug_dirs = text_list_copy(options->debug_dirs);
	batch->no_dwarf = options->no_dwarf;
	return module_source_init(&batch->source, naming->cache, module->binary, module->locator) &&
	       batch->file && (batch->root.fd >= 0 || module->reader.root.fd < 0) &&
	       batch->debug_dirs;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(((const struct unnamed_frame *)left)->address,
		       ((const struct unnamed_frame *)right)->address);
}

static void start_batch(struct naming *naming, struct module *module)
{
	static const struct job_type type = {name_frames, finish_batch, destroy_batch};
	struct context *context = naming->cache->context;
	struct naming_job *batch =
		pipeline_job_create(context, sizeof(*batch), &type, naming->cache);

	if (!batch)
		return;
	batch->module = module;
	batch->priority = context_has_live_stacks(context) ? PRIORITY_HIGH : PRIORITY_NORMAL;
	batch->root = KEPT_DIRECTORY_NONE;
	batch->symbolizer = TAKE(module->symbolizer);
	/* Neighbours share a block of names, a unit of debug information, and often a function. */
	vec_sort(&module->unnamed, compare_addresses);
	if (vec_append(&batch->frames, module->unnamed.items, module->unnamed.count) ||
	    (!batch->symbolizer && !(module->reader.file && prepare_symbolizer(batch, naming)))) {
		vec_free(&module->unnamed);
		module_warn(naming->cache, module, "it cannot be opened once more, for its names");
		destroy_batch(&batch->base.job);
		return;
	}
	module->naming_since = module->named_at = context->now;
	pool_submit(context->background_pool, &batch->base.job);
}

static bool is_stuck(const struct module *module, uint64_t now)
{
	return module->naming_since && now - module->naming_since > STUCK_NS;
}

/* Nobody sees a window's names before a snapshot. In large batches, they cost far less. */
static bool can_wait(const struct naming *naming, const struct module *module)
{
	return naming->cache->context->options->window_ns && !naming->cache->is_full &&
	       module->binary->users && !module->reader.pins_mount &&
	       naming->cache->context->now < module->named_at + WAITING_NS &&
	       symbolizer_is_loaded(module->symbolizer);
}

static void poll_naming(void *self)
{
	struct naming *naming = self;
	struct module_cache *cache = naming->cache;
	bool urgent = naming->is_requested || cache->context->has_request;
	bool round =
		urgent || cache->is_full || cache->context->now - naming->last_round >= ROUND_NS;

	naming->is_requested = false;
	if (round)
		naming->last_round = cache->context->now;
	vec_for_each(entry, &cache->open) {
		struct module *module = *entry;

		if (urgent && is_stuck(module, cache->context->now))
			module_warn(cache, module, "its names take too long to read");
		/* The first names are read at once, in case the file is about to be rewritten. */
		if (module->unnamed.count && !module->naming_since &&
		    (module->symbolizer ? urgent || (round && !can_wait(naming, module))
					: !module->loading_since))
			start_batch(naming, module);
	}
}

PART naming_init(struct naming *naming, struct module_cache *cache)
{
	*naming = (struct naming){.cache = cache};
	/* The frames that wait for names are listed in the modules, and remapped with those. */
	return (struct part){naming, .poll = poll_naming, .remap = part_has_no_indexes};
}

bool naming_is_done(const struct naming *naming, size_t frame_count)
{
	uint64_t now = naming->cache->context->now;

	vec_for_each(entry, &naming->cache->open) {
		const struct module *module = *entry;

		if (module->slow || is_stuck(module, now))
			continue;
		vec_for_each(unnamed, &module->unnamed) {
			if (unnamed->frame < frame_count)
				return false;
		}
	}
	return true;
}
