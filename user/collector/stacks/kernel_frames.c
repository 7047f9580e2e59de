#include "collector/stacks/kernel_frames.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/kernel_code.h"

/* The kernel's entry points for interrupts and exceptions. Their caller's address is exact. */
#define ENTRY_PREFIX "asm_"
/* A tracepoint's own frames lie among the innermost so many. */
#define TRACER_DEPTH 6
/* The lowest bit of a value in `known`. The others are the frame plus one. */
#define NEXT_IS_EXACT 1
#define READINGS_MAX 3
/* Code that was removed is remembered for this long, for samples that come late. */
#define LATE_NS (10 * NS_PER_S)
/* The least time between resyncs: losses may go on and on, and each takes tens of milliseconds. */
#define RESYNC_INTERVAL_NS NS_PER_S

struct listing_job {
	struct pipeline_job base;
	bool is_resync; /* it follows a loss, and so holds only from when it was `finished` */
	bool without_generated, without_modules;
	uint64_t finished;
	struct kernel_listing *listing;
	struct program_extents extents;
	int extents_link;
};

/* kallsyms walks BPF programs by position, so one unloaded meanwhile makes it skip another. */
static bool skips_a_program(const char *kallsyms, const struct program_extents *extents)
{
	const char *first = kallsyms ? strstr(kallsyms, "\t[bpf]") : NULL;
	const char *programs = first ? memrchr(kallsyms, '\n', first - kallsyms) : NULL;
	char address[24];

	if (!programs)
		return false;
	vec_for_each(function, &extents->functions) {
		snprintf(address, sizeof(address), "\n%016" PRIx64 " ",
			 (uint64_t)function->address);
		if (!strstr(programs, address))
			return true;
	}
	return false;
}

static void read_listing(struct job *job)
{
	struct listing_job *reading = (struct listing_job *)job;
	struct kernel_files files;

	if (reading->is_resync && !reading->without_generated)
		program_extents_read(&reading->extents, reading->extents_link);
	for (int readings = 1;; readings++) {
		kernel_files_read(&files);
		if (readings == READINGS_MAX || !skips_a_program(files.kallsyms, &reading->extents))
			break;
		kernel_files_deinit(&files);
	}
	reading->finished = now_ns();
	if (reading->without_modules)
		free(TAKE(files.modules));
	kernel_listing_parse(files.kallsyms ?: "", files.modules ?: "", files.notes ?: "",
			     files.notes_size, &reading->listing);
	if (reading->listing && reading->without_generated)
		kernel_listing_drop_generated(reading->listing);
	kernel_files_deinit(&files);
}

static void forget_frames(struct kernel_frames *frames, uint64_t time)
{
	map_deinit(&frames->known);
	frames->known_since = MAX(frames->known_since, time);
}

static void forget_removed(struct kernel_frames *frames, uint64_t time)
{
	kernel_symbols_forget(frames->symbols, time - MIN(time, LATE_NS));
}

static void finish_listing(struct job *job, void *part)
{
	struct listing_job *reading = (struct listing_job *)job;
	struct kernel_frames *frames = part;
	uint64_t since = MAX(frames->listing_since, reading->is_resync ? reading->finished : 0);

	frames->loading = frames->awaited = false;
	if (reading->listing) {
		if (kernel_listing_is_hidden(reading->listing) && !frames->loaded)
			log_warning(frames->context->log,
				    "the kernel hides its symbols, so its frames are left unnamed: "
				    "run as root, with kernel.kptr_restrict below 2");
		context_check(
			frames->context,
			kernel_symbols_add_listing(frames->symbols, TAKE(reading->listing), since));
	}
	vec_for_each(function, &reading->extents.functions)
		kernel_symbols_code_sized(frames->symbols, function->address, function->size);
	frames->loaded = true;
	forget_frames(frames, since);
	/* Records that were lost while the listing was being read may have outdated it. */
	if (frames->lost_since) {
		forget_removed(frames, frames->lost_since);
		kernel_symbols_lose(frames->symbols, frames->lost_since, frames->lost_since);
	}
	wake_all(frames->context, &frames->waiters);
}

static void destroy_listing(struct job *job)
{
	struct listing_job *reading = (struct listing_job *)job;

	kernel_listing_destroy(reading->listing);
	vec_free(&reading->extents.functions);
	close_fd(&reading->extents_link);
	pipeline_job_free(&reading->base);
}

