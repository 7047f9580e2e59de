/*
 * The module cache. A module is what the pipeline knows of one binary, and all processes share it.
 * It maps each address at which a stack was seen, called a site, to a frame and an unwind rule.
 *
 * A file is opened as soon as it is mapped, read when a sample needs it, and closed when idle. A
 * file that would make `umount` fail is read from a copy in memory.
 */
#pragma once

#include "binary/elf_contents.h"
#include "collector/context/context.h"
#include "collector/modules/reader.h"
#include "collector/modules/sites.h"
#include "process/mappings.h"
#include "profile/selection.h"

enum module_state {
	MODULE_USABLE,
	MODULE_MISSING, /* it could not be opened, but may be through another process */
	MODULE_BROKEN,
	MODULE_GENERATED, /* a JIT's memory, which a file merely backs */
};

struct unnamed_frame {
	uint64_t address;
	uint32_t frame;
};

struct module {
	struct binary *binary;
	struct sites sites;
	enum module_state state;
	uint64_t failed_at;
	uint32_t failed_pid;
	bool warned;
	bool listed; /* it is in the cache's `open` list */

	/* State for loading. A job takes the reader, and leaves a closed one here until it ends. */
	struct module_reader reader;
	uint64_t due_since;	/* when it joined the cache's `due` list; 0 if not in it */
	uint64_t loading_since; /* 0 without a job */
	bool on_demand;		/* it is opened for samples only, and not when it is mapped */
	bool root_has_ended;	/* the process whose root the reader holds has ended */
	bool slow;		/* its job is taking too long, so samples do not wait for it */
	struct file_locator locator;
	VEC(uint64_t) wanted; /* the keys of sites */
	struct wait_queue waiters;

	/* What the headers say; set once they have been read. */
	char build_id[2 * BUILD_ID_MAX + 1];
	struct elf_segment text;
	struct file_identity identity;
	uint64_t fingerprint;
	VEC(struct embedded_elf) embedded; /* each is a binary of its own */
	uint64_t generated_from; /* unless 0, the code from this offset on is a runtime's */
	uint32_t module_index;	 /* in the profile; 0 until it is needed */

	/* Naming. */
	struct symbolizer *symbolizer; /* NULL while a job has it */
	size_t symbolizer_bytes;
	VEC(struct unnamed_frame) unnamed; /* each stays listed until its naming job ends */
	uint64_t naming_since;		   /* 0 without a job */
	uint64_t named_at;		   /* when the last job began */
};

static inline bool module_is_generated_at(const struct module *module, uint64_t offset)
{
	return module->state == MODULE_GENERATED ||
	       (module->generated_from && offset >= module->generated_from);
}

struct module_cache {
	struct context *context;
	struct binaries binaries;
	VEC(struct module *) open;	/* those that hold descriptors, or soon will */
	VEC(struct module *) due;	/* those that wait for a loading job to start */
	VEC(struct module *) comparing; /* moved text that is being compared with its file */
	struct copy_budget *copies;
	size_t open_max;
	bool is_full;	/* a file cannot be loaded until another is closed */
	size_t closing; /* the number of jobs that are closing files */
	size_t warnings;
	uint64_t generation; /* rises whenever a known site may have got another frame */
};

PART module_cache_init(struct module_cache *cache, struct context *context);

/* Opens the file of a mapping that has just arrived, while its process still exists. */
void module_prefetch(struct module_cache *cache, const struct record *record);
/* Like module_prefetch(), given a binary and its locator. A NULL binary reports -ENOMEM. */
void module_prefetch_binary(struct module_cache *cache, struct binary *binary,
			    struct file_locator locator);

/* What a walk needs at one address. */
struct module_place {
	uint32_t frame;
	const struct unwind_rule *rule; /* NULL if the walk must end here */
	enum bd_cut cut;		/* why it must end, if `rule` is NULL */
	bool is_generated; /* no file has this code, so only a runtime knows its frame and rule */
};

/*
 * Looks only in the cache, and returns false if module_find() is needed. Several threads may call
 * it at once.
 */
static inline bool module_find_known(const struct module_cache *cache,
				     const struct mapping *mapping, uint64_t pc, enum pc_kind kind,
				     struct module_place *place)
{
	struct binary *binary = mapping->binary;
	const struct module *module = binary ? binary->module : NULL;

	if (!module || !module->sites.capacity || module->state == MODULE_GENERATED)
		return false;

	const struct module_site *site =
		sites_slot(&module->sites, site_key(pc - mapping->start + mapping->offset, kind));

	*place = (struct module_place){.frame = site->frame, .rule = site->rule};
	/* All threads store the same value. */
	if (__atomic_load_n(&binary->last_used, __ATOMIC_RELAXED) != cache->context->now)
		__atomic_store_n(&binary->last_used, cache->context->now, __ATOMIC_RELAXED);
	return site->frame && site->rule;
}

/* Returns 0, MUST_WAIT or -ENOMEM. */
int module_find(struct module_cache *cache, const struct record *sample,
		const struct mapping *mapping, uint64_t pc, enum pc_kind kind,
		struct waiter *waiter, struct module_place *place);
/* Wakes the samples that wait for a job begun before `time`. They go on without its result. */
void module_cache_give_up(struct module_cache *cache, uint64_t time);
