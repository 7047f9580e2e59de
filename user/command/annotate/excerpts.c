/* The source that goes into a page: only what lies around sampled lines. See Excerpt in source.js.
 */
#include "command/annotate/listing.h"
#include "command/common/message.h"
#include "command/common/units.h"
#include "export/html_page.h"

/* A page is passed on unread, so a recording must not be able to put a key file into it. */
static bool looks_like_source(const char *path, const struct source_file *file)
{
	static const char endings[] =
		" c h cc cpp cxx c++ C hh hpp hxx h++ H tcc ipp inl inc def cu cuh m mm s S asm rs "
		"go zig d f f90 F90 adb ads swift nim hs ml y l pyx pxd py pyw rb rake erb php "
		"phtml "
		"js mjs cjs jsx ts mts cts tsx java kt kts scala groovy clj cs fs vb erl ex exs "
		"lua "
		"pl pm jl ";
	const char *dot = strrchr(path_base(path), '.');
	char word[16];

	if (file->status == SOURCE_VERIFIED || text_starts_with(file->text, "#!"))
		return true;
	if (!dot)
		return strstr(path, "/include/c++/") &&
		       !strstr(strstr(path, "/include/c++/"), "..");
	return snprintf(word, sizeof(word), " %s ", dot + 1) < (int)sizeof(word) &&
	       strstr(endings, word);
}

struct place {
	string_id file;
	uint32_t line;
};

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* The lines around `count` places in one file, as pairs of a number and a text. */
static json_t *list_lines(const struct source_file *file, const struct place *places, size_t count)
{
	json_t *lines = json_array();
	char text[SOURCE_LINE_MAX];
	int64_t next = 1;

	for (size_t i = 0; i < count; i++) {
		int64_t line = places[i].line;

		if (!i || line - places[i - 1].line > GAP_LINES_MAX)
			next = MAX(next, line - CONTEXT_LINES);
		for (; next <= line + CONTEXT_LINES && source_file_line(file, next, text); next++)
			page_append(&lines, json_pack("[Is]", (json_int_t)next, text));
	}
	return lines;
}

static json_t *describe_file(struct annotator *annotator, const struct place *places, size_t count,
			     size_t *included)
{
	const char *path = profile_string(annotator->profile, places->file);
	const struct source_file *file = annotator_source(annotator, places->file);
	const char *remark = file ? source_status_remark(file->status) : NULL;

	if (!file)
		return NULL;
	if (file->status >= SOURCE_MISSING) {
		count = 0;
	} else if (!looks_like_source(path, file)) {
		remark = "This file is not named like source code, so it was left out of the page.";
		count = 0;
	}
	*included += count > 0;
	return json_pack("{ss ss so}", "file", path, "remark", remark, "lines",
			 list_lines(file, places, count));
}

int annotator_excerpts(struct annotator *annotator, char **excerpts)
{
	AUTO_VEC VEC(struct place) places = {0};
	size_t files = 0, included = 0;
	json_t *list;

	vec_for_each(line, &annotator->profile->lines) {
		if (line->file && line->line && annotator->uses[line->file].frame &&
		    vec_push(&places, (struct place){line->file, line->line}))
			return -ENOMEM;
	}
	vec_sort(&places, compare_places);
	list = json_array();
	for (size_t first = 0, end; first < places.count; first = end, files++) {
		end = vec_count_up_to(&places, file, places.items[first].file);
		page_append(&list,
			    describe_file(annotator, places.items + first, end - first, &included));
	}
	*excerpts = list ? json_dumps(list, JSON_COMPACT) : NULL;
	json_decref(list);
	if (!*excerpts)
		return -ENOMEM;
	print_notice("the page holds source from %s of the %s files with sampled lines%s",
		     show_count(included).text, show_count(files).text,
		     included < files ? "; --source-dir or --map-path may find more" : "");
	return 0;
}
