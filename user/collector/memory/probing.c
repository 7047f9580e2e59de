#include "collector/memory/probing.h"

#include "base/text.h"
#include "capture/memory/preload_file.h"
#include "collector/memory/notices.h"

/* How long a new process gets to map an allocator, to map its libraries, and to exec or map more.
 */
#define ALLOCATOR_NS (5 * NS_PER_S)
#define LOADING_NS (NS_PER_S / 2)
#define SETTLING_NS (30 * NS_PER_MS)
#define START_TIMEOUT_NS (30 * NS_PER_S)
struct file_use {
	struct scanned_file *file;
	uint64_t start, end;
};

/* The entries of a file that have been probed. A probe stays with its pid through an exec. */
struct probed_file {
	uint64_t inode, size;
	uint64_t entries;
};

struct probed_process {
	uint32_t pid;
	uint64_t space;
	char name[64];
	VEC(struct file_use) files; /* the program comes first */
	VEC(struct probed_file) probed;
	fd_list probes;
	uint64_t changed;
	bool has_preload, own_root;
	bool is_new; /* its program began during the recording */
	bool is_undecided, has_ended;
};

/* It sets probes, or only closes `probes`. */
struct probe_job {
	struct pipeline_job base;
	struct file_locator locator;
	struct allocator_file allocator;
	int status;
	struct probed_process *process; /* not to be touched by the job */
	struct prober prober;
	uint64_t wanted;
	fd_list probes;
};

/* ---- Jobs ---- */

static void destroy_probe_job(struct job *job)
{
	struct probe_job *ours = (struct probe_job *)job;

	if (ours->wanted)
		prober_deinit(&ours->prober);
	fd_list_close(&ours->probes);
	file_locator_release(&ours->locator);
	pipeline_job_free(&ours->base);
}

static void run_attach(struct job *job)
{
	struct probe_job *attach = (struct probe_job *)job;
	AUTO_CLOSE int fd = locate_file(&attach->locator);

	attach->status =
		fd < 0 ? fd
		       : prober_attach(&attach->prober, fd, &attach->allocator, attach->wanted,
				       (int)attach->locator.pid, &attach->probes);
}

static void move_probes(struct probing *probing, fd_list *to, fd_list *from)
{
	if (context_check(probing->context, vec_append(to, from->items, from->count)))
		fd_list_close(from);
	vec_free(from);
}

static void keep_probes(struct probing *probing, struct probed_process *process, fd_list *probes)
{
	probing->probed_count += probes->count && !process->probes.count;
	move_probes(probing, &process->probes, probes);
}

static void finish_attach(struct job *job, void *part)
{
	struct probe_job *attach = (struct probe_job *)job;
	struct probed_process *process = attach->process;
	struct probing *probing = part;

	probing->is_attaching = false;
	if (attach->status && attach->status != -ESRCH && !process->has_ended)
		notice_probe_failed(probing, process->name, attach->status);
	else if (process->is_new)
		notice_probed_late(probing, process->name);
	if (!attach->status)
		notice_probed(probing, process->name, &attach->allocator);
	keep_probes(probing, process, &attach->probes);
}

static void run_close(struct job *job)
{
	fd_list_close(&((struct probe_job *)job)->probes);
}

static void finish_close(struct job *job __attribute__((unused)), void *probing)
{
	((struct probing *)probing)->is_closing = false;
}

static void close_unwanted(struct probing *probing)
{
	static const struct job_type type = {run_close, finish_close, destroy_probe_job};

	if (probing->is_closing || !probing->unwanted.count)
		return;

	struct probe_job *job = pipeline_job_create(probing->context, sizeof(*job), &type, probing);

	if (!job)
		return;
	move_probes(probing, &job->probes, &probing->unwanted);
	probing->is_closing = true;
	pool_submit(probing->context->background_pool, &job->base.job);
}

/* ---- Processes ---- */

static void forget_files(struct probed_process *process)
{
	vec_for_each(use, &process->files)
		use->file->users--;
	process->files.count = 0;
}

static void drop_probes(struct probing *probing, struct probed_process *process)
{
	probing->probed_count -= process->probes.count > 0;
	move_probes(probing, &probing->unwanted, &process->probes);
}

static void destroy_process(struct probing *probing, struct probed_process *process)
{
	drop_probes(probing, process);
	forget_files(process);
	vec_free(&process->files);
	vec_free(&process->probed);
	free(process);
}

/* The caller takes it out of the table. An undecided one stays until it is known what was missed.
 */
static void end_process(struct probing *probing, struct probed_process *process)
{
	if (process && process->is_undecided)
		process->has_ended = true;
	else if (process)
		destroy_process(probing, process);
}

