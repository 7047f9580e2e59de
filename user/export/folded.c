/* Folded stacks: a line for each distinct path, "root;outermost;...;innermost COUNT", sorted. */
#include <inttypes.h>

#include "analysis/frame_names.h"
#include "analysis/totals.h"
#include "base/error.h"
#include "base/intern.h"
#include "export/export.h"

/* A frame name as it is written. Two names may be spelled alike, and then share a rank. */
struct word {
	char *text;
	uint32_t length;
	frame_name_id frame_name;
};

struct folded_line {
	size_t first, depth; /* in `ranks` */
	uint64_t weight;
};

struct folded {
	struct frame_names frame_names;
	VEC(struct word) words; /* sorted; a rank is a position here */
	uint32_t *rank_of_name;
	frame_name_path ranks, path;
	VEC(struct folded_line) lines;
	struct hash_index line_index;
};

static void folded_deinit(struct folded *folded)
{
	frame_names_deinit(&folded->frame_names);
	vec_for_each(word, &folded->words)
		free(word->text);
	vec_free(&folded->words);
	free(folded->rank_of_name);
	vec_free(&folded->ranks);
	vec_free(&folded->path);
	vec_free(&folded->lines);
	index_deinit(&folded->line_index);
}

/* The space before a final number, which readers would take for a count; otherwise NULL. */
static const char *space_before_number(const char *text)
{
	const char *space = strrchr(text, ' ');

	return space && !space[1 + strspn(space + 1, "0123456789.")] ? space : NULL;
}

/* The bracket of an ending such as "_[k]", which readers would take for a kind; otherwise NULL. */
static const char *bracket_of_suffix(const char *text)
{
	size_t length = strlen(text);
	const char *end = text + length;

	return length >= 4 && end[-4] == '_' && end[-3] == '[' && end[-1] == ']' ? end - 3 : NULL;
}

static void write_escaping(struct writer *out, const char *text, const char *escaped)
{
	if (!escaped) {
		writer_text(out, text);
		return;
	}
	writer_bytes(out, text, escaped - text);
	writer_printf(out, "\\x%02x%s", *escaped, escaped + 1);
}

static char *spell(const struct frame_names *frame_names, frame_name_id id)
{
	struct writer text = writer_to_memory();
	const char *name = frame_name_text(frame_names, id),
		   *suffix = frame_name_suffix(frame_names, id);
	bool is_function = frame_name_is_function(frame_names, id);
	const char *escaped = NULL;

	/* Readers trim a line's start, and some take '#' there for a comment. */
	if (!is_function && (*name == '#' || *name == ' '))
		writer_printf(&text, "\\x%02x", *name++);
	if (!*suffix)
		escaped = bracket_of_suffix(name);
	if (!*suffix && !escaped && is_function)
		escaped = space_before_number(name);
	write_escaping(&text, name, escaped);
	writer_bytes(&text, suffix, strlen(suffix) + 1);
	if (writer_flush(&text))
		writer_deinit(&text);
	vec_for_each(character, &text.buffer) {
		if (*character == ';')
			*character = ':';
	}
	return text.buffer.items;
}

static int compare_words(const void *left, const void *right)
{
	return strcmp(((const struct word *)left)->text, ((const struct word *)right)->text);
}

/* Ranks let lines be sorted and merged as short runs of integers, and never held as text. */
static int rank_frame_names(struct folded *folded)
{
	size_t count = folded->frame_names.all.count, rank = 0;

	folded->rank_of_name = calloc(count, sizeof(*folded->rank_of_name));
	if (!folded->rank_of_name || vec_reserve(&folded->words, count))
		return -ENOMEM;
	for (frame_name_id id = 0; id < count; id++) {
		char *text = spell(&folded->frame_names, id);

		if (!text)
			return -ENOMEM;
		folded->words.items[folded->words.count++] = (struct word){text, strlen(text), id};
	}
	vec_sort(&folded->words, compare_words);
	for (size_t i = 0; i < count; i++) {
		if (compare_words(&folded->words.items[rank], &folded->words.items[i]) != 0)
			rank = i;
		folded->rank_of_name[folded->words.items[i].frame_name] = rank;
	}
	return 0;
}

static int add_line(struct folded *folded, const struct total *total)
{
	const struct frame_names *frame_names = &folded->frame_names;
	frame_name_path *ranks = &folded->ranks;
	size_t first = ranks->count;

	if (frame_names->profile->events.count > 1 &&
	    vec_push(ranks, frame_name_of_event(frame_names, total->event)))
		return -ENOMEM;
	if (frame_names_path(frame_names, total->task, total->stack, &folded->path) ||
	    vec_append(ranks, folded->path.items, folded->path.count))
		return -ENOMEM;
	for (size_t i = first; i < ranks->count; i++)
		ranks->items[i] = folded->rank_of_name[ranks->items[i]];

	const struct folded_line fresh = {first, ranks->count - first, 0};
	size_t size = fresh.depth * sizeof(*ranks->items);
	uint64_t hash = hash_bytes(ranks->items + first, size);
	int at = vec_find(known, &folded->lines, &folded->line_index, hash,
			  known->depth == fresh.depth && memcmp(ranks->items + known->first,
								ranks->items + first, size) == 0);

	if (at >= 0)
		ranks->count = first;
	else
		at = vec_push_indexed(&folded->lines, &folded->line_index, hash, fresh);
	if (at >= 0)
		folded->lines.items[at].weight += total->weight;
	return MIN(at, 0);
}

static int compare_lines(const void *left, const void *right, void *ranks)
{
	const struct folded_line *a = left, *b = right;
	const uint32_t *in_a = (uint32_t *)ranks + a->first, *in_b = (uint32_t *)ranks + b->first;

	for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
		if (in_a[i] != in_b[i])
			return COMPARE(in_a[i], in_b[i]);
	}
	return COMPARE(a->depth, b->depth);
}

static void write_line(const struct folded *folded, const struct folded_line *line,
		       struct writer *out)
{
	for (size_t i = 0; i < line->depth; i++) {
		const struct word *word =
			&folded->words.items[folded->ranks.items[line->first + i]];

		if (i + 1 < line->depth) {
			writer_bytes(out, word->text, word->length);
			writer_char(out, ';');
		} else {
			/* A thread called "worker 2" needs escaping only where it ends the line. */
			write_escaping(out, word->text, space_before_number(word->text));
		}
	}
	writer_printf(out, " %" PRIu64 "\n", line->weight);
}

int export_folded(const struct bd_profile *profile, const struct bd_write_options *options,
		  struct writer *out, struct bd_error *error)
{
	CLEANUP(folded_deinit) struct folded folded = {0};
	AUTO_VEC total_list totals = {0};

	if (frame_names_init_for(&folded.frame_names, profile, options) ||
	    rank_frame_names(&folded) || totals_sum(profile, &totals))
		return fail_no_memory(error);
	vec_for_each(total, &totals) {
		if (total->weight && add_line(&folded, total))
			return fail_no_memory(error);
	}
	if (!folded.lines.count)
		return 0;

	qsort_r(folded.lines.items, folded.lines.count, sizeof(struct folded_line), compare_lines,
		folded.ranks.items);
	vec_for_each(line, &folded.lines)
		write_line(&folded, line, out);
	return 0;
}
