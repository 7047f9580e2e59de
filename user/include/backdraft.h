/*
 * backdraft: a sampling profiler for Linux, as a library. See backdraft(3).
 *
 * This interface is stable. Functions, enumerators and the last fields of a struct that begins with
 * `size` may be added; nothing else changes. Zero such a struct, and set `size` to its sizeof. A
 * zero field means the default.
 *
 * Functions that can fail return 0 or a negative errno, and describe the failure in `error`, which
 * may be NULL. Times are nanoseconds of CLOCK_MONOTONIC, except in a merged profile.
 *
 * Ownership: the library copies what it is given, and keeps no pointer but a callback's context.
 * Handles and exported memory are the caller's to free. A profile outlives its collector.
 *
 * Threads: a handle may be used by one thread at a time, and a const profile by many at once.
 * Handles share nothing. Callbacks run within the caller's own calls, except for the resolver, and
 * must not use their collector. Neither may the child of a fork.
 *
 * The library never prints, exits, installs a signal handler or sets the environment, and changes
 * no limit unasked. Its descriptors are close-on-exec, and its threads block every signal.
 */
#ifndef BACKDRAFT_H
#define BACKDRAFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BD_API __attribute__((visibility("default")))

BD_API const char *bd_version(void);

struct bd_error {
	int code;	   /* the negative errno that the call returned */
	char message[508]; /* one line: what failed, on what, and what to do about it */
};

enum bd_log_level {
	BD_LOG_WARNING,
	BD_LOG_NOTICE,
	BD_LOG_DEBUG,
};

/* `message` is one line of valid UTF-8 with no control characters. */
typedef void bd_log_fn(void *context, enum bd_log_level level, const char *message);

/* ---- Accounting ---- */

/* Once a collector has stopped, taken == delivered + overwritten + dropped. */
struct bd_ledger {
	uint64_t taken;		/* samples of the targets that the sampler saw */
	uint64_t delivered;	/* read from the rings */
	uint64_t overwritten;	/* replaced by newer samples before they were read */
	uint64_t dropped;	/* found no room in either ring; also see struct bd_event_info */
	uint64_t late;		/* delivered, but out of order */
	uint64_t hardware_lost; /* discarded before the sampler ran; not part of `taken` */
	uint64_t throttled_ns;	/* time that the kernel throttled the event, over all CPUs */
};

/* Why a stack ends before its thread's entry point. Recordings store these values. */
enum bd_cut {
	BD_CUT_NONE,	       /* the stack is whole */
	BD_CUT_STACK_LIMIT,    /* the stack is deeper than what was copied */
	BD_CUT_UNREADABLE,     /* memory, such as a page of the stack, could not be read */
	BD_CUT_NO_MAPPING,     /* an address lies in no known mapping */
	BD_CUT_LOST_METADATA,  /* a mapping's record was lost, and /proc not yet read again */
	BD_CUT_NO_FILE,	       /* a mapped file could not be opened or understood */
	BD_CUT_SLOW_FILE,      /* a mapped file was not read in time */
	BD_CUT_NO_UNWIND_INFO, /* code with neither unwind tables nor a frame pointer */
	BD_CUT_BAD_UNWIND_INFO,
	BD_CUT_FOREIGN_ABI,  /* a 32-bit process */
	BD_CUT_UNSPECIFIED,  /* marked as cut by another tool */
	BD_CUT_INTERPRETER,  /* an interpreter's frames are too many, broken, or cannot be placed */
	BD_CUT_HARDWARE,     /* decoded from hardware trace, which holds no callers */
	BD_CUT_GENERATED,    /* generated code whose frame pointer may lead past its callers */
	BD_CUT_CONTINUATION, /* the outer frames are kept elsewhere, as by a virtual thread */
};
#define BD_CUT_SLOTS 16

/* Returns a word for scripts, such as "stack_limit", or NULL past the last cause. */
BD_API const char *bd_cut_name(enum bd_cut cut);
/* Returns a phrase for people, such as "deeper than the stack limit". */
BD_API const char *bd_cut_description(enum bd_cut cut);