static struct probed_process *process_for(struct probing *probing, uint32_t pid)
{
	struct probed_process *process = map_get(&probing->processes, pid);

	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	if (!process || map_put(&probing->processes, pid, process)) {
		free(process);
		return NULL;
	}
	process->pid = pid;
	return process;
}

static void name_process(struct probed_process *process, const char *program)
{
	text_clean(process->name, sizeof(process->name), path_base(program),
		   strlen(path_base(program)));
}

static int use_file(struct probing *probing, struct probed_process *process, struct file_use use,
		    uint64_t time)
{
	vec_for_each(known, &process->files) {
		if (known->file == use.file)
			return 0;
	}
	if (vec_reserve(&process->files, 1) ||
	    (!process->is_undecided && vec_push(&probing->undecided, process)))
		return -ENOMEM;
	process->is_undecided = true;
	process->files.items[process->files.count++] = use;
	use.file->users++;
	process->changed = time;
	return 0;
}

static int add_mapping(struct probing *probing, const struct record *record, uint64_t space)
{
	const struct mapping_record *mapping = &record->mapping;
	struct probed_process *process = process_for(probing, record->pid);

	if (!process)
		return -ENOMEM;
	process->space = space;
	process->own_root = record->own_root;
	if (!*process->name)
		name_process(process, mapping->path);
	if (text_starts_with(path_base(mapping->path), PRELOAD_NAME)) {
		process->has_preload |= strcmp(mapping->path, probing->preload) == 0;
		return 0;
	}

	struct scanned_file *file = scanned_files_get(&probing->files, record);

	return file ? use_file(probing, process,
			       (struct file_use){file, mapping->start, mapping->end}, record->time)
		    : -ENOMEM;
}

void probing_note_mapping(struct probing *probing, const struct record *mapping, uint64_t space)
{
	if (probing->hooks && mapping->mapping.backing == BACKING_FILE &&
	    mapping->pid != (uint32_t)getpid())
		context_check(probing->context, add_mapping(probing, mapping, space));
}

static int add_child(struct probing *probing, const struct record *fork)
{
	const struct probed_process *parent = map_get(&probing->processes, fork->fork.parent_pid);

	end_process(probing, map_remove(&probing->processes, fork->pid));
	if (!parent || fork->space == fork->fork.parent_space)
		return 0;

	struct probed_process *child = process_for(probing, fork->pid);
	int status = child ? 0 : -ENOMEM;

	for (size_t i = 0; !status && i < parent->files.count; i++)
		status = use_file(probing, child, parent->files.items[i], fork->time);
	if (status)
		return status;
	memcpy(child->name, parent->name, sizeof(child->name));
	child->space = fork->space;
	child->has_preload = parent->has_preload;
	child->own_root = parent->own_root;
	child->is_new = true;
	return 0;
}

static int begin_program(struct probing *probing, const struct record *exec)
{
	struct probed_process *process = process_for(probing, exec->pid);

	if (!process)
		return -ENOMEM;
	forget_files(process);
	*process->name = 0;
	process->space = exec->space;
	process->has_preload = false;
	process->is_new = true;
	return 0;
}

static void apply(void *self, const struct record *record)
{
	struct probing *probing = self;

	if (!probing->hooks)
		return;
	if (record->kind == RECORD_MAPPING)
		probing_note_mapping(probing, record, spaces_owner(probing->spaces, record));
	else if (record->kind == RECORD_FORK && record->pid != record->fork.parent_pid)
		context_check(probing->context, add_child(probing, record));
	else if (record->kind == RECORD_EXEC)
		context_check(probing->context, begin_program(probing, record));
	else if (record->kind == RECORD_EXIT)
		end_process(probing, map_remove(&probing->processes, record->pid));
}

/* A file is scanned while its process still exists, and the merge is asked to pass it on soon. */
static void peek(void *self, const struct record *record)
{
	struct probing *probing = self;
	size_t known = probing->files.by_identity.count;

	if (!probing->hooks || record->kind != RECORD_MAPPING || !record->space ||
	    record->mapping.backing != BACKING_FILE)
		return;
	scanned_files_get(&probing->files, record);
	if (probing->files.by_identity.count > known)
		context_hurry(probing->context, record->time);
}

/* ---- Deciding ---- */

/* Returns the bits of the entries that need probes. */
static uint64_t entries_to_probe(const struct allocator_file *file, bool is_program,
				 bool has_preload, uint32_t used_extensions)
{
	uint32_t used = is_program && file->is_jemalloc ? UINT32_MAX : used_extensions;
	uint64_t wanted = 0, covered = 0;

	for (size_t i = 0; i < file->count; i++) {
		const struct allocator_entry *entry = &file->entries[i];

		if (!entry->extension || (entry->extension & used))
			wanted |= 1ULL << i;
		if (entry->is_interposed && has_preload && !is_program)
			covered |= 1ULL << i;
	}
	/* One function may free what another has allocated, so it is all of them or none. */
	return wanted & ~covered ? wanted : 0;
}

