#include "collector/code_jobs.h"

#include "base/text.h"

#define WARNINGS_MAX 20

struct loading {
	struct errand errand;
	struct code *code; /* not to be touched by the job */
	struct code_reader reader;
	struct file_clues clues;
	char *path, *fs_path;
	bool is_vdso;
	VEC(struct site_lookup) lookups;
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

/* JIT compilers map the same memory twice through these, to write it and to run it. */
static bool is_shared_memory(const char *path)
{
	return text_starts_with(path, "/memfd:") || text_starts_with(path, "/SYSV") ||
	       text_starts_with(path, "/dev/") || text_starts_with(path, "/anon_hugepage");
}

static void load(struct job *job)
{
	struct loading *loading = (struct loading *)job;
	struct code_reader *reader = &loading->reader;
	int status = 0;

	if (!loading->is_vdso && !code_reader_is_open(reader))
		status = code_reader_open(reader, &loading->clues);
	if (status) {
		loading->outcome = CODE_MISSING;
		error_format(&loading->error, status, "%s",
			     status == -ENOENT	 ? "it was gone before it could be opened"
			     : status == -ESTALE ? "it was replaced before it could be opened"
						 : errno_text(status));
		if (text_starts_with(loading->path, "/dev/") && status == -EINVAL)
			loading->outcome = CODE_GENERATED;
		return;
	}
	if (!loading->lookups.count)
		return;
	status = code_reader_parse(reader, loading->is_vdso, &loading->error);
	if (status) {
		loading->outcome = is_shared_memory(loading->path) ? CODE_GENERATED : CODE_BROKEN;
		return;
	}
	status = code_reader_find(reader, loading->lookups.items, loading->lookups.count);
	if (status) {
		loading->outcome = CODE_BROKEN;
		error_format(&loading->error, status, "%s",
			     status == -ESTALE ? "it was rewritten after it was mapped"
					       : errno_text(status));
	}
}

static void note_headers(struct code *code)
{
	const struct elf_file *file = code->reader.file;

	memcpy(code->build_id, file->build_id, sizeof(code->build_id));
	code->identity = code->reader.identity;
	vec_for_each(segment, &file->segments) {
		if (segment->executable && segment->size > code->text.size)
			code->text = *segment;
	}
}

static void finish_loading(struct job *job, void *part)
{
	struct loading *loading = (struct loading *)job;
	struct code_cache *cache = part;
	struct code *code = loading->code;

	code->loading_since = 0;
	code->slow = false;
	code->reader = loading->reader;
	loading->reader = CODE_READER_CLOSED;
	/* A mapping that came meanwhile may have brought better clues. */
	if (loading->outcome != CODE_MISSING || !code->due ||
	    code->clues.pid == loading->clues.pid || loading->lookups.count)
		code->state = loading->outcome;
	code->failed_at = cache->shop->now;
	code->failed_pid = loading->clues.pid;
	if (code->reader.file)
		note_headers(code);
	vec_for_each(lookup, &loading->lookups) {
		lookup->site->queued = false;
		if (loading->outcome != CODE_USABLE)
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
	free(loading->path);
	free(loading->fs_path);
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
	loading->path = strdup(binary->path);
	loading->fs_path = strdup(binary->fs_path);
	if (!loading->path || !loading->fs_path ||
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
	loading->clues = code->clues;
	/* Once a file has been read, it must be the same when it is opened again. */
	loading->clues.identity = code->identity.size ? code->identity : binary->identity;
	loading->clues.own_root = binary->own_root;
	loading->clues.path = loading->path;
	loading->clues.fs_path = loading->fs_path;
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

void code_start_closing(struct code_cache *cache, struct code *code)
{
	static const struct job_type type = {close_files, finish_closing, destroy_closing};

	code->symbolizer_bytes = 0;
	if (!code_reader_is_open(&code->reader) && !code->symbolizer)
		return;

	struct closing *closing = errand_create(cache->shop, sizeof(*closing), &type, cache);

	if (!closing) {
		close_now(&code->reader, &code->symbolizer);
		return;
	}
	closing->reader = code->reader;
	closing->symbolizer = TAKE(code->symbolizer);
	code->reader = CODE_READER_CLOSED;
	cache->closing++;
	pool_submit(cache->shop->prompt, &closing->errand.job);
}
