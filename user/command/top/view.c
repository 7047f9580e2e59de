#include "command/top/view.h"

#include <curses.h>
#include <limits.h>
#include <wctype.h>

#define ESCAPE 033
#define DELETE 0177

void top_view_deinit(struct top_view *view)
{
	top_table_deinit(&view->table);
	top_snapshot_deinit(&view->snapshot);
}

static int refill(struct top_view *view)
{
	int err = top_table_fill(&view->table, &view->snapshot, &view->query);
	const struct top_row *rows = view->table.rows.items;
	size_t count = view->table.rows.count, nearest = SIZE_MAX;
	long cursor = (long)view->cursor;

	/* A function may stand several times among the callers. */
	for (size_t i = 0; i < count; i++)
		if (top_row_has_key(&rows[i], &view->selected) &&
		    (nearest == SIZE_MAX || labs((long)i - cursor) < labs((long)nearest - cursor)))
			nearest = i;
	view->cursor = nearest != SIZE_MAX ? nearest : MIN(view->cursor, MAX(count, 1) - 1);
	return err;
}

int top_view_show(struct top_view *view, struct top_snapshot *snapshot)
{
	top_view_deinit(view);
	view->snapshot = *snapshot;
	*snapshot = (struct top_snapshot){0};
	return refill(view);
}

static void go_to_top(struct top_view *view)
{
	view->cursor = view->first_row = 0;
	*view->selected.name = '\0';
}

static void move_by(struct top_view *view, long rows)
{
	long last = (long)view->table.rows.count - 1, cursor = MIN((long)view->cursor + rows, last);

	if (cursor <= 0) {
		go_to_top(view);
		return;
	}
	view->cursor = cursor;
	view->selected = top_row_key(&view->table.rows.items[cursor]);
}

static void open_list(struct top_view *view, enum top_list list)
{
	view->query.list = list;
	*view->query.search = '\0';
	view->searching = false;
	view->history_length = 0;
	go_to_top(view);
}

static void show_callers(struct top_view *view, const struct top_row *row)
{
	struct top_query *query = &view->query;

	if (query->list == TOP_CALLERS) {
		if (top_row_has_key(row, &query->callee))
			return;
		if (view->history_length < TOP_HISTORY_MAX)
			view->history[view->history_length++] = query->callee;
	}
	query->callee = top_row_key(row);
	query->list = TOP_CALLERS;
	go_to_top(view);
}

static void choose(struct top_view *view)
{
	struct top_query *query = &view->query;

	if (!view->table.rows.count)
		return;

	const struct top_row *row = &view->table.rows.items[view->cursor];

	if (row->is_function) {
		show_callers(view, row);
	} else if (query->list != TOP_CALLERS) {
		*(query->list == TOP_PROCESSES ? &query->process : &query->container) =
			top_row_key(row);
		open_list(view, TOP_FUNCTIONS);
	}
}

/* Undoes one thing: the callers, a search, a list, and then each filter. */
static void go_back(struct top_view *view)
{
	struct top_query *query = &view->query;

	if (query->list == TOP_CALLERS) {
		view->selected = query->callee;
		if (view->history_length)
			query->callee = view->history[--view->history_length];
		else
			query->list = TOP_FUNCTIONS;
	} else if (*query->search) {
		*query->search = '\0';
	} else if (query->list != TOP_FUNCTIONS) {
		open_list(view, TOP_FUNCTIONS);
	} else {
		*(*query->process.name ? query->process.name : query->container.name) = '\0';
	}
}

static void edit_search(struct top_view *view, wint_t key)
{
	char *search = view->query.search, bytes[MB_LEN_MAX];
	size_t length = strlen(search), size = wcrtomb(bytes, (wchar_t)key, &(mbstate_t){0});

	if (key == '\n') {
		view->searching = false;
		if (view->query.list != TOP_FUNCTIONS)
			choose(view);
		return;
	}
	if (key == ESCAPE) {
		view->searching = false;
		length = 0;
	} else if (key == DELETE) {
		while (length && (search[--length] & 0xc0) == 0x80)
			;
	} else if (iswprint(key) && size < sizeof(view->query.search) - length) {
		memcpy(search + length, bytes, size);
		length += size;
	}
	search[length] = '\0';
	go_to_top(view);
}

static void handle_key(struct top_view *view, wint_t key)
{
	struct top_query *query = &view->query;
	const struct bd_profile *profile = view->snapshot.profile;

	switch (key) {
	case '\n':
		choose(view);
		break;
	case ESCAPE:
	case DELETE:
		go_back(view);
		break;
	case 'p':
		open_list(view, query->list == TOP_PROCESSES ? TOP_FUNCTIONS : TOP_PROCESSES);
		break;
	case 'c':
		open_list(view, query->list == TOP_CONTAINERS ? TOP_FUNCTIONS : TOP_CONTAINERS);
		break;
	case '/':
		open_list(view, query->list == TOP_CALLERS ? TOP_FUNCTIONS : query->list);
		view->searching = true;
		break;
	case 's':
		query->order = (query->order + 1) % TOP_ORDERS;
		go_to_top(view);
		break;
	case 'e':
	case '\t':
		query->event = profile ? (query->event + 1) % profile->events.count : 0;
		go_to_top(view);
		break;
	case 'u':
		query->kernel = view->table.kernel_is_folded ? TOP_KERNEL_SHOWN : TOP_KERNEL_FOLDED;
		go_to_top(view);
		break;
	case ' ':
		view->paused = !view->paused;
		break;
	default:
		view->helping = key == '?' || key == 'h';
	}
}

/* How far a key moves the cursor, or 0. */
static long rows_for(const struct top_view *view, wint_t key, bool is_character)
{
	long page = (long)MAX(view->page_rows, 1), all = (long)view->table.rows.count;
	const struct {
		wint_t code, letter;
		long rows;
	} moves[] = {{KEY_UP, 'k', -1},	     {KEY_DOWN, 'j', 1},    {KEY_PPAGE, 'b', -page},
		     {KEY_NPAGE, 'f', page}, {KEY_HOME, 'g', -all}, {KEY_END, 'G', all}};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		if (is_character ? !view->searching && key == moves[i].letter
				 : key == moves[i].code)
			return moves[i].rows;
	return 0;
}

/* The character that does the same as a key, or 0. */
static wint_t character_for(wint_t key, bool is_character)
{
	if (is_character)
		return key == '\r' ? '\n' : key == '\b' ? DELETE : key;
	if (key == KEY_ENTER || key == KEY_RIGHT)
		return '\n';
	if (key == KEY_LEFT || key == KEY_BACKSPACE)
		return DELETE;
	return key == KEY_F(1) ? '?' : 0;
}

int top_view_press(struct top_view *view, wint_t key, bool is_character)
{
	wint_t character = character_for(key, is_character);
	long rows = rows_for(view, key, is_character);

	if (!rows && !character)
		return 0;
	*view->message = '\0';
	if (view->helping) {
		view->helping = false;
	} else if (rows) {
		move_by(view, rows);
	} else if (view->searching) {
		edit_search(view, character);
		return refill(view);
	} else if (character == 'q') {
		view->quitting = true;
	} else {
		handle_key(view, character);
		return refill(view);
	}
	return 0;
}
