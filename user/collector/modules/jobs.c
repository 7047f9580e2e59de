#include "collector/modules/jobs.h"

#include "base/file.h"
#include "base/text.h"
#include "runtime/table.h"

#define WARNINGS_MAX 20
/* A larger file is copied only once a sample needs it. */
#define PROMPT_COPY_MAX (32 * MIB)
/* The most executable segments of embedded ELF files that are remembered for one file. */
#define EMBEDDED_MAX 1024

struct loading_job {
	struct pipeline_job base;
	struct module *module; /* not to be touched by the job */
	struct module_reader reader;
	struct module_source source;
	bool is_vdso, is_shared, has_embedded, on_demand;
	VEC(struct site_lookup) lookups;
	VEC(struct embedded_elf) embedded;
	uint64_t generated_from;
	enum module_state outcome;
	struct bd_error error;
};

void module_warn(struct module_cache *cache, struct module *module, const char *reason)
{
	if (module->warned)
		return;
	module->warned = true;
	if (++cache->warnings <= WARNINGS_MAX)
		log_warning(cache->context->log, "%s: %s; its frames are left unnamed",
			    module->binary->path, reason);
	if (cache->warnings == WARNINGS_MAX + 1)
		log_warning(cache->context->log, "more files cannot be read; they are not listed");
}

bool module_source_init(struct module_source *source, const struct module_cache *cache,
			const struct binary *binary, struct file_locator locator)
{
	const struct module *module = binary->module;

	/* Once a file has been read, it must be the same when it is opened again. */
	locator.identity = module && module->identity.size ? module->identity : binary->identity;
	locator.fingerprint = module ? module->fingerprint : 0;
	locator.own_root = binary->own_root;
	locator.path = binary->path;
	locator.fs_path = binary->fs_path;
	source->copies = copy_budget_share(cache->copies);
	return file_locator_copy(&source->locator, locator);
}

/* JIT compilers map such files twice: once to write their code, and once to run it. */
static bool is_shared_memory(const char *path)
{
	return text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/");
}

/* .NET maps its precompiled code from such files. */
static bool is_portable_executable(int fd)
{
	char magic[2];

	return !read_exactly_at(fd, magic, sizeof(magic), 0) && memcmp(magic, "MZ", 2) == 0;
}

static bool covers(const struct embedded_elf *embedded, uint64_t offset)
{
	return offset >= embedded->text_start && offset < embedded->text_end;
}

const struct embedded_elf *module_embedded_at(const struct module *module, uint64_t offset)
{
	vec_for_each(embedded, &module->embedded) {
		if (covers(embedded, offset))
			return embedded;
	}
	return NULL;
}

static bool seek_embedded_at(struct loading_job *loading, int fd, uint64_t offset)
{
	struct embedded_elf found;

	vec_for_each(embedded, &loading->embedded) {
		if (covers(embedded, offset))
			return true;
	}
	return elf_find_embedded(fd, offset, &found) && !vec_push(&loading->embedded, found);
}

/*
 * Looks for an ELF file embedded in this one, for code that lies in none of its own segments. A
 * search that fails takes long, so it stops at the first failure.
 */
static void seek_embedded(struct loading_job *loading, int fd)
{
	if (fd < 0 || loading->source.locator.identity.base)
		return;
	if (!loading->lookups.count)
		seek_embedded_at(loading, fd, loading->source.locator.offset);
	vec_for_each(lookup, &loading->lookups) {
		if (!lookup->found.rule &&
		    !seek_embedded_at(loading, fd, lookup->offset - (lookup->kind == PC_RETURN)))
			return;
	}
}

static enum module_state judge_other_format(struct loading_job *loading)
{
	AUTO_CLOSE int fd = locate_file(&loading->source.locator);

	seek_embedded(loading, fd);
	if (loading->embedded.count || loading->has_embedded)
		return MODULE_USABLE;
	if (loading->is_shared || is_shared_memory(loading->source.locator.path) ||
	    is_portable_executable(fd))
		return MODULE_GENERATED;
	loading->on_demand = true;
	return loading->lookups.count ? MODULE_BROKEN : MODULE_USABLE;
}

static enum module_state judge_unopened(struct loading_job *loading, int status)
{
	const char *path = loading->source.locator.path;

