/* Draws a view on curses' screen, at whatever size that has. */
#include <curses.h>
#include <langinfo.h>

#include "command/common/message.h"
#include "command/common/units.h"
#include "command/top/screen.h"
#include "command/top/text.h"

#define SHARE_WIDTH 7
#define WEIGHT_WIDTH 11
#define PID_WIDTH 10
#define FILE_WIDTH_MAX 24
/* Narrower screens give up a column at each of these widths. */
#define ROOM_FOR_FILES 70
#define ROOM_FOR_WEIGHTS 50
#define ROOM_FOR_TOTALS 28
#define ROOM_FOR_REMARKS 7 /* in lines */

enum ink {
	INK_KERNEL = 1,
	INK_WARNING,
	INK_LOSS,
};

/* Writes along one line, and never past its end. */
struct pen {
	int y, x;
	attr_t base; /* a selected row shows nothing but this */
};

struct wide_text {
	struct text_character characters[STRING_MAX + 8];
	int count, width;
};

void top_draw_init(void)
{
	const char *refused = getenv("NO_COLOR");

	if (!has_colors() || (refused && *refused) || start_color() == ERR ||
	    use_default_colors() == ERR)
		return;
	init_pair(INK_KERNEL, COLOR_CYAN, -1);
	init_pair(INK_WARNING, COLOR_YELLOW, -1);
	init_pair(INK_LOSS, COLOR_RED, -1);
}

static const char *glyph(const char *unicode, const char *ascii)
{
	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? unicode : ascii;
}

/* Appends UTF-8. What the terminal cannot show becomes a question mark. */
static void widen(struct wide_text *wide, const char *text)
{
	while (*text && wide->count < (int)ARRAY_SIZE(wide->characters)) {
		struct text_character character = text_character_at(text);

		if (wcwidth(character.code) < 0)
			character = (struct text_character){L'?', character.size, 1};
		wide->characters[wide->count++] = character;
		wide->width += character.width;
		text += character.size;
	}
}

static void put_wide(struct pen *pen, attr_t style, const struct text_character *characters,
		     int count)
{
	attrset(pen->base & A_REVERSE ? pen->base : style);
	move(pen->y, pen->x);
	for (int i = 0; i < count && pen->x + characters[i].width <= COLS; i++) {
		addnwstr(&characters[i].code, 1);
		pen->x += characters[i].width;
	}
}

PRINTF_LIKE(3) static void put(struct pen *pen, attr_t style, const char *format, ...)
{
	struct wide_text wide = {.count = 0};
	char text[STRING_MAX];

	FORMAT_ARGUMENTS(text, format);
	widen(&wide, text);
	put_wide(pen, style, wide.characters, wide.count);
}

static void pad_to(struct pen *pen, int x)
{
	put(pen, 0, "%*s", MAX(x - pen->x, 0), "");
}

/* A name that is too long loses its middle, since C++ and Rust put its telling part last. */
static void put_name(struct pen *pen, attr_t style, const char *name, const char *suffix, int room)
{
	struct wide_text wide = {.count = 0};
	int head = 0, tail, used = 1;

	widen(&wide, name);
	widen(&wide, suffix);
	if (wide.width <= room || room < 4) {
		put_wide(pen, style, wide.characters, wide.count);
		return;
	}
	while (used + wide.characters[head].width <= (room + 1) / 2)
		used += wide.characters[head++].width;
	for (tail = wide.count; used + wide.characters[tail - 1].width <= room;)
		used += wide.characters[--tail].width;
	put_wide(pen, style, wide.characters, head);
	put(pen, style, "%s", glyph("…", "~"));
	put_wide(pen, style, wide.characters + tail, wide.count - tail);
}

static void draw_title(const struct top_view *view, int y)
{
	const char *state = view->paused ? " PAUSED " : view->waiting ? " reading symbols " : "";
	int state_at = MAX(COLS - (int)strlen(state), 0);
	struct pen pen = {.y = y};

	put(&pen, A_BOLD, "backdraft top  ");
	put_name(&pen, 0, view->subject, "", state_at - pen.x - 1);
	pen.x = state_at;
	put(&pen, COLOR_PAIR(INK_WARNING) | (view->paused ? A_REVERSE : 0), "%s", state);
}