static int start_listing(struct kernel_frames *frames)
{
	static const struct job_type type = {read_listing, finish_listing, destroy_listing};
	struct listing_job *reading =
		pipeline_job_create(frames->context, sizeof(*reading), &type, frames);
	const struct capture_facts *facts = capture_facts(frames->context->capture);
	const struct program_extents *first = &facts->other_programs;

	if (!reading)
		return -ENOMEM;
	reading->extents_link =
		frames->lost_since ? capture_extents_link(frames->context->capture) : -1;
	if (!frames->loaded && vec_append(&reading->extents.functions, first->functions.items,
					  first->functions.count)) {
		destroy_listing(&reading->base.job);
		return -ENOMEM;
	}
	reading->is_resync = frames->lost_since;
	reading->without_generated = facts->misses_generated_code;
	reading->without_modules = facts->misses_modules;
	if (reading->is_resync)
		frames->next_resync = frames->context->now + RESYNC_INTERVAL_NS;
	frames->awaited = !reading->is_resync;
	frames->listing_since = frames->reload_since;
	frames->reload_since = frames->lost_since = 0;
	frames->loading = true;
	/* A resync is urgent, since frames go unnamed until it is done. */
	pool_submit(reading->is_resync ? frames->context->urgent_pool
				       : frames->context->background_pool,
		    &reading->base.job);
	return 0;
}

/* A listing that is being read may still show the module, or already another in its place. */
static int remove_module(struct kernel_frames *frames, const struct record *record)
{
	if (frames->loading)
		frames->listing_since = MAX(frames->listing_since, record->time);
	if (frames->loading || frames->reload_since)
		frames->reload_since = MAX(frames->reload_since, record->time);
	return kernel_symbols_module_removed(frames->symbols, record->time, record->code.name);
}

static void lose(struct kernel_frames *frames, const struct record *record)
{
	frames->lost_since = MIN(frames->lost_since ?: UINT64_MAX, MAX(record->time, 1));
	kernel_symbols_lose(frames->symbols, record->time, record->loss.end);
}

static void apply(void *self, const struct record *record)
{
	struct kernel_frames *frames = self;
	struct kernel_symbols *symbols = frames->symbols;
	int status = 0;

	if (record->kind == RECORD_CODE_ADDED)
		status = kernel_symbols_code_added(symbols, record->time, record->code.address,
						   record->code.size, record->code.name);
	else if (record->kind == RECORD_CODE_REMOVED)
		status = kernel_symbols_code_removed(symbols, record->time, record->code.address);
	else if (record->kind == RECORD_MODULE_FREE)
		status = remove_module(frames, record);
	else if (record->kind == RECORD_MODULE_LOAD)
		frames->reload_since = frames->reload_since ?: record->time;
	else if (record->kind == RECORD_METADATA_LOST)
		lose(frames, record);
	else
		return;
	context_check(frames->context, status);
	forget_frames(frames, record->time);
	forget_removed(frames, record->time);
}

int kernel_frame_intern(struct bd_profile *profile, const struct kernel_symbol *symbol,
			const struct source_line *line)
{
	int path = strings_intern(&profile->strings, symbol->module);
	int build_id = strings_intern(&profile->strings, symbol->build_id);

	if (path < 0 || build_id < 0)
		return -ENOMEM;

	int module = profile_intern_module(
		profile, &(struct profile_module){
				 .identity = symbol->identity, .path = path, .build_id = build_id});

	if (module < 0)
		return module;

	int frame = profile_intern_frame(profile, &(struct profile_frame){
							  .address = symbol->address,
							  .function_start = symbol->function_start,
							  .module = module,
							  .kind = FRAME_KERNEL,
						  });

	if (frame < 0 || !line->name || profile->frames.items[frame].line_count)
		return frame;
	return profile_name_frame(profile, frame, line, 1) ?: frame;
}

static int intern(struct kernel_frames *frames, uint64_t address, uint64_t time)
{
	struct kernel_symbol symbol;

	/* An unknown frame keeps no address, which would give the kernel's random base away. */
	if (!kernel_symbols_find(frames->symbols, address, time, &symbol))
		symbol = (struct kernel_symbol){.module = "", .build_id = ""};
	return kernel_frame_intern(frames->context->profile, &symbol,
				   &(struct source_line){symbol.name, symbol.name, NULL, 0});
}

static const char *name_of(const struct bd_profile *profile, uint32_t index)
{
	const struct profile_frame *frame = &profile->frames.items[index];

	return frame->line_count
		       ? profile_string(profile, profile->lines.items[frame->first_line].name)
		       : "";
}

/* arm64's entry points for exceptions, such as el1h_64_irq, which calls el1h_64_irq_handler. */
static bool is_arm64_entry(const char *name)
{
	return text_starts_with(name, "el1h_64_") && !text_ends_with(name, "_handler");
}