struct bd_stats {
	size_t size;
	struct bd_ledger samples; /* summed over the events */
	uint64_t metadata_delivered;
	uint64_t metadata_dropped;
	uint64_t metadata_resyncs; /* address spaces read again from /proc after a loss */
	uint64_t ring_bytes;
	uint64_t cpu_ns; /* spent by the collector's threads */
	const char *backend;
	const char *mapping_source;
	uint64_t stacks[BD_CUT_SLOTS]; /* all stacks unwound so far, by enum bd_cut */
	uint64_t unpaired_waits;       /* off-CPU waits of which only one end was seen */
	uint64_t profile_bytes;	       /* the memory that the samples and their tables take */
	uint64_t window_evicted;       /* samples given up to keep within `window_bytes` */
	bool overwritten_is_estimate;  /* `overwritten`, if above 0, and `taken` are estimates */
};

/* ---- Profiles ---- */

/* Timed samples with their stacks, names and labels. It needs no binaries to be read. */
struct bd_profile;

BD_API void bd_profile_destroy(struct bd_profile *profile);

/* Strings are valid for as long as the profile, and never NULL. */
struct bd_profile_info {
	size_t size;
	uint64_t start, end; /* both 0 if the samples have no times */
	uint64_t wall_start; /* `start`, in nanoseconds since 1970 */
	const char *host;
	const char *kernel_release;
	const char *architecture;
	bool incomplete; /* read from a recording that was cut short or damaged */
};

BD_API int bd_profile_info(const struct bd_profile *profile, struct bd_profile_info *info);

/* What ended a profile. Recordings store these values. */
enum bd_ending {
	BD_ENDING_UNKNOWN,
	BD_ENDING_EXIT,	   /* the profile holds the whole run of a command */
	BD_ENDING_CLOCK,   /* the profile holds a span of time, as a snapshot does */
	BD_ENDING_STOPPED, /* ended otherwise, as by Ctrl-C: it may stand for either */
};

struct bd_outcome {
	size_t size;
	enum bd_ending ending;
	int status; /* the command's exit status, as in a shell; 0 unless it ended by itself */
	int signal; /* the signal that killed the command, or 0 */
};

BD_API int bd_profile_outcome(const struct bd_profile *profile, struct bd_outcome *outcome);

/* What an event could not see of its targets. Recordings store these values. */
enum bd_unseen {
	BD_UNSEEN_KERNEL = 1 << 0,	    /* sampling the kernel was not permitted */
	BD_UNSEEN_THREADS = 1 << 1,	    /* sampling some of the threads was not permitted */
	BD_UNSEEN_SHORT_RUNS = 1 << 2,	    /* threads that ran for less than one period */
	BD_UNSEEN_KERNEL_AS_ASKED = 1 << 3, /* left out by a modifier, as in "cycles:u" */
	BD_UNSEEN_USER_AS_ASKED = 1 << 4,
	BD_UNSEEN_CHILDREN_AS_ASKED = 1 << 5, /* left out by a target's `no_children` */
	BD_UNSEEN_MANAGED_HEAP = 1 << 6,      /* a runtime's own heap, such as the JVM's */
	BD_UNSEEN_ALLOCATIONS = 1 << 7, /* those of a process that was probed late, or not at all */
};

struct bd_event_info {
	size_t size;
	const char *name;
	uint64_t period;      /* what one sample stands for; 0 if unknown */
	bool period_is_time;  /* `period` is in nanoseconds; otherwise in occurrences */
	bool in_microseconds; /* each sample weighs the time that it lasted; otherwise 1 */
	struct bd_ledger ledger;
	uint64_t unseen_ns;  /* the targets' CPU time that got no sample, if it was measured */
	unsigned int unseen; /* enum bd_unseen bits */
	bool unseen_is_measured;
	/* `unkept` and `skipped` are in the ledger's `dropped`, `hotplug_ns` in `throttled_ns`. */
	uint64_t unkept;     /* samples read from a ring, and then dropped for lack of memory */
	uint64_t skipped;    /* a minimum for the clock ticks within the targets' bpf() calls */
	uint64_t hotplug_ns; /* a maximum for the time that newly online CPUs went unsampled */
	uint64_t lost_ns;    /* if `in_microseconds`: the threads' time that no sample covers */
	uint64_t unfollowed; /* of `heap`: blocks in `dropped`, since too many were held at once */
	uint64_t lost_frees; /* of `heap`: blocks known to be freed, though not exactly when */
	bool in_bytes;	     /* each sample weighs bytes, and `period` is their mean distance */
};