/* Returns those of `wanted` that have not been probed yet, and takes them for probed. */
static uint64_t claim_entries(struct probing *probing, struct probed_process *process,
			      const struct file_identity *identity, uint64_t wanted)
{
	vec_for_each(known, &process->probed) {
		if (known->inode != identity->inode ||
		    (identity->size && known->size && known->size != identity->size))
			continue;
		wanted &= ~known->entries;
		known->entries |= wanted;
		return wanted;
	}
	context_check(probing->context,
		      vec_push(&process->probed,
			       (struct probed_file){identity->inode, identity->size, wanted}));
	return wanted;
}

static void start_attach(struct probing *probing, struct probed_process *process,
			 const struct file_use *use, uint64_t wanted)
{
	static const struct job_type type = {run_attach, finish_attach, destroy_probe_job};
	struct file_locator locator = use->file->locator;

	locator.pid = locator.tid = process->pid;
	locator.start = use->start;
	locator.end = use->end;
	locator.own_root = process->own_root;

	struct probe_job *job = pipeline_job_create(probing->context, sizeof(*job), &type, probing);

	if (!job)
		return;
	if (!file_locator_copy(&job->locator, locator)) {
		destroy_probe_job(&job->base.job);
		context_check(probing->context, -ENOMEM);
		return;
	}
	job->process = process;
	job->allocator = use->file->allocator;
	job->wanted = wanted;
	prober_init(&job->prober, probing->hooks);
	probing->is_attaching = true;
	pool_submit(probing->context->urgent_pool, &job->base.job);
}

/* The kernel maps a program and then its loader, which under musl is also the allocator. */
static uint64_t patience_for(const struct probed_process *process)
{
	uint64_t patience = process->has_preload ? SETTLING_NS : ALLOCATOR_NS;

	for (size_t i = 0; i < process->files.count; i++) {
		if (process->files.items[i].file->allocator.count)
			patience = MIN(patience, i == 1 && process->files.count == 2 ? LOADING_NS
										     : SETTLING_NS);
	}
	return patience;
}

static bool can_decide(const struct probing *probing, const struct probed_process *process)
{
	vec_for_each(use, &process->files) {
		if (!use->file->is_scanned)
			return false;
	}
	return !process->is_new || process->has_ended || !process->files.count ||
	       probing->context->watermark > process->changed + patience_for(process);
}

/* Returns false if it has started a job, after which it must be called again. */
static bool decide(struct probing *probing, struct probed_process *process)
{
	bool has_allocator = process->has_preload || !process->files.count;
	uint32_t used = 0;

	vec_for_each(use, &process->files)
		used |= use->file->allocator.imported_extensions;
	vec_for_each(use, &process->files) {
		const struct scanned_file *file = use->file;
		uint64_t wanted = entries_to_probe(&file->allocator, use == process->files.items,
						   process->has_preload, used);

		has_allocator |= file->allocator.count > 0;
		notice_unseen_heap(probing, file->locator.path, &file->allocator,
				   process->has_preload);
		wanted = wanted ? claim_entries(probing, process, &file->locator.identity, wanted)
				: 0;
		if (!wanted)
			continue;
		if (process->has_ended || probing->has_ended) {
			notice_probed_late(probing, process->name);
		} else if (!process->probes.count &&
			   probing->probed_count >= PROBED_PROCESSES_MAX) {
			notice_too_many(probing);
		} else {
			start_attach(probing, process, use, wanted);
			return false;
		}
	}
	if (!has_allocator)
		notice_no_allocator(probing, process->name);
	return true;
}

/* The kernel sets one probe at a time, so there is only one job for that. */
static void poll_part(void *self)
{
	struct probing *probing = self;
	size_t kept = 0;

	vec_for_each(entry, &probing->undecided) {
		struct probed_process *process = *entry;

		if (probing->is_attaching || !can_decide(probing, process) ||
		    !decide(probing, process)) {
			probing->undecided.items[kept++] = process;
			continue;
		}
		process->is_undecided = false;
		if (process->has_ended)
			destroy_process(probing, process);
	}
	probing->undecided.count = kept;
	close_unwanted(probing);
}

/* ---- A command, before its exec ---- */

