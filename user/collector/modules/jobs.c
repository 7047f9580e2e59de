#include "collector/modules/jobs.h"

#include "base/file.h"
#include "base/text.h"

#define WARNINGS_MAX 20
/* A larger file is copied only once a sample needs it. */
#define PROMPT_COPY_MAX (32 * MIB)
/* The ELF files within one file, or rather their executable segments. */
#define EMBEDDED_MAX 1024

struct loading {
	struct errand errand;
	struct code *code; /* not to be touched by the job */
	struct code_reader reader;
	struct code_source source;
	bool is_vdso, is_shared, has_embedded, on_demand;
	VEC(struct site_lookup) lookups;
	VEC(struct embedded_elf) embedded;
	enum code_state outcome;
	struct bd_error error;
};

void code_warn(struct code_cache *cache, struct code *code, const char *reason)
{
	if (code->warned)
		return;
	code->warned = true;
	if (++cache->warnings <= WARNINGS_MAX)
		log_warning(cache->shop->log, "%s: %s; its frames are left unnamed",
			    code->binary->path, reason);
	if (cache->warnings == WARNINGS_MAX + 1)
		log_warning(cache->shop->log, "more files cannot be read; they are not listed");
}

bool code_source_init(struct code_source *source, const struct code_cache *cache,
		      const struct binary *binary, struct file_clues clues)
{
	const struct code *code = binary->code;

	/* Once a file has been read, it must be the same when it is opened again. */
	clues.identity = code && code->identity.size ? code->identity : binary->identity;
	clues.fingerprint = code ? code->fingerprint : 0;
	clues.own_root = binary->own_root;
	clues.path = source->path = strdup(binary->path);
	clues.fs_path = source->fs_path = strdup(binary->fs_path);
	source->clues = clues;
	source->copies = copy_budget_share(cache->copies);
	return source->path && source->fs_path;
}

/* JIT compilers map the same memory twice through these, to write it and to run it. */
static bool is_shared_memory(const char *path)
{
	return text_starts_with(path, "/memfd:") || text_starts_with(path, "/dev/");
}

/* .NET maps its precompiled code from such files, and names it in its perf map. */
static bool is_portable_executable(int fd)
{
	char magic[2];

	return !read_exactly_at(fd, magic, sizeof(magic), 0) && memcmp(magic, "MZ", 2) == 0;
}

static bool covers(const struct embedded_elf *embedded, uint64_t offset)
{
	return offset >= embedded->text_start && offset < embedded->text_end;
}

const struct embedded_elf *code_embedded_at(const struct code *code, uint64_t offset)
{
	vec_for_each(embedded, &code->embedded) {
		if (covers(embedded, offset))
			return embedded;
	}
	return NULL;
}

static bool seek_embedded_at(struct loading *loading, int fd, uint64_t offset)
{
	struct embedded_elf found;

	vec_for_each(embedded, &loading->embedded) {
		if (covers(embedded, offset))
			return true;
	}
	return elf_find_embedded(fd, offset, &found) && !vec_push(&loading->embedded, found);
}

/* For code that lies in no segment of the file itself. A search that fails is long, and the last.
 */
static void seek_embedded(struct loading *loading, int fd)
{
	if (fd < 0 || loading->source.clues.identity.base)
		return;
	if (!loading->lookups.count)
		seek_embedded_at(loading, fd, loading->source.clues.offset);
	vec_for_each(lookup, &loading->lookups) {
		if (!lookup->found.rule &&
		    !seek_embedded_at(loading, fd, lookup->offset - (lookup->kind == PC_RETURN)))
			return;
	}
}

static enum code_state judge_other_format(struct loading *loading)
{
	AUTO_CLOSE int fd = locate_file(&loading->source.clues);

	seek_embedded(loading, fd);
	if (loading->embedded.count || loading->has_embedded)
		return CODE_USABLE;
	if (loading->is_shared || is_shared_memory(loading->source.path) ||
	    is_portable_executable(fd))
		return CODE_GENERATED;
	loading->on_demand = true;
	return loading->lookups.count ? CODE_BROKEN : CODE_USABLE;
}

static enum code_state judge_unopened(struct loading *loading, int status)
{
	const char *path = loading->source.path;