	if (status == -ENOEXEC)
		return judge_other_format(loading);
	/* Code that is written through a second mapping keeps changing its file. */
	if ((loading->is_shared && (status == -ESTALE || status == -ENOENT)) ||
	    (status == -ESTALE && text_starts_with(path, "/memfd:")) ||
	    (status == -EINVAL && text_starts_with(path, "/dev/")))
		return MODULE_GENERATED;
	error_format(&loading->error, status, "%s",
		     status == -ENOENT	 ? "it was gone before it could be opened"
		     : status == -ESTALE ? "it was replaced before it could be opened"
		     : status == -EFBIG
			     ? "only its user may read it, and there is no room for a copy"
			     : errno_text(status));
	loading->on_demand = status == -EFBIG;
	/*
	 * Without a sample the failure is not final: one may yet show that the process has run the
	 * file since its status changed.
	 */
	return !loading->lookups.count && (status == -ESTALE || status == -EFBIG) ? MODULE_USABLE
										  : MODULE_MISSING;
}

static void open_reader(struct loading_job *loading)
{
	struct module_reader *reader = &loading->reader;
	size_t copy_max = loading->lookups.count ? SIZE_MAX : PROMPT_COPY_MAX;

	if (loading->is_vdso) {
		if (module_reader_open_vdso(reader, &loading->error))
			loading->outcome = MODULE_BROKEN;
		return;
	}

	int status = module_reader_open(reader, &loading->source, copy_max, &loading->error);

	if (status) {
		loading->outcome = judge_unopened(loading, status);
		return;
	}
	module_reader_leave_mount(reader, &loading->source, copy_max);
	loading->on_demand = reader->pins_mount && !loading->lookups.count;
	if (loading->on_demand)
		module_reader_close(reader);
}

static void load(struct job *job)
{
	struct loading_job *loading = (struct loading_job *)job;
	struct module_reader *reader = &loading->reader;

	if (!reader->file)
		open_reader(loading);
	if (!reader->file || !loading->lookups.count)
		return;

	int status = module_reader_find(reader, loading->lookups.items, loading->lookups.count);

	if (status) {
		loading->outcome = MODULE_BROKEN;
		error_format(&loading->error, status, "%s",
			     status == -ESTALE ? "it was rewritten after it was mapped"
					       : errno_text(status));
		return;
	}
	vec_for_each(lookup, &loading->lookups) {
		if (!lookup->found.rule && !loading->is_vdso) {
			if (runtime_appends_code(reader->file)) {
				loading->generated_from =
					reader->base + elf_file_extent(reader->file);
				break;
			}

			AUTO_CLOSE int fd = locate_file(&loading->source.locator);

			seek_embedded(loading, fd);
			break;
		}
	}
}

static void note_headers(struct module *module)
{
	const struct elf_file *file = module->reader.file;

	memcpy(module->build_id, file->build_id, sizeof(module->build_id));
	vec_for_each(segment, &file->segments) {
		if (segment->executable && segment->size > module->text.size) {
			module->text = *segment;
			module->text.offset += module->reader.base;
		}
	}
}

static void note_embedded(struct module_cache *cache, const struct loading_job *loading)
{
	struct module *module = loading->module;

	vec_for_each(embedded, &loading->embedded) {
		if (module_embedded_at(module, embedded->text_start) ||
		    module->embedded.count == EMBEDDED_MAX)
			continue;
		context_check(cache->context, vec_push(&module->embedded, *embedded));
		if (covers(embedded, loading->source.locator.offset))
			module_prefetch_binary(cache,
					       binaries_get_embedded(&cache->binaries,
								     module->binary,
								     embedded->base),
					       loading->source.locator);
	}
}

static int note_site(struct module_cache *cache, const struct loading_job *loading,
		     struct site_lookup *lookup)
{
	struct module *module = loading->module;
	struct module_site *site =
		sites_get(&module->sites, site_key(lookup->offset, lookup->kind));

	if (!site)
		return -ENOMEM;
	site->queued = false;
	if (loading->outcome != MODULE_USABLE || module_is_generated_at(module, lookup->offset) ||
	    module_embedded_at(module, lookup->offset - (lookup->kind == PC_RETURN)))
		return 0;
	if (lookup->found.rule)
		return sites_learn(&module->sites, site, &lookup->found);
	site->rule = NULL;
	site->outside = true;
	module_warn(cache, module, "it has code outside its segments");
	return 0;
}