/* Describes one event. Returns -ENOENT past the last. */
BD_API int bd_profile_event(const struct bd_profile *profile, unsigned int index,
			    struct bd_event_info *info);

/* A thread, with the names and labels that it had when sampled. Strings are never NULL. */
struct bd_task {
	size_t size;
	int pid, tid;
	const char *comm, *process_name;
	const char *cgroup;
	const char *container_id, *container_name;
	const char *pod, *pod_namespace;
	const char *labels;	    /* the host's; see bd_collector_set_labels() */
	const char *image;	    /* the container's */
	const char *program_labels; /* encoded; bd_task_label() reads them */
};

/* The strings are valid for as long as the profile. Returns -ENOENT past the last task. */
BD_API int bd_profile_task(const struct bd_profile *profile, size_t index, struct bd_task *task);

enum bd_label_origin {
	BD_LABEL_HOST,	    /* set by bd_collector_set_labels(), or by a merge of several hosts */
	BD_LABEL_CONTAINER, /* the container's image */
	BD_LABEL_PROGRAM,   /* read from the sampled program, which may say anything */
};

struct bd_label {
	size_t size;
	char key[1024], value[1024]; /* shortened if need be */
	enum bd_label_origin origin;
};

/* Gives one label of a profile's task or of a live sample's. Returns -ENOENT past the last. */
BD_API int bd_task_label(const struct bd_task *task, size_t index, struct bd_label *label);

struct bd_sample {
	size_t size;
	uint64_t time;	    /* 0 if the samples have no times; a wait is dated at its end */
	uint64_t weight;    /* as in folded output */
	uint64_t amount;    /* the nanoseconds or occurrences that `weight` stands for */
	uint64_t count;	    /* 1, unless samples were summed over a step of time */
	size_t stack, task; /* for bd_profile_stack() and bd_profile_task() */
	unsigned int event; /* for bd_profile_event() */
	uint32_t cpu;	    /* 0 if samples were summed */
};

/* Samples are in order of time. Returns -ENOENT past the last. */
BD_API int bd_profile_sample(const struct bd_profile *profile, size_t index,
			     struct bd_sample *sample);

/* A location is one address in one module. Stacks share locations, and samples share stacks. */
struct bd_stack {
	size_t size;
	const uint32_t *locations; /* innermost first; valid for as long as the profile */
	size_t depth;
	enum bd_cut cut;
};

/* Returns -ENOENT past the last stack. */
BD_API int bd_profile_stack(const struct bd_profile *profile, size_t index, struct bd_stack *stack);

enum bd_frame_kind {
	BD_FRAME_UNKNOWN,
	BD_FRAME_NATIVE,
	BD_FRAME_KERNEL,
	BD_FRAME_JIT, /* generated or interpreted code */
};

struct bd_frame {
	enum bd_frame_kind kind;
	const char *name, *file, *module; /* empty where unknown */
	uint32_t line;
	bool inlined;
	uint64_t address, function_start; /* within the module */
};

/* Strings are valid for as long as the profile, and empty where unknown. */
struct bd_frame_info {
	size_t size;
	struct bd_frame frame;
	const char *system_name; /* as the linker knew it */
	const char *build_id;	 /* the module's, in lower-case hex */
};

/*
 * Gives one of a location's frames: first those that were inlined, innermost first, and then the
 * real function's. Every location has at least one. Returns -ENOENT past the last.
 */
BD_API int bd_profile_frame(const struct bd_profile *profile, size_t location, size_t index,
			    struct bd_frame_info *info);

