#include "runtime/dotnet/sections.h"

/* Each level is indexed by a byte of the address. The last has lists of fragments of sections. */
#define LEVELS 5
#define LEVEL_BITS 8
#define LEVEL_ENTRIES (1 << LEVEL_BITS)
#define CHUNK_BITS 17
/* The lowest bit of a link says whether it leads to collectible code. */
#define LINK_MASK (~1ULL)
#define FRAGMENTS_MAX 64
#define VISITS_MAX 16384

/* Reads the section of the fragment that `link` leads to, and moves on to the next fragment. */
static bool next_section(const struct clr *clr, uint64_t *link, struct range_section *section)
{
	uint64_t fragment = *link & LINK_MASK;
	uint64_t address = fragment ? clr_pointer(clr, fragment, fragment_section) : 0;

	if (!address)
		return false;
	*link = clr_pointer(clr, fragment, fragment_next);
	*section = (struct range_section){address, clr_pointer(clr, address, section_begin),
					  clr_pointer(clr, address, section_end),
					  clr_uint(clr, address, section_flags, 4)};
	return true;
}

static uint64_t top_level(const struct clr *clr)
{
	return clr->layout->code_map + clr->layout->map_top_level;
}

bool sections_find(const struct clr *clr, uint64_t address, struct range_section *section)
{
	uint64_t link = top_level(clr);

	for (int level = LEVELS - 1; level >= 0 && link; level--) {
		uint64_t index = (address >> (CHUNK_BITS + level * LEVEL_BITS)) % LEVEL_ENTRIES;

		link = runtime_read_u64(clr->reader, (link & LINK_MASK) + index * POINTER_BYTES);
	}
	for (int i = 0; i < FRAGMENTS_MAX && next_section(clr, &link, section); i++) {
		if (address >= section->begin && address < section->end)
			return true;
	}
	return false;
}

struct listing {
	const struct clr *clr;
	section_list *list;
	size_t visits;
};

/* A section is listed at the chunk in which it begins. */
static void list_chunk(struct listing *listing, uint64_t link, uint64_t chunk)
{
	struct range_section section;

	while (listing->visits++ < VISITS_MAX && next_section(listing->clr, &link, &section)) {
		if (section.begin >> CHUNK_BITS == chunk &&
		    (section.flags & (SECTION_CODE_HEAP | SECTION_STUBS)) &&
		    vec_push(listing->list, section))
			return;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): there are only LEVELS. */
static void list_level(struct listing *listing, uint64_t table, uint64_t prefix, int level)
{
	uint64_t links[LEVEL_ENTRIES];

	runtime_read_exact(listing->clr->reader, table, links, sizeof(links));
	for (size_t i = 0; i < LEVEL_ENTRIES && listing->visits < VISITS_MAX; i++) {
		if (!links[i])
			continue;
		listing->visits++;
		if (level)
			list_level(listing, links[i] & LINK_MASK, prefix << LEVEL_BITS | i,
				   level - 1);
		else
			list_chunk(listing, links[i], prefix << LEVEL_BITS | i);
	}
}

void sections_list(const struct clr *clr, section_list *list)
{
	list_level(&(struct listing){.clr = clr, .list = list}, top_level(clr), 0, LEVELS - 1);
}
