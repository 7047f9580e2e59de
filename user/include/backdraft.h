/*
 * backdraft: a sampling profiler for Linux, as a library. See backdraft(3).
 *
 * This interface is stable. Functions, enumerators and the last fields of a struct that begins with
 * `size` may be added; nothing else changes. Zero such a struct, and set `size` to its sizeof. A
 * zero field means the default.
 *
 * Functions that can fail return 0 or a negative errno, and describe the failure in `error`, which
 * may be NULL. Times are nanoseconds of CLOCK_MONOTONIC.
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
	uint64_t taken;		/* seen by the sampler, on a target */
	uint64_t delivered;	/* read from the rings */
	uint64_t overwritten;	/* replaced by newer samples before they were read */
	uint64_t dropped;	/* refused by both rings; or see struct bd_event_info */
	uint64_t late;		/* delivered, but after younger samples */
	uint64_t hardware_lost; /* discarded before the sampler ran; not part of `taken` */
	uint64_t throttled_ns;	/* time for which the kernel held the event back, over all CPUs */
};

/* Why a stack stops short of its thread's entry point. Recordings store these values. */
enum bd_cut {
	BD_CUT_NONE,	       /* it does not: the stack is whole */
	BD_CUT_STACK_LIMIT,    /* the stack is deeper than what was copied */
	BD_CUT_UNREADABLE,     /* a page of the stack, say, could not be read */
	BD_CUT_NO_MAPPING,     /* an address lies in no known mapping */
	BD_CUT_LOST_METADATA,  /* a mapping was lost and not yet repaired */
	BD_CUT_NO_FILE,	       /* a mapped file could not be opened or understood */
	BD_CUT_SLOW_FILE,      /* a mapped file was not read in time */
	BD_CUT_NO_UNWIND_INFO, /* code with neither unwind tables nor a frame pointer */
	BD_CUT_BAD_UNWIND_INFO,
	BD_CUT_FOREIGN_ABI,  /* a 32-bit process */
	BD_CUT_UNSPECIFIED,  /* marked as cut by another tool */
	BD_CUT_INTERPRETER,  /* an interpreter's frames are too many, broken, or cannot be placed */
	BD_CUT_HARDWARE,     /* decoded from hardware trace, which holds no callers */
	BD_CUT_GENERATED,    /* generated code whose frame pointer may lead past its callers */
	BD_CUT_CONTINUATION, /* the runtime keeps the outer frames elsewhere, as for a virtual
				thread */
};
#define BD_CUT_SLOTS 16

/* A word for scripts, such as "stack_limit"; NULL past the last cause. */
BD_API const char *bd_cut_name(enum bd_cut cut);
/* A phrase for people, such as "deeper than the stack limit". */
BD_API const char *bd_cut_description(enum bd_cut cut);

struct bd_stats {
	size_t size;
	struct bd_ledger samples; /* summed over the events */
	uint64_t metadata_delivered;
	uint64_t metadata_dropped;
	uint64_t metadata_resyncs; /* address spaces repaired from /proc */
	uint64_t ring_bytes;
	uint64_t cpu_ns; /* spent by the collector's threads */
	const char *backend;
	const char *mapping_source;
	uint64_t stacks[BD_CUT_SLOTS]; /* all that were ever unwound, by enum bd_cut */
	uint64_t unpaired_waits;       /* halves of off-CPU samples that met no partner */
	uint64_t profile_bytes;	       /* the memory that the samples and their tables take */
	uint64_t window_evicted;       /* samples that the window's memory limit has cost */
	bool overwritten_is_estimate;  /* if it is above 0; and then so is `taken` */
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
	BD_ENDING_EXIT,	   /* it holds the whole run of a command */
	BD_ENDING_CLOCK,   /* it holds a span of time, as a snapshot does */
	BD_ENDING_STOPPED, /* something else, such as Ctrl-C: it may stand for either */
};

