#include "collector/modules/cache.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "collector/modules/jobs.h"
#include "collector/modules/moved.h"
#include "container/memory_limit.h"

#define IDLE_NS (20 * NS_PER_S)
/* For a file that nothing maps, if holding it keeps a mount busy or a deleted file's space. */
#define BRIEF_IDLE_NS (500 * NS_PER_MS)
#define RETRY_NS NS_PER_S
#define OPEN_MAX 512
/* Its own, its root's, and the symbolizer's for the file and its debug files. */
#define DESCRIPTORS_PER_BINARY 5
#define SYMBOLIZER_BYTES_MAX (256 * MIB)
#define COPIES_BYTES_MAX (256 * MIB)

void code_cache_init(struct code_cache *cache, struct workshop *shop)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_NOFILE, &limit);
	/* Half of the descriptors are left to the rings, and to whoever embeds the collector. */
	*cache = (struct code_cache){
		.shop = shop,
		.copies = copy_budget_create(MIN(COPIES_BYTES_MAX, own_memory_allowance().share)),
		.open_max = MAX(4, MIN(OPEN_MAX, limit.rlim_cur / 2 / DESCRIPTORS_PER_BINARY)),
	};
}

static void free_site(struct site *site)
{
	free(site->found.rule);
	free(site);
}

static bool free_code(struct binary *binary, void *context)
{
	struct code *code = binary->code;

	(void)context;
	if (!code)
		return true;
	map_for_each(entry, &code->sites)
		free_site(entry->value);
	map_deinit(&code->sites);
	code_reader_close(&code->reader);
	if (code->symbolizer)
		symbolizer_destroy(code->symbolizer);
	vec_free(&code->wanted);
	vec_free(&code->embedded);
	vec_free(&code->unnamed);
	vec_free(&code->in_naming);
	free(code);
	return true;
}

void code_cache_deinit(struct code_cache *cache)
{
	binaries_sweep(&cache->binaries, free_code, NULL);
	binaries_deinit(&cache->binaries);
	vec_free(&cache->open);
	vec_free(&cache->due);
	vec_free(&cache->comparing);
	copy_budget_release(cache->copies);
	if (cache->hot_sites)
		munmap(cache->hot_sites, HOT_SITES * sizeof(struct hot_site));
}

static struct code *code_of(struct binary *binary)
{
	if (!binary->code && (binary->code = calloc(1, sizeof(*binary->code)))) {
		binary->code->binary = binary;
		binary->code->reader = CODE_READER_CLOSED;
	}
	return binary->code;
}

static struct file_clues clues_of(const struct record *record, uint64_t start, uint64_t end,
				  uint64_t offset)
{
	return (struct file_clues){.pid = record->pid,
				   .tid = record->tid,
				   .start = start,
				   .end = end,
				   .offset = offset,
				   .mapped_at = record->time};
}

static int ask_for_job(struct code_cache *cache, struct code *code, struct file_clues clues)
{
	code->clues = clues;
	if (!code->due && vec_push(&cache->due, code))
		return -ENOMEM;
	code->due_since = code->due ? code->due_since : cache->shop->now;
	code->due = true;
	return 0;
}

/* The binary that has code at an offset of `binary`'s file. NULL without memory. */
static struct binary *binary_at(struct code_cache *cache, struct binary *binary, uint64_t offset)
{
	const struct embedded_elf *embedded =
		binary->code ? code_embedded_at(binary->code, offset) : NULL;

	binary->last_used = cache->shop->now;
	return embedded ? binaries_get_embedded(&cache->binaries, binary, embedded->base) : binary;
}

void code_prefetch_binary(struct code_cache *cache, struct binary *binary, struct file_clues clues)
{
	struct binary *inner = binary ? binary_at(cache, binary, clues.offset) : NULL;
	struct code *code = inner ? code_of(inner) : NULL;

	if (!code) {
		workshop_check(cache->shop, -ENOMEM);
		return;
	}
	if (code->state == CODE_MISSING)
		code->state = CODE_USABLE;
	if (code->state == CODE_USABLE && !code_reader_is_open(&code->reader) && !code->on_demand)
		workshop_check(cache->shop, ask_for_job(cache, code, clues));
}

void code_prefetch(struct code_cache *cache, const struct record *record)
{
	const struct mapping_record *mapping = &record->mapping;

	code_prefetch_binary(cache, binaries_get(&cache->binaries, record),
			     clues_of(record, mapping->start, mapping->end, mapping->offset));
}

