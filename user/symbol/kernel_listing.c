#include "symbol/kernel_listing.h"

#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"

#define PAGE_BYTES (4 * KIB)

/* "ffffffffc0001000 t name\t[module]" */
struct kallsyms_line {
	uint64_t address;
	char type;
	const char *name, *module;
	size_t name_length, module_length; /* the module's includes its brackets */
};

struct kallsyms_parser {
	struct kernel_listing *listing;
	struct kernel_piece generated; /* all of them, until their ends are known */
	size_t recent;		       /* the piece that the last line belonged to */
	uint64_t text, text_end;
	bool any_line, any_address;
};

static int hex_digit(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* By hand: sscanf() would take most of the time that start-up has. */
static bool parse_line(const char *at, const char *end, struct kallsyms_line *line)
{
	const char *tab;

	*line = (struct kallsyms_line){0};
	for (int digit; (digit = hex_digit(*at)) >= 0; at++)
		line->address = line->address << 4 | digit;
	if (end - at < 4 || at[0] != ' ' || at[2] != ' ')
		return false;
	line->type = at[1];
	line->name = at + 3;
	tab = memchr(line->name, '\t', end - line->name);
	line->name_length = (tab ? tab : end) - line->name;
	if (tab) {
		line->module = tab + 1;
		line->module_length = end - line->module;
	}
	return line->name_length;
}

static bool is(const char *text, size_t length, const char *wanted)
{
	return length == strlen(wanted) && memcmp(text, wanted, length) == 0;
}

static int add_function(struct kernel_piece *piece, const struct kallsyms_line *line)
{
	struct kernel_function function = {line->address, piece->names.count, line->type == 't'};

	if (vec_append(&piece->names, line->name, line->name_length) ||
	    vec_push(&piece->names, '\0'))
		return -ENOMEM;
	return vec_push(&piece->functions, function);
}

/* NULL for a module that /proc/modules did not have, since its extent is unknown. */
static struct kernel_piece *piece_for(struct kallsyms_parser *parser,
				      const struct kallsyms_line *line)
{
	struct kernel_piece *pieces = parser->listing->pieces.items;
	size_t count = parser->listing->pieces.count;

	if (!line->module)
		return &pieces[0];
	if (is(line->module, line->module_length, "[bpf]") ||
	    text_starts_with(line->module, "[__builtin__"))
		return &parser->generated;
	for (size_t tried = 0; tried < count; tried++) {
		if (is(line->module, line->module_length, pieces[parser->recent].module))
			return &pieces[parser->recent];
		parser->recent = (parser->recent + 1) % count;
	}
	return NULL;
}

static int add_line(struct kallsyms_parser *parser, const struct kallsyms_line *line)
{
	struct kernel_piece *piece;

	parser->any_line = true;
	parser->any_address |= line->address != 0;
	if (!line->module && is(line->name, line->name_length, "_stext"))
		parser->text = line->address;
	if (!line->module && is(line->name, line->name_length, "_etext"))
		parser->text_end = line->address;
	if (!line->address || !strchr("tTwW", line->type))
		return 0;
	piece = piece_for(parser, line);
	return piece ? add_function(piece, line) : 0;
}

/* "ext4 983040 1 - Live 0xffffffffc0400000 (E)" */
static int add_modules(struct kernel_listing *listing, const char *modules)
{
	for (const char *at = modules, *end; *at; at = end + (*end != '\0')) {
		struct kernel_piece piece = {.kind = PIECE_MODULE};
		size_t length = strcspn(at, " \n");
		const char *address;

		end = strchrnul(at, '\n');
		address = memmem(at, end - at, " 0x", 3);
		if (!address)
			continue;
		snprintf(piece.module, sizeof(piece.module), "[%.*s]", (int)length, at);
		piece.start = strtoull(address, NULL, 16);
		piece.end = piece.start + strtoull(at + length, NULL, 10);
		if (vec_push(&listing->pieces, piece))
			return -ENOMEM;
	}
	return 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct kernel_function *a = left, *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->name, b->name);
}

static void sort_functions(struct kernel_piece *piece)
{
	const struct kernel_function *functions = piece->functions.items;

	/* The kernel's own, which are nearly all, come sorted. */
	for (size_t i = 1; i < piece->functions.count; i++) {
		if (functions[i].address < functions[i - 1].address) {
			vec_sort(&piece->functions, compare_functions);
			return;
		}
	}
}