struct bd_outcome {
	size_t size;
	enum bd_ending ending;
	int status; /* of a command that ended by itself, as a shell gives it; otherwise 0 */
	int signal; /* that killed that command, or 0 */
};

BD_API int bd_profile_outcome(const struct bd_profile *profile, struct bd_outcome *outcome);

/* What an event could not see of its targets. Recordings store these values. */
enum bd_unseen {
	BD_UNSEEN_KERNEL = 1 << 0,	    /* sampling the kernel was not permitted */
	BD_UNSEEN_THREADS = 1 << 1,	    /* sampling some of the threads was not permitted */
	BD_UNSEEN_SHORT_RUNS = 1 << 2,	    /* what a thread does in less than a period */
	BD_UNSEEN_KERNEL_AS_ASKED = 1 << 3, /* by the event's modifiers, as in "cycles:u" */
	BD_UNSEEN_USER_AS_ASKED = 1 << 4,
	BD_UNSEEN_CHILDREN_AS_ASKED = 1 << 5, /* by a target's `no_children` */
};

struct bd_event_info {
	size_t size;
	const char *name;
	uint64_t period;      /* what one sample stands for; 0 if unknown */
	bool period_is_time;  /* `period` is in nanoseconds; otherwise in occurrences */
	bool in_microseconds; /* samples weigh the time that they lasted; otherwise 1 each */
	struct bd_ledger ledger;
	uint64_t unseen_ns;  /* the targets' CPU time that got no sample, if it was measured */
	unsigned int unseen; /* enum bd_unseen bits */
	bool unseen_is_measured;
	/* These are parts of the ledger's `dropped`, and the last of its `throttled_ns`. */
	uint64_t unkept;     /* read from a ring, and then given up for want of memory */
	uint64_t skipped;    /* at least so many ticks fell within the targets' bpf() calls */
	uint64_t hotplug_ns; /* for at most so long, CPUs that came online were not sampled */
	uint64_t lost_ns;    /* if `in_microseconds`: the threads' time that its samples lack */
};

/* -ENOENT past the last event. */
BD_API int bd_profile_event(const struct bd_profile *profile, unsigned int index,
			    struct bd_event_info *info);

/* A thread, as it was labelled at a sample's instant. Strings are never NULL. */
struct bd_task {
	size_t size;
	int pid, tid;
	const char *comm, *process_name;
	const char *cgroup;
	const char *container_id, *container_name;
	const char *pod, *pod_namespace;
	const char *labels; /* see bd_collector_set_labels() */
};

/* Strings are valid for as long as the profile. -ENOENT past the last task. */
BD_API int bd_profile_task(const struct bd_profile *profile, size_t index, struct bd_task *task);

struct bd_read_options {
	size_t size;
	const char *name;  /* of the input, for messages */
	bd_log_fn *on_log; /* told of damage that still left something to read */
	void *context;
};

/* Reads a recording or folded stacks, in order, so `fd` may be a pipe. */
BD_API int bd_profile_read(int fd, const struct bd_read_options *options,
			   struct bd_profile **profile, struct bd_error *error);

/* A sample must pass every field that is set. */
struct bd_filter {
	size_t size;
	uint64_t from, to; /* `to` is excluded */
	const int *pids;   /* ends with 0 */
	const char *comm;  /* a glob over the thread's and the process's name */
	const char *container;
	const char *pod; /* both as in enum bd_target_kind */
	const char *event;
	const char *labels; /* "key=glob,key=glob" */
	/* Further values for the four fields above, of which any will do. Each ends with NULL. */
	const char *const *comms;
	const char *const *containers;
	const char *const *pods;
	const char *const *events;
};

/* A copy with only the samples that pass, for the caller to destroy. */
BD_API int bd_profile_filter(const struct bd_profile *profile, const struct bd_filter *filter,
			     struct bd_profile **filtered, struct bd_error *error);