struct bd_read_options {
	size_t size;
	const char *name;  /* what messages call the input */
	bd_log_fn *on_log; /* reports damage that did not prevent reading */
	void *context;
};

/* Reads a recording or folded stacks. It never seeks, so `fd` may be a pipe. */
BD_API int bd_profile_read(int fd, const struct bd_read_options *options,
			   struct bd_profile **profile, struct bd_error *error);

/* A sample passes the filter if it matches every field that is set. */
struct bd_filter {
	size_t size;
	uint64_t from, to; /* `to` is excluded */
	const int *pids;   /* ends with 0 */
	const char *comm;  /* a glob over the thread's and the process's name */
	const char *container;
	const char *pod; /* this and `container` are patterns, as in enum bd_target_kind */
	const char *event;
	const char *labels; /* "key=glob,key=glob", all of which must match */
	/*
	 * Alternatives to `comm`, `container`, `pod`, `event` and `labels`: a sample may match any
	 * one of a field's values. Each list ends with NULL.
	 */
	const char *const *comms;
	const char *const *containers;
	const char *const *pods;
	const char *const *events;
	const char *const *label_sets;
	/* "idle" for the threads that only waited for work, "active" for the rest; ends with NULL
	 */
	const char *const *threads;
};

/* Makes a copy with only the samples that pass. The caller destroys it. */
BD_API int bd_profile_filter(const struct bd_profile *profile, const struct bd_filter *filter,
			     struct bd_profile **filtered, struct bd_error *error);

struct bd_merge_options {
	size_t size;
	uint64_t step_ns; /* sum like samples over steps of this length; by default, keep each */
};

/*
 * Makes one profile of several, which may come from other hosts and boots. Its times are
 * nanoseconds since 1970, and it holds no hardware trace. The caller destroys it.
 */
BD_API int bd_profile_merge(const struct bd_profile *const *profiles, size_t count,
			    const struct bd_merge_options *options, struct bd_profile **merged,
			    struct bd_error *error);

/* Frames are counted once for each sample that holds them. */
struct bd_quality {
	size_t size;
	uint64_t samples;
	uint64_t stacks[BD_CUT_SLOTS]; /* samples by enum bd_cut */
	uint64_t frames_named;
	uint64_t frames_unnamed;   /* in a known mapping, with no symbol */
	uint64_t frames_unmapped;  /* in no known mapping */
	uint64_t frames_generated; /* the unnamed frames that are in a JIT's code */
};

BD_API int bd_profile_quality(const struct bd_profile *profile, struct bd_quality *quality);

struct bd_function {
	char name[240]; /* as in folded output; shortened if need be */
	uint64_t self;	/* weight of the samples taken in the function itself */
	uint64_t total; /* `self`, plus the weight of the samples in what it called */
};

/*
 * Fills `functions` with the functions that have the most self weight in one event, hottest first,
 * and sets `weight` to that event's total. Returns how many were filled. A hit of a tracepoint
 * counts for its innermost function outside the kernel, and a wait for the innermost of the
 * program's own.
 */
BD_API int bd_profile_hottest(const struct bd_profile *profile, unsigned int event,
			      struct bd_function *functions, size_t capacity, uint64_t *weight);

/* The frames to add at the root of each stack. Those that are set nest in this order. */
enum bd_group {
	BD_GROUP_CONTAINER = 1 << 0,   /* the container, or "[host]" */
	BD_GROUP_PROCESS = 1 << 1,     /* the process's name and pid */
	BD_GROUP_THREAD = 1 << 2,      /* the thread's name and tid */
	BD_GROUP_THREAD_NAME = 1 << 3, /* the thread's name alone; the default */
	BD_GROUP_LABELS = 1 << 4,      /* the host's labels, or "[unlabelled]"; outermost */
};

struct bd_write_options {
	size_t size;
	const char *format; /* one of bd_format_name()'s */
	const char *title;
	unsigned int group; /* enum bd_group bits */
	bool no_inline;	    /* leave inlined frames out */
	/* "key,key": these labels' values come before the frames of `group`, which has no default.
	 */
	const char *group_labels;
};

