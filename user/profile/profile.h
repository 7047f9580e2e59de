/*
 * A profile: timed samples over interned tables. It is plain data, with no files and no locks.
 * Items refer to each other by index, and tables only grow. Every string is clean UTF-8.
 *
 * The functions that add something return its index, or -ENOMEM.
 */
#pragma once

#include "backdraft.h"
#include "base/strings.h"
#include "profile/aux.h"
#include "profile/weight.h"

/* Recordings store the values of the enums in this file. */
enum frame_kind {
	FRAME_UNKNOWN, /* in no known mapping; its module and address are 0 */
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT, /* in memory that no file backs */
};

/* A file, the kernel, or a part of it. Module 0 means none. */
struct profile_module {
	uint64_t identity; /* tells apart files that share a path; means nothing else */
	/* The executable segment: its link-time address, place in the file and size; or zeros. */
	uint64_t text_address, text_offset, text_size;
	string_id path;
	string_id build_id; /* lower-case hex */
};

/* One function at a frame's address. */
struct profile_line {
	string_id name;	       /* short and readable */
	string_id system_name; /* as the linker knew it */
	string_id file;
	uint32_t line;
};

/* Interned by kind, module and address. Frame 0 is the unknown frame. */
struct profile_frame {
	/*
	 * The link-time address, as addr2line takes it; the offset in the file if that could not
	 * be read. A caller's address lies inside its call instruction.
	 */
	uint64_t address;
	uint64_t function_start; /* where the unwind table gives it; otherwise `address` */
	uint32_t module;
	/* Its `lines`, from the innermost inlined function to the real one; none if unnamed. */
	uint32_t first_line;
	uint16_t line_count;
	uint8_t kind;
};

struct profile_stack {
	uint32_t first; /* in `stack_frames`, innermost first */
	uint32_t depth;
	uint8_t cut; /* enum bd_cut */
};

/* A thread, with the names and labels that it had when a sample was taken. */
struct profile_task {
	uint32_t pid, tid;
	string_id comm, process_name;
	string_id cgroup, container_id, container_name, pod, pod_namespace;
	string_id labels, image, program_labels; /* see labels.h */
};

/* Parts of a ledger's `dropped` and `throttled_ns`, as in struct bd_event_info. */
struct loss_causes {
	uint64_t unkept, skipped, hotplug_ns;
	uint64_t unfollowed, lost_frees; /* of a heap; lost frees are no part of the ledger's sum */
};

struct profile_event {
	string_id name;
	enum event_unit unit;
	bool period_is_time; /* `period` is in nanoseconds; otherwise in occurrences */
	uint64_t period;     /* 0 if unknown */
	struct bd_ledger ledger;
	unsigned int unseen;	 /* enum bd_unseen bits */
	bool unseen_is_measured; /* the profile's `unseen` readings are this event's */
	struct loss_causes causes;
	uint64_t lost_ns; /* of an event in microseconds: the time that its samples lack */
};

/* The samples that were taken, or should have been, and are not in the profile. */
static inline uint64_t event_lost(const struct profile_event *event)
{
	return event->ledger.overwritten + event->ledger.dropped + event->ledger.hardware_lost;
}

/* Other tools' profiles have no ledger, and do not say which of their stacks are cut. */
static inline bool event_has_ledger(const struct profile_event *event)
{
	return event->ledger.taken || event->ledger.delivered;
}

/* By `time`, the targets had used `ns` more CPU time than their samples stand for. */
struct unseen_reading {
	uint64_t time, ns;
};

struct profile_sample {
	uint64_t time;
	uint64_t weight; /* in its event's unit: see weight.h */
	uint32_t stack, task;
	uint16_t event, cpu;
	/*
	 * 0 for one sample. Otherwise this is a row of samples that were summed over a step of
	 * time, and the value is their number plus one. Its `time` is within that step, and its
	 * `cpu` 0.
	 */
	uint32_t summed;
};

/* A sampled block of a heap. See heap.h. */
struct profile_block {
	struct profile_sample sample;
	uint64_t freed; /* not before the sample's time; 0 while it is held */
};

/* How many samples this stands for. Only the earlier pieces of a long wait stand for none. */
static inline uint32_t sample_count(const struct profile_sample *sample)
{
	return sample->summed ? sample->summed - 1 : 1;
}

/* A part of a profile's span in which samples were taken. See coverage.h. */
struct covered_part {
	uint64_t start, end;
	uint64_t step; /* over which its samples were summed, or 0 */
};

typedef VEC(struct covered_part) coverage_list;

/* Which ids were set to 0 in some tasks, so that more of their samples could be summed. */
enum task_folding {
	FOLD_NONE,
	FOLD_THREADS,
	FOLD_PROCESSES, /* and threads */
};

enum loss_kind {
	LOSS_OVERWRITTEN,
	LOSS_DROPPED,
	LOSS_HARDWARE,
	LOSS_THROTTLED, /* the span is the loss; `count` is 0 */
	LOSS_METADATA,	/* belongs to no event */
};

/* `count` records went missing at some time from `start` to `end`. */
struct profile_loss {
	uint64_t start, end, count;
	uint16_t event;
	uint8_t kind;
};

struct profile_info {
	uint64_t start, end; /* both 0 if the samples have no times */
	uint64_t wall_start; /* `start`, in nanoseconds since 1970 */
	string_id host, kernel_release, architecture;
	uint32_t cpu_count;
	uint64_t metadata_delivered, metadata_dropped, metadata_resyncs;
	bool incomplete; /* read from a recording that was cut short or damaged */
	/* A filter left threads out, which the ledgers, losses and readings still include. */
	bool some_tasks_only;
	enum bd_ending ending;
	uint8_t command_status, command_signal; /* as in struct bd_outcome */
	enum task_folding folding;
	uint64_t unheld_ns; /* what was asked for before `start` and after `end` */
	uint64_t run; /* if its ledgers count from one collector's start, tells which; else 0 */
};