/* Frames are counted once for each sample that holds them. */
struct bd_quality {
	size_t size;
	uint64_t samples;
	uint64_t stacks[BD_CUT_SLOTS]; /* samples by enum bd_cut */
	uint64_t frames_named;
	uint64_t frames_unnamed;   /* in a known mapping, with no symbol */
	uint64_t frames_unmapped;  /* in no known mapping */
	uint64_t frames_generated; /* those of the unnamed that are in a JIT's code */
};

BD_API int bd_profile_quality(const struct bd_profile *profile, struct bd_quality *quality);

struct bd_function {
	char name[240]; /* as in folded output; shortened if need be */
	uint64_t self;	/* weight of the samples taken in the function itself */
	uint64_t total; /* and of those taken in whatever it called */
};

/*
 * Fills `functions` with those of the greatest self weight in one event, hottest first, and
 * `weight` with that event's total. Returns how many were filled. A wait, or a hit of a tracepoint,
 * counts for its innermost function outside the kernel.
 */
BD_API int bd_profile_hottest(const struct bd_profile *profile, unsigned int event,
			      struct bd_function *functions, size_t capacity, uint64_t *weight);

/* What stands at the root of each stack. The levels that are set nest in this order. */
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
};

/* The formats' names, by index; NULL past the last. */
BD_API const char *bd_format_name(size_t index);
/* The format that a file name's ending chooses, or NULL. */
BD_API const char *bd_format_for_path(const char *path);

/* Writes in order and never seeks, so `fd` may be a pipe. */
BD_API int bd_profile_write(const struct bd_profile *profile, int fd,
			    const struct bd_write_options *options, struct bd_error *error);

/* The same, into memory for bd_free(). A zero byte follows, which `size` does not count. */
BD_API int bd_profile_export(const struct bd_profile *profile,
			     const struct bd_write_options *options, void **data, size_t *size,
			     struct bd_error *error);
BD_API void bd_free(void *data);

struct bd_symbol_options {
	size_t size;
	const char *const *debug_dirs; /* searched by build id; ends with NULL */
	/* Separated by spaces; NULL asks no server. Cached only if equal to $DEBUGINFOD_URLS. */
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
	BD_AUX_COLLISION = 1 << 2,    /* the hardware left samples out, for being busy */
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
	const char *container; /* its name or id; or empty */
	const void *bytes;
	size_t length;
};

/* The chunk is valid during the call, which must not use the collector's functions. */
typedef void bd_aux_fn(void *context, const struct bd_aux_chunk *chunk);

/* Once a collector has stopped, written == attributed + unattributed + padding + overwritten. */
struct bd_aux_info {
	size_t size;
	const char *event;
	/* Bytes. */
	uint64_t written; /* by the heads of the AUX areas */
	uint64_t attributed, unattributed;
	uint64_t padding;     /* zeros that the driver skipped */
	uint64_t overwritten; /* in a window; like `written`, only a minimum if it is above 0 */
	uint64_t unkept;      /* of the chunks' bytes: left out of the profile, for `aux_limit` */
	uint64_t unread;      /* of the same: left out of `on_aux`, which was too far behind */
	/* How often the kernel reported each. */
	uint64_t truncations, partials, collisions;
	uint64_t lost_records; /* of switches and of chunks' ends, which costs attribution */
};

/* -ENOENT if the profile has no hardware trace. The name is valid for as long as the profile. */
BD_API int bd_profile_aux(const struct bd_profile *profile, struct bd_aux_info *info);
/* In order of time. -ENOENT past the last. Its pointers are valid for as long as the profile. */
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

enum bd_occurrence_kind {
	BD_OCCURRENCE_SAMPLE, /* of a live event */
	BD_OCCURRENCE_FORK,   /* of a process, as the child */
	BD_OCCURRENCE_EXEC,
	BD_OCCURRENCE_MMAP, /* of executable memory */
	BD_OCCURRENCE_EXIT,
	BD_OCCURRENCE_LOSS, /* its fields tell of what, how many, and why */
};