/* Returns the name of the output format at `index`, or NULL past the last. */
BD_API const char *bd_format_name(size_t index);
/* Returns the format that a file name's extension stands for, or NULL. */
BD_API const char *bd_format_for_path(const char *path);

/* Writes the profile in one of the formats. It never seeks, so `fd` may be a pipe. */
BD_API int bd_profile_write(const struct bd_profile *profile, int fd,
			    const struct bd_write_options *options, struct bd_error *error);

/* Writes to memory, which bd_free() frees. A zero byte follows, which `size` does not count. */
BD_API int bd_profile_export(const struct bd_profile *profile,
			     const struct bd_write_options *options, void **data, size_t *size,
			     struct bd_error *error);
BD_API void bd_free(void *data);

struct bd_symbol_options {
	size_t size;
	const char *const *debug_dirs; /* searched by build id; ends with NULL */
	/*
	 * Server URLs, separated by spaces; NULL asks no server. Downloads are cached only if this
	 * equals $DEBUGINFOD_URLS.
	 */
	const char *debuginfod_urls;
	uint64_t debuginfod_deadline_ns; /* for all downloads together; 30 s by default */
	/* Called during downloads; `total` is 0 if unknown. Returning false abandons them all. */
	bool (*on_progress)(void *context, const char *file, uint64_t bytes, uint64_t total);
	bd_log_fn *on_log;
	void *context;
};

/* Adds the names, lines and inlined frames that debug files give, matched by build id. */
BD_API int bd_profile_symbolize(struct bd_profile *profile, const struct bd_symbol_options *options,
				struct bd_error *error);

/* ---- Hardware trace: what a PMU such as Arm SPE writes into its AUX area ---- */

/* Recordings store these values. */
enum bd_aux_flag {
	BD_AUX_TRUNCATED = 1 << 0,    /* the buffer was full, so trace is missing after it */
	BD_AUX_PARTIAL = 1 << 1,      /* its last packet may be cut short */
	BD_AUX_COLLISION = 1 << 2,    /* the hardware was busy, and left samples out */
	BD_AUX_UNATTRIBUTED = 1 << 3, /* its thread is not known; `pid` and `tid` are 0 */
	BD_AUX_TORN = 1 << 4,	      /* it begins within a packet, whose start was overwritten */
};

/* Bytes that one thread produced on one CPU, at some time from `start` to `end`. */
struct bd_aux_chunk {
	size_t size;
	uint64_t start, end;
	uint32_t cpu;
	uint32_t flags; /* enum bd_aux_flag bits */
	int pid, tid;
	const char *comm;
	const char *container; /* the container's name or id, or empty */
	const void *bytes;
	size_t length;
};

/* The chunk is valid during the call, which must not use the collector's functions. */
typedef void bd_aux_fn(void *context, const struct bd_aux_chunk *chunk);

/* Once a collector has stopped, written == attributed + unattributed + padding + overwritten. */
struct bd_aux_info {
	size_t size;
	const char *event;
	/* These seven count bytes. */
	uint64_t written; /* as the heads of the AUX areas tell */
	uint64_t attributed, unattributed;
	uint64_t padding;     /* zeros that the driver skipped */
	uint64_t overwritten; /* only in a window; if above 0, it and `written` are minimums */
	uint64_t unkept;      /* left out of the profile because of `aux_limit` */
	uint64_t unread;      /* not passed to `on_aux`, which was too far behind */
	/* How often the kernel reported BD_AUX_TRUNCATED, _PARTIAL and _COLLISION. */
	uint64_t truncations, partials, collisions;
	uint64_t lost_records; /* lost records of switches and chunk ends; attribution suffers */
};

/* Returns -ENOENT without hardware trace. `event` is valid for as long as the profile. */
BD_API int bd_profile_aux(const struct bd_profile *profile, struct bd_aux_info *info);
/*
 * Chunks are in order of time, and their pointers are valid for as long as the profile. Returns
 * -ENOENT past the last.
 */