static void draw_summary(const struct top_view *view, int y)
{
	const struct bd_profile *profile = view->snapshot.profile;
	struct pen pen = {.y = y};

	if (!view->table.event)
		return;
	put_name(&pen, A_BOLD, profile_string(profile, view->table.event->name), "",
		 MAX(COLS - 50, COLS / 3));
	if (profile->events.count > 1)
		put(&pen, A_DIM, " (%d of %zu)", view->query.event + 1, profile->events.count);
	put(&pen, 0, "  %s", top_summary(&view->table).text);
}

static void put_filter(struct pen *pen, const char *what, const char *name)
{
	put(pen, A_DIM, "%s%s ", pen->x ? "   " : "", what);
	put_name(pen, COLOR_PAIR(INK_WARNING), name, "", COLS / 3);
}

static void draw_filters(const struct top_view *view, int y)
{
	const struct top_query *query = &view->query;
	struct pen pen = {.y = y};

	if (*query->container.name)
		put_filter(&pen, "container", query->container.name);
	if (*query->process.name)
		put_filter(&pen, query->process.id ? "process" : "processes", query->process.name);
	if (*query->process.name && query->process.id)
		put(&pen, COLOR_PAIR(INK_WARNING), " (%u)", query->process.id);
	if (*query->search && query->list != TOP_CALLERS)
		put_filter(&pen, "search", query->search);
	if (view->table.kernel_is_folded)
		put(&pen, A_DIM, "%skernel time counts for its caller (u)", pen.x ? "   " : "");
}

/* The texts of one line of the table. NULL leaves a column out. */
struct cells {
	const char *first, *second, *weight, *pid, *file;
};

static int file_width(const struct top_view *view)
{
	int width = (int)strlen("Container");

	if (COLS < ROOM_FOR_FILES || view->query.list == TOP_CONTAINERS)
		return 0;
	/* Not fitted to the rows, or the names would move at each refresh. */
	return MAX(width, MIN(FILE_WIDTH_MAX, COLS / 6));
}

static void put_cells(struct pen *pen, const struct top_view *view, const struct cells *cells,
		      attr_t style)
{
	enum top_list list = view->query.list;
	int files = file_width(view);

	put(pen, style, "%*s ", SHARE_WIDTH, cells->first);
	if (COLS >= ROOM_FOR_TOTALS && (list == TOP_FUNCTIONS || list == TOP_CALLERS))
		put(pen, 0, "%*s ", SHARE_WIDTH, cells->second);
	if (COLS >= ROOM_FOR_WEIGHTS)
		put(pen, 0, "%*s ", WEIGHT_WIDTH - 1, cells->weight);
	if (COLS >= ROOM_FOR_TOTALS && list == TOP_PROCESSES)
		put(pen, 0, "%*s ", PID_WIDTH, cells->pid);
	put(pen, 0, " ");
	if (files) {
		int end = pen->x + files + 2;

		put_name(pen, A_DIM, cells->file, "", files);
		pad_to(pen, end);
	}
}

static void draw_heading(const struct top_view *view, int y)
{
	static const char *const names[] = {"Function", "Callers", "Process", "Container"};
	const struct top_query *query = &view->query;
	bool functions = query->list == TOP_FUNCTIONS;
	const char *weights = view->table.event ? event_unit(view->table.event)->title : "Samples";
	const char *down = glyph("▾", "v");
	struct pen pen = {.y = y, .base = A_REVERSE | A_BOLD};
	char self[16], total[16];

	/* Padded here, since the mark is one column but several bytes. */
	snprintf(self, sizeof(self), "  %sSelf", query->order == TOP_BY_SELF ? down : " ");
	snprintf(total, sizeof(total), " %sTotal", query->order == TOP_BY_TOTAL ? down : " ");
	put_cells(&pen, view,
		  &(struct cells){functions ? self : "Share", functions ? total : "Total", weights,
				  "PID", query->list == TOP_PROCESSES ? "Container" : "File"},
		  0);
	put(&pen, 0, "%s%s", names[query->list],
	    query->order == TOP_BY_NAME && query->list != TOP_CALLERS ? down : "");
	pad_to(&pen, COLS);
}