/* Valid during the callback. Every string is valid UTF-8 with no control characters. */
struct bd_occurrence {
	size_t size;
	enum bd_occurrence_kind kind;
	const char *event; /* its name; or "fork", "exec", "mmap", "exit" or "lost" */
	uint64_t time;
	uint32_t cpu;
	int pid, tid;
	const char *comm;
	const char *container; /* of a sample: its name or id; or empty */
	const struct bd_field *fields;
	size_t field_count;
	const struct bd_frame *frames; /* innermost first */
	size_t frame_count;
	enum bd_cut cut;
	const struct bd_task *task; /* of a sample; or NULL */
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
	BD_RESOLVE_DECLINED, /* the library's own findings stand */
	BD_RESOLVED,	     /* `container` is the answer */
	BD_RESOLVE_LATER,    /* they stand for now: ask again, for up to a minute */
};

/*
 * Asked about each new cgroup, with the library's own findings in `container`. It runs on one of
 * the collector's threads, one call at a time, and never after bd_collector_destroy(). It may
 * block: the cgroup's samples wait for it, 5 s at most.
 */
typedef enum bd_resolution bd_resolver_fn(void *context, const char *cgroup,
					  struct bd_container *container);

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): fields keep their places */
struct bd_options {
	size_t size;
	uint32_t frequency;	       /* samples a second of CPU time; 97 by default */
	uint64_t buffer_size;	       /* of each sample ring; follows the rate by default */
	uint64_t metadata_size;	       /* of the BPF ringbuf */
	uint64_t stack_limit;	       /* bytes of stack copied for a sample; 256 KiB by default */
	const char *const *debug_dirs; /* searched for debug files; ends with NULL */
	const char *host_root;	       /* where container runtimes' files are; "/" by default */
	bool no_dwarf;		       /* symbol tables only: no lines or inlined frames */
	bd_log_fn *on_log;	       /* called only from within the collector's functions */
	void *context;
	enum bd_cpu_idle cpu_idle;
	uint64_t window_ns;    /* keep only this much of the past; everything by default */
	uint64_t window_bytes; /* and less of it, past this much memory; 256 MiB by default */
	bd_occurrence_fn *on_occurrence; /* called only from within the collector's functions */
	bool live_processes;		 /* forks, execs, mappings and exits are occurrences */
	bool jvm_attach; /* ask the JVMs among the targets to write their perf maps */
	enum bd_backend backend;
	bool keep_interpreter; /* Python frames do not replace the interpreter's native ones */
	uint64_t aux_size;     /* of each CPU's buffer for hardware trace; 4 MiB by default */
	uint64_t aux_limit;    /* the most of that trace to keep in the profile; 1 GiB by default */
	bd_aux_fn *on_aux;     /* called only from within the collector's functions */
	bd_resolver_fn *resolve; /* names containers, in place of the runtimes' files */
	uint64_t backlog_bytes;	 /* of samples that are not unwound yet; 192 MiB by default */
	size_t occurrence_limit; /* of those that wait for bd_collector_step(); 50,000 by default */
	bool changing_targets;	 /* targets may be added and removed while it runs; needs BPF */
	bool raise_memlock;	 /* RLIMIT_MEMLOCK may be lifted, as BPF needs before Linux 5.11 */
};

struct bd_event {
	size_t size;
	const char *name;   /* as `backdraft record -e` takes it */
	uint32_t frequency; /* at most one of these two; by default the options' frequency, */
	uint64_t period;    /* or every hit of a tracepoint or probe */
	bool live;	    /* each sample is an occurrence too */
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
	bool no_children; /* a process without its descendants */
	bool from_exec;	  /* a process from its next exec on */
};

BD_API int bd_collector_create(const struct bd_options *options, struct bd_collector **collector,
			       struct bd_error *error);
/* Stops the collector if it is running. NULL is allowed. */
BD_API void bd_collector_destroy(struct bd_collector *collector);

/*
 * Whatever matches any target is sampled. Targets are set before bd_collector_start(); with
 * `changing_targets` also while it runs, and the change holds when the call returns.
 */