static void finish_loading(struct job *job, void *part)
{
	struct loading_job *loading = (struct loading_job *)job;
	struct module_cache *cache = part;
	struct module *module = loading->module;
	const struct file_locator *locator = &loading->source.locator;

	module->loading_since = 0;
	module->slow = false;
	module->reader = loading->reader;
	loading->reader = MODULE_READER_CLOSED;
	/* A mapping that came meanwhile may have brought a better locator. */
	if (loading->outcome != MODULE_MISSING || !module->due_since ||
	    module->locator.pid == locator->pid || loading->lookups.count)
		module->state = loading->outcome;
	module->failed_at = cache->context->now;
	module->failed_pid = locator->pid;
	if (module->reader.file)
		note_headers(module);
	if (locator->identity.size) {
		module->identity = locator->identity;
		module->fingerprint = locator->fingerprint;
	}
	module->on_demand |= loading->on_demand;
	module->generated_from = module->generated_from ?: loading->generated_from;
	cache->generation += module->state == MODULE_GENERATED || loading->generated_from ||
			     loading->embedded.count;
	note_embedded(cache, loading);
	vec_for_each(lookup, &loading->lookups)
		context_check(cache->context, note_site(cache, loading, lookup));
	/* Only a file that a sample has needed is worth a warning. */
	if (loading->lookups.count &&
	    (module->state == MODULE_MISSING || module->state == MODULE_BROKEN))
		module_warn(cache, module, loading->error.message);
	wake_all(cache->context, &module->waiters);
}

static void destroy_loading(struct job *job)
{
	struct loading_job *loading = (struct loading_job *)job;

	vec_for_each(lookup, &loading->lookups)
		free(lookup->found.rule);
	vec_free(&loading->lookups);
	module_reader_close(&loading->reader);
	vec_free(&loading->embedded);
	module_source_deinit(&loading->source);
	pipeline_job_free(&loading->base);
}

bool module_start_loading(struct module_cache *cache, struct module *module)
{
	static const struct job_type type = {load, finish_loading, destroy_loading};
	struct loading_job *loading =
		pipeline_job_create(cache->context, sizeof(*loading), &type, cache);
	const struct binary *binary = module->binary;

	if (!loading)
		return false;
	loading->reader = MODULE_READER_CLOSED;
	if (!module_source_init(&loading->source, cache, binary, module->locator) ||
	    vec_reserve(&loading->lookups, module->wanted.count)) {
		destroy_loading(&loading->base.job);
		context_check(cache->context, -ENOMEM);
		return false;
	}
	vec_for_each(key, &module->wanted)
		loading->lookups.items[loading->lookups.count++] =
			(struct site_lookup){site_offset(*key), .kind = site_kind(*key)};
	module->wanted.count = 0;
	loading->module = module;
	loading->is_vdso = binary->is_vdso;
	loading->is_shared = binary->shared;
	loading->has_embedded = module->embedded.count;
	loading->reader = module->reader;
	module->reader = MODULE_READER_CLOSED;
	module->loading_since = cache->context->now;
	pool_submit(cache->context->urgent_pool, &loading->base.job);
	return true;
}

struct closing_job {
	struct pipeline_job base;
	struct module_reader reader;
	struct symbolizer *symbolizer;
};

static void close_files(struct job *job)
{
	struct closing_job *closing = (struct closing_job *)job;

	module_reader_close(&closing->reader);
	symbolizer_destroy(TAKE(closing->symbolizer));
}

static void finish_closing(struct job *job, void *part)
{
	struct module_cache *cache = part;

	(void)job;
	cache->closing--;
}

static void destroy_closing(struct job *job)
{
	close_files(job);
	pipeline_job_free((struct pipeline_job *)job);
}

static void start_closing(struct module_cache *cache, struct module_reader reader,
			  struct symbolizer *symbolizer)
{
	static const struct job_type type = {close_files, finish_closing, destroy_closing};
	struct closing_job *closing =
		pipeline_job_create(cache->context, sizeof(*closing), &type, cache);

	if (!closing) {
		module_reader_close(&reader);
		symbolizer_destroy(symbolizer);
		return;
	}
	closing->reader = reader;
	closing->symbolizer = symbolizer;
	cache->closing++;
	pool_submit(cache->context->urgent_pool, &closing->base.job);
}

void module_start_closing(struct module_cache *cache, struct module *module)
{
	module->symbolizer_bytes = 0;
	module->root_has_ended = false;
	if (module->reader.file || module->symbolizer)
		start_closing(cache, module->reader, TAKE(module->symbolizer));
	module->reader = MODULE_READER_CLOSED;
}

void module_start_closing_root(struct module_cache *cache, struct module *module)
{
	start_closing(cache, (struct module_reader){.root = module->reader.root}, NULL);
	module->reader.root = KEPT_DIRECTORY_NONE;
}