/* The outer forks give way where they would leave no room for the name. */
static void put_branches(struct pen *pen, const struct top_row *row)
{
	int shown = MIN(row->depth, (COLS - pen->x) / 6);

	for (int fork = row->depth - shown; fork < row->depth; fork++) {
		bool open = row->open_forks >> fork & 1;

		if (row->starts_branch && fork == row->depth - 1)
			put(pen, A_DIM, "%s", open ? glyph("├─ ", "|- ") : glyph("└─ ", "`- "));
		else
			put(pen, A_DIM, "%s", open ? glyph("│  ", "|  ") : "   ");
	}
}

static void draw_row(const struct top_view *view, size_t index, int y)
{
	const struct top_table *table = &view->table;
	const struct top_row *row = &table->rows.items[index];
	bool callers = view->query.list == TOP_CALLERS;
	bool by_total = callers || view->query.order == TOP_BY_TOTAL;
	struct pen pen = {.y = y, .base = index == view->cursor ? A_REVERSE : 0};
	struct shown first = callers ? show_share(row->share.total, table->rows.items->share.total)
				     : show_share(row->share.self, table->weight);
	struct shown second = show_share(row->share.total, table->weight);
	struct shown weight =
		show_weight(table->event, by_total ? row->share.total : row->share.self);
	attr_t hot = !callers && row->share.self >= table->weight / 10 ? A_BOLD : 0;
	char pid[24];

	snprintf(pid, sizeof(pid), row->processes > 1 ? "all %u" : "%u",
		 row->processes > 1 ? row->processes : row->id);
	put_cells(&pen, view, &(struct cells){first.text, second.text, weight.text, pid, row->file},
		  hot);
	put_branches(&pen, row);
	put_name(&pen, hot | (row->is_kernel ? COLOR_PAIR(INK_KERNEL) : 0), row->name, row->suffix,
		 COLS - pen.x);
	pad_to(&pen, COLS);
}

static void draw_emptiness(const struct top_view *view, int y)
{
	const struct top_query *query = &view->query;
	struct pen pen = {.y = y, .x = 2};

	if (!view->table.event)
		put(&pen, A_DIM, "Sampling...");
	else if (query->list == TOP_CALLERS)
		put(&pen, A_DIM, "No sample holds %s now. Esc goes back.", query->callee.name);
	else if (*query->search || *query->process.name || *query->container.name)
		put(&pen, A_DIM, "Nothing matches now. Esc clears a filter.");
	else if (event_is_timer(view->table.event))
		put(&pen, A_DIM, "Nothing is running. With -e wall, top shows where it waits.");
	else
		put(&pen, A_DIM, "No samples now.");
}

static void draw_rows(struct top_view *view, int top, int bottom)
{
	size_t count = view->table.rows.count, page = (size_t)MAX(bottom - top, 1);

	view->page_rows = page;
	view->first_row = MIN(MIN(view->first_row, view->cursor), count - MIN(count, page));
	if (view->cursor >= view->first_row + page)
		view->first_row = view->cursor - page + 1;
	for (size_t i = 0; i < page && view->first_row + i < count; i++)
		draw_row(view, view->first_row + i, top + (int)i);
	if (!count)
		draw_emptiness(view, top);
}

static void draw_help(int top, int bottom)
{
	static const char *const lines[][2] = {
		{"Enter", "callers of a function; in a list, filter by that row"},
		{"Esc", "back; then clear the search and each filter"},
		{"p  c", "list the processes, or the containers"},
		{"/", "search names, files and pids"},
		{"Space", "pause the screen, not the sampling"},
		{"s", "sort by self, total or name"},
		{"e  Tab", "next event"},
		{"u", "count kernel time for its caller in the program, or not"},
		{"Arrows", "move; also PgUp, PgDn, Home, End, and j k f b g G"},
		{"q", "quit"},
		{"", ""},
		{"Self", "in the function itself"},
		{"Total", "in it and in all that it calls"},
		{"Share", "among callers: of the first row's total"},
		{"Suffix", "_[k] kernel, _[j] generated or interpreted, _[i] inlined"},
		{"Ledger", "what became of each sample that was taken since the start"},
	};

	for (int i = 0; i < (int)ARRAY_SIZE(lines) && top + i < bottom; i++) {
		struct pen pen = {.y = top + i, .x = 2};

		put(&pen, A_BOLD, "%-9s", lines[i][0]);
		put(&pen, 0, "%s", lines[i][1]);
	}
}