	if (status == -ENOEXEC)
		return judge_other_format(loading);
	/* Code that is written through a second mapping keeps changing its file. */
	if ((loading->is_shared && (status == -ESTALE || status == -ENOENT)) ||
	    (status == -ESTALE && text_starts_with(path, "/memfd:")) ||
	    (status == -EINVAL && text_starts_with(path, "/dev/")))
		return CODE_GENERATED;
	error_format(&loading->error, status, "%s",
		     status == -ENOENT	 ? "it was gone before it could be opened"
		     : status == -ESTALE ? "it was replaced before it could be opened"
		     : status == -EFBIG
			     ? "only its user may read it, and there is no room for a copy"
			     : errno_text(status));
	loading->on_demand = status == -EFBIG;
	/* A sample may yet show that the process has run the file since its status changed. */
	return !loading->lookups.count && (status == -ESTALE || status == -EFBIG) ? CODE_USABLE
										  : CODE_MISSING;
}

static void open_reader(struct loading *loading)
{
	struct code_reader *reader = &loading->reader;
	size_t copy_max = loading->lookups.count ? SIZE_MAX : PROMPT_COPY_MAX;

	if (loading->is_vdso) {
		if (code_reader_open_vdso(reader, &loading->error))
			loading->outcome = CODE_BROKEN;
		return;
	}

	int status = code_reader_open(reader, &loading->source, copy_max, &loading->error);

	if (status) {
		loading->outcome = judge_unopened(loading, status);
		return;
	}
	code_reader_leave_mount(reader, &loading->source, copy_max);
	loading->on_demand = reader->pins_mount && !loading->lookups.count;
	if (loading->on_demand)
		code_reader_close(reader);
}

static void load(struct job *job)
{
	struct loading *loading = (struct loading *)job;
	struct code_reader *reader = &loading->reader;

	if (!code_reader_is_open(reader))
		open_reader(loading);
	if (!code_reader_is_open(reader) || !loading->lookups.count)
		return;

	int status = code_reader_find(reader, loading->lookups.items, loading->lookups.count);

	if (status) {
		loading->outcome = CODE_BROKEN;
		error_format(&loading->error, status, "%s",
			     status == -ESTALE ? "it was rewritten after it was mapped"
					       : errno_text(status));
		return;
	}
	vec_for_each(lookup, &loading->lookups) {
		if (!lookup->found.rule && !loading->is_vdso) {
			AUTO_CLOSE int fd = locate_file(&loading->source.clues);

			seek_embedded(loading, fd);
			break;
		}
	}
}

static void note_headers(struct code *code)
{
	const struct elf_file *file = code->reader.file;

	memcpy(code->build_id, file->build_id, sizeof(code->build_id));
	vec_for_each(segment, &file->segments) {
		if (segment->executable && segment->size > code->text.size) {
			code->text = *segment;
			code->text.offset += code->reader.base;
		}
	}
}

static void note_embedded(struct code_cache *cache, const struct loading *loading)
{
	struct code *code = loading->code;

	vec_for_each(embedded, &loading->embedded) {
		if (code_embedded_at(code, embedded->text_start) ||
		    code->embedded.count == EMBEDDED_MAX)
			continue;
		workshop_check(cache->shop, vec_push(&code->embedded, *embedded));
		if (covers(embedded, loading->source.clues.offset))
			code_prefetch_binary(cache,
					     binaries_get_embedded(&cache->binaries, code->binary,
								   embedded->base),
					     loading->source.clues);
	}
}

