#include "symbol/kernel.h"

#include <stdio.h>

#include "base/text.h"
#include "symbol/kernel_listing.h"

struct kernel_symbols {
	struct kernel_piece image;
	VEC(struct kernel_piece) pieces; /* the others, by start; later additions after earlier */
	uint64_t longest;		 /* bounds the search backwards */
	uint64_t lost_until;		 /* the end of the last loss */
	uint64_t listed;  /* when the programs from the last listing count as added */
	bool has_listing; /* since the start or the last loss */
};

struct kernel_symbols *kernel_symbols_create(void)
{
	return calloc(1, sizeof(struct kernel_symbols));
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	kernel_piece_deinit(&symbols->image);
	vec_for_each(piece, &symbols->pieces)
		kernel_piece_deinit(piece);
	vec_free(&symbols->pieces);
	free(symbols);
}

/* Moves `piece` in, and leaves it empty. */
static int insert(struct kernel_symbols *symbols, struct kernel_piece *piece, uint64_t time)
{
	size_t at = vec_count_up_to(&symbols->pieces, start, piece->start);

	if (vec_reserve(&symbols->pieces, 1))
		return -ENOMEM;
	memmove(&symbols->pieces.items[at + 1], &symbols->pieces.items[at],
		(symbols->pieces.count++ - at) * sizeof(*piece));
	piece->added = time;
	symbols->longest = MAX(symbols->longest, piece->end - piece->start);
	symbols->pieces.items[at] = *piece;
	*piece = (struct kernel_piece){0};
	return 0;
}

static bool is_loaded_module(const struct kernel_piece *piece)
{
	return piece->kind == PIECE_MODULE && piece->removed == NEVER;
}

static bool holds_module(const struct kernel_piece *pieces, size_t count,
			 const struct kernel_piece *module)
{
	for (size_t i = 0; i < count; i++) {
		if (is_loaded_module(&pieces[i]) && pieces[i].start == module->start &&
		    pieces[i].identity == module->identity)
			return true;
	}
	return false;
}

/*
 * Whether to keep a BPF program from a listing. Reading a listing is slow, so records may be newer
 * than it. A record that adds a program at the same address replaces the listed one, and a record
 * that only removes one gives it its time of removal. If the same program was known before a loss,
 * it keeps its size from then.
 */
static bool outlives_records(const struct kernel_symbols *symbols, struct kernel_piece *program)
{
	const struct kernel_piece *pieces = symbols->pieces.items;

	for (size_t at = vec_count_up_to(&symbols->pieces, start, program->start);
	     at-- && pieces[at].start == program->start;) {
		if (pieces[at].removed <= symbols->lost_until) {
			if (pieces[at].identity == program->identity)
				program->end = pieces[at].end;
			continue;
		}
		if (pieces[at].end > pieces[at].start)
			return false;
		program->removed = MIN(program->removed, pieces[at].removed);
	}
	return true;
}

static bool is_new(const struct kernel_symbols *symbols, struct kernel_piece *piece)
{
	if (piece->kind == PIECE_GENERATED)
		return !symbols->has_listing && outlives_records(symbols, piece);
	return piece->kind == PIECE_MODULE && piece->functions.count &&
	       !holds_module(symbols->pieces.items, symbols->pieces.count, piece);
}

int kernel_symbols_add_listing(struct kernel_symbols *symbols, struct kernel_listing *listing,
			       uint64_t since)
{
	int err = 0;

	since = MAX(since, symbols->lost_until);
	if (!symbols->has_listing)
		symbols->listed = since;
	vec_for_each(known, &symbols->pieces) {
		if (is_loaded_module(known) &&
		    !holds_module(listing->pieces.items, listing->pieces.count, known))
			known->removed = since;
	}
	vec_for_each(piece, &listing->pieces) {
		if (piece->kind == PIECE_IMAGE && !symbols->image.functions.count) {
			struct kernel_piece empty = symbols->image;

			symbols->image = *piece;
			*piece = empty;
		} else if (!err && is_new(symbols, piece)) {
			err = insert(symbols, piece, since);
		}
	}
	symbols->has_listing = true;
	kernel_listing_destroy(listing);
	return err;
}

int kernel_symbols_code_added(struct kernel_symbols *symbols, uint64_t time, uint64_t address,
			      uint64_t size, const char *name)
{
	CLEANUP(kernel_piece_deinit) struct kernel_piece piece = {0};

	if (kernel_symbols_code_removed(symbols, time, address))
		return -ENOMEM;
	if (!size || address + size < address || !name[0] || time < symbols->lost_until)
		return 0;
	if (kernel_piece_init_generated(&piece, address, size, name))
		return -ENOMEM;
	/* What the listing gave no size for cannot reach past this. */
	vec_for_each(known, &symbols->pieces) {
		if (known->kind == PIECE_GENERATED && known->removed == NEVER &&
		    known->start < address && address < known->end)
			known->end = address;
	}
	return insert(symbols, &piece, time);
}

