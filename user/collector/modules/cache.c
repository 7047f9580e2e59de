#include "collector/modules/cache.h"

#include <signal.h>
#include <sys/resource.h>

#include "collector/modules/jobs.h"
#include "container/memory_limit.h"

#define IDLE_NS (20 * NS_PER_S)
/* Replaces IDLE_NS for an unmapped file that keeps a mount busy, or that has been deleted. */
#define BRIEF_IDLE_NS (500 * NS_PER_MS)
#define RETRY_NS NS_PER_S
#define OPEN_MAX 512
/* Descriptors per open module: the file, its root directory, and the symbolizer's copies. */
#define DESCRIPTORS_PER_BINARY 5
#define SYMBOLIZER_BYTES_MAX (256 * MIB)
#define COPIES_BYTES_MAX (256 * MIB)

static bool free_module(struct binary *binary, void *arg)
{
	struct module *module = binary->module;

	(void)arg;
	if (!module)
		return true;
	sites_deinit(&module->sites);
	module_reader_close(&module->reader);
	symbolizer_destroy(module->symbolizer);
	vec_free(&module->wanted);
	vec_free(&module->embedded);
	vec_free(&module->unnamed);
	free(module);
	return true;
}

static void deinit(void *self)
{
	struct module_cache *cache = self;

	binaries_sweep(&cache->binaries, free_module, NULL);
	binaries_deinit(&cache->binaries);
	vec_free(&cache->open);
	vec_free(&cache->due);
	vec_free(&cache->comparing);
	copy_budget_release(cache->copies);
}

static struct module *module_of(struct binary *binary)
{
	if (!binary->module && (binary->module = calloc(1, sizeof(*binary->module)))) {
		binary->module->binary = binary;
		binary->module->reader = MODULE_READER_CLOSED;
	}
	return binary->module;
}

static struct file_locator locator_of(const struct record *record, uint64_t start, uint64_t end,
				      uint64_t offset)
{
	return (struct file_locator){.pid = record->pid,
				     .tid = record->tid,
				     .start = start,
				     .end = end,
				     .offset = offset,
				     .mapped_at = record->time};
}

static int ask_for_job(struct module_cache *cache, struct module *module,
		       struct file_locator locator)
{
	module->locator = locator;
	if (!module->due_since && vec_push(&cache->due, module))
		return -ENOMEM;
	module->due_since = module->due_since ?: cache->context->now;
	return 0;
}

/* Returns the ELF file embedded at `offset` of `binary`, or else `binary`. NULL without memory. */
static struct binary *binary_at(struct module_cache *cache, struct binary *binary, uint64_t offset)
{
	const struct embedded_elf *embedded =
		binary->module ? module_embedded_at(binary->module, offset) : NULL;

	binary->last_used = cache->context->now;
	return embedded ? binaries_get_embedded(&cache->binaries, binary, embedded->base) : binary;
}

void module_prefetch_binary(struct module_cache *cache, struct binary *binary,
			    struct file_locator locator)
{
	struct binary *inner = binary ? binary_at(cache, binary, locator.offset) : NULL;
	struct module *module = inner ? module_of(inner) : NULL;

	if (!module) {
		context_check(cache->context, -ENOMEM);
		return;
	}
	if (module->state == MODULE_MISSING)
		module->state = MODULE_USABLE;
	if (module->state == MODULE_USABLE && !module->reader.file && !module->on_demand)
		context_check(cache->context, ask_for_job(cache, module, locator));
}

void module_prefetch(struct module_cache *cache, const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;

	module_prefetch_binary(cache, binaries_get(&cache->binaries, record),
			       locator_of(record, mapping->start, mapping->end, mapping->offset));
}

static void peek(void *self, const struct record *record)
{
	if (record->kind == RECORD_MAPPING && record->mapping.backing == BACKING_FILE &&
	    record->space)
		module_prefetch(self, record);
}

/* `text` is the file's largest executable segment. Returns an index in the profile, or -ENOMEM. */
static int intern_module(struct bd_profile *profile, const struct binary *binary,
			 const char *build_id, struct elf_segment text)
{
	int path_id = strings_intern(&profile->strings, binary->path);
	int build_id_id = strings_intern(&profile->strings, build_id);
	const struct profile_module module = {
		.identity =
			hash_bytes(&binary->identity, offsetof(struct file_identity, generation)),
		.path = path_id,
		.build_id = build_id_id,
		.text_address = text.address,
		.text_offset = text.offset,
		.text_size = text.size,
	};

	return path_id < 0 || build_id_id < 0 ? -ENOMEM : profile_intern_module(profile, &module);
}