BD_API int bd_profile_aux_chunk(const struct bd_profile *profile, size_t index,
				struct bd_aux_chunk *chunk);

/* ---- Collecting ---- */

struct bd_collector;

enum bd_field_kind {
	BD_FIELD_UNSIGNED,
	BD_FIELD_SIGNED, /* `number` is an int64_t */
	BD_FIELD_ADDRESS,
	BD_FIELD_TEXT,
};

struct bd_field {
	const char *name;
	enum bd_field_kind kind;
	uint64_t number;
	const char *text;
};

enum bd_occurrence_kind {
	BD_OCCURRENCE_SAMPLE, /* a sample of an event that is `live` */
	BD_OCCURRENCE_FORK,   /* a new process; `pid` is the child's */
	BD_OCCURRENCE_EXEC,
	BD_OCCURRENCE_MMAP, /* a new executable mapping */
	BD_OCCURRENCE_EXIT,
	BD_OCCURRENCE_LOSS, /* its fields say what was lost, how much, and why */
};

/*
 * Something that has just happened. It is valid during the callback. Every string is valid UTF-8
 * with no control characters.
 */
struct bd_occurrence {
	size_t size;
	enum bd_occurrence_kind kind;
	const char *event; /* the event's name, or "fork", "exec", "mmap", "exit" or "lost" */
	uint64_t time;
	uint32_t cpu;
	int pid, tid;
	const char *comm;
	const char *container; /* for a sample, its container's name or id; or empty */
	const struct bd_field *fields;
	size_t field_count;
	const struct bd_frame *frames; /* innermost first */
	size_t frame_count;
	enum bd_cut cut;
	const struct bd_task *task; /* NULL unless this is a sample */
};

/* Called in order of time, within milliseconds. It must not call the collector's functions. */
typedef void bd_occurrence_fn(void *context, const struct bd_occurrence *occurrence);

/* What to keep of an idle CPU, when the whole machine is the target. */
enum bd_cpu_idle {
	BD_IDLE_INTERRUPTS, /* the interrupts and softirqs that it serves */
	BD_IDLE_NONE,
	BD_IDLE_ALL,
};

/* How samples are taken. */
enum bd_backend {
	BD_BACKEND_AUTO, /* BPF; where that cannot be loaded, perf, with a notice */
	BD_BACKEND_BPF,
	BD_BACKEND_PERF, /* perf events alone, which may need no privileges */
};

/* Each string is terminated, and empty where it is unknown. */
struct bd_container {
	size_t size;
	char id[129];
	char name[256];
	char pod[256];
	char pod_namespace[64];
};

enum bd_resolution {
	BD_RESOLVE_DECLINED, /* use what the library found */
	BD_RESOLVED,	     /* `container` is the answer */
	BD_RESOLVE_LATER,    /* use it for now, and ask again for up to a minute */
};

/*
 * Names the container of each new cgroup. On entry, `container` holds what the library found. The
 * resolver runs on one of the collector's threads, one call at a time, and never after
 * bd_collector_destroy(). It may block: the cgroup's samples wait for it for up to 5 s.
 */