static int probe_now(const struct probing *probing, const struct elf_file *file,
		     const struct allocator_file *allocator, uint64_t wanted, int pid,
		     fd_list *probes)
{
	CLEANUP(prober_deinit) struct prober prober;

	prober_init(&prober, probing->hooks);
	return prober_attach(&prober, file->fd, allocator, wanted, pid, probes);
}

/* Only the processes that map the library pay for its probes, so they are set for all. */
static void ready_preload(struct probing *probing)
{
	const struct memory_settings *settings = &probing->hooks->settings;
	struct allocator_file allocator;
	struct elf_file *file;
	struct bd_error error;
	int fd = preload_file_install(settings->mean, settings->has_heap, probing->preload, &error);

	if (fd < 0 || elf_file_open(fd, &file, &error)) {
		log_warning(probing->context->log, "%s; probing every allocation instead",
			    error.message);
		*probing->preload = 0;
		return;
	}
	allocator_file_scan_preload(file, &allocator);

	int status = probe_now(probing, file, &allocator, UINT64_MAX, -1, &probing->preload_probes);

	elf_file_close(file);
	if (status) {
		notice_probe_failed(probing, "the preloaded library", status);
		*probing->preload = 0;
	}
}

/* If this fails, it is tried again once the program runs, and the failure is told then. */
static void probe_program(struct probing *probing, struct probed_process *process,
			  struct elf_file *file)
{
	struct allocator_file allocator;
	struct statx status;
	fd_list probes = {0};

	allocator_file_scan(file, &allocator);

	uint64_t wanted = entries_to_probe(&allocator, true, false, 0);

	if (wanted && file_status(file->fd, &status) &&
	    !probe_now(probing, file, &allocator, wanted, (int)process->pid, &probes)) {
		const struct file_identity identity = file_identity_of(&status);

		claim_entries(probing, process, &identity, wanted);
		notice_probed(probing, process->name, &allocator);
	}
	keep_probes(probing, process, &probes);
}

void probing_prepare_exec(struct probing *probing, uint32_t pid, const char *program)
{
	struct probed_process *process = probing->hooks ? process_for(probing, pid) : NULL;

	if (!process)
		return;
	if (!*probing->preload)
		ready_preload(probing);
	name_process(process, program);

	int fd = open_regular_in_root(-1, program);
	struct elf_file *file;

	if (fd < 0 || elf_file_open(fd, &file, NULL))
		return;
	probe_program(probing, process, file);
	elf_file_close(file);
}

/* ---- The part ---- */

static int start(void *self)
{
	struct probing *probing = self;

	probing->hooks = capture_facts(probing->context->capture)->memory;
	probing->created = probing->context->now;
	return 0;
}

static bool is_busy(const void *self)
{
	return ((const struct probing *)self)->undecided.count;
}

static bool is_ready(const void *self)
{
	const struct probing *probing = self;

	return !is_busy(self) || probing->context->now - probing->created > START_TIMEOUT_NS;
}

static bool drop_if_gone(void *value, void *self)
{
	struct probed_process *process = value;
	struct probing *probing = self;

	if (!process->space || spaces_find(probing->spaces, process->space))
		return false;
	end_process(probing, process);
	return true;
}

static void prune(void *self, uint64_t time __attribute__((unused)))
{
	struct probing *probing = self;

	map_remove_if(&probing->processes, drop_if_gone, probing);
	scanned_files_prune(&probing->files);
}

/* The targets may run on, and must not pay for the probes while the profile is being written. */
static void end(void *self, uint64_t time __attribute__((unused)))
{
	struct probing *probing = self;

	probing->has_ended = true;
	map_for_each(entry, &probing->processes)
		drop_probes(probing, entry->value);
	move_probes(probing, &probing->unwanted, &probing->preload_probes);
	poll_part(probing);
}

static void deinit(void *self)
{
	struct probing *probing = self;

	vec_for_each(process, &probing->undecided) {
		if ((*process)->has_ended)
			destroy_process(probing, *process);
	}
	map_for_each(entry, &probing->processes)
		destroy_process(probing, entry->value);
	scanned_files_deinit(&probing->files);
	map_deinit(&probing->processes);
	vec_free(&probing->undecided);
	fd_list_close(&probing->preload_probes);
	fd_list_close(&probing->unwanted);
}

PART probing_init(struct probing *probing, struct context *context, const struct spaces *spaces)
{
	*probing = (struct probing){context, .spaces = spaces, .files = {context}};
	return (struct part){probing,
			     .start = start,
			     .is_ready = is_ready,
			     .peek = peek,
			     .apply = apply,
			     .poll = poll_part,
			     .is_busy = is_busy,
			     .prune = prune,
			     .remap = part_has_no_indexes,
			     .end = end,
			     .deinit = deinit};
}