/* Returns an index in the profile, or -ENOMEM. That may also be passed for `module`. */
static int intern_frame(struct bd_profile *profile, int module, uint64_t address,
			uint64_t function_start)
{
	const struct profile_frame frame = {.address = address,
					    .function_start = function_start,
					    .module = module,
					    .kind = FRAME_NATIVE};

	return module < 0 ? module : profile_intern_frame(profile, &frame);
}

/* For an address whose file cannot be read. Its frame is known only by the offset in the file. */
static int bare_place(struct bd_profile *profile, const struct binary *binary, uint64_t offset,
		      enum bd_cut cut, struct module_place *place)
{
	int module = intern_module(profile, binary, "", (struct elf_segment){0});
	int frame = intern_frame(profile, module, offset, offset);

	*place = (struct module_place){.frame = frame, .cut = cut};
	return MIN(frame, 0);
}

static int intern_site(struct bd_profile *profile, struct module *module, struct module_site *site)
{
	size_t known = profile->frames.count;
	int index =
		(int)module->module_index
			?: intern_module(profile, module->binary, module->build_id, module->text);
	int frame =
		intern_frame(profile, index, site->address, site->address - site->function_offset);

	if (frame < 0)
		return frame;
	module->module_index = index;
	site->frame = frame;
	if ((size_t)frame < known)
		return 0;
	return vec_push(&module->unnamed, (struct unnamed_frame){site->address, frame});
}

static bool may_retry(const struct module_cache *cache, const struct module *module,
		      const struct record *sample)
{
	return (sample->pid != module->failed_pid ||
		cache->context->now - module->failed_at > RETRY_NS) &&
	       sample->time > module->failed_at;
}

/* The slow path: asks for a job to look the site up, unless the file is known to be unusable. */
static int look_up(struct module_cache *cache, struct module *module, struct module_site *site,
		   const struct record *sample, const struct mapping *mapping)
{
	if (module->state == MODULE_MISSING && may_retry(cache, module, sample))
		module->state = MODULE_USABLE;
	if (module->state != MODULE_USABLE || site->outside)
		return 0;
	if (!site->queued) {
		if (vec_push(&module->wanted, site->key))
			return -ENOMEM;
		site->queued = true;
	}
	return ask_for_job(cache, module,
			   locator_of(sample, mapping->start, mapping->end, mapping->offset))
		       ?: MUST_WAIT;
}

static int find_in_file(struct module_cache *cache, const struct record *sample,
			const struct mapping *mapping, uint64_t pc, enum pc_kind kind,
			struct waiter *waiter, struct module_place *place)
{
	struct bd_profile *profile = cache->context->profile;
	struct module *module = mapping->binary ? module_of(mapping->binary) : NULL;
	uint64_t offset = pc - mapping->start + mapping->offset, back = kind == PC_RETURN;

	if (!mapping->binary || (module && module_is_generated_at(module, offset))) {
		*place = (struct module_place){.is_generated = true};
		return 0;
	}
	if (!module)
		return -ENOMEM;

	struct module_site *site = sites_get(&module->sites, site_key(offset, kind));

	if (!site)
		return -ENOMEM;
	mapping->binary->last_used = cache->context->now;
	if (!site->rule && !site->outside && module->state == MODULE_USABLE)
		sites_infer(&module->sites, site);
	/* A frame that has left the window must be named again, so its file must still be open. */
	if (site->rule &&
	    (site->frame || module->reader.file || module->symbolizer || module->naming_since)) {
		int status = site->frame ? 0 : intern_site(profile, module, site);

		*place = (struct module_place){.frame = site->frame, .rule = site->rule};
		return status;
	}

	int status = look_up(cache, module, site, sample, mapping);

	if (status == -ENOMEM || (status && !module->slow && wait_in(&module->waiters, waiter)))
		return status;
	return bare_place(profile, mapping->binary, offset - back,
			  status ? BD_CUT_SLOW_FILE : BD_CUT_NO_FILE, place);
}