typedef enum bd_resolution bd_resolver_fn(void *context, const char *cgroup,
					  struct bd_container *container);

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): fields keep their places */
struct bd_options {
	size_t size;
	uint32_t frequency;	       /* samples a second of CPU time; 97 by default */
	uint64_t buffer_size;	       /* bytes in each sample ring; by default set by the rate */
	uint64_t metadata_size;	       /* bytes in the BPF ringbuf for metadata */
	uint64_t stack_limit;	       /* bytes of stack copied for a sample; 256 KiB by default */
	const char *const *debug_dirs; /* searched for debug files; ends with NULL */
	const char *host_root;	       /* where container runtimes' files are; "/" by default */
	bool no_dwarf;		       /* symbol tables only: no lines or inlined frames */
	bd_log_fn *on_log;	       /* called only from within the collector's functions */
	void *context;
	enum bd_cpu_idle cpu_idle;
	uint64_t window_ns;    /* keep only this much of the past; everything by default */
	uint64_t window_bytes; /* the window's memory limit; 256 MiB by default */
	bd_occurrence_fn *on_occurrence; /* called only from within the collector's functions */
	bool live_processes; /* report forks, execs, mappings and exits as occurrences */
	bool jvm_attach;     /* ask the JVMs among the targets to write their perf maps */
	enum bd_backend backend;
	bool keep_interpreter;	 /* a language's frames do not replace its runtime's own */
	uint64_t aux_size;	 /* bytes in each CPU's hardware trace buffer; 4 MiB by default */
	uint64_t aux_limit;	 /* most bytes of trace kept in the profile; 1 GiB by default */
	bd_aux_fn *on_aux;	 /* called only from within the collector's functions */
	bd_resolver_fn *resolve; /* names containers, in place of the runtimes' files */
	uint64_t backlog_bytes;	 /* limit for samples not yet unwound; 192 MiB by default */
	size_t occurrence_limit; /* most that may wait to be delivered; 50,000 by default */
	bool changing_targets;	 /* targets may be added and removed while it runs; needs BPF */
	bool raise_memlock;	 /* lift RLIMIT_MEMLOCK, as BPF needs before Linux 5.11 */
	uint64_t keeps_bpf_caps; /* 1 if CAP_BPF and CAP_PERFMON outlast bd_collector_attach() */
	const char *const *command; /* the words of what the targets will run; ends with NULL */
	bool wakers; /* with `off-cpu` or `wall`: a wait's stack goes on into its waker's */
	/* Past so many, snapshots hold sums over steps of time. A recording still gets each one. */
	uint64_t sample_limit;
};

/*
 * Set at most one of `frequency` and `period`. With neither, the event has the options' frequency,
 * or takes every hit of a tracepoint or probe.
 */
struct bd_event {
	size_t size;
	const char *name; /* as `backdraft record -e` takes it */
	uint32_t frequency;
	uint64_t period;
	bool live; /* also pass each sample to `on_occurrence` */
	bool no_stack;
	bool hidden; /* left out of profiles and of the summed ledger, as for a trigger */
};

enum bd_target_kind {
	BD_TARGET_MACHINE,
	BD_TARGET_PROCESS,   /* `pid`, in the caller's pid namespace */
	BD_TARGET_CGROUP,    /* `name` is a cgroup's path; its descendants are included */
	BD_TARGET_CONTAINER, /* `name` is an id's prefix, or a glob over names */
	BD_TARGET_POD,	     /* `name` is a glob over NAME or NAMESPACE/NAME */
};

struct bd_target {
	size_t size;
	enum bd_target_kind kind;
	int pid;
	const char *name;
	bool no_children; /* leave out the process's descendants */
	bool from_exec;	  /* sample the process only from its next exec on */
};

BD_API int bd_collector_create(const struct bd_options *options, struct bd_collector **collector,
			       struct bd_error *error);
/* Stops the collector if it is running. NULL is allowed. */
BD_API void bd_collector_destroy(struct bd_collector *collector);

/*
 * Whatever matches any target is sampled. Add targets before bd_collector_start(). With
 * `changing_targets` they can also be changed later, and a change is in effect when the call
 * returns.
 */
BD_API int bd_collector_add_target(struct bd_collector *collector, const struct bd_target *target,
				   struct bd_error *error);
/* `target` has the kind and the pid or name that it was added with. It need not exist any more. */
BD_API int bd_collector_remove_target(struct bd_collector *collector,
				      const struct bd_target *target, struct bd_error *error);
/*
 * Sets the labels of the machine, of a cgroup and its descendants, or of one process until it ends.
 * `labels` is "key=value,key=value", or NULL for none. It may be called at any time, and applies
 * from then on. If two subjects set the same key, a sample gets the value of the more specific one.
 */
BD_API int bd_collector_set_labels(struct bd_collector *collector, const struct bd_target *subject,
				   const char *labels, struct bd_error *error);