static void draw_ledger(const struct top_view *view, int y)
{
	const struct profile_event *event = view->table.event;

	if (event)
		put(&(struct pen){.y = y},
		    event_lost(event) || event->ledger.throttled_ns ? COLOR_PAIR(INK_LOSS) : 0,
		    "%s", top_ledger(&view->table, COLS).text);
}

/* Each takes a line above the ledger, while that leaves room for rows. Returns the new bottom. */
static int draw_remarks(const struct top_view *view, int bottom)
{
	const struct remarks *remarks = &view->table.remarks;

	for (size_t i = 0; i < remarks->count && bottom >= ROOM_FOR_REMARKS; i++) {
		const struct remark *remark = &remarks->items[i];

		/* An empty table gives its own advice. */
		if (remark->kind != REMARK_FEW_SAMPLES)
			put(&(struct pen){.y = --bottom},
			    remark->kind == REMARK_NOTE ? A_DIM : COLOR_PAIR(INK_LOSS), "%s",
			    remark_line(remark).text);
	}
	return bottom;
}

static void draw_keys(const struct top_view *view, int y)
{
	const struct top_query *query = &view->query;
	bool of_functions = query->list == TOP_FUNCTIONS || query->list == TOP_CALLERS;
	bool has_events = view->snapshot.profile && view->snapshot.profile->events.count > 1;
	bool can_go_back = query->list != TOP_FUNCTIONS || *query->search || *query->process.name ||
			   *query->container.name;
	/* The last are the first to be left out. */
	const char *const keys[][2] = {
		{"q", "quit"},
		{"?", "help"},
		{"Enter", of_functions ? "callers" : "filter"},
		{can_go_back ? "Esc" : NULL, "back"},
		{has_events ? "e" : NULL, "event"},
		{"Space", view->paused ? "resume" : "pause"},
		{"p", "process"},
		{"c", "container"},
		{"s", "sort"},
		{"/", "search"},
	};
	struct pen pen = {.y = y};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (!keys[i][0])
			continue;
		if (pen.x + (int)(strlen(keys[i][0]) + strlen(keys[i][1])) >= COLS)
			break;
		put(&pen, A_BOLD, "%s", keys[i][0]);
		put(&pen, A_DIM, " %s  ", keys[i][1]);
	}
}

static void draw_prompt(const struct top_view *view, int y)
{
	struct pen pen = {.y = y};

	if (view->helping) {
		put(&pen, A_DIM, "Any key goes back.");
	} else if (view->searching) {
		put(&pen, A_BOLD, "/%s", view->query.search);
		put(&pen, A_REVERSE, " ");
	} else {
		draw_keys(view, y);
	}
}

/* The rows are the last thing that a low screen loses. */
void top_draw(struct top_view *view)
{
	int top = 0, bottom = LINES;

	erase();
	if (LINES >= 4)
		draw_title(view, top++);
	if (LINES >= 7)
		draw_summary(view, top++);
	if (LINES >= 10)
		draw_filters(view, top++);
	if (LINES >= 8 || (view->searching && LINES >= 2))
		draw_prompt(view, --bottom);
	if (LINES >= 3)
		draw_ledger(view, --bottom);
	bottom = draw_remarks(view, bottom);
	if (LINES >= 9 && *view->message)
		put(&(struct pen){.y = --bottom}, COLOR_PAIR(INK_WARNING), "%s", view->message);
	if (LINES >= 5 && !view->helping)
		draw_heading(view, top++);
	if (view->helping)
		draw_help(top, bottom);
	else if (top < bottom)
		draw_rows(view, top, bottom);
	refresh();
}