/*
 * Some programs copy their text to anonymous memory, such as huge pages. Turns the mapping of such
 * memory into one of the original file if the bytes match, or else into one of no file.
 */
static int resolve_moved(struct module_cache *cache, const struct record *sample, uint64_t address,
			 struct waiter *waiter, struct mapping *mapping)
{
	const struct moved_text *moved = mapping->binary->moved;
	struct module *module = module_of(mapping->binary);

	if (!module)
		return -ENOMEM;
	if (moved->verdict == MOVED_UNKNOWN && may_retry(cache, module, sample))
		module_start_comparing(cache, module, sample);
	if (moved->verdict == MOVED_COMPARING && !module->slow && wait_in(&module->waiters, waiter))
		return MUST_WAIT;
	mapping->binary = NULL;
	if (moved->verdict == MOVED_CONFIRMED && address >= moved->start && address < moved->end)
		*mapping = (struct mapping){moved->start, moved->end, moved->offset,
					    mapping->version, .binary = moved->original};
	return 0;
}

int module_find(struct module_cache *cache, const struct record *sample,
		const struct mapping *mapping, uint64_t pc, enum pc_kind kind,
		struct waiter *waiter, struct module_place *place)
{
	struct mapping actual = *mapping;
	uint64_t address = pc - (kind == PC_RETURN);

	if (actual.binary && actual.binary->moved) {
		int status = resolve_moved(cache, sample, address, waiter, &actual);

		if (status)
			return status;
	}
	if (actual.binary) {
		actual.binary =
			binary_at(cache, actual.binary, address - actual.start + actual.offset);
		if (!actual.binary)
			return -ENOMEM;
	}
	return find_in_file(cache, sample, &actual, pc, kind, waiter, place);
}

static bool has_job(const struct module *module)
{
	return module->loading_since || module->naming_since || module->due_since ||
	       module->waiters.first;
}

static bool is_busy(const struct module *module)
{
	return has_job(module) || module->unnamed.count;
}

static void close_listed(struct module_cache *cache, size_t index)
{
	struct module *module = cache->open.items[index];

	module_start_closing(cache, module);
	module->listed = false;
	cache->open.items[index] = cache->open.items[--cache->open.count];
}

static bool close_least_used(struct module_cache *cache)
{
	struct module **open = cache->open.items, **oldest = NULL;

	for (struct module **module = open; module < open + cache->open.count; module++) {
		if (!is_busy(*module) &&
		    (!oldest || (*module)->binary->last_used < (*oldest)->binary->last_used))
			oldest = module;
	}
	if (oldest)
		close_listed(cache, oldest - open);
	return oldest;
}

/* False if there is no room for another open file just now. */
static bool make_room(struct module_cache *cache, struct module *module)
{
	if (module->listed)
		return true;
	if (cache->open.count >= cache->open_max && !close_least_used(cache))
		return false;
	if (cache->closing > cache->open_max / 2 || vec_push(&cache->open, module))
		return false;
	module->listed = true;
	return true;
}

static void start_jobs(void *self)
{
	struct module_cache *cache = self;
	size_t kept = 0;
	bool full = false;

	/* A file that is still being loaded stays due, for the sites that came meanwhile. */
	vec_for_each(entry, &cache->due) {
		struct module *module = *entry;
		bool has_work = module->state == MODULE_USABLE &&
				(module->wanted.count || !module->reader.file);

		if (!module->loading_since && !has_work) {
			module->due_since = 0;
			wake_all(cache->context, &module->waiters);
			continue;
		}
		if (!module->loading_since && (module->listed || !full)) {
			if (make_room(cache, module) && module_start_loading(cache, module)) {
				module->due_since = 0;
				continue;
			}
			full = true;
		}
		cache->due.items[kept++] = module;
	}
	cache->due.count = kept;
	cache->is_full = full;
}

void module_cache_give_up(struct module_cache *cache, uint64_t time)
{
	vec_for_each(entry, &cache->open) {
		struct module *module = *entry;

		if (module->loading_since && module->loading_since < time &&
		    module->waiters.first) {
			module->slow = true;
			module_warn(cache, module, "it is too slow to read");
			wake_all(cache->context, &module->waiters);
		}
	}
	vec_for_each(entry, &cache->comparing) {
		if ((*entry)->loading_since < time) {
			(*entry)->slow = true;
			wake_all(cache->context, &(*entry)->waiters);
		}
	}
	/* These wait for a place among the open files, which stuck jobs may be holding. */
	vec_for_each(entry, &cache->due) {
		if ((*entry)->due_since < time && !(*entry)->listed && (*entry)->waiters.first) {
			(*entry)->slow = true;
			wake_all(cache->context, &(*entry)->waiters);
		}
	}
}

