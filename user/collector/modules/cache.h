/*
 * What the pipeline knows of the code in each binary: a cache of sites, shared by all processes.
 * Files are opened as soon as they are mapped, read when a sample needs them, and closed when idle.
 * One that would make `umount` fail is read from a copy in memory.
 */
#pragma once

#include "binary/elf_contents.h"
#include "collector/context/context.h"
#include "collector/modules/hot_sites.h"
#include "collector/modules/jit.h"
#include "collector/modules/reader.h"
#include "process/mappings.h"
#include "profile/selection.h"

enum code_state {
	CODE_USABLE,
	CODE_MISSING, /* it could not be opened; another mapping or process may do better */
	CODE_BROKEN,
	CODE_GENERATED, /* a JIT's memory, which a file merely backs */
};

struct unnamed_frame {
	uint64_t address;
	uint32_t frame;
};

struct code {
	struct binary *binary;
	struct map sites; /* by offset and kind */
	uint64_t edition; /* see struct hot_site */
	enum code_state state;
	uint64_t failed_at;
	uint32_t failed_pid;
	bool warned;
	bool listed, due; /* in the cache's `open` and `due` */

	/* Loading. While a job has the reader, this one is closed. */
	struct code_reader reader;
	uint64_t due_since;
	uint64_t loading_since; /* 0 without a job */
	bool on_demand;		/* it is opened for samples only, and not when it is mapped */
	bool root_is_spent;	/* the process whose root the reader holds has ended */
	bool slow;		/* samples no longer wait for this job */
	struct file_clues clues;
	VEC(struct site *) wanted;
	struct wait_queue waiters;

	/* What the headers say; set once they have been read. */
	char build_id[2 * BUILD_ID_MAX + 1];
	struct elf_segment text;
	struct file_identity identity;
	uint64_t fingerprint;
	VEC(struct embedded_elf) embedded; /* each is a binary of its own */
	uint32_t module;		   /* in the profile; 0 until it is needed */

	/* Naming. */
	struct symbolizer *symbolizer; /* NULL while a job has it */
	size_t symbolizer_bytes;
	VEC(struct unnamed_frame) unnamed;
	uint64_t naming_since;	 /* 0 without a job */
	VEC(uint32_t) in_naming; /* the job's frames */
};

struct code_cache {
	struct workshop *shop;
	struct jit *jit;
	struct binaries binaries;
	VEC(struct code *) open;      /* those that hold descriptors, or soon will */
	VEC(struct code *) due;	      /* those that need a job */
	VEC(struct code *) comparing; /* moved text that has a job */
	struct copy_budget *copies;
	size_t open_max;
	bool crowded;	/* a file is waiting for room */
	size_t closing; /* jobs */
	size_t warnings;
	struct hot_site *hot_sites; /* NULL until a site is known, or without memory */
	uint64_t editions;
};

void code_cache_init(struct code_cache *cache, struct workshop *shop);
void code_cache_deinit(struct code_cache *cache);

/* For a mapping that has just arrived: opens its file while the process still exists. */
void code_prefetch(struct code_cache *cache, const struct record *record);
/* The same for a binary that is mapped as `clues` say. NULL stands for a want of memory. */
void code_prefetch_binary(struct code_cache *cache, struct binary *binary, struct file_clues clues);

/* What a walk needs at one address. */
struct code_place {
	uint32_t frame;
	const struct unwind_rule *rule; /* NULL if the walk must end here, */
	enum bd_cut cut;		/* for this cause */
};

static inline uint64_t site_key(const struct mapping *mapping, uint64_t pc, enum pc_kind kind)
{
	return (pc - mapping->start + mapping->offset) << 1 | (kind == PC_RETURN);
}

/* Several threads may do this at once, and all write the same. */
static inline void code_note_use(const struct code_cache *cache, struct binary *binary)
{
	if (__atomic_load_n(&binary->last_used, __ATOMIC_RELAXED) != cache->shop->now)
		__atomic_store_n(&binary->last_used, cache->shop->now, __ATOMIC_RELAXED);
}

/*
 * These two are false if code_find() is needed, and their rule lasts until that is called. Several
 * threads may call them at once. The first is quicker, and the second knows more.
 */
static inline bool code_find_hot(const struct code_cache *cache, const struct mapping *mapping,
				 uint64_t pc, enum pc_kind kind, struct code_place *place)
{
	const struct code *code = mapping->binary ? mapping->binary->code : NULL;
	uint64_t key = site_key(mapping, pc, kind);

	if (!code || !code->edition || code->state == CODE_GENERATED)
		return false;

	const struct hot_site *hot = hot_site_for(cache->hot_sites, code->edition, key);

	*place = (struct code_place){hot->frame, (const void *)hot->rule, BD_CUT_NONE};
	code_note_use(cache, mapping->binary);
	return hot->key == key && hot->edition == code->edition;
}

bool code_find_known(const struct code_cache *cache, const struct mapping *mapping, uint64_t pc,
		     enum pc_kind kind, struct code_place *place);

/* Returns 0, MUST_WAIT or -ENOMEM. */
int code_find(struct code_cache *cache, const struct record *sample, const struct mapping *mapping,
	      uint64_t pc, enum pc_kind kind, struct waiter *waiter, struct code_place *place);

/* Starts the jobs that the calls above have asked for. */
void code_cache_dispatch(struct code_cache *cache);
/* Sends on the samples that wait for a job begun before `time`. */
void code_cache_give_up(struct code_cache *cache, uint64_t time);
/* Closes idle files, and forgets those that nothing maps. */
void code_cache_tidy(struct code_cache *cache);
/* Also forgets the sites that have not been used since the last time. */
void code_cache_carry(struct code_cache *cache, struct selection *selection);