/*
 * Changes an event's frequency. The collector must be running with BPF, and must not be streaming a
 * recording. In a snapshot that spans a change, the event's period is the shortest that it had, and
 * the samples taken at a lower rate weigh more.
 */
BD_API int bd_collector_set_frequency(struct bd_collector *collector, unsigned int event,
				      uint32_t frequency, struct bd_error *error);
/*
 * Call this before bd_collector_start(). Events that are not hidden are numbered in the order in
 * which they are added. If there is no such event, cpu-clock is sampled, unless `live_processes` is
 * set.
 */
BD_API int bd_collector_add_event(struct bd_collector *collector, const struct bd_event *event,
				  struct bd_error *error);
/*
 * Streams a recording to a duplicate of `fd`, at least one block a second. Call this before
 * bd_collector_start(), on a collector without a window. A failure to write does not end
 * collecting.
 */
BD_API int bd_collector_record(struct bd_collector *collector, int fd, struct bd_error *error);
/*
 * Marks the recording complete, and returns the first failure to write it. Call this after
 * bd_collector_stop(). `named` is a snapshot or NULL; the names that it has gained since it was
 * taken are added to the recording.
 */
BD_API int bd_collector_finish_recording(struct bd_collector *collector,
					 const struct bd_profile *named, struct bd_error *error);
/*
 * Does the first half of bd_collector_start(), so that a program can drop privileges in between: it
 * loads BPF and opens the events, but starts no thread. Nothing can be added afterwards, and
 * bd_collector_start() should follow soon.
 */
BD_API int bd_collector_attach(struct bd_collector *collector, struct bd_error *error);
/* Sampling has begun when this returns. A collector runs once. */
BD_API int bd_collector_start(struct bd_collector *collector, struct bd_error *error);
/*
 * For the events `alloc` and `heap`. Call this after bd_collector_start(), before the target `pid`
 * execs the file `program`. Returns the path of a library to put first in its LD_PRELOAD, which is
 * valid for as long as the collector, or NULL if there is none. Without the library, every call of
 * the allocator is probed, which costs much more.
 */
BD_API const char *bd_collector_prepare_exec(struct bd_collector *collector, int pid,
					     const char *program);
/* Returns a descriptor that is readable when bd_collector_step() has something to do. */
BD_API int bd_collector_fd(const struct bd_collector *collector);
/* Runs the pending callbacks, and never blocks. Fails if collecting has broken down. */
BD_API int bd_collector_step(struct bd_collector *collector, struct bd_error *error);
/* Ends sampling, and delivers what is still in the rings. */
BD_API int bd_collector_stop(struct bd_collector *collector, struct bd_error *error);
/*
 * Call this after bd_collector_stop(). Later snapshots and the recording keep the outcome, which is
 * used to compare profiles.
 */
BD_API int bd_collector_set_outcome(struct bd_collector *collector,
				    const struct bd_outcome *outcome, struct bd_error *error);

BD_API int bd_collector_stats(struct bd_collector *collector, struct bd_stats *stats);
/*
 * Makes a profile of the samples so far, or of those in the window. The caller destroys it. Its
 * ledgers count from the start of the run. The call waits until the frames are named, which can
 * take seconds for a large program.
 */
BD_API int bd_collector_snapshot(struct bd_collector *collector, struct bd_profile **profile,
				 struct bd_error *error);

/* Like bd_collector_snapshot(), but leaves out the samples from before `from`. */
BD_API int bd_collector_snapshot_from(struct bd_collector *collector, uint64_t from,
				      struct bd_profile **profile, struct bd_error *error);

/*
 * Take a snapshot in two steps, neither of which waits. Until it is ready, taking it returns
 * -EAGAIN. From then on, bd_collector_fd() stays readable until it is taken. Only one snapshot can
 * be under way at a time.
 */
BD_API int bd_collector_begin_snapshot(struct bd_collector *collector, uint64_t from,
				       struct bd_error *error);
BD_API int bd_collector_take_snapshot(struct bd_collector *collector, struct bd_profile **profile,
				      struct bd_error *error);

#ifdef __cplusplus
}
#endif

#endif