static int intern_module(struct bd_profile *profile, const char *path, const char *build_id,
			 struct profile_module module)
{
	int path_id = strings_intern(&profile->strings, path);
	int build_id_id = strings_intern(&profile->strings, build_id);

	if (path_id < 0 || build_id_id < 0)
		return -ENOMEM;
	module.path = path_id;
	module.build_id = build_id_id;
	return profile_intern_module(profile, &module);
}

static uint64_t module_identity(const struct binary *binary)
{
	return hash_bytes(&binary->identity, offsetof(struct file_identity, generation));
}

/* For an address with no site, which is known only by its offset. */
static int bare_place(struct bd_profile *profile, const struct binary *binary, uint64_t address,
		      enum bd_cut cut, struct code_place *place)
{
	int module = intern_module(profile, binary->path, "",
				   (struct profile_module){.identity = module_identity(binary)});

	if (module < 0)
		return module;

	int frame = profile_intern_frame(profile, &(struct profile_frame){
							  .address = address,
							  .function_start = address,
							  .module = module,
							  .kind = FRAME_NATIVE,
						  });

	*place = (struct code_place){frame, NULL, cut};
	return MIN(frame, 0);
}

static int generated_place(struct jit *jit, const struct record *sample, uint64_t address,
			   struct code_place *place)
{
	int frame = jit_frame(jit, sample, address);

	*place = (struct code_place){frame, unwind_rule_frame_pointer(), BD_CUT_NONE};
	return MIN(frame, 0);
}

static int intern_site(struct bd_profile *profile, struct code *code, struct site *site)
{
	if (!code->module) {
		int module = intern_module(profile, code->binary->path, code->build_id,
					   (struct profile_module){
						   .identity = module_identity(code->binary),
						   .text_address = code->text.address,
						   .text_offset = code->text.offset,
						   .text_size = code->text.size,
					   });

		if (module < 0)
			return module;
		code->module = module;
	}

	size_t known = profile->frames.count;
	int frame =
		profile_intern_frame(profile, &(struct profile_frame){
						      .address = site->found.address,
						      .function_start = site->found.function_start,
						      .module = code->module,
						      .kind = FRAME_NATIVE,
					      });

	if (frame < 0)
		return frame;
	site->frame = frame;
	if ((size_t)frame < known)
		return 0;
	return vec_push(&code->unnamed, (struct unnamed_frame){site->found.address, frame});
}

static struct site *add_site(struct code *code, uint64_t key)
{
	struct site *site = calloc(1, sizeof(*site));

	if (!site || map_put(&code->sites, key, site)) {
		free(site);
		return NULL;
	}
	site->offset = key >> 1;
	site->kind = key & 1 ? PC_RETURN : PC_INTERRUPTED;
	return site;
}