static void poll_cache(void *self)
{
	struct module_cache *cache = self;

	start_jobs(cache);
	module_cache_give_up(cache, cache->context->now - MIN(cache->context->now, JOB_TIMEOUT_NS));
}

static bool forget_if_unused(struct binary *binary, void *arg)
{
	const struct module_cache *cache = arg;
	const struct module *module = binary->module;

	return !binary->users &&
	       (binary->moved || binary->last_used + IDLE_NS < cache->context->now) &&
	       !(module && (module->listed || is_busy(module))) && free_module(binary, NULL);
}

static bool harms_to_hold(const struct module_reader *reader)
{
	struct statx status;

	return reader->pins_mount || (reader->file && !reader->file->copy &&
				      file_status(reader->file->fd, &status) && !status.stx_nlink);
}

static bool is_idle(const struct module_cache *cache, const struct module *module)
{
	const struct binary *binary = module->binary;
	uint64_t unused = cache->context->now - MIN(cache->context->now, binary->last_used);
	/* A live event may come once an hour, and should not wait for its names again. */
	bool kept = module->symbolizer && binary->users && context_has_live_stacks(cache->context);

	if (unused > IDLE_NS)
		return !kept || (!binary->is_vdso && harms_to_hold(&module->reader));
	return unused > BRIEF_IDLE_NS && !binary->users && !binary->is_vdso &&
	       harms_to_hold(&module->reader);
}

/*
 * An open root directory keeps a container's file systems alive. So it is closed at the second
 * `prune` after its process has ended.
 */
static void close_root_if_ended(struct module_cache *cache, struct module *module)
{
	if (module->reader.root.fd < 0 || (module->symbolizer ? has_job(module) : is_busy(module)))
		return;
	if (module->root_has_ended)
		module_start_closing_root(cache, module);
	else
		module->root_has_ended = kill((pid_t)module->reader.root_pid, 0) && errno == ESRCH;
}

/* Closes idle files, and forgets those that nothing maps. */
static void prune(void *self, uint64_t time __attribute__((unused)))
{
	struct module_cache *cache = self;
	size_t bytes = 0;

	for (size_t i = cache->open.count; i--;) {
		struct module *module = cache->open.items[i];
		bool idle = is_idle(cache, module);

		close_root_if_ended(cache, module);
		bytes += module->symbolizer_bytes;
		if (!is_busy(module) &&
		    (idle || module->state != MODULE_USABLE ||
		     (module->symbolizer_bytes && bytes > SYMBOLIZER_BYTES_MAX &&
		      bytes > module->symbolizer_bytes))) {
			bytes -= module->symbolizer_bytes;
			close_listed(cache, i);
		}
	}
	binaries_sweep(&cache->binaries, forget_if_unused, cache);
}

static bool remap_module(struct binary *binary, void *selection)
{
	struct module *module = binary->module;

	if (!module)
		return false;
	if (sites_forget_frames(&module->sites))
		((struct selection *)selection)->failed = true;
	module->module_index = 0;
	vec_for_each(unnamed, &module->unnamed)
		unnamed->frame = selection_frame(selection, unnamed->frame);
	return false;
}

/* Also frees the sites that have not been used since the previous remap. */
static void remap(void *self, struct selection *selection)
{
	struct module_cache *cache = self;

	cache->generation++;
	binaries_sweep(&cache->binaries, remap_module, selection);
}

PART module_cache_init(struct module_cache *cache, struct context *context)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	/* Half of the descriptors are left to the rings, and to whoever embeds the collector. */
	*cache = (struct module_cache){
		.context = context,
		.copies = copy_budget_create(MIN(COPIES_BYTES_MAX, own_memory_allowance().share)),
		.open_max = MAX(4, MIN(OPEN_MAX, limit.rlim_cur / 2 / DESCRIPTORS_PER_BINARY)),
	};
	return (struct part){
		cache,		.peek = peek,	.after_peek = start_jobs, .poll = poll_cache,
		.prune = prune, .remap = remap, .deinit = deinit};
}