struct bd_profile {
	struct profile_info info;
	struct strings strings;
	VEC(struct profile_event) events;
	VEC(struct profile_module) modules;
	VEC(struct profile_frame) frames;
	VEC(struct profile_line) lines;
	VEC(struct profile_stack) stacks;
	VEC(uint32_t) stack_frames;
	VEC(struct profile_task) tasks;
	VEC(struct profile_sample) samples; /* in order of time, once through profile_select() */
	VEC(struct profile_block) blocks;
	VEC(struct profile_loss) losses;
	VEC(struct unseen_reading) unseen; /* in order of time */
	coverage_list coverage; /* by `start`; if empty, all the span is covered, without steps */
	struct profile_aux aux;
	/* JSON for the HTML page, or NULL. Only `report --source` sets it, and nothing copies it.
	 */
	char *excerpts;
	struct hash_index module_index, frame_index, stack_index, task_index;
};

/* NULL without memory. */
struct bd_profile *profile_create(void);

/* Folded stacks name no processes. What stands for a thread in them may be a function. */
static inline bool profile_is_folded(const struct bd_profile *profile)
{
	return !profile->info.start &&
	       !(profile->tasks.count && profile->tasks.items[0].process_name);
}

static inline const char *profile_string(const struct bd_profile *profile, string_id id)
{
	return strings_get(&profile->strings, id);
}

static inline const uint32_t *profile_stack_frames(const struct bd_profile *profile,
						   const struct profile_stack *stack)
{
	return profile->stack_frames.items + stack->first;
}

/* A stack's frame number `i`, where 0 is the innermost. */
static inline const struct profile_frame *
profile_stack_frame(const struct bd_profile *profile, const struct profile_stack *stack, size_t i)
{
	return &profile->frames.items[profile_stack_frames(profile, stack)[i]];
}

static inline const char *profile_module_path(const struct bd_profile *profile, uint32_t module)
{
	return profile_string(profile, profile->modules.items[module].path);
}

/* A frame's function number `i`, where 0 is the real one. It is empty if the frame is unnamed. */
static inline struct profile_line profile_frame_line(const struct bd_profile *profile,
						     const struct profile_frame *frame, size_t i)
{
	return frame->line_count
		       ? profile->lines.items[frame->first_line + frame->line_count - 1 - i]
		       : (struct profile_line){0};
}

/* An unnamed frame stands for one function too. */
static inline size_t frame_function_count(const struct profile_frame *frame)
{
	return frame->line_count ?: 1;
}

/* The number of samples, which summing does not change. */
uint64_t profile_count_samples(const struct bd_profile *profile);
/* The sum of the weights of an event's samples. */
uint64_t profile_event_weight(const struct bd_profile *profile, size_t event);

/* Adds a stack to `quality`, as often as `samples` says. */
void profile_count_stack(const struct bd_profile *profile, const struct profile_stack *stack,
			 uint64_t samples, struct bd_quality *quality);

/* `task` as the API shows it, with the profile's strings. */
struct bd_task profile_show_task(const struct bd_profile *profile, const struct profile_task *task);
/* The same for one of a frame's functions, where 0 is the innermost. */
struct bd_frame profile_show_frame(const struct bd_profile *profile,
				   const struct profile_frame *frame, size_t index);

int profile_intern_module(struct bd_profile *profile, const struct profile_module *module);
/* A new frame starts unnamed, whatever `frame` says of its lines. */
int profile_intern_frame(struct bd_profile *profile, const struct profile_frame *frame);
int profile_intern_stack(struct bd_profile *profile, const uint32_t *frames, size_t depth,
			 enum bd_cut cut);
int profile_intern_task(struct bd_profile *profile, const struct profile_task *task);

/* A profile_line before its strings are interned. NULL means empty. */
struct source_line {
	const char *name, *system_name, *file;
	uint32_t line;
};

/* Gives a frame its names, in place of any that it had. Returns 0 or -ENOMEM. */
int profile_name_frame(struct bd_profile *profile, uint32_t frame, const struct source_line *lines,
		       size_t count);

/* Gives frames the names that they have in `named`, which was selected from this profile. */
int profile_copy_names(struct bd_profile *profile, const struct bd_profile *named);

typedef bool sample_filter_fn(const struct bd_profile *profile, const struct profile_sample *sample,
			      void *context);

/*
 * A new profile with the samples that `keep` accepts (NULL: all), sorted by time, and only the
 * table entries that they use. Events, losses, readings and `info` are copied whole. A chunk of
 * trace counts as a sample at its end. NULL without memory.
 */
struct bd_profile *profile_select(const struct bd_profile *profile, sample_filter_fn *keep,
				  void *context);
/* By time. */
void profile_sort_samples(struct bd_profile *profile);
/*
 * Drops the losses that ended before a time, and those of events that are no longer there. Of the
 * readings from before that time, only the last stays.
 */
void profile_drop_losses(struct bd_profile *profile, uint64_t before);

/* The unseen time up to `time`. Between two readings, it is taken to have grown evenly. */
uint64_t profile_unseen_by(const struct bd_profile *profile, uint64_t time);
/* The CPU time in the profile's span that got no sample of the event; 0 if it was not measured. */
uint64_t profile_unseen_ns(const struct bd_profile *profile, const struct profile_event *event);

/* Roughly how much memory the profile takes. */
size_t profile_bytes(const struct bd_profile *profile);
