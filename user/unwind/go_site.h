/* Describes an address in Go code. Each architecture makes the rule for it in its go_rules.c. */
#pragma once

#include "unwind/go.h"

#define GO_NAME_BYTES 48
/* The assembly that is searched for its instructions is shorter than this. */
#define GO_CODE_BYTES 512

struct go_site {
	struct elf_file *file;
	struct go_function function;
	char name[GO_NAME_BYTES];
	uint64_t offset; /* of the address, in the function */
	enum pc_kind kind;
	bool has_size;
	uint32_t frame_size;
	uint8_t code[GO_CODE_BYTES]; /* only of assembly */
	size_t code_size;
};

static inline bool go_site_is(const struct go_site *site, const char *name)
{
	return strcmp(site->name, name) == 0;
}

static inline bool go_site_sets_sp(const struct go_site *site)
{
	return site->function.flags & GO_FLAG_SP_WRITE;
}

/* Whether its function takes a RULE_GO, and which. */
bool go_site_is_special(const struct go_site *site, enum go_step *step);
/* Whether a signal handler has made it look as if the interrupted instruction had called it. */
bool go_site_is_injected(const struct go_site *site);

/* A bare row with a frame of that size, in which no register is preserved. */
struct unwind_row go_bare_row(uint32_t frame_size);
/* NULL without memory. */
struct unwind_rule *go_special_rule(enum go_step step, int32_t cfa_offset, int32_t return_at);

/* ---- What each architecture implements ---- */

/* NULL without memory. */
struct unwind_rule *go_rule_at(const struct go_site *site);
