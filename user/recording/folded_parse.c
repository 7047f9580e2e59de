/* From the text of folded stacks to lines of words with their counts. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "recording/folded.h"

#define DIGITS "0123456789"
/* Between thousands, in one locale or another. The last two are spaces that do not break. */
#define SEPARATORS ".,'\u00a0\u202f"
#define TOTAL_MAX 0x1p62L
/* A file that begins with this many lines that are not stacks is refused. */
#define PREAMBLE_MAX 1000
/* The limit on frames in all distinct lines. Each takes two bytes, so only gzip can pass it. */
#define FRAMES_FREE (4 * MIB)
#define FRAMES_PER_BYTE 16

struct folded_parser {
	struct line_reader *reader;
	struct folded_lines lines;
	VEC(uint32_t) words;
	long double total;
	uint64_t good, bad, with_two_counts, first_bad;
	uint64_t with_callers; /* of the good lines */
};

static void parser_deinit(struct folded_parser *parser)
{
	bd_profile_destroy(parser->lines.words);
	vec_free(&parser->lines.counts);
	vec_free(&parser->words);
}

static void trim_end(char *text)
{
	size_t length = strlen(text);

	while (length && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
}

/* The last word, if a blank comes before it. */
static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && !strchr(BLANKS, word[-1]))
		word--;
	return word > text ? word : NULL;
}

/* Not strtold(), which follows the embedder's locale and takes "nan" and "0x1". */
static bool parse_count(const char *text, long double *count)
{
	size_t digits = 0;
	long exponent = 0;

	*count = 0;
	for (text += *text == '+'; isdigit((uint8_t)*text); digits++)
		*count = *count * 10 + (*text++ - '0');
	if (*text == '.') {
		for (text++; isdigit((uint8_t)*text); digits++, exponent--)
			*count = *count * 10 + (*text++ - '0');
	}
	if (tolower((uint8_t)*text) == 'e') {
		const char *power = text + 1 + (text[1] == '+' || text[1] == '-');
		size_t length = strspn(power, DIGITS);

		if (!length || length > 3)
			return false;
		exponent += strtol(text + 1, NULL, 10);
		text = power + length;
	}
	*count = exponent < 0 ? *count / powl(10, -exponent) : *count * powl(10, exponent);
	return digits && digits < 400 && !*text;
}

static int add_line(struct folded_parser *parser, char *stack, long double count)
{
	struct folded_lines *lines = &parser->lines;
	int line;

	parser->words.count = 0;
	for (char *word; (word = strsep(&stack, ";"));) {
		int id = strings_intern(&lines->words->strings, word);

		if (id < 0 || (id && vec_push(&parser->words, id)))
			return -ENOMEM;
	}
	line = profile_intern_stack(lines->words,
				    parser->words.count ? parser->words.items : &(uint32_t){0},
				    parser->words.count, BD_CUT_NONE);
	if (line < 0 || ((size_t)line >= lines->counts.count && vec_push(&lines->counts, 0)))
		return -ENOMEM;
	lines->counts.items[line] += count;
	parser->total += count;
	parser->good++;
	parser->with_callers += parser->words.count > 1;
	while (lines->scale < 1000000 &&
	       fabsl(count * lines->scale - roundl(count * lines->scale)) > 1e-9L)
		lines->scale *= 1000;
	return 0;
}

/* The line without what an editor or a spreadsheet put around it. */
static char *unwrap(char *text)
{
	size_t length;

	trim_end(text);
	length = strlen(text);
	if (length > 2 && text[0] == '"' && text[length - 1] == '"') {
		text[length - 1] = '\0';
		text++;
	}
	return text;
}

/* A spreadsheet puts quotes around a cell that holds a semicolon, and doubles those within. */
static void unquote_cell(char *cell)
{
	size_t length = strlen(cell), kept = 0;

	if (length <= 2 || cell[0] != '"' || cell[length - 1] != '"')
		return;
	for (size_t at = 1; at < length - 1; at++) {
		cell[kept++] = cell[at];
		at += cell[at] == '"' && cell[at + 1] == '"';
	}
	cell[kept] = '\0';
}

static bool is_ambiguous_count(const char *word)
{
	const char *digits = word + (*word == '-');
	long double count;

	return strpbrk(digits, DIGITS) && !digits[strspn(digits, DIGITS SEPARATORS)] &&
	       !parse_count(word, &count);
}