static void finish_loading(struct job *job, void *part)
{
	struct loading *loading = (struct loading *)job;
	struct code_cache *cache = part;
	struct code *code = loading->code;
	const struct file_clues *clues = &loading->source.clues;

	code->loading_since = 0;
	code->slow = false;
	code->reader = loading->reader;
	loading->reader = CODE_READER_CLOSED;
	/* A mapping that came meanwhile may have brought better clues. */
	if (loading->outcome != CODE_MISSING || !code->due || code->clues.pid == clues->pid ||
	    loading->lookups.count)
		code->state = loading->outcome;
	code->failed_at = cache->shop->now;
	code->failed_pid = clues->pid;
	if (code->reader.file)
		note_headers(code);
	if (clues->identity.size) {
		code->identity = clues->identity;
		code->fingerprint = clues->fingerprint;
	}
	code->on_demand |= loading->on_demand;
	note_embedded(cache, loading);
	vec_for_each(lookup, &loading->lookups) {
		lookup->site->queued = false;
		if (loading->outcome != CODE_USABLE ||
		    code_embedded_at(code, lookup->offset - (lookup->kind == PC_RETURN)))
			continue;
		free(lookup->site->found.rule);
		lookup->site->found = lookup->found;
		lookup->site->outside = !lookup->found.rule;
		lookup->found.rule = NULL;
		if (lookup->site->outside)
			code_warn(cache, code, "it has code outside its segments");
	}
	/* A file that no sample has needed is not worth a warning. */
	if (loading->lookups.count && (code->state == CODE_MISSING || code->state == CODE_BROKEN))
		code_warn(cache, code, loading->error.message);
	wake_all(cache->shop, &code->waiters);
}

static void destroy_loading(struct job *job)
{
	struct loading *loading = (struct loading *)job;

	vec_for_each(lookup, &loading->lookups)
		free(lookup->found.rule);
	vec_free(&loading->lookups);
	code_reader_close(&loading->reader);
	vec_free(&loading->embedded);
	code_source_deinit(&loading->source);
	errand_free(&loading->errand);
}

bool code_start_loading(struct code_cache *cache, struct code *code)
{
	static const struct job_type type = {load, finish_loading, destroy_loading};
	struct loading *loading = errand_create(cache->shop, sizeof(*loading), &type, cache);
	const struct binary *binary = code->binary;

	if (!loading)
		return false;
	loading->reader = CODE_READER_CLOSED;
	if (!code_source_init(&loading->source, cache, binary, code->clues) ||
	    vec_reserve(&loading->lookups, code->wanted.count)) {
		destroy_loading(&loading->errand.job);
		workshop_check(cache->shop, -ENOMEM);
		return false;
	}
	vec_for_each(site, &code->wanted)
		loading->lookups.items[loading->lookups.count++] = (struct site_lookup){
			.site = *site, .offset = (*site)->offset, .kind = (*site)->kind};
	code->wanted.count = 0;
	loading->code = code;
	loading->is_vdso = binary->is_vdso;
	loading->is_shared = binary->shared;
	loading->has_embedded = code->embedded.count;
	loading->reader = code->reader;
	code->reader = CODE_READER_CLOSED;
	code->loading_since = cache->shop->now;
	pool_submit(cache->shop->prompt, &loading->errand.job);
	return true;
}

struct closing {
	struct errand errand;
	struct code_reader reader;
	struct symbolizer *symbolizer;
};

static void close_now(struct code_reader *reader, struct symbolizer **symbolizer)
{
	code_reader_close(reader);
	if (*symbolizer)
		symbolizer_destroy(TAKE(*symbolizer));
}

static void close_files(struct job *job)
{
	struct closing *closing = (struct closing *)job;

	close_now(&closing->reader, &closing->symbolizer);
}

static void finish_closing(struct job *job, void *part)
{
	struct code_cache *cache = part;

	(void)job;
	cache->closing--;
}

static void destroy_closing(struct job *job)
{
	close_files(job);
	errand_free((struct errand *)job);
}

static void start_closing(struct code_cache *cache, struct code_reader reader,
			  struct symbolizer *symbolizer)
{
	static const struct job_type type = {close_files, finish_closing, destroy_closing};
	struct closing *closing = errand_create(cache->shop, sizeof(*closing), &type, cache);

	if (!closing) {
		close_now(&reader, &symbolizer);
		return;
	}
	closing->reader = reader;
	closing->symbolizer = symbolizer;
	cache->closing++;
	pool_submit(cache->shop->prompt, &closing->errand.job);
}

void code_start_closing(struct code_cache *cache, struct code *code)
{
	code->symbolizer_bytes = 0;
	code->root_is_spent = false;
	if (code_reader_is_open(&code->reader) || code->symbolizer)
		start_closing(cache, code->reader, TAKE(code->symbolizer));
	code->reader = CODE_READER_CLOSED;
}

void code_start_closing_root(struct code_cache *cache, struct code *code)
{
	start_closing(cache, (struct code_reader){.root = code->reader.root}, NULL);
	code->reader.root = KEPT_DIRECTORY_NONE;
}