int kernel_symbols_code_removed(struct kernel_symbols *symbols, uint64_t time, uint64_t address)
{
	struct kernel_piece *pieces = symbols->pieces.items;

	if (time < symbols->lost_until)
		return 0;
	for (size_t at = vec_count_up_to(&symbols->pieces, start, address);
	     at-- && pieces[at].start == address;) {
		if (pieces[at].kind == PIECE_GENERATED && pieces[at].removed == NEVER)
			pieces[at].removed = time;
	}
	if (symbols->has_listing)
		return 0;

	/* It holds no address, and only keeps the time for the listing that is to come. */
	struct kernel_piece ending = {
		.kind = PIECE_GENERATED, .start = address, .end = address, .removed = time};

	return insert(symbols, &ending, time);
}

void kernel_symbols_code_sized(struct kernel_symbols *symbols, uint64_t address, uint64_t size)
{
	struct kernel_piece *pieces = symbols->pieces.items;

	for (size_t at = vec_count_up_to(&symbols->pieces, start, address);
	     at-- && pieces[at].start == address;) {
		if (pieces[at].kind == PIECE_GENERATED && pieces[at].added == symbols->listed &&
		    size) {
			pieces[at].end = address + size;
			symbols->longest = MAX(symbols->longest, size);
		}
	}
}

int kernel_symbols_module_removed(struct kernel_symbols *symbols, uint64_t time, const char *name)
{
	char module[sizeof(symbols->image.module)];

	snprintf(module, sizeof(module), "[%s]", name);
	vec_for_each(piece, &symbols->pieces) {
		if (is_loaded_module(piece) && strcmp(piece->module, module) == 0)
			piece->removed = time;
	}
	return 0;
}

void kernel_symbols_lose(struct kernel_symbols *symbols, uint64_t time, uint64_t until)
{
	vec_for_each(piece, &symbols->pieces)
		piece->removed = MIN(piece->removed, time);
	symbols->lost_until = MAX(symbols->lost_until, MAX(time, until));
	symbols->has_listing = false;
}

void kernel_symbols_forget(struct kernel_symbols *symbols, uint64_t time)
{
	size_t kept = 0;

	vec_for_each(piece, &symbols->pieces) {
		if (piece->removed < time && symbols->has_listing)
			kernel_piece_deinit(piece);
		else
			symbols->pieces.items[kept++] = *piece;
	}
	symbols->pieces.count = kept;
}

static const struct kernel_piece *piece_at(const struct kernel_symbols *symbols, uint64_t address,
					   uint64_t time)
{
	const struct kernel_piece *pieces = symbols->pieces.items;

	if (address >= symbols->image.start && address < symbols->image.end)
		return &symbols->image;
	for (size_t at = vec_count_up_to(&symbols->pieces, start, address);
	     at-- && address - pieces[at].start < symbols->longest;) {
		if (pieces[at].added <= time && time < pieces[at].removed)
			return address < pieces[at].end ? &pieces[at] : NULL;
	}
	return NULL;
}

/* Lower is better. The bounds of a section share their addresses with real functions. */
static size_t alias_rank(const char *name, bool local)
{
	bool marker = name[0] == '_' &&
		      (text_ends_with(name, "text") || text_ends_with(name, "_start") ||
		       text_ends_with(name, "_end") || text_starts_with(name, "__start_") ||
		       text_starts_with(name, "__pfx_"));

	return (size_t)marker << 21 | (size_t)local << 20 | strlen(name);
}

/* The best name among the aliases that end with `function`. */
static const char *best_name(const struct kernel_piece *piece,
			     const struct kernel_function *function)
{
	const char *best = piece->names.items + function->name;
	bool local = function->local;

	for (; function > piece->functions.items && function[-1].address == function->address;
	     function--) {
		const char *name = piece->names.items + function[-1].name;

		if (alias_rank(name, function[-1].local) <= alias_rank(best, local)) {
			best = name;
			local = function[-1].local;
		}
	}
	return best;
}

bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address, uint64_t time,
			 struct kernel_symbol *symbol)
{
	const struct kernel_piece *piece = piece_at(symbols, address, time);
	size_t after = piece ? vec_count_up_to(&piece->functions, address, address) : 0;
	const struct kernel_function *function;

	if (!after)
		return false;
	function = &piece->functions.items[after - 1];
	*symbol = (struct kernel_symbol){
		.name = best_name(piece, function),
		.module = piece->module,
		.build_id = piece->build_id ? piece->build_id : "",
		.identity = piece->identity,
		.address = address - piece->start,
		.function_start = function->address - piece->start,
	};
	return true;
}