/* Keeps the functions from `start` to `end`. The others ran once, and their memory is reused. */
static void finish_piece(struct kernel_piece *piece)
{
	size_t kept = 0;

	piece->removed = NEVER;
	piece->identity = hash_bytes(piece->module, strlen(piece->module));
	sort_functions(piece);
	vec_for_each(function, &piece->functions) {
		const char *name = piece->names.items + function->name;

		if (function->address < piece->start || function->address >= piece->end)
			continue;
		piece->identity = hash_pair(piece->identity ^ hash_bytes(name, strlen(name)),
					    function->address - piece->start);
		piece->functions.items[kept++] = *function;
	}
	piece->functions.count = kept;
	/* A module's size counts its data, which may lie elsewhere: its code ends with a page. */
	if (kept && piece->kind == PIECE_MODULE) {
		uint64_t last = piece->functions.items[kept - 1].address;

		piece->end = MIN(piece->end, ALIGN_UP(last + 1, PAGE_BYTES));
	}
}

int kernel_piece_init_generated(struct kernel_piece *piece, uint64_t address, uint64_t size,
				const char *name)
{
	struct kallsyms_line line = {.address = address, .name = name, .name_length = strlen(name)};

	*piece = (struct kernel_piece){
		.kind = PIECE_GENERATED, .start = address, .end = address + size};
	snprintf(piece->module, sizeof(piece->module), "%s",
		 text_starts_with(name, "bpf_") ? "[bpf]" : "[kernel.generated]");
	if (add_function(piece, &line)) {
		kernel_piece_deinit(piece);
		return -ENOMEM;
	}
	finish_piece(piece);
	return 0;
}

/* The listing gives no sizes, so each reaches to the next, but no further than a page. */
static int split_generated(struct kernel_listing *listing, struct kernel_piece *all)
{
	int err = vec_reserve(&listing->pieces, all->functions.count);

	sort_functions(all);
	vec_for_each(function, &all->functions) {
		uint64_t size = PAGE_BYTES;

		if (err)
			break;
		if (function + 1 < all->functions.items + all->functions.count)
			size = MIN(size, function[1].address - function->address);
		err = kernel_piece_init_generated(&listing->pieces.items[listing->pieces.count],
						  function->address, size,
						  all->names.items + function->name);
		listing->pieces.count += !err;
	}
	return err;
}

static int parse(struct kallsyms_parser *parser, const char *kallsyms, const char *modules)
{
	struct kernel_listing *listing = parser->listing;
	struct kernel_piece image = {.kind = PIECE_IMAGE, .module = "[kernel.kallsyms]"}, *first;
	struct kallsyms_line line;

	if (vec_push(&listing->pieces, image) || add_modules(listing, modules))
		return -ENOMEM;
	for (const char *at = kallsyms, *end; *at; at = end + (*end != '\0')) {
		end = strchrnul(at, '\n');
		if (parse_line(at, end, &line) && add_line(parser, &line))
			return -ENOMEM;
	}
	listing->hidden = parser->any_line && !parser->any_address;

	first = &listing->pieces.items[0];
	if (first->functions.count) {
		const struct kernel_function *functions = first->functions.items;

		first->start = parser->text ? parser->text : functions[0].address;
		first->end = parser->text_end ? parser->text_end
					      : functions[first->functions.count - 1].address + 1;
	}
	vec_for_each(piece, &listing->pieces)
		finish_piece(piece);
	return split_generated(listing, &parser->generated);
}

int kernel_listing_parse(const char *kallsyms, const char *modules, const void *notes,
			 size_t notes_size, struct kernel_listing **listing)
{
	struct kallsyms_parser parser = {.listing = calloc(1, sizeof(**listing))};
	int err = parser.listing ? parse(&parser, kallsyms, modules) : -ENOMEM;
	char build_id[2 * BUILD_ID_MAX + 1];

	kernel_piece_deinit(&parser.generated);
	if (!err && elf_notes_build_id(notes, notes_size, build_id) &&
	    !(parser.listing->pieces.items[0].build_id = strdup(build_id)))
		err = -ENOMEM;
	if (err)
		kernel_listing_destroy(parser.listing);
	else
		*listing = parser.listing;
	return err;
}

void kernel_piece_deinit(struct kernel_piece *piece)
{
	vec_free(&piece->functions);
	vec_free(&piece->names);
	free(TAKE(piece->build_id));
}

void kernel_listing_destroy(struct kernel_listing *listing)
{
	if (!listing)
		return;
	vec_for_each(piece, &listing->pieces)
		kernel_piece_deinit(piece);
	vec_free(&listing->pieces);
	free(listing);
}

void kernel_listing_drop_generated(struct kernel_listing *listing)
{
	/* They come last. */
	while (listing->pieces.items[listing->pieces.count - 1].kind == PIECE_GENERATED)
		kernel_piece_deinit(&listing->pieces.items[--listing->pieces.count]);
}

bool kernel_listing_is_hidden(const struct kernel_listing *listing)
{
	return listing->hidden;
}