/* Whether the address above this frame is an exact pc, and not a return address. */
static bool next_is_exact(const struct bd_profile *profile, uint32_t frame)
{
	const char *name = name_of(profile, frame);

	/* A retpoline jumps by returning, so the stack may hold the very start of its target. */
	return text_starts_with(name, ENTRY_PREFIX) || text_starts_with(name, "__x86_indirect_") ||
	       text_starts_with(name, "srso_") || text_ends_with(name, "_return_thunk") ||
	       is_arm64_entry(name);
}

/* Removes the tracer's own frames from a tracepoint's stack. Returns how many frames remain. */
static int drop_tracer(const struct bd_profile *profile, uint32_t *frames, size_t count,
		       bool is_wait)
{
	static const char *const prefixes[] = {"bpf_trace_run", "__bpf_trace_", "__traceiter_",
					       "perf_trace_"};
	size_t own = 0;

	for (size_t i = 0; i < MIN(count, TRACER_DEPTH); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(prefixes); j++)
			own = text_starts_with(name_of(profile, frames[i]), prefixes[j]) ? i + 1
											 : own;
	}
	/* A wait that a kprobe saw as the thread resumed must get the same stack as any other. */
	if (is_wait && own < count &&
	    text_starts_with(name_of(profile, frames[own]), "finish_task_switch"))
		own++;
	memmove(frames, frames + own, (count - own) * sizeof(*frames));
	return (int)(count - own);
}

int kernel_frames_find(struct kernel_frames *frames, const struct record *sample,
		       struct waiter *waiter, uint32_t *out)
{
	struct context *context = frames->context;
	bool outdated = frames->awaited || frames->reload_since;
	bool cached = !outdated && sample->time >= frames->known_since;

	/* Reading the symbols may be slow, but unlike a file it cannot hang. */
	if (outdated && sample->sample.kernel_depth && wait_in(&frames->waiters, waiter))
		return MUST_WAIT;
	for (uintptr_t i = 0, known = NEXT_IS_EXACT; i < sample->sample.kernel_depth; i++) {
		uint64_t address = sample->sample.kernel_stack[i] - !(known & NEXT_IS_EXACT);

		known = cached ? (uintptr_t)map_get(&frames->known, address) : 0;
		if (!known) {
			int frame = intern(frames, address, sample->time);

			if (frame < 0)
				return -ENOMEM;
			known = ((uintptr_t)frame + 1) << 1 |
				next_is_exact(context->profile, frame);
			if (cached && map_put(&frames->known, address, (void *)known))
				return -ENOMEM;
		}
		out[i] = (known >> 1) - 1;
	}
	if (sample->sample.wait_half ||
	    context->events[sample->sample.event].source == SOURCE_TRACEPOINT)
		return drop_tracer(context->profile, out, sample->sample.kernel_depth,
				   sample->sample.wait_half);
	return (int)sample->sample.kernel_depth;
}

bool kernel_frame_rewrites_registers(const struct bd_profile *profile, uint32_t frame)
{
	/* The list includes the callers into which the compiler may inline them. */
	static const char *const functions[] = {
		"setup_return",	      "setup_rt_frame",		  "x64_setup_rt_frame",
		"do_signal",	      "do_notify_resume",	  "restore_sigframe",
		"restore_sigcontext", "__arm64_sys_rt_sigreturn",
	};

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (text_starts_with(name_of(profile, frame), functions[i]))
			return true;
	}
	return false;
}

static void reload_if_due(void *self)
{
	struct kernel_frames *frames = self;
	bool due = frames->reload_since ||
		   (frames->lost_since && frames->context->now >= frames->next_resync);

	/* If no first listing was asked for, samples have no kernel frames and need none. */
	if (due && frames->loaded && !frames->loading)
		start_listing(frames);
}

static int start(void *self)
{
	struct kernel_frames *frames = self;

	frames->symbols = kernel_symbols_create();
	if (!frames->symbols)
		return -ENOMEM;
	frames->depth_max =
		(size_t)read_number_at(AT_FDCWD, "/proc/sys/kernel/perf_event_max_stack", 0)
			?: SIZE_MAX;
	return capture_facts(frames->context->capture)->user_only ? 0 : start_listing(frames);
}

static void remap(void *self, struct selection *selection __attribute__((unused)))
{
	map_deinit(&((struct kernel_frames *)self)->known);
}

static void deinit(void *self)
{
	struct kernel_frames *frames = self;

	kernel_symbols_destroy(frames->symbols);
	map_deinit(&frames->known);
}

PART kernel_frames_init(struct kernel_frames *frames, struct context *context)
{
	*frames = (struct kernel_frames){.context = context};
	return (struct part){frames,	     .start = start,  .apply = apply, .poll = reload_if_due,
			     .remap = remap, .deinit = deinit};
}
