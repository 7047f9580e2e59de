#include "collector/modules/sites.h"

#include "base/intern.h"
#include "unwind/rule.h"

#define FUNCTION_OFFSET_MAX ((1 << 30) - 1)
/* A row is found by the block of this size that its site lies in. */
#define ROW_BLOCK_BYTES 512

static int grow(struct sites *sites)
{
	struct sites larger = {.capacity = sites->capacity ? 2 * sites->capacity : 16};

	larger.slots = hash_slots_create(larger.capacity, sizeof(*larger.slots));
	if (!larger.slots)
		return -ENOMEM;
	for (size_t i = 0; i < sites->capacity; i++) {
		if (sites->slots[i].key)
			*sites_slot(&larger, sites->slots[i].key) = sites->slots[i];
	}
	free(sites->slots);
	sites->slots = larger.slots;
	sites->capacity = larger.capacity;
	return 0;
}

struct module_site *sites_get(struct sites *sites, uint64_t key)
{
	struct module_site *site = sites->capacity ? sites_slot(sites, key) : NULL;

	if (site && site->key)
		return site;
	if (sites->count * 4 >= sites->capacity * 3 && grow(sites))
		return NULL;
	site = sites_slot(sites, key);
	site->key = key;
	sites->count++;
	return site;
}

/* Takes `rule` over, and returns an equal one that lasts as long as the table, or NULL. */
static const struct unwind_rule *intern_rule(struct sites *sites, struct unwind_rule *rule)
{
	uint64_t hash = rule_hash(rule);
	int at =
		vec_find(known, &sites->rules, &sites->rule_index, hash, rules_agree(*known, rule));

	if (at < 0)
		at = vec_push_indexed(&sites->rules, &sites->rule_index, hash, TAKE(rule));
	free(rule);
	return at < 0 ? NULL : sites->rules.items[at];
}

static uint64_t row_hash(uint64_t offset)
{
	return hash_u64(offset / ROW_BLOCK_BYTES);
}

int sites_learn(struct sites *sites, struct module_site *site, struct unwind_site *found)
{
	uint64_t offset = site_offset(site->key);
	uint64_t function_offset = found->address - found->function_start;

	site->rule = intern_rule(sites, TAKE(found->rule));
	site->address = found->address;
	site->function_offset = function_offset <= FUNCTION_OFFSET_MAX ? function_offset : 0;
	if (!site->rule)
		return -ENOMEM;
	if (found->row_end - found->row_start < 2 ||
	    found->row_end - found->function_start > FUNCTION_OFFSET_MAX)
		return 0;

	const struct site_row row = {offset - MIN(offset, found->address - found->row_start),
				     offset + (found->row_end - found->address), *site};
	struct module_site twin = {.key = site->key};

	/* One job may have looked up several sites of a row. */
	sites_infer(sites, &twin);
	return twin.rule ? 0
			 : MIN(vec_push_indexed(&sites->rows, &sites->row_index, row_hash(offset),
						row),
			       0);
}

void sites_infer(const struct sites *sites, struct module_site *site)
{
	uint64_t offset = site_offset(site->key);
	int at = site_kind(site->key) == PC_INTERRUPTED
			 ? vec_find(row, &sites->rows, &sites->row_index, row_hash(offset),
				    offset >= row->start && offset < row->end)
			 : -ENOENT;

	if (at < 0)
		return;

	const struct module_site *known = &sites->rows.items[at].site;
	uint64_t distance = offset - site_offset(known->key);

	site->rule = known->rule;
	site->address = known->address + distance;
	site->function_offset = known->function_offset + distance;
}

/* General rules are rare and cannot be copied, so their sites are looked up again. */
static int keep_site(struct sites *kept, struct module_site site)
{
	bool keeps_rule = site.rule && site.rule->kind != RULE_GENERAL;
	struct module_site *slot = sites_get(kept, site.key);
	struct unwind_rule *rule = slot && keeps_rule ? rule_copy(site.rule) : NULL;

	site.rule = rule ? intern_rule(kept, rule) : NULL;
	site.frame = 0;
	if (!slot || (keeps_rule && !site.rule))
		return -ENOMEM;
	*slot = site;
	return 0;
}

int sites_forget_frames(struct sites *sites)
{
	struct sites kept = {0};
	int status = 0;

	for (size_t i = 0; i < sites->capacity && !status; i++) {
		if (sites->slots[i].frame || sites->slots[i].queued)
			status = keep_site(&kept, sites->slots[i]);
	}
	sites_deinit(sites);
	*sites = kept;
	return status;
}

void sites_deinit(struct sites *sites)
{
	vec_for_each(rule, &sites->rules)
		free(*rule);
	vec_free(&sites->rules);
	vec_free(&sites->rows);
	index_deinit(&sites->rule_index);
	index_deinit(&sites->row_index);
	free(sites->slots);
	*sites = (struct sites){0};
}