static void make_hot(struct code_cache *cache, struct code *code, uint64_t key,
		     const struct site *site)
{
	/* The other kinds are rare, and may be followed by more than fits. */
	if (site->found.rule->kind != RULE_COMMON)
		return;
	if (!cache->hot_sites) {
		void *memory = mmap(NULL, HOT_SITES * sizeof(struct hot_site),
				    PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (memory == MAP_FAILED)
			return;
		cache->hot_sites = memory;
	}
	code->edition = code->edition ?: ++cache->editions;

	struct hot_site *hot = hot_site_for(cache->hot_sites, code->edition, key);

	*hot = (struct hot_site){.key = key, .edition = code->edition, .frame = site->frame};
	memcpy(hot->rule, site->found.rule, sizeof(hot->rule));
}

static bool may_retry(const struct code_cache *cache, const struct code *code,
		      const struct record *sample)
{
	return (sample->pid != code->failed_pid || cache->shop->now - code->failed_at > RETRY_NS) &&
	       sample->time > code->failed_at;
}

/* The slow path: has the site looked up, if there is still hope for it. */
static int look_up(struct code_cache *cache, struct code *code, struct site *site,
		   const struct record *sample, const struct mapping *mapping)
{
	if (code->state == CODE_MISSING && may_retry(cache, code, sample))
		code->state = CODE_USABLE;
	if (code->state != CODE_USABLE || site->outside)
		return 0;
	if (!site->queued) {
		if (vec_push(&code->wanted, site))
			return -ENOMEM;
		site->queued = true;
	}
	return ask_for_job(cache, code,
			   clues_of(sample, mapping->start, mapping->end, mapping->offset))
		       ?: MUST_WAIT;
}

bool code_find_known(const struct code_cache *cache, const struct mapping *mapping, uint64_t pc,
		     enum pc_kind kind, struct code_place *place)
{
	const struct code *code = mapping->binary ? mapping->binary->code : NULL;
	const struct site *site = code ? map_get(&code->sites, site_key(mapping, pc, kind)) : NULL;

	if (!site || !site->found.rule || !site->frame || code->state == CODE_GENERATED)
		return false;
	code_note_use(cache, mapping->binary);
	*place = (struct code_place){site->frame, site->found.rule, BD_CUT_NONE};
	return true;
}

static int find_in_file(struct code_cache *cache, const struct record *sample,
			const struct mapping *mapping, uint64_t pc, enum pc_kind kind,
			struct waiter *waiter, struct code_place *place)
{
	struct bd_profile *profile = cache->shop->profile;
	struct code *code = mapping->binary ? code_of(mapping->binary) : NULL;
	uint64_t offset = pc - mapping->start + mapping->offset, back = kind == PC_RETURN;

	if (!mapping->binary || (code && code->state == CODE_GENERATED))
		return generated_place(cache->jit, sample, pc - back, place);
	if (!code)
		return -ENOMEM;

	uint64_t key = site_key(mapping, pc, kind);
	struct site *site = map_get(&code->sites, key) ?: add_site(code, key);

	if (!site)
		return -ENOMEM;
	mapping->binary->last_used = cache->shop->now;
	/* A frame that has left the window needs its name again, and for that the file. */
	if (site->found.rule &&
	    (site->frame || code->reader.file || code->symbolizer || code->naming_since)) {
		int status = site->frame ? 0 : intern_site(profile, code, site);

		*place = (struct code_place){site->frame, site->found.rule, BD_CUT_NONE};
		if (!status)
			make_hot(cache, code, key, site);
		return status;
	}

	int status = look_up(cache, code, site, sample, mapping);

	if (status == -ENOMEM || (status && !code->slow && wait_in(&code->waiters, waiter)))
		return status;
	return bare_place(profile, mapping->binary, offset - back,
			  status ? BD_CUT_SLOW_FILE : BD_CUT_NO_FILE, place);
}

/* Turns a mapping of what may be moved text into one of its file, or of no file. */
static int resolve_moved(struct code_cache *cache, const struct record *sample, uint64_t address,
			 struct waiter *waiter, struct mapping *mapping)
{
	const struct moved_text *moved = mapping->binary->moved;
	struct code *code = code_of(mapping->binary);

	if (!code)
		return -ENOMEM;
	if (moved->verdict == MOVED_UNKNOWN && may_retry(cache, code, sample))
		code_start_comparing(cache, code, sample);
	if (moved->verdict == MOVED_COMPARING && !code->slow && wait_in(&code->waiters, waiter))
		return MUST_WAIT;
	mapping->binary = NULL;
	if (moved->verdict == MOVED_CONFIRMED && address >= moved->start && address < moved->end)
		*mapping = (struct mapping){moved->start, moved->end, moved->offset,
					    mapping->version, moved->original};
	return 0;
}

int code_find(struct code_cache *cache, const struct record *sample, const struct mapping *mapping,
	      uint64_t pc, enum pc_kind kind, struct waiter *waiter, struct code_place *place)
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

static bool is_busy(const struct code *code)
{
	return code->loading_since || code->naming_since || code->due || code->unnamed.count ||
	       code->waiters.first;
}

static void close_listed(struct code_cache *cache, size_t index)
{
	struct code *code = cache->open.items[index];

	code_start_closing(cache, code);
	code->listed = false;
	cache->open.items[index] = cache->open.items[--cache->open.count];
}

static bool close_least_used(struct code_cache *cache)
{
	struct code **open = cache->open.items, **oldest = NULL;

	for (struct code **code = open; code < open + cache->open.count; code++) {
		if (!is_busy(*code) &&
		    (!oldest || (*code)->binary->last_used < (*oldest)->binary->last_used))
			oldest = code;
	}
	if (oldest)
		close_listed(cache, oldest - open);
	return oldest;
}

/* False if there is no room for another open file just now. */
static bool make_room(struct code_cache *cache, struct code *code)
{
	if (code->listed)
		return true;
	if (cache->open.count >= cache->open_max && !close_least_used(cache))
		return false;
	if (cache->closing > cache->open_max / 2 || vec_push(&cache->open, code))
		return false;
	code->listed = true;
	return true;
}

void code_cache_dispatch(struct code_cache *cache)
{
	size_t kept = 0;
	bool full = false;

	/* A file that is still being loaded stays due, for the sites that came meanwhile. */
	vec_for_each(entry, &cache->due) {
		struct code *code = *entry;
		bool has_work = code->state == CODE_USABLE &&
				(code->wanted.count || !code_reader_is_open(&code->reader));

		if (!code->loading_since && !has_work) {
			code->due = false;
			wake_all(cache->shop, &code->waiters);
			continue;
		}
		if (!code->loading_since && (code->listed || !full)) {
			if (make_room(cache, code) && code_start_loading(cache, code)) {
				code->due = false;
				continue;
			}
			full = true;
		}
		cache->due.items[kept++] = code;
	}
	cache->due.count = kept;
	cache->crowded = full;
}

void code_cache_give_up(struct code_cache *cache, uint64_t time)
{
	vec_for_each(entry, &cache->open) {
		struct code *code = *entry;

		if (code->loading_since && code->loading_since < time && code->waiters.first) {
			code->slow = true;
			code_warn(cache, code, "it is too slow to read");
			wake_all(cache->shop, &code->waiters);
		}
	}
	vec_for_each(entry, &cache->comparing) {
		if ((*entry)->loading_since < time) {
			(*entry)->slow = true;
			wake_all(cache->shop, &(*entry)->waiters);
		}
	}
	/* These wait for room, which stuck files may be holding. */
	vec_for_each(entry, &cache->due) {
		if ((*entry)->due_since < time && !(*entry)->listed && (*entry)->waiters.first) {
			(*entry)->slow = true;
			wake_all(cache->shop, &(*entry)->waiters);
		}
	}
}

static bool forget_if_unused(struct binary *binary, void *context)
{
	const struct code_cache *cache = context;
	const struct code *code = binary->code;

	return !binary->users &&
	       (binary->moved || binary->last_used + IDLE_NS < cache->shop->now) &&
	       !(code && (code->listed || is_busy(code))) && free_code(binary, NULL);
}

static bool harms_to_hold(const struct code_reader *reader)
{
	struct statx status;

	return reader->pins_mount || (reader->file && !reader->file->copy &&
				      file_status(reader->file->fd, &status) && !status.stx_nlink);
}

static bool is_idle(const struct code_cache *cache, const struct code *code)
{
	const struct binary *binary = code->binary;
	uint64_t unused = cache->shop->now - MIN(cache->shop->now, binary->last_used);
	/* A live event may come once an hour, and should not wait for its names again. */
	bool kept = code->symbolizer && binary->users && workshop_has_live_stacks(cache->shop);

	if (unused > IDLE_NS)
		return !kept || (!binary->is_vdso && harms_to_hold(&code->reader));
	return unused > BRIEF_IDLE_NS && !binary->users && !binary->is_vdso &&
	       harms_to_hold(&code->reader);
}

/* A container's root keeps its file systems alive. It is held for one more round after its end. */
static void tidy_root(struct code_cache *cache, struct code *code)
{
	if (code->reader.root.fd < 0 || is_busy(code))
		return;
	if (code->root_is_spent)
		code_start_closing_root(cache, code);
	else
		code->root_is_spent = kill((pid_t)code->reader.root_pid, 0) && errno == ESRCH;
}

void code_cache_tidy(struct code_cache *cache)
{
	size_t bytes = 0;

	for (size_t i = cache->open.count; i--;) {
		struct code *code = cache->open.items[i];
		bool idle = is_idle(cache, code);

		tidy_root(cache, code);
		bytes += code->symbolizer_bytes;
		if (!is_busy(code) && (idle || code->state != CODE_USABLE ||
				       (code->symbolizer_bytes && bytes > SYMBOLIZER_BYTES_MAX &&
					bytes > code->symbolizer_bytes))) {
			bytes -= code->symbolizer_bytes;
			close_listed(cache, i);
		}
	}
	binaries_sweep(&cache->binaries, forget_if_unused, cache);
}

static bool free_if_unused(void *value, void *context)
{
	struct site *site = value;

	(void)context;
	if (site->frame || site->queued)
		return false;
	free_site(site);
	return true;
}

static bool carry_code(struct binary *binary, void *selection)
{
	struct code *code = binary->code;

	if (!code)
		return false;
	map_remove_if(&code->sites, free_if_unused, NULL);
	map_for_each(entry, &code->sites)
		((struct site *)entry->value)->frame = 0;
	code->module = 0;
	code->edition = 0;
	vec_for_each(unnamed, &code->unnamed)
		unnamed->frame = selection_frame(selection, unnamed->frame);
	vec_for_each(frame, &code->in_naming)
		*frame = selection_frame(selection, *frame);
	return false;
}

void code_cache_carry(struct code_cache *cache, struct selection *selection)
{
	binaries_sweep(&cache->binaries, carry_code, selection);
}