BD_API int bd_collector_add_target(struct bd_collector *collector, const struct bd_target *target,
				   struct bd_error *error);
/* Takes the kind and the pid or name that it was added with, even if that is gone. */
BD_API int bd_collector_remove_target(struct bd_collector *collector,
				      const struct bd_target *target, struct bd_error *error);
/*
 * At any time. From now on the machine, a cgroup with its descendants, or one process until it
 * ends has these labels: "key=value,key=value", or NULL for none. Of two with one key, a sample
 * gets the nearer.
 */
BD_API int bd_collector_set_labels(struct bd_collector *collector, const struct bd_target *subject,
				   const char *labels, struct bd_error *error);
/*
 * While it runs with BPF, and streams no recording. In a snapshot that spans a change, the event's
 * period is the shortest that it had, and the slower samples weigh more.
 */
BD_API int bd_collector_set_frequency(struct bd_collector *collector, unsigned int event,
				      uint32_t frequency, struct bd_error *error);
/*
 * Before bd_collector_start(). Events are numbered as they are added, hidden ones aside. With none
 * that is not hidden, there is cpu-clock, unless `live_processes` is set.
 */
BD_API int bd_collector_add_event(struct bd_collector *collector, const struct bd_event *event,
				  struct bd_error *error);
/*
 * Before bd_collector_start(), and without a window. Streams a recording to a duplicate of `fd`, at
 * least a block a second. A failure to write does not end collecting.
 */
BD_API int bd_collector_record(struct bd_collector *collector, int fd, struct bd_error *error);
/*
 * After bd_collector_stop(). Adds the names that `named` has gained since it was taken as a
 * snapshot (it may be NULL), marks the recording complete, and returns its first failure.
 */
BD_API int bd_collector_finish_recording(struct bd_collector *collector,
					 const struct bd_profile *named, struct bd_error *error);
/*
 * The first half of bd_collector_start(), for a program that drops privileges in between: it loads
 * BPF and opens the events, and starts no thread. Nothing can be added afterwards. Start soon.
 */
BD_API int bd_collector_attach(struct bd_collector *collector, struct bd_error *error);
/* Sampling has begun when this returns. A collector runs once. */
BD_API int bd_collector_start(struct bd_collector *collector, struct bd_error *error);
/* Readable when bd_collector_step() has something to do. */
BD_API int bd_collector_fd(const struct bd_collector *collector);
/* Runs the pending callbacks, and never blocks. Fails if collecting has broken down. */
BD_API int bd_collector_step(struct bd_collector *collector, struct bd_error *error);
/* Ends sampling, and delivers what is still in the rings. */
BD_API int bd_collector_stop(struct bd_collector *collector, struct bd_error *error);
/* After bd_collector_stop(). Later snapshots and the recording keep it, for comparisons. */
BD_API int bd_collector_set_outcome(struct bd_collector *collector,
				    const struct bd_outcome *outcome, struct bd_error *error);

BD_API int bd_collector_stats(struct bd_collector *collector, struct bd_stats *stats);
/*
 * A named copy of the samples up to now, or of the window, for the caller to destroy. Its ledgers
 * count from the start. It waits for names, which can take seconds for a large program.
 */
BD_API int bd_collector_snapshot(struct bd_collector *collector, struct bd_profile **profile,
				 struct bd_error *error);

/* The same, without the samples from before `from`. */
BD_API int bd_collector_snapshot_from(struct bd_collector *collector, uint64_t from,
				      struct bd_profile **profile, struct bd_error *error);

/*
 * The same in two steps, neither of which waits. Once the snapshot is ready, the descriptor stays
 * readable until it is taken; before that, taking gives -EAGAIN. One can be under way at a time.
 */
BD_API int bd_collector_begin_snapshot(struct bd_collector *collector, uint64_t from,
				       struct bd_error *error);
BD_API int bd_collector_take_snapshot(struct bd_collector *collector, struct bd_profile **profile,
				      struct bd_error *error);

#ifdef __cplusplus
}
#endif

#endif
