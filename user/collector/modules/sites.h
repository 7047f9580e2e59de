/*
 * The sites of one binary: the addresses at which stacks were seen, each with its frame and its
 * unwind rule. Each step of a walk depends on the one before, so a walk's time is mostly that of
 * its loads. So sites lie in the hash table itself, and share their rules, of which there are few.
 */
#pragma once

#include "base/hash.h"
#include "unwind/table.h"

struct module_site {
	uint64_t key;			/* see site_key(); 0 in a free slot */
	const struct unwind_rule *rule; /* NULL until it has been looked up */
	uint64_t address;		/* as in struct unwind_site */
	uint32_t frame;			/* in the profile; 0 until it is needed */
	uint32_t function_offset : 30;	/* from the function's start to `address` */
	uint32_t queued : 1;
	uint32_t outside : 1; /* it lies in no segment of the file */
};

/* The instructions from offset `start` to `end` have the same rule and function as `site`. */
struct site_row {
	uint64_t start, end;
	struct module_site site;
};

/* A zeroed one is empty. A pointer to a site lasts until the next is added. */
struct sites {
	struct module_site *slots;
	size_t capacity, count;
	VEC(struct unwind_rule *) rules;
	VEC(struct site_row) rows;
	struct hash_index rule_index, row_index;
};

/* `offset` is in the file. */
static inline uint64_t site_key(uint64_t offset, enum pc_kind kind)
{
	return offset << 2 | (kind == PC_RETURN) << 1 | 1;
}

static inline uint64_t site_offset(uint64_t key)
{
	return key >> 2;
}

static inline enum pc_kind site_kind(uint64_t key)
{
	return key & 2 ? PC_RETURN : PC_INTERRUPTED;
}

/* The key's site, or the free slot where it would go. The table must have a capacity. */
static inline struct module_site *sites_slot(const struct sites *sites, uint64_t key)
{
	size_t at = hash_home(hash_u64(key), sites->slots, sites->capacity);

	while (sites->slots[at].key != key && sites->slots[at].key)
		at = (at + 1) & (sites->capacity - 1);
	return &sites->slots[at];
}

/* Finds or adds a site. NULL without memory. */
struct module_site *sites_get(struct sites *sites, uint64_t key);
/* Gives a site what the unwind table has told of it, and takes the rule. Returns 0 or -ENOMEM. */
int sites_learn(struct sites *sites, struct module_site *site, struct unwind_site *found);
/* Fills in a site that lies in the same row of the table as a known one, if it does. */
void sites_infer(const struct sites *sites, struct module_site *site);
/* Forgets all frames, and the sites that had none. Returns 0 or -ENOMEM. */
int sites_forget_frames(struct sites *sites);
void sites_deinit(struct sites *sites);