static int parse_line(struct folded_parser *parser, char *text, struct bd_error *error)
{
	char *stack = text + strspn(text, BLANKS), *number = last_word(text);
	bool is_in_cells = number && number[-1] == '\t';
	long double count, other;

	if (!*stack || *stack == '#')
		return 0;
	if (number && is_ambiguous_count(number) && strchr(stack, ';'))
		return fail(error, -EBADMSG,
			    "%s, line %" PRIu64 ": cannot take '%.40s' as a count: write it like "
			    "1234 or 12.5, with no sign and no separators",
			    parser->reader->name, parser->reader->number, number);
	if (!number || !parse_count(number, &count)) {
		if (!parser->bad++)
			parser->first_bad = parser->reader->number;
		return 0;
	}
	*number = '\0';
	trim_end(stack);
	if (is_in_cells)
		unquote_cell(stack);
	number = last_word(stack);
	parser->with_two_counts += number && parse_count(number, &other);
	if (add_line(parser, stack, count))
		return fail_no_memory(error);
	if (parser->lines.words->stack_frames.count >
	    FRAMES_FREE + FRAMES_PER_BYTE * parser->reader->source->file_bytes)
		return fail(error, -E2BIG, GZIP_BOMB, parser->reader->name);
	if (!(parser->total * parser->lines.scale < TOTAL_MAX))
		return fail(error, -ERANGE,
			    "%s, line %" PRIu64 ": the counts are too large to add up",
			    parser->reader->name, parser->reader->number);
	return 0;
}

static int parse_lines(struct folded_parser *parser, struct bd_error *error)
{
	int got = 0, err = 0;
	char *line;

	while (!err && (parser->good || parser->bad < PREAMBLE_MAX) &&
	       (got = line_reader_next(parser->reader, &line, error)) > 0)
		err = parse_line(parser, unwrap(line), error);
	return err ?: MIN(got, 0);
}

/* A function's name can hold any signature, so one counts only where the lines are no stacks. */
static bool is_another_tools(const struct folded_parser *parser)
{
	return parser->reader->advice && parser->bad >= parser->with_callers;
}

static int check_lines(const struct folded_parser *parser, struct bd_error *error)
{
	/*
	 * Lines that end in a number are common in any text, so only those with callers weigh
	 * against the others. A few lines of a title may outnumber the stacks of a very short file.
	 */
	if (parser->bad && (!parser->with_callers || parser->bad > parser->with_callers + 5))
		return fail(error, -EBADMSG,
			    UNKNOWN_INPUT ": line %" PRIu64 " is not like 'outer;inner 12'",
			    parser->reader->name, parser->first_bad);
	if (!parser->good)
		return fail(error, -ENODATA, "%s holds no stacks", parser->reader->name);
	if (parser->with_two_counts == parser->good)
		return fail(error, -EBADMSG,
			    "every line of %s ends in two numbers, as in a differential file: give "
			    "the two files that it was made from to `backdraft diff`",
			    parser->reader->name);
	return 0;
}

int folded_read(struct line_reader *reader, const struct logger *log, struct bd_profile *profile,
		struct bd_error *error)
{
	CLEANUP(parser_deinit) struct folded_parser parser = {.reader = reader, .lines.scale = 1};
	const char *name = reader->name;
	int err;

	parser.lines.words = profile_create();
	if (!parser.lines.words)
		return fail_no_memory(error);
	err = parse_lines(&parser, error);
	if (err != -ENOMEM && is_another_tools(&parser))
		return fail(error, -EBADMSG, UNKNOWN_INPUT ": %s", name, reader->advice);
	err = err ?: check_lines(&parser, error);
	if (err)
		return err;

	profile->info.incomplete = line_reader_was_cut(reader, log);
	if (parser.bad)
		log_warning(log,
			    "%s: skipped %" PRIu64
			    " line%s with no count, starting at line %" PRIu64,
			    name, parser.bad, parser.bad == 1 ? "" : "s", parser.first_bad);
	if (parser.lines.scale > 1)
		log_warning(log, "%s has fractional counts, so all were multiplied by %u", name,
			    parser.lines.scale);
	return folded_build(&parser.lines, profile) ? fail_no_memory(error) : 0;
}
